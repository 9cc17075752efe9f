"""Soft, dark bands across the strip. They are too broad to stand out in one band of lines, as lighting is."""

from collections import deque

import numpy as np

from orsis.location.detection import Detection
from orsis.location.grid import CELL_PX
from orsis.location.integrity.cells import Floats
from orsis.location.integrity.exposure import LONG_ROWS, solid_boxes
from orsis.location.integrity.strip import SeenStrip, detection
from orsis.model.defect import DefectKind
from orsis.model.geometry import Box

DARK_FRACTION = 0.7  # of the light before it
BORDER_FRACTION = 0.85
MIN_ROWS = 2  # of cells
REFERENCE_BANDS = 3  # a dark band that outlasts as many is a darker strip
STEADY_ROWS, STEADY_FRACTION = 16, 0.94  # at a coil's head, only light that holds steady is a measure


class DarkBands:
    """Follows the light on the rows of one coil."""

    def __init__(self) -> None:
        self._before: deque[Floats] = deque(maxlen=REFERENCE_BANDS)
        self._usual, self._open_bands = 0.0, 0

    def follow(self, strip: SeenStrip, levels: Floats, core: Box, hidden: list[Box]) -> list[Detection]:
        """The dark bands in the view, whose rows of cells have these `levels`, but for those that reach `hidden`."""
        if not 0 < self._open_bands < REFERENCE_BANDS:
            self._usual = self._usual_light(levels)
        top = (core.y - strip.view.y) // CELL_PX
        if any(each.kind.missing_metal and 8 * each.box.width > core.width for each in strip.detections):
            self._open_bands = 0
            return []  # so large a hole changes the light on its rows
        if not hidden:
            self._before.append(levels[top : top + -(-core.height // CELL_PX)])
        found = []
        lines = [each.box for each in strip.detections if each.kind is DefectKind.CROSS_LINE]
        if self._open_bands or levels.min() < DARK_FRACTION * self._usual:
            for rows in solid_boxes(levels[:, None] < BORDER_FRACTION * self._usual, 1, MIN_ROWS):
                box = Box(0, CELL_PX * rows.y + strip.view.y, core.width, CELL_PX * rows.height).intersection(
                    strip.view
                )
                dark = np.count_nonzero(levels[rows.y : rows.bottom] < DARK_FRACTION * self._usual) >= MIN_ROWS
                known = [*hidden, *(line for line in lines if 2 * line.height > box.height)]
                goes_on = self._open_bands and box.y < core.y
                if (dark or goes_on) and not any(box.intersection(other).area_px for other in known):
                    left, right = strip.edges(box)
                    found.append(detection(DefectKind.DARK_BAND, Box.between(left, box.y, right, box.bottom)))
        self._open_bands = self._open_bands + 1 if any(each.box.bottom > core.bottom for each in found) else 0
        return found

    def _usual_light(self, levels: Floats) -> float:
        if self._before:
            # The darker quarter, so that a light that wavers makes no bands.
            before = np.sort(np.concatenate(self._before))
            return float(before[len(before) // 4])
        ends = (levels[:STEADY_ROWS], levels[-STEADY_ROWS:]) if len(levels) > LONG_ROWS else ()
        return max((float(end.min()) for end in ends if end.min() > STEADY_FRACTION * end.max()), default=0.0)
