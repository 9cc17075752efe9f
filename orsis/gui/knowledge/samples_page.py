"""The classes, and a gallery of each one's samples."""

from typing import NamedTuple

from orsis.gui import dialogs
from orsis.gui.context import AppContext
from orsis.gui.knowledge.browser import Browser, Preview, sample_tiles
from orsis.gui.widgets.fields import Chooser, ask_new_class, class_title
from orsis.gui.widgets.page import Page
from orsis.gui.widgets.parts import GAP_PX, STRETCH, Button, Label, card, row, swatch
from orsis.gui.widgets.table import Column, Table
from orsis.model.wording import counted
from orsis.teaching.evaluate import ENOUGH_SAMPLES, needing_examples

_NO_SAMPLES = "No samples yet. Load an image in Recognise and press Teach, or import a labelled folder."


class ClassRow(NamedTuple):
    name: str | None  # None stands for all classes
    samples: int
    short: bool = False


class SamplesPage(Page):
    def __init__(self, context: AppContext) -> None:
        super().__init__()
        self._context, self._knowledge = context, context.knowledge
        self._class: str | None = None
        self.classes = Table(
            [
                Column("Class", _title, colour=lambda each: context.knowledge.colour(each.name) if each.name else None),
                Column(
                    "Samples", _count, width_px=86, numeric=True, tone=lambda each: "warning" if each.short else "muted"
                ),
            ],
            sortable=False,
        )
        self.classes.setAccessibleName("Classes")
        self.classes.verticalHeader().setDefaultSectionSize(30)
        self.advice = Label(role="caption", tone="warning", wrap=True)
        self._class_actions = (
            Button("", self._rename, icon="edit", role="flat", tip="Rename the class"),
            Button("", self._merge, icon="merge", role="flat", tip="Merge the class into another"),
            Button("", self._delete, icon="delete", role="flat", tip="Delete the class"),
        )
        new = Button("New class", lambda: ask_new_class(context, self._add), icon="plus", role="flat")
        side = card(
            self.classes, self.advice, row(new, STRETCH, *self._class_actions, gap=0), margin=GAP_PX, grow=self.classes
        )
        side.setFixedWidth(300)
        self.browser, self.preview = Browser(context), Preview(context.knowledge)
        middle = card(self.browser, margin=GAP_PX)
        self.setLayout(row(side, middle, card(self.preview), grow=middle))

        self.classes.chosen.connect(lambda each: self._choose(each.name if each else None))
        self.browser.gallery.selection_changed.connect(self._show_preview)
        context.knowledge.changed.connect(self.outdate)

    def show_sample(self, sample_id: str) -> None:
        if sample := self._knowledge.base.sample(sample_id):
            self._choose(sample.class_name)
            self.catch_up()
            self.browser.gallery.select(sample_id)

    def refresh(self) -> None:
        base = self._knowledge.base
        self._class = name = base.find_class(self._class) if self._class else None
        short = needing_examples(base)
        rows = [
            ClassRow(None, len(base.samples)),
            *(ClassRow(each, n, each in short) for each, n in base.counts.items()),
        ]
        if rows != self.classes.rows:
            self.classes.show_rows(rows)
        self.classes.select(next(each for each in rows if each.name == name))
        self.advice.setText(f"{counted(len(short), 'class')} with fewer than the {ENOUGH_SAMPLES} examples advised.")
        self.advice.setVisible(bool(short))
        for action in self._class_actions:
            action.setEnabled(name is not None)
        self._class_actions[1].setEnabled(name is not None and len(base.classes) > 1)
        order = {each: place for place, each in enumerate(base.classes)}
        samples = base.samples_of(name) if name else sorted(base.samples, key=lambda sample: order[sample.class_name])
        title = f"{class_title(name) if name else 'All classes'}: {counted(len(samples), 'sample')}"
        self.browser.show_tiles(title, sample_tiles(self._knowledge, samples), _NO_SAMPLES)
        self._show_preview()

    def _choose(self, class_name: str | None) -> None:
        self._class = class_name
        self.outdate()

    def _show_preview(self) -> None:
        self.preview.show_sample(next(iter(self.browser.selected), None))

    def _add(self, name: str) -> None:
        self._knowledge.edit(f"Add the class {name}", self._knowledge.base.with_class(name))
        self._choose(name)

    def _rename(self) -> None:
        old = str(self._class)

        def rename(new: str) -> None:
            self._knowledge.edit(f"Rename {old}", self._knowledge.base.renamed(old, new))
            self._choose(new)

        text = "Alarm and grading rules that use the old name will need the new one."
        dialogs.NamePrompt(self._context.front, f"Rename {old}", text, "Rename", rename, old).open()

    def _merge(self) -> None:
        source, knowledge = str(self._class), self._knowledge
        target = Chooser("Merge into")
        for name in knowledge.base.classes:
            if name != source:
                target.addItem(swatch(knowledge.colour(name)), name)

        def merge() -> None:
            name = target.currentText()
            knowledge.edit(f"Merge {source} into {name}", knowledge.base.merged_classes(source, name))
            self._choose(name)

        text = f"Its {counted(knowledge.base.counts[source], 'sample')} will move to this class:"
        dialogs.Message(
            self._context.front, f"Merge {source}", text, [("Cancel", None), ("Merge", merge)], body=target
        ).open()

    def _delete(self) -> None:
        name, knowledge = str(self._class), self._knowledge
        dialogs.ask(
            self._context.front,
            f"Delete {name}?",
            f"The class goes, with its {counted(knowledge.base.counts[name], 'sample')}. You can undo this.",
            ("Cancel", None),
            ("Delete", lambda: knowledge.edit(f"Delete the class {name}", knowledge.base.without_class(name))),
            tone="warning",
        )


def _title(each: ClassRow) -> str:
    return class_title(each.name) if each.name else "All classes"


def _count(each: ClassRow) -> str:
    return f"{each.samples} of {ENOUGH_SAMPLES}" if each.short else f"{each.samples:,}"
