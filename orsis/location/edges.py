"""The strip's edges: where the light rises sharply from the dark beyond them."""

import numpy as np
from numpy.typing import NDArray

from orsis.imaging.binning import Binned
from orsis.kernels import kernel
from orsis.location.grid import CELL_PLACES

LIT_FRACTION = 0.45  # of the strip's light: a place with less, between it and the border, is off the strip
DARK_FRACTION = 0.33  # of the light just inside the edge is the most that there is just beyond it
BLUR_PLACES = 12  # and it falls within 24 pixels, which vignetting does not
GUARD_PLACES = 2  # the edge's own roughness, ignored inside it
MAX_WANDER = 0.12  # pixels across a line; an edge that moves inwards faster is broken


def find_edges(binned: Binned) -> tuple[NDArray[np.int32], NDArray[np.int32]]:
    """For each row of cells, the first place on the strip and the one after the last."""
    rows, width = binned.shape
    sample = np.sort(binned[rows // 16 :: rows // 8 + 1, :: width // 64 + 1], axis=0)
    profile = np.sort(sample[len(sample) * 2 // 3])
    threshold = LIT_FRACTION * float(profile[len(profile) * 9 // 10])
    return _margins(binned, threshold, 0, 1), width - _margins(binned, threshold, width - 1, -1)


@kernel
def _margins(binned: Binned, threshold: float, start: int, step: int) -> NDArray[np.int32]:
    """How many places lie beyond the edge in each row of cells, counted from the column `start`."""
    rows, width = binned.shape[0] // CELL_PLACES, binned.shape[1]
    depths = np.zeros(rows, np.int32)
    lit = in_sight = sharp = deepest = blur = 0
    for row in range(rows):
        upper, lower = binned[row * CELL_PLACES], binned[row * CELL_PLACES + CELL_PLACES - 1]
        x = 0
        while x < width and min(upper[start + step * x], lower[start + step * x]) < threshold:
            x += 1
        depths[row] = x
        lit += x < width
        if 0 < x < width:
            in_sight += 1
            deepest = max(deepest, x)
            beyond, inside = start + step * max(x - BLUR_PLACES // 2, 0), start + step * min(x + BLUR_PLACES, width - 1)
            full = 0.5 * (upper[inside] + float(lower[inside]))
            if upper[beyond] < (DARK_FRACTION if x > 1 else LIT_FRACTION) * full:
                sharp += 1
                while start + step * x != inside and upper[start + step * x] < 0.95 * full:
                    x += 1
                blur += x - depths[row]
    # A dark defect at the picture's border is no edge: an edge runs the whole length, or wanders out of sight.
    wander = MAX_WANDER * CELL_PLACES
    margins = np.zeros(rows, np.int32)
    if 2 * sharp <= in_sight or (in_sight <= 0.9 * lit and deepest > 0.5 * wander * in_sight + 1):
        return margins
    # The edge is the outer envelope of what is lit, so that a bite out of it stays on the strip, as a defect.
    envelope = np.empty(rows)
    reach = float(width)
    for row in range(rows):
        a, b, c = depths[max(row - 1, 0)], depths[row], depths[min(row + 1, rows - 1)]
        envelope[row] = reach = min(reach + wander, max(min(a, b), min(max(a, b), c)))
    for row in range(rows - 1, -1, -1):
        reach = min(reach + wander, envelope[row])
        margins[row] = min(int(reach + blur / sharp + 0.5) + GUARD_PLACES, width)
    return margins
