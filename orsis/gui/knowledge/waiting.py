"""Objects that wait to be taught."""

from collections.abc import Sequence
from typing import Any

from orsis.gui.context import AppContext
from orsis.gui.teach.dialog import open_lesson
from orsis.gui.widgets.gallery import Gallery
from orsis.gui.widgets.page import Page
from orsis.gui.widgets.parts import GAP_PX, Button, ElidedLabel, card, column, row
from orsis.model.sample import Sample
from orsis.teaching.candidates import Candidate


class Waiting(Page):
    """A gallery of things to teach. What has been taught leaves it, and comes back if that is undone."""

    def __init__(self, context: AppContext, title: str, *buttons: Button) -> None:
        super().__init__()
        self.context = context
        self.taught: dict[Any, str] = {}  # a tile's key, and the id of its sample
        self.gallery = Gallery(context.tasks, many=True)
        self.gallery.setAccessibleName(title)
        self.caption = ElidedLabel(role="caption")
        self.teach_button = Button("Teach all", self._teach_selected, icon="teach", role="primary")
        words = column(ElidedLabel(title, "heading"), self.caption, gap=1)
        head = row(5, words, *buttons, self.teach_button, gap=6, grow=words)
        self.setLayout(column(card(head, self.gallery, margin=GAP_PX, grow=self.gallery)))
        self.gallery.opened.connect(lambda key: self.teach([key]))
        self.gallery.selection_changed.connect(self._count_selected)
        context.knowledge.changed.connect(self.outdate)
        self._count_selected()

    def teach(self, keys: Sequence[Any]) -> None:
        raise NotImplementedError

    def waits(self, key: Any) -> bool:
        return key not in self.taught or self.context.knowledge.base.sample(self.taught[key]) is None

    def begin_lesson(self, keys: dict[Candidate, Any]) -> None:
        def note(candidate: Candidate, sample: Sample) -> None:
            self.taught[keys[candidate]] = sample.id
            self.outdate()

        open_lesson(self.context, list(keys)).lesson.taught.connect(note)

    def _count_selected(self) -> None:
        selected = len(self.gallery.selected_keys)
        self.teach_button.setText(f" Teach {selected or 'all'}")
        self.teach_button.setEnabled(bool(self.gallery.tiles))

    def _teach_selected(self) -> None:
        self.teach(self.gallery.selected_keys or [tile.key for tile in self.gallery.tiles])
