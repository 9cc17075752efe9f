"""Multifractal moments of each tile of 16×16 pixels.

At three levels of a pyramid of the log intensity, twelve measures are formed, such as gradients, ridges and pits. A
tile keeps each one's mean and maximum: its norms of degree 1 and infinity. Four more measures give the grain at the
camera's own resolution. All is done in 16-bit integers, which the processor takes sixteen at a time.
"""

from enum import IntEnum

import numpy as np
from numpy import int16
from numpy.typing import NDArray

from orsis.imaging.levels import Map
from orsis.imaging.sliding import mirrored
from orsis.kernels import kernel, plain_int
from orsis.location.grid import TILE_PX
from orsis.location.integrity.strip import Strip
from orsis.location.pyramid import MEAN, STEPS_PER_LOG, Levels, Pyramid, size_of, smoothed
from orsis.model.geometry import Box
from orsis.model.image import Pixels


class Measure(IntEnum):
    ACROSS = 0  # the Sobel gradient across the strip
    ALONG = 1
    TWIST = 2  # the mixed derivative
    VALLEY = 3  # this and the next three: the parts of the Hessian's eigenvalues above and below zero
    PEAK = 4
    PIT = 5
    RIDGE = 6
    BRIGHT = 7  # against the surface three steps away
    DARK = 8
    DARK_STREAK = 9  # a line along the strip, seven steps long
    BRIGHT_STREAK = 10
    BAR = 11  # a line across it


MEASURES = len(Measure)
PYRAMID_LEVELS = 3  # of 2, 4 and 8 pixels a step
GRAINS = 4  # the second derivatives across and along, and the two signs of their sum
CHANNELS = PYRAMID_LEVELS * MEASURES + GRAINS

GRAIN_STEP = 2  # lines; finer gains nothing

_MAX_VALUE = 2047  # a measure stops here, so that a column of a tile adds up within 16 bits
_BLOCK = 256  # columns at a time. A fixed stride lets the compiler prove that the rows do not overlap
_REACH = 3
_STRIDE = _BLOCK + 16
_CENTRE = _REACH * _STRIDE + _REACH

_Corners = tuple[int, int, int, int]
"""The left, top, right and bottom of a box of tiles."""


def fill_moments(
    pixels: Pixels, bits: int, strip: Strip, pyramid: Pyramid, window: Box, means: Map, maxima: Map
) -> None:
    """Fill a box of tiles in `[tile row, tile column, channel]`: the measures of each level, then the grains."""
    corners = window.x, window.y, window.right, window.bottom
    for level, levels in enumerate(pyramid.levels):
        _level_moments(levels, corners, level * MEASURES, means, maxima)
    _grain_moments(pixels, bits, strip.left, strip.right, pyramid.statistics[MEAN], corners, means, maxima)


@kernel
def _level_moments(levels: Levels, corners: _Corners, channel: int, means: Map, maxima: Map) -> None:
    """Fill `MEASURES` channels from this one on."""
    height, width = levels.shape
    side = height // means.shape[0]
    top, lines, right = side * corners[1], side * (corners[3] - corners[1]), side * corners[2]
    block, sums = np.empty((lines + 2 * _REACH + 1) * _STRIDE, np.int16), np.empty(2 * MEASURES * _BLOCK, np.int16)
    spare = np.empty(MEASURES * _BLOCK, np.int16)
    for left in range(side * corners[0], right, _BLOCK):
        count = min(_BLOCK, right - left)
        first, end = max(left - _REACH, 0), min(left + count + _REACH, width)
        for y in range(lines + 2 * _REACH):
            line, row = levels[mirrored(top + y - _REACH, height)], block[y * _STRIDE :]
            source, target = line[first:end], row[first - left + _REACH :]
            for x in range(source.size):
                target[x] = source[x]
            for x in range(first - left + _REACH):
                row[x] = line[mirrored(left - _REACH + x, width)]
            for x in range(end - left + _REACH, count + 2 * _REACH):
                row[x] = line[mirrored(left - _REACH + x, width)]
        for tile_row in range(corners[1], corners[3]):
            for i in range(sums.size):
                sums[i] = 0
            for y in range(side * tile_row - top, side * (tile_row + 1) - top):
                _add_derivatives(block[y * _STRIDE :], count, sums)
                _add_lines(block[y * _STRIDE :], count, sums)
            tiles = slice(left // side, (left + count) // side)
            _close_tiles(sums, spare, side, side, channel, means[tile_row, tiles], maxima[tile_row, tiles])


@kernel
def _add(sums: Levels, at: int, value: int16, count: int) -> None:
    """Add what lies above zero to a column's sum, and keep its maximum `count` rows of `sums` further on."""
    value = min(max(value, int16(0)), int16(_MAX_VALUE))
    sums[at] += value
    sums[at + count * _BLOCK] = max(sums[at + count * _BLOCK], value)


@kernel
def _add_derivatives(block: Levels, count: int, sums: Levels) -> None:
    for x in range(min(count, _BLOCK)):
        up, at, down = x + _CENTRE - _STRIDE, x + _CENTRE, x + _CENTRE + _STRIDE
        a, b, c, d, e, f = block[up - 1], block[up], block[up + 1], block[at - 1], block[at], block[at + 1]
        g, h, i = block[down - 1], block[down], block[down + 1]
        left, column, right = smoothed(a, d, g), smoothed(b, e, h), smoothed(c, f, i)
        above, row, below = smoothed(a, b, c), smoothed(d, e, f), smoothed(g, h, i)
        xx, yy, twist = int16(left + right - 2 * column), int16(above + below - 2 * row), size_of(int16(a + i - c - g))
        mean, skew = int16(int16(xx + yy) >> 1), int16(size_of(int16(xx - yy)) >> 1)
        radius = int16(max(skew, twist) + (min(skew, twist) >> 1))  # their hypotenuse, within 12%
        _add(sums, x, size_of(int16(right - left)), MEASURES)
        _add(sums, x + _BLOCK, size_of(int16(below - above)), MEASURES)
        _add(sums, x + 2 * _BLOCK, int16(2 * twist), MEASURES)
        _add(sums, x + 3 * _BLOCK, int16(mean + radius), MEASURES)
        _add(sums, x + 4 * _BLOCK, int16(-mean - radius), MEASURES)
        _add(sums, x + 5 * _BLOCK, int16(mean - radius), MEASURES)
        _add(sums, x + 6 * _BLOCK, int16(radius - mean), MEASURES)


@kernel
def _add_lines(block: Levels, count: int, sums: Levels) -> None:
    for x in range(min(count, _BLOCK)):
        at = x + _CENTRE
        detail = int16(
            4 * block[at] - block[at - 3] - block[at + 3] - block[at - 3 * _STRIDE] - block[at + 3 * _STRIDE]
        )
        streak = bar = int16(0)
        for step in range(-3, 4):
            on = at + step * _STRIDE
            streak = int16(streak + block[on - 1] + block[on + 1] - 2 * block[on])
        for step in range(-3, 4, 2):
            bar = int16(bar + block[at + step - _STRIDE] + block[at + step + _STRIDE] - 2 * block[at + step])
        _add(sums, x + 7 * _BLOCK, detail, MEASURES)
        _add(sums, x + 8 * _BLOCK, int16(-detail), MEASURES)
        _add(sums, x + 9 * _BLOCK, streak, MEASURES)
        _add(sums, x + 10 * _BLOCK, int16(-streak), MEASURES)
        _add(sums, x + 11 * _BLOCK, size_of(bar), MEASURES)


@kernel
def _close_tiles(sums: Levels, spare: Levels, side: int, lines: int, channel: int, means: Map, maxima: Map) -> None:
    """Turn the sums and maxima of columns, over this many lines, into those of tiles. It overwrites `sums`."""
    count, size = sums.size // (2 * _BLOCK), sums.size
    source, target = sums, spare
    while size * side > sums.size:
        size //= 2
        pairs, half = source.view(np.uint32), size // 2
        for i in range(half):
            target[i] = np.uint32((pairs[i] & 0xFFFF) + (pairs[i] >> 16) + 1) >> 1
        pairs, upper = pairs[half:], target[half:]
        for i in range(half):
            upper[i] = max(np.uint32(pairs[i] & 0xFFFF), np.uint32(pairs[i] >> 16))
        source, target = target, source
    tiles, per_line = np.uint64(_BLOCK // side), np.float32(1 / lines)
    for measure in range(count):
        first, second, to = np.uint64(measure) * tiles, np.uint64(count + measure) * tiles, np.uint64(channel + measure)
        for tile in range(np.uint64(means.shape[0])):
            means[tile, to], maxima[tile, to] = np.float32(source[first + tile]) * per_line, source[second + tile]


@kernel
def _grain_moments(
    pixels: Pixels,
    bits: int,
    left: NDArray[np.int32],
    right: NDArray[np.int32],
    tones: Map,
    corners: _Corners,
    means: Map,
    maxima: Map,
) -> None:
    """Fill the last channels. A difference over the level that it lies on is a log ratio."""
    height, width = pixels.shape
    whole, channel = (width - 2) // TILE_PX if height > 2 else 0, CHANNELS - GRAINS
    sums, spare = np.empty(2 * GRAINS * _BLOCK, np.int16), np.empty(GRAINS * _BLOCK, np.int16)
    gain, to_top = np.float32(2 * STEPS_PER_LOG / 1024), np.uint16(1 << (16 - bits))
    for row in range(corners[1], corners[3]):
        upper, lower = min(2 * row, left.size - 1), min(2 * row + 1, left.size - 1)
        end = min(min(right[upper], right[lower]) // TILE_PX, whole, corners[2])
        first = max(-(-max(left[upper], left[lower]) // TILE_PX), corners[0])
        for x in range(first * TILE_PX, end * TILE_PX, _BLOCK):
            count = min(_BLOCK, end * TILE_PX - x)
            for i in range(sums.size):
                sums[i] = 0
            for y in range(row * TILE_PX + 1, (row + 1) * TILE_PX, GRAIN_STEP):
                _add_grain(pixels, x, min(y, height - 2), to_top, count, sums)
            tiles, side = slice(x // TILE_PX, (x + count) // TILE_PX), plain_int(TILE_PX)
            _close_tiles(sums, spare, side, side // GRAIN_STEP, channel, means[row, tiles], maxima[row, tiles])
        for tile in range(first, end):
            scale = gain * np.exp(-tones[row, tile])
            for to in range(channel, CHANNELS):
                means[row, tile, to] *= scale
                maxima[row, tile, to] *= scale
        # A tile that an edge or the picture's border cuts takes the grain of the nearest whole one.
        for tile in range(corners[0], corners[2]):
            nearest = min(max(tile, first), end - 1)
            for to in range(channel, channel if first <= tile < end else CHANNELS):
                means[row, tile, to] = means[row, nearest, to] if first < end else 0
                maxima[row, tile, to] = maxima[row, nearest, to] if first < end else 0


@kernel
def _ten_bits(pixel: int, gain: np.uint16) -> int16:
    return int16(np.uint16(pixel * gain) >> 6)


@kernel
def _add_grain(pixels: Pixels, left: int, y: int, gain: np.uint16, count: int, sums: Levels) -> None:
    """`gain` brings white to the top of 16 bits."""
    first = np.uint64(left)
    for x in range(min(count, _BLOCK)):
        before, at, after = first + np.uint64(x), first + np.uint64(x + 1), first + np.uint64(x + 2)
        twice = int16(2 * _ten_bits(pixels[y, at], gain))
        xx = int16(_ten_bits(pixels[y, before], gain) + _ten_bits(pixels[y, after], gain) - twice)
        yy = int16(_ten_bits(pixels[y - 1, at], gain) + _ten_bits(pixels[y + 1, at], gain) - twice)
        _add(sums, x, size_of(xx), GRAINS)
        _add(sums, x + _BLOCK, size_of(yy), GRAINS)
        _add(sums, x + 2 * _BLOCK, int16(xx + yy), GRAINS)
        _add(sums, x + 3 * _BLOCK, int16(-xx - yy), GRAINS)
