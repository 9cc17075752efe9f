"""What shows only against the lines that came before: a lamp that fades, lost focus, a frozen frame, a dark band."""

from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from orsis.kernels import kernel, plain_int
from orsis.location.detection import Detection
from orsis.location.grid import CELL_PX
from orsis.location.integrity.cells import ZONE_PX, Floats, quantile
from orsis.location.integrity.dark_bands import DarkBands
from orsis.location.integrity.exposure import DIM_GREYS, UNLIT_FRACTION, solid_boxes
from orsis.location.integrity.repeats import Repeats
from orsis.location.integrity.strip import Readings, SeenStrip
from orsis.location.integrity.width import Width
from orsis.model.defect import DefectKind, Reason, Uninspected
from orsis.model.geometry import Box

HEAD_BANDS = (3, 8)  # a coil's usual light, and its usual texture, are the least in this many
FAULT_ZONES = 4  # along the strip; a shorter stretch is a mark on it, not a fault of the camera
DIM_FRACTION = 0.35  # of the light at the head
# Out of focus, the texture falls to a fraction of that at the head, and little but the sensor's noise is left.
BLURRED_FRACTION, BLURRED_GREYS = 0.5, 2.5
BARE_FRACTION, BARE_GREYS = 0.4, 1.5  # where sharp edges speak against it
SOFT_FRACTION, SOFT_GREYS = 0.75, 4.5  # where the edges have gone soft
SOFT_EDGE_BINS = 3.5  # and twice as wide as at the head
BLURRED_EDGE_BINS = 6.0  # whatever it was at the head
MIN_REFERENCE_LINES = 512

_LIGHT, _TEXTURE = 0, 1
_FAULTS = ((1, Reason.BLACK, 2), (2, Reason.DIM, 2), (3, Reason.OUT_OF_FOCUS, 3))  # mark, reason, least zones across


class CameraHistory:
    """What one camera has shown so far. One stream at a time uses it.

    Each coil is compared with its own head, since steels differ. Where a fault is in force at the end of a coil, the
    old comparison stays until the fault is gone, so the next coil does not take the fault for normal.
    """

    def __init__(self) -> None:
        self._edge_blur: float = np.nan  # of the sharper edge, at the coil's head
        self._forget(0)

    def begin_coil(self, width: int) -> None:
        if width != self._columns:
            self._forget(width)
        self._usual[~self._faulty] = np.nan
        self._edge_blur = self._edge_blur if self._faulty[_TEXTURE].any() else np.nan
        self._bands = 0
        self._dark_bands = DarkBands()
        self._repeats = Repeats()
        self._width.begin_coil()

    def follow(self, strip: SeenStrip, core: Box) -> tuple[list[Uninspected], list[Detection]]:
        """Take the lines `core` of `strip`, which follow the last. A blind part may begin before them."""
        readings = strip.readings
        assert readings is not None
        top = core.y - strip.view.y
        blind = list(self._tile_faults(strip, readings, core))
        first, last = self._repeats.follow(readings.line_digests[top : top + core.height])
        if first < last:
            blind.append(Uninspected(Box.between(0, core.y + first, core.width, core.y + last), Reason.FROZEN))
        hidden = [part.box for part in (*strip.blind, *blind) if 2 * part.box.width > core.width]
        if any(box.intersection(core).height for box in hidden):
            return blind, []
        weld = any(found.kind is DefectKind.CROSS_LINE for found in strip.detections)
        lost, changes = self._width.follow(readings.edges, strip.view, core, weld)
        return blind + lost, changes + self._dark_bands.follow(strip, readings.row_levels, core, hidden)

    def _forget(self, width: int) -> None:
        zones = -(-width // CELL_PX) * CELL_PX // ZONE_PX
        self._columns = width
        self._usual = np.full((2, zones), np.nan, np.float32)  # the light and the texture of each column of zones
        self._faulty = np.zeros((2, zones), np.bool_)
        self._backdrop, self._bands = 0.0, 0
        self._reasons: set[Reason] = set()  # of the last band's faults
        self._dark_bands = DarkBands()
        self._repeats = Repeats()
        self._width: Width = Width()

    def _tile_faults(self, strip: SeenStrip, readings: Readings, core: Box) -> Iterator[Uninspected]:
        grey, (levels, noise) = strip.white / 255, readings.zones
        if len(levels) < FAULT_ZONES:
            yield from (Uninspected(core, reason) for reason in self._reasons if self._faulty.any(axis=0).mean() > 0.5)
            return
        if readings.backdrop >= 0:
            self._backdrop = readings.backdrop / grey
        levels = levels / np.float32(grey)
        for x, y, width, height in (part.box.shifted(0, -strip.view.y) for part in strip.blind):
            levels[y // ZONE_PX : -(-(y + height) // ZONE_PX), x // ZONE_PX : -(-(x + width) // ZONE_PX)] = np.nan
        blur = min((edge.blur_bins for edge in readings.edges if edge.in_view), default=np.nan)
        softened = self._edge_blur >= 0 and blur >= max(SOFT_EDGE_BINS, 2 * self._edge_blur)
        soft = blur >= BLURRED_EDGE_BINS and strip.view.height >= MIN_REFERENCE_LINES
        if soft or softened:
            limits = np.inf if soft else SOFT_FRACTION, SOFT_GREYS if softened else BLURRED_GREYS
        else:
            limits = (BARE_FRACTION, BARE_GREYS) if blur >= 0 else (BLURRED_FRACTION, BLURRED_GREYS)
        learning = self._bands < HEAD_BANDS[_TEXTURE]
        marks, count = _compare_zones(
            levels, noise, grey, self._backdrop, *limits, self._bands, self._usual, self._faulty
        )
        self._bands += 1
        if learning and not (soft or softened):
            self._edge_blur = float(np.fmax(self._edge_blur, blur))
        before, self._reasons = self._reasons, set()
        for mark, reason, across in _FAULTS if count else ():
            for zones in solid_boxes((marks > 0) & (marks <= 2) if mark == 2 else marks == mark, across, FAULT_ZONES):
                if mark == 2 and (marks[zones.slices] == 1).mean() > 0.5:
                    continue
                self._reasons.add(reason)
                box = _around(zones, np.isfinite(readings.zones.level).sum(axis=0) > 0, strip.view)
                # It may have begun in the last lines of the band before, where it was too short to tell.
                top = box.y - FAULT_ZONES * ZONE_PX * (zones.y == 0 and reason not in before)
                top = max(top, core.y) if reason in before else top
                bottom = core.bottom if zones.bottom == len(marks) else min(box.bottom, core.bottom)
                if top < bottom:
                    yield Uninspected(Box.between(box.x, top, box.right, bottom), reason)


def _around(zones: Box, on_strip: NDArray[np.bool_], view: Box) -> Box:
    """With the zones round it, which are partly in it. At the last whole zone it goes on to the side of the view."""
    box = Box(*(ZONE_PX * side for side in zones.grown(1))).shifted(0, view.y)
    left = box.x if on_strip[: zones.x].sum() > 1 else 0
    right = box.right if on_strip[zones.right :].sum() > 1 else view.width
    return Box.between(left, box.y, right, box.bottom).intersection(view)


@kernel
def _compare_zones(
    levels: Floats, noise: Floats, grey: float, backdrop: float, fraction: float, most_noise: float, band: int,
    usual: Floats, faulty: NDArray[np.bool_],
) -> tuple[NDArray[np.uint8], int]:  # fmt: skip
    """Mark the zones as in `_FAULTS`, count the faulty columns, and learn what is `usual` in the others."""
    rows, columns = levels.shape
    marks, count, values = np.zeros((rows, columns), np.uint8), 0, np.empty((2, rows), np.float32)
    for column in range(columns):
        seen = dim = blurred = 0
        for row in range(rows):
            if not levels[row, column] >= 0:
                continue
            light, grain = levels[row, column] - backdrop, noise[row, column] / grey
            texture = grain / max(levels[row, column], 1.0)
            values[_LIGHT, seen], values[_TEXTURE, seen] = light, texture
            seen += 1
            if light < DIM_GREYS and light < DIM_FRACTION * usual[_LIGHT, column]:
                marks[row, column] = 1 if light < UNLIT_FRACTION * usual[_LIGHT, column] else 2
                dim += 1
            elif grain < most_noise and (fraction > 1 or texture < fraction * usual[_TEXTURE, column]):
                marks[row, column] = 3
                blurred += 1
        if seen < FAULT_ZONES:
            continue
        faulty[_LIGHT, column], faulty[_TEXTURE, column] = dim >= FAULT_ZONES, blurred >= FAULT_ZONES
        count += dim >= FAULT_ZONES or blurred >= FAULT_ZONES
        for measure in range(2 * (dim + blurred == 0)):
            if band < HEAD_BANDS[measure] or not usual[measure, column] >= 0:
                median = quantile(values[measure], plain_int(seen), 0.5)
                usual[measure, column] = usual[measure, column] if usual[measure, column] < median else median
    return marks, count
