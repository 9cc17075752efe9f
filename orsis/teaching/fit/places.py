"""Places drawn from taught scenes, each with its cues and how surely it lies in a defect."""

from dataclasses import dataclass

import cv2
import numpy as np
from numpy.typing import NDArray

from orsis.imaging.illumination import enlarge
from orsis.imaging.levels import Map
from orsis.location.cues import Cues
from orsis.location.grid import CELL_PLACES, PLACE_PX
from orsis.model.geometry import Box
from orsis.model.sample import LabelKind
from orsis.teaching.fit.scenes import Scene

MARKED_PLACES = 750  # of a scene, and as many of its copy
UNMARKED_PLACES = 400
BOX_TAPER = 0.7  # a box is loose: its middle is surely defect, and its border this much less so

# Places are drawn evenly, and more from where mistakes are likely. These are shares of the even draw.
MARK_FRACTION = 0.3  # from each mark, however small, and as many from its neighbourhood
SUSPECT_FRACTION = 0.2  # from unmarked surface that looks suspect
GAP_FRACTION = 0.6  # from between close marks
MIN_GAP_PLACES = 100  # a smaller gap gets less
RIM_PLACES = 4
GAP_TARGET = 0.45  # between close marks, a place less surely in either is taught as sound, so that they stay apart
CORE_FRACTION = 0.7


@dataclass(frozen=True, eq=False)
class Places:
    cues: NDArray[np.float16]  # [place, cue]: the place cues, then the cell cues
    inside: Map
    marks: NDArray[np.int32]  # the number of the mark in whose core each lies, or -1

    def with_copy(self, copy: "Places") -> "Places":
        """A mark counts as found only where it was drawn, so those of the copy have no numbers."""
        marks = np.r_[self.marks, np.full_like(copy.marks, -1)]
        return Places(np.r_[self.cues, copy.cues], np.r_[self.inside, copy.inside], marks)


def place_targets(scene: Scene, shape: tuple[int, ...]) -> tuple[Map, list[tuple[Box, Map]]]:
    """How surely each place lies in a marked defect: for the scene, and for each mark in a box of its own."""
    targets, parts = np.zeros(shape, np.float32), []
    for mark in scene.marks:
        if mark.outline is None or mark.sound:
            continue
        box = mark.outline.box
        around = Box.between(box.x // PLACE_PX, box.y // PLACE_PX, box.right // PLACE_PX, box.bottom // PLACE_PX)
        around = around.grown(RIM_PLACES + 1).intersection(Box(0, 0, shape[1], shape[0]))
        if not around.area_px:
            continue
        left, top = around.x * PLACE_PX, around.y * PLACE_PX
        fine = np.zeros((around.height * PLACE_PX, around.width * PLACE_PX), np.float32)
        cv2.fillPoly(fine, [mark.outline.contour], (1,), offset=(-left, -top))
        if mark.kind is LabelKind.BOX:
            ys, xs = np.ogrid[top - box.y : top - box.y + len(fine), left - box.x : left - box.x + fine.shape[1]]
            outwards = np.maximum(np.abs((2 * xs + 1) / box.width - 1), np.abs((2 * ys + 1) / box.height - 1))
            fine *= np.maximum(1 - BOX_TAPER * outwards**2, 0)
        part = np.asarray(cv2.resize(fine, (around.width, around.height), interpolation=cv2.INTER_AREA), np.float32)
        targets[around.slices] = np.maximum(targets[around.slices], part)
        parts.append((around, part))
    return targets, parts


def marked_places(
    cues: Cues, targets: Map, parts: list[tuple[Box, Map]], stray_evidence: Map, inspected: NDArray[np.bool_]
) -> Places:
    suspect = np.square(np.square(np.minimum(stray_evidence, np.float32(1.5))))
    chances = 1 / targets.size + SUSPECT_FRACTION * suspect / (suspect.sum() + 20)
    cores = np.full(targets.shape, -1, np.int32)
    neighbours = np.zeros(targets.shape, np.int32)
    for number, (box, part) in enumerate(parts):
        cores[box.slices][part > CORE_FRACTION * part.max()] = number
        inside = (part > 0).view(np.uint8)
        rimmed = cv2.dilate(inside, np.ones((2 * RIM_PLACES + 1,) * 2, np.uint8))
        neighbours[box.slices] += rimmed > 0
        for area in (inside, rimmed):
            chances[box.slices] += area * np.float32(MARK_FRACTION / (area.sum() + 1) / len(parts) ** 0.5)
    between = (neighbours > 1) & (targets < GAP_TARGET)
    chances += between * np.float32(GAP_FRACTION / (between.sum() + MIN_GAP_PLACES))
    targets = np.where(between, np.float32(0), targets)
    return _drawn(cues, chances * inspected, targets, cores, MARKED_PLACES)


def unmarked_places(cues: Cues, calm: Map) -> Places:
    """Of a scene that has only a class, the places of its calm cells, as sound."""
    chances = calm.repeat(CELL_PLACES, 0).repeat(CELL_PLACES, 1)
    return _drawn(cues, chances, np.zeros_like(chances), np.full(chances.shape, -1, np.int32), UNMARKED_PLACES)


def _drawn(cues: Cues, chances: Map, targets: Map, cores: NDArray[np.int32], count: int) -> Places:
    running = np.cumsum(chances, dtype=np.float64)
    count = count if running[-1] else 0
    picks = np.searchsorted(
        running, (np.arange(count) + np.random.default_rng(0).random(count)) * running[-1] / max(count, 1)
    )
    drawn = np.empty((count, len(cues.places) + len(cues.cells)), np.float16)
    drawn[:, : len(cues.places)] = cues.places.reshape(len(cues.places), -1).take(picks, axis=1).T
    fine = np.empty_like(targets)
    for index, cue in enumerate(cues.cells, len(cues.places)):
        enlarge(cue, CELL_PLACES, 0, 0, fine)
        drawn[:, index] = fine.take(picks)
    return Places(drawn, targets.take(picks), cores.take(picks))
