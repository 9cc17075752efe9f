"""The one pass over the binned picture, which sums it up in cells of 8×8 pixels and zones of 64×64.

A *bin* is 2×2 pixels. Levels are in the units of the binned picture, and `grey` is one level of 255 in those units.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from orsis.imaging.binning import Binned
from orsis.kernels import kernel, plain_int
from orsis.location.grid import BIN_PX, CELL_PX

CELL_BINS = CELL_PX // BIN_PX
ZONE_CELLS = 8
ZONE_PX = CELL_PX * ZONE_CELLS

Floats = NDArray[np.float32]
Columns = NDArray[np.int32]
"""One column for each row of cells."""

ROUGHNESS_PER_SIGMA = 12 * 0.564
"""A cell's roughness under white noise of one unit a pixel: twelve differences of bins, in their units."""


class Cells(NamedTuple):
    """Each is `[row, column]` of cells."""

    mean: Binned
    darkest: Binned
    roughness: Binned  # the sum of the absolute differences along the strip: 0 where the lines are all the same


class Zones(NamedTuple):
    """Each is `[row, column]` of zones, and NaN where the zone is not wholly surface."""

    level: Floats
    noise: Floats  # the standard deviation that a pixel would need for this roughness, if it were white noise


def measure_cells(binned: Binned) -> Cells:
    cells = np.empty((3, binned.shape[0] // CELL_BINS, binned.shape[1] // CELL_BINS), np.uint16)
    _measure_cells(binned, cells)
    return Cells(*cells)


@kernel
def _measure_cells(binned: Binned, cells: Binned) -> None:
    width = binned.shape[1]
    sums, lows, steps = np.empty(width, np.uint16), np.empty(width, np.uint16), np.empty(width, np.uint16)
    # Two neighbours are read as one number, which the processor splits faster than it gathers every other one.
    sum_pairs, low_pairs, step_pairs = sums.view(np.uint32), lows.view(np.uint32), steps.view(np.uint32)
    half = np.empty(width // 2, np.uint16)
    half_pairs = half.view(np.uint32)
    for row in range(cells.shape[1]):
        a, b, c, d = binned[4 * row], binned[4 * row + 1], binned[4 * row + 2], binned[4 * row + 3]
        for x in range(width):
            sums[x] = a[x] + b[x] + c[x] + d[x]
        for x in range(width):
            lows[x] = min(min(a[x], b[x]), min(c[x], d[x]))
        for x in range(width):
            step = np.uint16(_distance(a[x], b[x]) + _distance(b[x], c[x]) + _distance(c[x], d[x]))
            steps[x] = min(step, np.uint16(0x3FFF))
        _add_pairs(sum_pairs, half, plain_int(0))
        _add_pairs(half_pairs, cells[0, row], plain_int(4))
        _least_of_pairs(low_pairs, half)
        _least_of_pairs(half_pairs, cells[1, row])
        _add_pairs(step_pairs, half, plain_int(0))
        _add_pairs(half_pairs, cells[2, row], plain_int(0))


@kernel
def _add_pairs(pairs: NDArray[np.uint32], out: Binned, shift: int) -> None:
    bits, half = np.uint32(shift & 15), np.uint32(1 << shift >> 1)
    for x in range(out.size):
        out[x] = np.uint32(np.uint32(pairs[x] & 0xFFFF) + np.uint32(pairs[x] >> 16) + half) >> bits


@kernel
def _least_of_pairs(pairs: NDArray[np.uint32], out: Binned) -> None:
    for x in range(out.size):
        out[x] = min(np.uint32(pairs[x] & 0xFFFF), np.uint32(pairs[x] >> 16))


@kernel
def _distance(a: np.uint16, b: np.uint16) -> np.uint16:
    return np.uint16(max(a, b) - min(a, b))


@kernel
def measure_zones(mean: Binned, roughness: Binned, left: Columns, right: Columns) -> Floats:
    """The planes of `Zones`. The surface spans the bins from `left` to `right`."""
    rows, columns = mean.shape[0] // ZONE_CELLS, mean.shape[1] // ZONE_CELLS
    zones = np.empty((2, rows, columns), np.float32)
    sums = np.empty((2, mean.shape[1]), np.uint32)
    for row in range(rows):
        first, last = 0, mean.shape[1] * CELL_BINS
        levels, steps = sums[0], sums[1]
        for x in range(levels.size):
            levels[x] = steps[x] = 0
        for y in range(row * ZONE_CELLS, (row + 1) * ZONE_CELLS):
            first, last = max(first, left[y]), min(last, right[y])
            means, roughs = mean[y], roughness[y]
            for x in range(levels.size):
                levels[x] += means[x]
                steps[x] += roughs[x]
        for column in range(columns):
            level = step = 0.0
            for x in range(column * ZONE_CELLS, (column + 1) * ZONE_CELLS):
                level += levels[x]
                step += steps[x]
            inside = first <= column * ZONE_PX // BIN_PX and (column + 1) * ZONE_PX // BIN_PX <= last
            zones[0, row, column] = level / ZONE_CELLS**2 if inside else np.nan
            zones[1, row, column] = step / (ZONE_CELLS**2 * ROUGHNESS_PER_SIGMA) if inside else np.nan
    return zones


@kernel
def quantile(values: Floats, count: int, fraction: float) -> float:
    """A quantile of the first `count` values, which it reorders: Hoare's selection."""
    rank, low, high = min(int(fraction * count), count - 1), 0, count - 1
    while low < high:
        pivot, i, j = values[rank], low, high
        while i <= j:
            while values[i] < pivot:
                i += 1
            while values[j] > pivot:
                j -= 1
            if i <= j:
                values[i], values[j] = values[j], values[i]
                i, j = i + 1, j - 1
        low, high = (i if j < rank else low), (j if rank < i else high)
    return float(values[rank]) if count else 0.0
