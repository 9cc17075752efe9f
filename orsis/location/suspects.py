"""The windows of a screened stretch that deserve a closer look."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from orsis.imaging.levels import Map
from orsis.kernels import kernel, plain_int
from orsis.location.areas import flood
from orsis.model.geometry import Box

TRAIL_FRACTION = 0.75  # of the seed: fainter cells join a suspect area, so that a window holds a defect's tails
MARGIN_CELLS = 3  # of sound surface round a suspect area, for the filters and for grouping


def suspect_windows(evidence: Map, seed: float, also: Sequence[Box] = ()) -> list[Box]:
    """Boxes of cells, none touching another, round the areas whose `evidence` reaches `seed`, and round `also`."""
    corners = np.array([(box.x, box.y, box.right, box.bottom) for box in also], np.int32).reshape(-1, 4)
    return sorted(Box.between(*window) for window in _windows(evidence, seed, corners).tolist())


@kernel
def _windows(evidence: Map, seed: float, also: NDArray[np.int32]) -> NDArray[np.int32]:
    rows, columns = evidence.shape
    windows = np.empty((len(also) + evidence.size // MARGIN_CELLS + 1, 4), np.int32)
    reached, area = np.zeros((rows, columns), np.uint8), np.empty((evidence.size, 2), np.int32)
    count = plain_int(0)
    for box in also:
        count = _add(windows, count, plain_int(box[0]), plain_int(box[1]), plain_int(box[2]), plain_int(box[3]))
    least = np.float32(seed)
    for y in range(rows):
        row, seeds = evidence[y], np.int32(0)
        for x in range(columns):
            seeds += np.int32(row[x] >= least)
        for x in range(columns if seeds else 0):
            if row[x] < least or reached[y, x]:
                continue
            left, top, right, bottom = x, y, x, y
            for i in range(flood(evidence, reached, area, y, x, TRAIL_FRACTION * seed)):
                left, right = min(left, area[i, 1]), max(right, area[i, 1])
                top, bottom = min(top, area[i, 0]), max(bottom, area[i, 0])
            left, right = max(left - MARGIN_CELLS, 0), min(right + MARGIN_CELLS + 1, columns)
            count = _add(windows, count, left, max(top - MARGIN_CELLS, 0), right, min(bottom + MARGIN_CELLS + 1, rows))
    return windows[:count]


@kernel
def _add(windows: NDArray[np.int32], count: int, left: int, top: int, right: int, bottom: int) -> int:
    """Add a window to the first `count`, in place of all that it touches, and return their new number."""
    i = count - 1
    while i >= 0:
        other = windows[i]
        i -= 1
        if other[0] <= right and left <= other[2] and other[1] <= bottom and top <= other[3]:
            left, top, right, bottom = (
                min(left, other[0]),
                min(top, other[1]),
                max(right, other[2]),
                max(bottom, other[3]),
            )
            count -= 1
            for side in range(4):
                other[side] = windows[count, side]
            i = count - 1
    windows[count, 0], windows[count, 1], windows[count, 2], windows[count, 3] = left, top, right, bottom
    return count + 1
