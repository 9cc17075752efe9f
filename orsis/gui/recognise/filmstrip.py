"""The filmstrip: the images that were loaded together."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

from PySide6.QtCore import Qt, Signal
from PySide6.QtWidgets import QFrame

from orsis.gui.context import AppContext
from orsis.gui.knowledge.importing import teach_whole_images
from orsis.gui.recognise.session import ImageSession
from orsis.gui.widgets.fields import ClassMenu
from orsis.gui.widgets.gallery import Gallery, Subject, Tile
from orsis.gui.widgets.parts import Button, Label, column, row
from orsis.gui.widgets.tools import keyed
from orsis.gui.wording import verdict_words
from orsis.teaching.unlabelled import Source


class Filmstrip(QFrame):
    chosen = Signal(object)

    def __init__(self, context: AppContext, session: ImageSession) -> None:
        super().__init__()
        self.setProperty("role", "card")
        self._context, self._session = context, session
        self.sources: Sequence[Source] = ()
        self._tiles: dict[Source, Tile] = {}
        self.gallery = Gallery(context.tasks, side_px=96, many=True)
        self.gallery.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.gallery.setAccessibleName("Images")
        self._place = Label(role="caption")
        self._place.setAlignment(Qt.AlignmentFlag.AlignCenter)
        before = Button("", lambda: self.step(-1), icon="back", role="flat", tip="Previous image (Page Up)")
        after = Button("", lambda: self.step(1), icon="forward", role="flat", tip="Next image (Page Down)")
        for button in (before, after):
            button.setFixedWidth(24)
        self.teach_all = Button("Teach all as", tip="Teach whole images as one class: those selected, or else all")
        self.teach_all.setMenu(ClassMenu(context, self._teach, lambda: self._to_teach()[0].folder_name))
        steps = row(keyed(before, "PgUp"), self._place, keyed(after, "PgDown"), gap=0, grow=self._place)
        self.setLayout(column(steps, self.gallery, self.teach_all, gap=4, margin=5))
        self.setFixedWidth(self.gallery.tile_size.width() + 25)
        self.gallery.selection_changed.connect(self._selection_changed)
        session.changed.connect(self._note_result)
        self.hide()

    @property
    def position(self) -> int:
        return self.sources.index(self._session.source) if self._session.source in self._tiles else 0

    def show_sources(self, sources: Sequence[Source]) -> None:
        self.sources = sources
        self._tiles = {source: Tile(source, partial(_whole, source), source.name, dot_line=1) for source in sources}
        self.gallery.show_tiles([])
        self.gallery.forget_pictures()
        self.gallery.show_tiles(list(self._tiles.values()))
        self.setVisible(len(sources) > 1)
        self.gallery.select(sources[0])

    def step(self, by: int) -> None:
        self.gallery.select(self.sources[min(max(self.position + by, 0), len(self.sources) - 1)])

    def _selection_changed(self) -> None:
        selected = self.gallery.selected_keys
        self.teach_all.setText(f"Teach {len(selected)} as" if len(selected) > 1 else "Teach all as")
        if len(selected) == 1:
            self._place.setText(f"{self.sources.index(selected[0]) + 1} / {len(self.sources)}")
            self.chosen.emit(selected[0])

    def _note_result(self) -> None:
        source, inspection = self._session.source, self._session.inspection
        if source in self._tiles and inspection and self._session.searching:
            words, tone = verdict_words(inspection)
            colour = self._context.knowledge.colour(inspection.verdict) if inspection.verdict else None
            self._tiles[source] = replace(self._tiles[source], subtitle=words, tone=tone, colour=colour)
            self.gallery.replace_tile(self._tiles[source])

    def _to_teach(self) -> Sequence[Source]:
        selected = self.gallery.selected_keys
        return selected if len(selected) > 1 else self.sources

    def _teach(self, class_name: str) -> None:
        teach_whole_images(self._context, self._to_teach(), class_name)


def _whole(source: Source) -> Subject:
    return source.read(), None
