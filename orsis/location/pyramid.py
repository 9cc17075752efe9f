"""The first pass over every pixel: a pyramid of the log intensity, and a few statistics of each tile."""

from dataclasses import dataclass

import numpy as np
from numpy import int16
from numpy.typing import NDArray

from orsis.imaging.binning import Binned
from orsis.imaging.levels import DARK_OFFSET, Map, fast_log
from orsis.imaging.sliding import mirrored
from orsis.kernels import kernel
from orsis.location.grid import BIN_PX, CELL_PX, TILE_BINS, TILE_PX
from orsis.location.integrity.strip import SeenStrip

Levels = NDArray[np.int16]
"""Log intensity, in steps of `1 / STEPS_PER_LOG`."""

STEPS_PER_LOG = 512  # a third of one grey level at mid grey, and the widest stencil still fits 16 bits

MEAN, HIGHEST, LOWEST, ACROSS, ALONG, STREAK = range(6)
"""A tile's log intensities; then as log ratios, its mean differences over two bins and its strongest streak."""


@dataclass(frozen=True, eq=False)
class Pyramid:
    """Of the lines that a `SeenStrip` spans. The strip is mirrored over what lies beyond its edges."""

    levels: tuple[Levels, Levels, Levels]  # one value for 2×2, 4×4 and 8×8 pixels
    statistics: Map  # [statistic, tile row, tile column]

    @classmethod
    def of(cls, strip: SeenStrip) -> "Pyramid":
        statistics = np.empty(
            (STREAK + 1, -(-strip.view.height // TILE_PX), -(-strip.view.width // TILE_PX)), np.float32
        )
        return cls(_pyramid(strip.binned, np.float32(1 / strip.white), strip.left, strip.right, statistics), statistics)


@kernel
def _pyramid(
    binned: Binned, per_white: np.float32, left: NDArray[np.int32], right: NDArray[np.int32], statistics: Map
) -> tuple[Levels, Levels, Levels]:
    fine = np.empty((TILE_BINS * statistics.shape[1], TILE_BINS * statistics.shape[2]), np.int16)
    _log_levels(binned, per_white, left, right, fine)
    middle = _halved(fine)
    coarse = _halved(middle)
    _statistics(fine, middle, coarse, statistics)
    return fine, middle, coarse


@kernel
def _log_levels(
    binned: Binned, per_white: np.float32, left: NDArray[np.int32], right: NDArray[np.int32], out: Levels
) -> None:
    for y in range(out.shape[0]):
        line, row = mirrored(y, binned.shape[0]), out[y]
        first, end = left[line * BIN_PX // CELL_PX] // BIN_PX, right[line * BIN_PX // CELL_PX] // BIN_PX
        if end <= first:
            first, end = 0, binned.shape[1]
        values, inside = binned[line][first:end], row[first:]
        for x in range(values.size):
            level = fast_log(np.float32(values[x]) * per_white + np.float32(DARK_OFFSET))
            inside[x] = np.int32(np.float32(STEPS_PER_LOG) * level)
        for x in range(first):
            row[x] = row[min(2 * first - x, end - 1)]
        for x in range(end, row.size):
            row[x] = row[max(2 * end - 2 - x, first)]


@kernel
def _halved(levels: Levels) -> Levels:
    out = np.empty((levels.shape[0] // 2, levels.shape[1] // 2), np.int16)
    pairs = levels.view(np.int32)  # two neighbours are read as one number
    for y in range(out.shape[0]):
        upper, lower, row = pairs[2 * y], pairs[2 * y + 1], out[y]
        for x in range(row.size):
            total = int16(int16(upper[x]) + int16(upper[x] >> 16) + int16(lower[x]) + int16(lower[x] >> 16))
            row[x] = total >> 2
    return out


# Each step is cast back to 16 bits. numba would otherwise widen it to 64, and take four at a time.
@kernel
def smoothed(before: int16, middle: int16, after: int16) -> int16:
    return int16(before + middle + middle + after)


@kernel
def size_of(value: int16) -> int16:
    return max(value, int16(-value))


@kernel
def _statistics(fine: Levels, middle: Levels, coarse: Levels, out: Map) -> None:
    (height, width), per_step = fine.shape, np.float32(1 / STEPS_PER_LOG)
    highs, lows, across, along = (
        np.empty(width, np.int16),
        np.empty(width, np.int16),
        np.empty(width, np.int16),
        np.empty(width, np.int16),
    )
    sums, streaks = np.empty(width // 2, np.int16), np.empty(width // 2, np.int16)
    for row in range(out.shape[1]):
        top = TILE_BINS * row
        for x in range(width):
            high = low = fine[top, x]
            for y in range(1, TILE_BINS):
                high, low = max(high, fine[top + y, x]), min(low, fine[top + y, x])
            highs[x], lows[x], across[x], along[x] = high, low, 0, 0
        for y in range(top, top + TILE_BINS):
            up, here, down = fine[mirrored(y - 1, height)], fine[y], fine[mirrored(y + 1, height)]
            for x in range(width - 2):  # a quarter of the Sobel gradient, so that a column's sum fits
                step = int16(smoothed(up[x + 2], here[x + 2], down[x + 2]) - smoothed(up[x], here[x], down[x]))
                across[x + 1] += int16(size_of(step) + 1) >> 2
                step = int16(smoothed(down[x], down[x + 1], down[x + 2]) - smoothed(up[x], up[x + 1], up[x + 2]))
                along[x + 1] += int16(size_of(step) + 1) >> 2
        # A streak is the second difference across the mean of eight rows of the middle level: 32 lines.
        for x in range(sums.size):
            sums[x] = streaks[x] = 0
        for y in range(top // 2 - 2, top // 2 + 6):
            line = middle[mirrored(y, height // 2)]
            for x in range(sums.size):
                sums[x] += line[x]
        for x in range(sums.size - 2):
            streaks[x + 1] = size_of(int16(sums[x] + sums[x + 2] - 2 * sums[x + 1]))
        for tile in range(np.uint64(out.shape[2])):
            at, two, one = tile * np.uint64(TILE_BINS), tile + tile, np.uint64(1)
            high, low, first, second, streak = highs[at], lows[at], 0, 0, int16(0)
            for x in range(np.uint64(TILE_BINS)):
                high, low = max(high, highs[at + x]), min(low, lows[at + x])
                first, second = first + across[at + x], second + along[at + x]
            for x in range(np.uint64(TILE_BINS // 2)):
                streak = max(streak, streaks[two + two + x])
            total = (
                coarse[2 * row, two]
                + coarse[2 * row, two + one]
                + coarse[2 * row + 1, two]
                + coarse[2 * row + 1, two + one]
            )
            out[MEAN, row, tile], out[STREAK, row, tile] = total * per_step / 4, streak * per_step / 16
            out[HIGHEST, row, tile], out[LOWEST, row, tile] = high * per_step, low * per_step
            out[ACROSS, row, tile], out[ALONG, row, tile] = first * per_step / 64, second * per_step / 64
