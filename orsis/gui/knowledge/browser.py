"""Taught samples: as tiles, as a gallery with its actions, and one by one."""

from collections.abc import Iterable, Sequence
from functools import cache, partial

from PySide6.QtCore import Qt
from PySide6.QtGui import QKeySequence, QShortcut
from PySide6.QtWidgets import QFormLayout, QStackedWidget, QWidget

from orsis.gui import dialogs
from orsis.gui.context import AppContext
from orsis.gui.open_knowledge import OpenKnowledge
from orsis.gui.widgets.fields import KEYED_CLASSES, ClassMenu, DecimalField, class_title
from orsis.gui.widgets.gallery import Gallery, Subject, Tile, close_up
from orsis.gui.widgets.image_view import ImageView
from orsis.gui.widgets.marks import Mark
from orsis.gui.widgets.parts import STRETCH, Button, ElidedLabel, EmptyState, Label, column, holding, plain_tip, row
from orsis.gui.wording import scale_words, size_words
from orsis.model.classes import SOUND
from orsis.model.errors import OrsisError
from orsis.model.sample import LabelKind, Sample
from orsis.model.wording import counted


def sample_tiles(knowledge: OpenKnowledge, samples: Iterable[Sample]) -> list[Tile]:
    """Each tile's key is its sample's id."""
    colour = cache(knowledge.colour)
    return [
        Tile(sample.id, partial(_subject, sample), sample.class_name, sample.picture.name, colour(sample.class_name))
        for sample in samples
    ]


def _subject(sample: Sample) -> Subject:
    return sample.picture, sample.outline


class Browser(QWidget):
    """In the gallery, a number key relabels as it does in the teaching dialog, and Delete deletes."""

    def __init__(self, context: AppContext, narrow: bool = False) -> None:
        super().__init__()
        self._context = context
        self.gallery = Gallery(context.tasks, many=True)
        self.gallery.setAccessibleName("Samples")
        self.title = ElidedLabel(role="heading")
        relabel = Button("Relabel", icon="tag", role="flat", tip="Give the selected samples another class (1 to 9, 0)")
        self.class_menu = ClassMenu(context, self._relabel)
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
        return [sample for sample in map(self._context.knowledge.base.sample, self.gallery.selected_keys) if sample]

    def show_tiles(self, title: str, tiles: Sequence[Tile], placeholder: str) -> None:
        self.title.setText(title)
        self.gallery.show_tiles(tiles, placeholder)

    def _enable_actions(self) -> None:
        for action in self._actions:
            action.setEnabled(self.gallery.selectionModel().hasSelection())

    def _relabel_by_key(self, key: int) -> None:
        names = (SOUND, *self._context.knowledge.base.defect_classes)
        if key < len(names):
            self._relabel(names[key])

    def _relabel(self, class_name: str) -> None:
        knowledge, ids = self._context.knowledge, [sample.id for sample in self.selected]
        title = f"Relabel {counted(len(ids), 'sample')} as {class_name}"
        knowledge.edit(title, knowledge.base.relabelled(ids, class_name))

    def _delete(self) -> None:
        knowledge, ids = self._context.knowledge, [sample.id for sample in self.selected]
        if ids:
            knowledge.edit(f"Delete {counted(len(ids), 'sample')}", knowledge.base.without_samples(ids))
            self._context.say(f"Deleted {counted(len(ids), 'sample')}. Ctrl+Z undoes.")

    def _ask_probability(self) -> None:
        knowledge, samples = self._context.knowledge, self.selected
        field = DecimalField("Probability", samples[0].probability, 1, 0.05, 2)

        def apply() -> None:
            try:
                base = knowledge.base.relabelled([sample.id for sample in samples], probability=field.value())
                knowledge.edit(f"Change the probability of {counted(len(samples), 'sample')}", base)
            except OrsisError as error:
                self._context.show_error("The probability was not changed", error)

        text = f"How sure are you of the class of {counted(len(samples), 'sample')}? 1 is certain."
        dialogs.Message(
            self._context.front, "Probability", text, [("Cancel", None), ("Apply", apply)], body=field
        ).open()
        field.setFocus()
        field.selectAll()


_MARKED = {
    LabelKind.IMAGE: "As a whole image",
    LabelKind.LOCATED: "Located by ORSIS",
    LabelKind.BOX: "With a box",
    LabelKind.OUTLINE: "With an outline",
}


class Preview(QStackedWidget):
    def __init__(self, knowledge: OpenKnowledge) -> None:
        super().__init__()
        self._knowledge = knowledge
        self.view, self.title = ImageView(), ElidedLabel(role="heading")
        self._form = QFormLayout()
        self._form.setHorizontalSpacing(12)
        self.facts = {name: ElidedLabel() for name in ("Probability", "Source", "Marked", "Size", "Scale", "Taught")}
        for name, label in self.facts.items():
            self._form.addRow(Label(name, "muted"), label)
        self.addWidget(EmptyState("image", "No sample selected", "Ctrl or Shift selects several."))
        self.addWidget(holding(column(6, self.title, self.view, 4, self._form, STRETCH)))
        self.view.setFixedHeight(270)
        self.setFixedWidth(270)

    def show_sample(self, sample: Sample | None) -> None:
        self.setCurrentIndex(int(sample is not None))
        if sample is None:
            return
        picture, outline = sample.picture, sample.outline
        marks = [Mark(sample.id, outline, self._knowledge.colour(sample.class_name))] if outline else []
        self.view.show_picture(picture, marks)
        self.view.frame(close_up(picture, outline).grown(24).intersection(picture.box))
        self.title.setText(class_title(sample.class_name))
        facts = {
            "Probability": f"{sample.probability:.2f}",
            "Source": ("Synthetic: " if sample.synthetic else "") + picture.name,
            "Marked": _MARKED[sample.kind],
            "Size": size_words((outline or picture).box, picture.scale),
            "Scale": scale_words(picture.scale) if picture.scale else "Not known",
            "Taught": f"{sample.taught_at.astimezone():%d %b %Y, %H:%M}",
        }
        for name, text in facts.items():
            self.facts[name].setText(text)
            self.facts[name].setToolTip(plain_tip(text))
