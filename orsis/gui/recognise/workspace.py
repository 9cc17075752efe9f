"""The paper's main window: load an image, step through the pipeline, search and teach."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

from PySide6.QtGui import QHideEvent, QShowEvent
from PySide6.QtWidgets import QSplitter, QStackedWidget

from orsis.files.images.reading import IMAGE_SUFFIXES
from orsis.files.paths import shipped
from orsis.gui import dialogs
from orsis.gui.context import AppContext, Workspace
from orsis.gui.recognise.controls import Controls
from orsis.gui.recognise.detail import Detail
from orsis.gui.recognise.filmstrip import Filmstrip
from orsis.gui.recognise.session import ImageSession, Stage
from orsis.gui.recognise.source import Source, list_sources
from orsis.gui.recognise.viewer import Viewer
from orsis.gui.teach.dialog import open_lesson
from orsis.gui.teach.lesson import Batch
from orsis.gui.widgets.image_view import Tool
from orsis.gui.widgets.parts import (
    GAP_PX,
    MARGIN_PX,
    STRETCH,
    Button,
    EmptyState,
    Segments,
    card,
    column,
    holding,
    row,
)
from orsis.gui.widgets.tools import keyed
from orsis.inspection.inspector import Inspector
from orsis.model.defect import Defect
from orsis.model.geometry import Outline
from orsis.model.image import Picture
from orsis.model.progress import Progress
from orsis.teaching.candidates import Candidate

IMAGE_KINDS = f"Images ({' '.join(f'*{suffix} *{suffix.upper()}' for suffix in IMAGE_SUFFIXES)})"


class RecogniseWorkspace(Workspace):
    def __init__(self, desk: AppContext) -> None:
        super().__init__(desk)
        self.bench = bench = ImageSession(desk)
        self.film, self.viewer, self.detail = Filmstrip(desk, bench), Viewer(desk, bench), Detail(desk, bench)
        self.controls = Controls(desk, bench)
        self.stages = Segments(*map(Button, ("Original", "Filter", "Edge Detection", "Object Location")))
        self._search = keyed(
            Button("Search", bench.search, icon="search", role="primary", tip="Find and name the defects (F5)"), "F5"
        )
        self._teach = keyed(
            Button("Teach", self.teach, icon="teach", tip="Name this image's objects yourself (T)"), "T"
        )
        self._lay_out()

        self.stages.chosen.connect(lambda index: bench.show_stage(Stage(index)))
        self.film.chosen.connect(bench.load)
        self.viewer.view.drawn.connect(self._teach_drawn)
        self.viewer.correction_asked.connect(self._correct)
        self.detail.correction_asked.connect(self._correct)
        bench.changed.connect(self._refresh)
        self._refresh()

    def _lay_out(self) -> None:
        load = Button("Load Image", self.choose_images, icon="image", tip="One image, or several (Ctrl+L)")
        folder = Button("", self.choose_folder, icon="folder", tip="Load a folder")
        bar = row(load, folder, GAP_PX, self.stages, self._search, self._teach, STRETCH, self.controls, gap=6)
        welcome = EmptyState(
            "recognise",
            "Drop an image or a folder here",
            "ORSIS finds, outlines and names the defects on it. It reads JPEG, BMP, TIFF and PNG.",
            Button("Choose images", self.choose_images, role="primary"),
            Button("Try the synthetic samples", lambda: self.open_images([shipped("sample_images")], search=True)),
        )
        panes = QSplitter(handleWidth=GAP_PX, childrenCollapsible=False)
        panes.addWidget(self.viewer)
        panes.addWidget(self.detail)
        panes.setStretchFactor(0, 1)
        panes.setSizes([760, 370])
        self._pages = QStackedWidget()
        self._pages.addWidget(card(welcome))
        self._pages.addWidget(holding(row(self.film, panes, grow=panes)))
        self.setLayout(column(bar, self._pages, gap=10, margin=MARGIN_PX, grow=self._pages))

    def choose_images(self) -> None:
        dialogs.choose_files(self.desk.front, "Load image", self._folder(), IMAGE_KINDS, self.open_images, many=True)

    def choose_folder(self) -> None:
        dialogs.choose_folder(self.desk.front, "Load folder", self._folder(), lambda path: self.open_images([path]))

    def open_images(self, origins: Sequence[Path | Picture], search: bool = False) -> None:
        def listed(sources: list[Source]) -> None:
            if isinstance(origins[0], Path) and origins[0].exists():
                self.desk.preferences.remember("images", origins[0])
            self.bench.searching, self.bench.stage = search, Stage.ORIGINAL
            self.desk.visit("Recognise")
            self.film.show_sources(sources)

        self.desk.tasks.run(
            partial(list_sources, origins),
            listed,
            title="Listing images",
            key="list",
            failed=lambda error: self.desk.show_error("Nothing to load", error),
        )

    def warm_up(self) -> None:
        """Load the kernels before the first Search. The very first run compiles them, and says so."""
        warm = self.bench.inspecting(lambda inspector, _: inspector.warm_up())
        self.desk.tasks.run(
            warm, lambda _: None, title="Getting ready (the first start takes longer)", cancellable=False
        )

    def teach(self) -> None:
        """Step through this image's objects, and then through those of the images after it."""
        self.bench.search(then=self._teach_objects)

    def showEvent(self, event: QShowEvent) -> None:
        self.bench.pause(False)

    def hideEvent(self, event: QHideEvent) -> None:
        self.bench.pause(True)

    def _folder(self) -> Path:
        return self.desk.preferences.folder("images", shipped("sample_images"))

    def _refresh(self) -> None:
        self._pages.setCurrentIndex(int(self.bench.source is not None))
        self.stages.choose(self.bench.stage)
        for control in (self.stages, self._search, self._teach):
            control.setEnabled(self.bench.picture is not None)

    def _teach_objects(self) -> None:
        bench = self.bench
        assert bench.source and bench.picture and bench.inspection
        objects = _candidates(bench.source, bench.picture, bench.inspection.defects + bench.inspection.dismissed)
        later = self.film.sources[self.film.position + 1 :]
        self._open_lesson(objects, [partial(self._batch, source) for source in later])

    def _batch(self, source: Source) -> Batch:
        scale = self.bench.scale

        def locate(inspector: Inspector, progress: Progress) -> list[Candidate]:
            picture = source.read(scale)
            found = inspector.inspect(picture, progress)
            return _candidates(source, picture, found.defects + found.dismissed)

        return self.bench.inspecting(locate)

    def _correct(self, defect: Defect) -> None:
        if self.bench.source and self.bench.picture:
            self._open_lesson(_candidates(self.bench.source, self.bench.picture, [defect]))

    def _teach_drawn(self, outline: Outline, tool: Tool) -> None:
        assert self.bench.source and self.bench.picture
        (whole,) = _candidates(self.bench.source, self.bench.picture, [])
        self.viewer.tools.put_down()
        self._open_lesson([whole.redrawn(outline, loosely=tool is Tool.BOX)])

    def _open_lesson(self, candidates: Sequence[Candidate], later: Sequence[Callable[[], Batch]] = ()) -> None:
        dialog = open_lesson(self.desk, candidates, later)

        def ended() -> None:
            if passed := dialog.lesson.turn.image:
                self.film.step(passed)
            self.bench.searching = True
            self.bench.pause(False)

        self.bench.pause(True)
        dialog.finished.connect(ended)


def _candidates(source: Source, picture: Picture, defects: Sequence[Defect]) -> list[Candidate]:
    """The objects, the most striking first; if there are none, the image as a whole."""
    ordered = sorted(defects, key=lambda defect: -defect.salience)
    objects = [Candidate.of_defect(defect, picture) for defect in ordered] or [Candidate(picture, None)]
    synthetic, hint = source.synthetic, source.folder_name
    return [replace(each, synthetic=synthetic, note=source.name, class_hint=hint) for each in objects]
