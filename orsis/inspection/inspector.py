"""Inspection with one recogniser and one set of settings: of pictures, of given outlines and of live strip."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from types import TracebackType
from typing import Self

import numpy as np

from orsis.inspection.alarms import check_alarms
from orsis.inspection.bands import BAND_LINES, CONTEXT_LINES
from orsis.inspection.deciding import named, with_alarm
from orsis.inspection.measuring import MAX_PATCH_PX, Lines, focus, measure
from orsis.inspection.rescaling import Rescaling
from orsis.inspection.stages import Stages, draw_stages
from orsis.inspection.stream import StripStream
from orsis.inspection.workers import Workers
from orsis.knowledge.recogniser import Recogniser
from orsis.location.integrity.history import CameraHistory
from orsis.location.screen import screen
from orsis.model.defect import Defect, DefectKind, Finding, Inspection, Uninspected, merge_uninspected
from orsis.model.errors import OrsisError
from orsis.model.geometry import Box, Outline, Scale
from orsis.model.image import Picture
from orsis.model.progress import Progress, no_progress
from orsis.model.settings import InspectionSettings

FED_LINES = 24 * BAND_LINES  # of a long picture between two reports of progress


class Inspector:
    """Its methods may be called from several threads at once. `close`, or a `with` block, ends its own threads."""

    def __init__(self, recogniser: Recogniser, settings: InspectionSettings | None = None) -> None:
        self.recogniser = recogniser
        self.settings = settings or InspectionSettings()
        check_alarms(self.settings.alarms or (), recogniser.classes)
        self.workers = Workers(self.settings.threads)
        self._alone = self if self.workers.count == 1 else Inspector(recogniser, replace(self.settings, threads=1))

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: type[BaseException] | None, error: BaseException | None, _: TracebackType | None) -> None:
        self.close()

    def close(self) -> None:
        self.workers.close()

    def stream(
        self,
        width: int,
        bit_depth: int = 8,
        scale: Scale | None = None,
        *,
        origin: int = 0,
        ids: Iterator[int] | None = None,
        history: CameraHistory | None = None,
    ) -> StripStream:
        """A stream whose first line has the number `origin`, and whose defects take their numbers from `ids`.

        Give each stream of one camera the same `history`, so that a fault of its lamp or lens outlasts the coil.
        """
        return StripStream(self, width, bit_depth, scale, origin=origin, ids=ids, history=history)

    def inspect(self, picture: Picture, progress: Progress = no_progress) -> Inspection:
        frame = picture.box
        # A picture of one band leaves other threads too little to do.
        judge = self._alone if frame.height < BAND_LINES + CONTEXT_LINES else self
        stream = StripStream(judge, frame.width, picture.bit_depth, picture.scale, dismissed_kept=None)
        findings: list[Finding] = []
        for top in range(0, frame.height, FED_LINES):
            findings += stream.feed(picture.pixels[top : top + FED_LINES])
            progress(stream.lines_done, frame.height)
        findings += stream.finish()
        defects = sorted((found for found in findings if isinstance(found, Defect)), key=lambda defect: defect.id)
        uninspected = merge_uninspected(found for found in findings if isinstance(found, Uninspected))
        return Inspection(
            name=picture.name,
            page=picture.page,
            width=frame.width,
            height=frame.height,
            scale=picture.scale,
            verdict=_verdict(defects),
            defects=tuple(defects),
            uninspected=tuple(uninspected),
            wholly_uninspected=not stream.saw_strip,
            dismissed=tuple(stream.dismissed),
            synthetic=self.recogniser.synthetic,
        )

    def stages(self, picture: Picture, progress: Progress = no_progress) -> Stages:
        return draw_stages(picture, self.recogniser, self.settings.sensitivity, progress)

    def judge(self, picture: Picture, outline: Outline, kind: DefectKind = DefectKind.OBJECT) -> Defect:
        """Measure and classify a given outline, which may reach beyond the picture."""
        if not outline.box.intersection(picture.box).area_px:
            raise OrsisError(f"the outline at {list(outline.box)} lies outside the picture")
        rescaling = Rescaling.between(picture.scale, self.recogniser.scale)
        y = min(max(focus(outline)[1], 0), picture.box.height - 1)
        reach = round(2 * MAX_PATCH_PX / min(rescaling.across, rescaling.along))
        rows = Box(0, y - reach, picture.box.width, 2 * reach).intersection(picture.box)
        near = Picture(rescaling.pixels(picture.pixels[rows.slices]), picture.bit_depth, picture.scale)
        lines = Lines.of(near, screen(near.pixels, near.white))
        measured = measure(lines, rescaling.outline(outline.shifted(0, -rows.y)), self.recogniser, kind=kind)
        defect = rescaling.defect_back(named(measured, self.recogniser, self.settings), rows, picture.scale)
        return with_alarm(replace(defect, outline=outline), outline.box, self.settings)

    def warm_up(self) -> None:
        """Load or compile every kernel, so that the first strip does not wait for that."""
        for kind, bit_depth in ((np.uint8, 8), (np.uint16, 12)):
            pixels = np.full((128, 256), 150, kind)
            pixels[:, :32] = pixels[40:70, 100:130] = pixels[76:90, 100:130] = 5
            self.inspect(Picture(pixels << (bit_depth - 8), bit_depth))


def _verdict(defects: Sequence[Defect]) -> str | None:
    """The class that holds the most salience."""
    votes: dict[str, float] = defaultdict(float)
    for defect in defects:
        votes[defect.class_name] += defect.salience * defect.decision.confidence
    return max(votes, key=votes.__getitem__, default=None)
