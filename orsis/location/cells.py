"""The one pass over every place: a few statistics of each cell, in 16-bit integers until the cell is closed."""

from enum import IntEnum

import numpy as np
from numpy.typing import NDArray

from orsis.imaging.binning import Binned
from orsis.imaging.levels import DARK_OFFSET, Map, fast_log
from orsis.kernels import kernel
from orsis.location.grid import CELL_PLACES

MIRRORED_PLACES = 24  # beyond an edge: further than any filter reaches
LINE_MEMORY = 0.8  # of a column's running mean, from one row of cells to the next: about 70 lines


class Stat(IntEnum):
    """What the screen keeps of each cell, as log ratios."""

    PEAK = 0  # the largest departure of a place from the lighting, light flecks aside
    SHADE = 1  # the mean departure; negative is dark
    ACROSS = 2  # the mean difference between places on either side of one
    ALONG = 3  # and between those before and after it
    LINE = 4  # the strongest ridge along the strip


@kernel
def mirror_margins(binned: Binned, left: NDArray[np.int32], right: NDArray[np.int32]) -> None:
    """Mirror the strip over what lies beyond its edges, so that no filter meets them."""
    width = binned.shape[1]
    for y in range(binned.shape[0]):
        row, first, last = binned[y], left[y // CELL_PLACES], right[y // CELL_PLACES] - 1
        if first <= last:
            for x in range(max(first - MIRRORED_PLACES, 0), first):
                row[x] = row[min(2 * first - x, last)]
            for x in range(last + 1, min(last + 1 + MIRRORED_PLACES, width)):
                row[x] = row[max(2 * last - x, first)]


@kernel
def cell_statistics(binned: Binned, white: np.float32, stats: Map, lowest: Map) -> None:
    """Fill `stats`, but leave each cell's highest level as its `PEAK` and its mean level as its `SHADE`."""
    rows, width = binned.shape
    columns = np.zeros((5, width), np.uint16)
    high, total, across, along, low = columns[0], columns[1], columns[2], columns[3], columns[4]
    means, ridges = np.zeros(width, np.float32), np.zeros(width, np.float32)
    for y in range(0, rows, CELL_PLACES):
        above, below = binned[abs(y - 1)], binned[min(y + 4, 2 * rows - 6 - y)]
        a, b, c, d = binned[y], binned[y + 1], binned[y + 2], binned[y + 3]
        for x in range(width):
            total[x] = a[x] + b[x] + c[x] + d[x]
        for x in range(width):
            low[x] = min(a[x], b[x], c[x], d[x])
        for x in range(width):
            along[x] = _gap(above[x], b[x]) + _gap(a[x], c[x]) + _gap(b[x], d[x]) + _gap(c[x], below[x])
        for x in range(width - 2):
            u = x + 2
            across[x + 1] = _gap(a[x], a[u]) + _gap(b[x], b[u]) + _gap(c[x], c[u]) + _gap(d[x], d[u])
        for x in range(width - 2):
            # A light fleck is brighter than all eight of its neighbours. A line is not.
            m, u = x + 1, x + 2
            p, q, r, s = max(a[x], a[u]), max(b[x], b[u]), max(c[x], c[u]), max(d[x], d[u])
            high[m] = max(
                min(a[m], max(above[x], above[m], above[u], p, q, b[m])),
                min(b[m], max(p, a[m], q, r, c[m])),
                min(c[m], max(q, b[m], r, s, d[m])),
                min(d[m], max(r, c[m], s, below[x], below[m], below[u])),
            )
        across[0], across[width - 1] = across[1], across[width - 2]
        _close_cells(columns, means, ridges, white, stats, lowest, y // CELL_PLACES)


@kernel
def _gap(first: np.uint16, second: np.uint16) -> np.uint16:
    return np.uint16(max(first, second) - min(first, second))


@kernel
def _lower(pair: np.uint32) -> np.int32:
    return np.int32(pair & 0xFFFF)


@kernel
def _upper(pair: np.uint32) -> np.int32:
    return np.int32(pair >> 16)


@kernel
def _close_cells(
    columns: Binned, means: Map, ridges: Map, white: np.float32, stats: Map, lowest: Map, row: int
) -> None:
    """Turn the column sums of one row of cells into its statistics."""
    pairs = columns.view(np.uint32)
    high, total, low = pairs[0], columns[1], pairs[4]
    for x in range(means.size):
        means[x] += np.float32(1 - LINE_MEMORY) * (np.float32(total[x]) - means[x])
    for x in range(means.size - 4):
        ridges[x + 2] = abs(means[x + 2] - np.float32(0.5) * (means[x] + means[x + 4]))
    per_white, offset = np.float32(1) / white, np.float32(DARK_OFFSET)
    per_sum = per_white * np.float32(1 / CELL_PLACES**2)
    peak, shade, least, line = stats[0, row], stats[1, row], lowest[row], stats[4, row]
    for x in range(peak.size):
        line[x] = max(ridges[4 * x], ridges[4 * x + 1], ridges[4 * x + 2], ridges[4 * x + 3])
    # Two neighbours are read as one number, which takes half the time.
    for x in range(peak.size):
        p, q = high[2 * x], high[2 * x + 1]
        peak[x] = np.float32(max(_lower(p), _upper(p), _lower(q), _upper(q)))
    for x in range(peak.size):
        p, q = low[2 * x], low[2 * x + 1]
        least[x] = np.float32(min(_lower(p), _upper(p), _lower(q), _upper(q)))
    for out, sums in ((shade, pairs[1]), (stats[2, row], pairs[2]), (stats[3, row], pairs[3])):
        for x in range(out.size):
            both = np.uint32(sums[2 * x] + sums[2 * x + 1])
            out[x] = np.float32(np.int32(_lower(both) + _upper(both))) * per_sum
    # A small difference over the level that it lies on is a log ratio.
    for out, gain in ((stats[2, row], np.float32(1)), (stats[3, row], np.float32(1)), (line, np.float32(4) * per_sum)):
        for x in range(out.size):
            out[x] *= gain / (shade[x] + offset)
    for out, gain in ((peak, per_white), (shade, np.float32(1)), (least, per_white)):
        for x in range(out.size):
            out[x] = fast_log(out[x] * gain + offset)


@kernel
def level_cells(stats: Map, lowest: Map, light: Map) -> None:
    """Make `PEAK`, `SHADE` and `lowest` departures from the lighting."""
    for y in range(light.shape[0]):
        peak, shade, least, level = stats[0, y], stats[1, y], lowest[y], light[y]
        for x in range(peak.size):
            least[x] = level[x] - least[x]
            peak[x] = max(peak[x] - level[x], least[x])
            shade[x] -= level[x]
