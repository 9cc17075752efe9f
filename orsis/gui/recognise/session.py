"""The image being examined, and what the pipeline has made of it so far."""

from collections.abc import Callable
from dataclasses import replace
from enum import IntEnum

from PySide6.QtCore import QObject, Signal

from orsis.gui.context import AppContext
from orsis.gui.widgets.raster import Raster
from orsis.inspection.inspector import Inspector
from orsis.model.defect import Defect, Inspection
from orsis.model.geometry import Scale
from orsis.model.image import Picture, picture_digest
from orsis.model.progress import Progress
from orsis.teaching.unlabelled import ImageSource


class Stage(IntEnum):
    """The picture that is shown."""

    ORIGINAL = 0
    FILTER = 1
    EDGES = 2
    LOCATION = 3


class ImageSession(QObject):
    """Inspects again whenever the image, the settings or the teaching change."""

    changed = Signal()
    selected_changed = Signal()

    def __init__(self, context: AppContext) -> None:
        super().__init__(context)
        self._context = context
        self.source: ImageSource | None = None
        self.picture: Picture | None = None
        self.start_m: float | None = None  # of the picture's first row, from the coil's head
        self.rasters: dict[Stage, Raster] = {}
        self.inspection: Inspection | None = None
        self.selected: Defect | None = None
        self.stage = Stage.ORIGINAL
        self.searching = False  # the user wants the result, of this image and the next
        self._paused = False
        self._outdated = {"stages", "search"}
        self._after_search: Callable[[], object] | None = None
        context.settings_changed.connect(self._outdate)
        context.knowledge.fitted.connect(self._outdate)

    @property
    def up_to_date(self) -> bool:
        """The inspection is by all that has been taught, and the settings as they stand."""
        waiting = (
            "search" in self._outdated or self._context.tasks.busy_with("search") or self._context.knowledge.pending
        )
        return self.inspection is not None and not waiting

    def load(self, source: ImageSource) -> None:
        """The image before is let go at once: its result must never be taken for this one's."""
        scale = self._context.scale

        def read(progress: Progress) -> tuple[Picture, Raster, float | None]:
            picture = source.read(scale)
            progress(1, 3)
            raster = Raster.of_picture(picture)
            progress(2, 3)
            picture_digest(picture)  # remembered, for looking up what was taught on it
            return picture, raster, source.start_m()

        def loaded(found: tuple[Picture, Raster, float | None]) -> None:
            self.picture, self.rasters, self.start_m = found[0], {Stage.ORIGINAL: found[1]}, found[2]
            if scale != self._context.scale:
                self._rescale()
            self.changed.emit()
            self._outdate()

        def refused(error: Exception) -> None:
            self.changed.emit()
            self._context.show_error(f"Cannot open {source.name}", error)

        for key in ("stages", "search"):
            self._context.tasks.cancel(key)
        self.source, self.picture, self.rasters, self.inspection, self._after_search = source, None, {}, None, None
        title = f"Loading {source.name}"
        self._context.tasks.run(read, loaded, title=title, key="image", failed=refused, stopped=self.changed.emit)
        self.select(None)
        self.changed.emit()

    def show_stage(self, stage: Stage) -> None:
        self.stage = stage
        self.changed.emit()
        self._start_tasks()

    def search(self, then: Callable[[], object] | None = None) -> None:
        self.searching, self._after_search = True, then
        self._context.knowledge.catch_up()
        if then is None:
            self._outdated.add("search")
        self.show_stage(Stage.ORIGINAL)
        self._run_after_search()

    def select(self, defect: Defect | None) -> None:
        if defect is not self.selected:
            self.selected = defect
            self.selected_changed.emit()

    def use_scale(self, scale: Scale | None) -> None:
        self._context.scale = scale
        if self.picture:
            self._rescale()
        self.changed.emit()

    def pause(self, paused: bool) -> None:
        """While nobody can see the result, it is not worked out again at every change."""
        self._paused = paused
        self._start_tasks()

    def _rescale(self) -> None:
        assert self.picture
        picture = replace(self.picture, scale=self._context.scale)

        def rescaled(_: str) -> None:
            self.picture = picture
            self._outdate()

        self._context.tasks.run(lambda _: picture_digest(picture), rescaled, key="image")

    def _outdate(self) -> None:
        self._outdated = {"stages", "search"}
        self._start_tasks()

    def _start_tasks(self) -> None:
        picture, tasks = self.picture, self._context.tasks
        if picture is None or self._paused or self._context.knowledge.pending:
            return
        if "search" in self._outdated and (self.searching or self.stage is Stage.LOCATION):
            self._outdated.remove("search")
            search = self._context.inspecting(lambda inspector, progress: inspector.inspect(picture, progress))
            tasks.run(search, self._found, title="Searching", key="search", failed=self._failed, stopped=self._give_up)
        if "stages" in self._outdated and self.stage is not Stage.ORIGINAL:
            self._outdated.remove("stages")
            draw = self._context.inspecting(lambda inspector, progress: _stage_rasters(inspector, picture, progress))
            tasks.run(draw, self._staged, title="Filtering", key="stages", failed=self._failed, stopped=self._give_up)

    def _found(self, inspection: Inspection) -> None:
        before, self.inspection = self.selected, inspection
        self.selected = _next_selection(before, inspection)
        self.changed.emit()
        self.selected_changed.emit()
        self._run_after_search()

    def _staged(self, rasters: dict[Stage, Raster]) -> None:
        self.rasters.update(rasters)
        self.changed.emit()

    def _run_after_search(self) -> None:
        if self._after_search and self.up_to_date:
            then, self._after_search = self._after_search, None
            then()

    def _failed(self, error: Exception) -> None:
        self._give_up()
        self._context.show_error("Cannot inspect this image", error)

    def _give_up(self) -> None:
        """An older result would pass for the one that was asked for, so it goes too."""
        for key in ("stages", "search"):
            self._context.tasks.cancel(key)
        self.searching, self.stage, self.inspection, self._after_search = False, Stage.ORIGINAL, None, None
        self._outdated = {"stages", "search"}
        self.select(None)
        self.changed.emit()


def _stage_rasters(inspector: Inspector, picture: Picture, progress: Progress) -> dict[Stage, Raster]:
    stages = inspector.stages(picture, progress)
    pictures = {Stage.FILTER: stages.filtered, Stage.EDGES: stages.edges, Stage.LOCATION: stages.membership}
    return {stage: Raster.of(pixels) for stage, pixels in pictures.items()}


def _next_selection(before: Defect | None, inspection: Inspection) -> Defect | None:
    """The defect in the place of the one that was selected; else the most striking of the verdict's class."""
    if before and inspection.defects:
        nearest = max(inspection.defects, key=lambda defect: defect.box.overlap(before.box))
        if nearest.box.overlap(before.box) > 0:
            return nearest
    return max(inspection.defects, key=lambda d: (d.class_name == inspection.verdict, d.salience), default=None)
