"""The pass over every pixel: multifractal moments of each tile of 16×16 pixels.

At three levels of a pyramid of the log intensity, twelve measures are formed, such as gradients, ridges and pits. A
tile keeps each one's mean and maximum: its norms of degree 1 and infinity. Four more measures give the grain at the
camera's own resolution. All is done in 16-bit integers, which the processor takes sixteen at a time.
"""

from dataclasses import dataclass
from enum import IntEnum

import numpy as np
from numpy import int16
from numpy.typing import NDArray

from orsis.imaging.binning import Binned
from orsis.imaging.levels import DARK_OFFSET, Map, fast_log
from orsis.imaging.sliding import mirrored
from orsis.kernels import kernel, plain_int
from orsis.location.grid import BIN_PX, CELL_PX, TILE_PX
from orsis.location.integrity.strip import Strip
from orsis.model.image import Picture, Pixels

Levels = NDArray[np.int16]
"""Log intensity, in steps of `1 / STEPS_PER_LOG`."""

STEPS_PER_LOG = 512  # a third of one grey level at mid grey, and the widest stencil still fits 16 bits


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


@dataclass(frozen=True, eq=False)
class TileMoments:
    """Of the lines that a `Strip` spans. The strip is mirrored over what lies beyond its edges."""

    pyramid: tuple[Levels, ...]  # one value a bin of 2×2 pixels, then a half and a quarter as many each way
    means: Map  # [tile row, tile column, channel]; channel `level * MEASURES + measure`, then the grains
    maxima: Map
    tones: Map  # [mean, highest or lowest log intensity, tile row, tile column]


def tile_moments(picture: Picture, strip: Strip) -> TileMoments:
    rows, columns = -(-strip.view.height // TILE_PX), -(-strip.view.width // TILE_PX)
    means, maxima = np.empty((2, rows, columns, CHANNELS), np.float32)
    tones = np.empty((3, rows, columns), np.float32)
    pyramid = _pyramid_moments(strip.binned, np.float32(1 / strip.white), strip.left, strip.right, means, maxima, tones)
    # numba compiles read-only arrays apart, so every array is passed as one.
    pixels = np.ascontiguousarray(picture.pixels[strip.view.slices]).view()
    pixels.flags.writeable = False
    _grain_moments(pixels, picture.bit_depth, strip.left, strip.right, tones[0], means, maxima)
    return TileMoments(pyramid, means, maxima, tones)


@kernel
def _pyramid_moments(
    binned: Binned,
    per_white: np.float32,
    left: NDArray[np.int32],
    right: NDArray[np.int32],
    means: Map,
    maxima: Map,
    tones: Map,
) -> tuple[Levels, Levels, Levels]:
    side = TILE_PX // BIN_PX
    fine = np.empty((side * means.shape[0], side * means.shape[1]), np.int16)
    _log_levels(binned, per_white, left, right, fine)
    middle = _halved(fine)
    coarse = _halved(middle)
    for level, levels in enumerate((fine, middle, coarse)):
        _level_moments(levels, level * MEASURES, means, maxima)
    _tones(fine, coarse, tones)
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


@kernel
def _tones(fine: Levels, coarse: Levels, out: Map) -> None:
    side, scale = TILE_PX // BIN_PX, np.float32(1 / STEPS_PER_LOG)
    highs, lows = np.empty(fine.shape[1], np.int16), np.empty(fine.shape[1], np.int16)
    for row in range(out.shape[1]):
        for x in range(highs.size):
            highs[x] = lows[x] = fine[side * row, x]
        for y in range(side * row + 1, side * (row + 1)):
            line = fine[y]
            for x in range(highs.size):
                highs[x], lows[x] = max(highs[x], line[x]), min(lows[x], line[x])
        upper, lower = coarse[2 * row], coarse[2 * row + 1]
        for tile in range(out.shape[2]):
            high, low = highs[side * tile], lows[side * tile]
            for x in range(1, side):
                high, low = max(high, highs[side * tile + x]), min(low, lows[side * tile + x])
            total = upper[2 * tile] + upper[2 * tile + 1] + lower[2 * tile] + lower[2 * tile + 1]
            out[0, row, tile], out[1, row, tile], out[2, row, tile] = total * scale / 4, high * scale, low * scale


@kernel
def _level_moments(levels: Levels, channel: int, means: Map, maxima: Map) -> None:
    """Fill `MEASURES` channels from this one on."""
    height, width = levels.shape
    side = height // means.shape[0]
    block, sums = np.empty((height + 2 * _REACH + 1) * _STRIDE, np.int16), np.empty(2 * MEASURES * _BLOCK, np.int16)
    spare = np.empty(MEASURES * _BLOCK, np.int16)
    for left in range(0, width, _BLOCK):
        count = min(_BLOCK, width - left)
        first, end = max(left - _REACH, 0), min(left + count + _REACH, width)
        for y in range(height + 2 * _REACH):
            line, row = levels[mirrored(y - _REACH, height)], block[y * _STRIDE :]
            source, target = line[first:end], row[first - left + _REACH :]
            for x in range(source.size):
                target[x] = source[x]
            for x in range(first - left + _REACH):
                row[x] = line[mirrored(left - _REACH + x, width)]
            for x in range(end - left + _REACH, count + 2 * _REACH):
                row[x] = line[mirrored(left - _REACH + x, width)]
        for tile_row in range(means.shape[0]):
            for i in range(sums.size):
                sums[i] = 0
            for y in range(side * tile_row, side * (tile_row + 1)):
                _add_derivatives(block[y * _STRIDE :], count, sums)
                _add_lines(block[y * _STRIDE :], count, sums)
            tiles = slice(left // side, (left + count) // side)
            _close_tiles(sums, spare, side, side, channel, means[tile_row, tiles], maxima[tile_row, tiles])


# Each step is cast back to 16 bits. numba would otherwise widen it to 64, and take four at a time.
@kernel
def _smoothed(before: int16, middle: int16, after: int16) -> int16:
    return int16(before + middle + middle + after)


@kernel
def _size(value: int16) -> int16:
    return max(value, int16(-value))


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
        left, column, right = _smoothed(a, d, g), _smoothed(b, e, h), _smoothed(c, f, i)
        above, row, below = _smoothed(a, b, c), _smoothed(d, e, f), _smoothed(g, h, i)
        xx, yy, twist = int16(left + right - 2 * column), int16(above + below - 2 * row), _size(int16(a + i - c - g))
        mean, skew = int16(int16(xx + yy) >> 1), int16(_size(int16(xx - yy)) >> 1)
        radius = int16(max(skew, twist) + (min(skew, twist) >> 1))  # their hypotenuse, within 12%
        _add(sums, x, _size(int16(right - left)), MEASURES)
        _add(sums, x + _BLOCK, _size(int16(below - above)), MEASURES)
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
        _add(sums, x + 11 * _BLOCK, _size(bar), MEASURES)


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
    pixels: Pixels, bits: int, left: NDArray[np.int32], right: NDArray[np.int32], tones: Map, means: Map, maxima: Map
) -> None:
    """Fill the last channels, from every second line. A difference over the level that it lies on is a log ratio."""
    height, width = pixels.shape
    whole, channel = (width - 2) // TILE_PX if height > 2 else 0, CHANNELS - GRAINS
    sums, spare = np.empty(2 * GRAINS * _BLOCK, np.int16), np.empty(GRAINS * _BLOCK, np.int16)
    gain, to_top = np.float32(2 * STEPS_PER_LOG / 1024), np.uint16(1 << (16 - bits))
    for row in range(means.shape[0]):
        for x in range(0, whole * TILE_PX, _BLOCK):
            count = min(_BLOCK, whole * TILE_PX - x)
            for i in range(sums.size):
                sums[i] = 0
            for y in range(row * TILE_PX + 1, (row + 1) * TILE_PX, GRAIN_STEP):
                _add_grain(pixels, x, min(y, height - 2), to_top, count, sums)
            tiles = slice(x // TILE_PX, (x + count) // TILE_PX)
            _close_tiles(
                sums,
                spare,
                plain_int(TILE_PX),
                plain_int(TILE_PX // GRAIN_STEP),
                channel,
                means[row, tiles],
                maxima[row, tiles],
            )
        # A tile that an edge or the picture's border cuts takes the grain of the nearest whole one.
        upper, lower = min(2 * row, left.size - 1), min(2 * row + 1, left.size - 1)
        last = min(min(right[upper], right[lower]) // TILE_PX, whole) - 1
        first = min(-(-max(left[upper], left[lower]) // TILE_PX), last)
        for tile in range(max(first, 0), last + 1):
            scale = gain * np.exp(-tones[row, tile])
            for to in range(channel, CHANNELS):
                means[row, tile, to] *= scale
                maxima[row, tile, to] *= scale
        for tile in range(means.shape[1]):
            nearest = min(max(tile, first), last)
            for to in range(channel, CHANNELS if nearest != tile else 0):
                means[row, tile, to] = means[row, nearest, to] if nearest >= 0 else 0
                maxima[row, tile, to] = maxima[row, nearest, to] if nearest >= 0 else 0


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
        _add(sums, x, _size(xx), GRAINS)
        _add(sums, x + _BLOCK, _size(yy), GRAINS)
        _add(sums, x + 2 * _BLOCK, int16(xx + yy), GRAINS)
        _add(sums, x + 3 * _BLOCK, int16(-xx - yy), GRAINS)
