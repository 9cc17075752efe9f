"""A gallery of taught samples, with what can be done to those selected."""

from collections.abc import Sequence

from PySide6.QtCore import Qt
from PySide6.QtGui import QKeySequence, QShortcut
from PySide6.QtWidgets import QWidget

from orsis.gui import dialogs
from orsis.gui.context import AppContext
from orsis.gui.widgets.fields import KEYED_CLASSES, ClassMenu, DecimalField
from orsis.gui.widgets.gallery import Gallery, Tile
from orsis.gui.widgets.parts import Button, ElidedLabel, column, row
from orsis.model.classes import SOUND
from orsis.model.errors import OrsisError
from orsis.model.sample import Sample
from orsis.model.wording import counted


class Browser(QWidget):
    """In the gallery, a number key relabels as it does in the teaching dialog, and Delete deletes."""

    def __init__(self, desk: AppContext, narrow: bool = False) -> None:
        super().__init__()
        self._desk = desk
        self.gallery = Gallery(desk.tasks, many=True)
        self.gallery.setAccessibleName("Samples")
        self.title = ElidedLabel(role="heading")
        relabel = Button("Relabel", icon="tag", role="flat", tip="Give the selected samples another class (1 to 9, 0)")
        self.class_menu = ClassMenu(desk, self._relabel)
        relabel.setMenu(self.class_menu)
        self._actions = (
            relabel,
            Button("Probability", self._ask_probability, icon="settings", role="flat", tip="Change their probability"),
            Button("Delete", self._delete, icon="delete", role="flat", tip="Delete the selected samples (Del)"),
        )
        for action in self._actions if narrow else ():
            action.setText("")
        head = row(5, self.title, *self._actions, gap=2, grow=self.title)
        self.setLayout(column(head, self.gallery, gap=6, grow=self.gallery))
        only_here = Qt.ShortcutContext.WidgetShortcut
        QShortcut(QKeySequence.StandardKey.Delete, self.gallery, self._delete, context=only_here)
        for key in range(KEYED_CLASSES + 1):
            QShortcut(
                QKeySequence(str(key)), self.gallery, lambda key=key: self._relabel_by_key(key), context=only_here
            )
        self.gallery.selection_changed.connect(self._enable_actions)
        self._enable_actions()

    @property
    def selected(self) -> list[Sample]:
        return [sample for sample in map(self._desk.knowledge.base.sample, self.gallery.selected_keys) if sample]

    def show_tiles(self, title: str, tiles: Sequence[Tile], placeholder: str) -> None:
        self.title.setText(title)
        self.gallery.show_tiles(tiles, placeholder)

    def _enable_actions(self) -> None:
        for action in self._actions:
            action.setEnabled(self.gallery.selectionModel().hasSelection())

    def _relabel_by_key(self, key: int) -> None:
        names = (SOUND, *self._desk.knowledge.base.defect_classes)
        if key < len(names):
            self._relabel(names[key])

    def _relabel(self, class_name: str) -> None:
        knowledge, ids = self._desk.knowledge, [sample.id for sample in self.selected]
        title = f"Relabel {counted(len(ids), 'sample')} as {class_name}"
        knowledge.edit(title, knowledge.base.relabelled(ids, class_name))

    def _delete(self) -> None:
        knowledge, ids = self._desk.knowledge, [sample.id for sample in self.selected]
        if ids:
            knowledge.edit(f"Delete {counted(len(ids), 'sample')}", knowledge.base.without_samples(ids))
            self._desk.say(f"Deleted {counted(len(ids), 'sample')}. Ctrl+Z undoes.")

    def _ask_probability(self) -> None:
        knowledge, samples = self._desk.knowledge, self.selected
        field = DecimalField("Probability", samples[0].probability, 1, 0.05, 2)

        def apply() -> None:
            try:
                base = knowledge.base.relabelled([sample.id for sample in samples], probability=field.value())
                knowledge.edit(f"Change the probability of {counted(len(samples), 'sample')}", base)
            except OrsisError as error:
                self._desk.show_error("The probability was not changed", error)

        text = f"How sure are you of the class of {counted(len(samples), 'sample')}? 1 is certain."
        dialogs.Message(self._desk.front, "Probability", text, [("Cancel", None), ("Apply", apply)], body=field).open()
        field.setFocus()
        field.selectAll()
