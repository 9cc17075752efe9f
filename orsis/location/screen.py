"""Step 2, the screen: the moments of a tile and of its surroundings give the log odds that it lies in a defect."""

from collections.abc import Sequence

import cv2
import numpy as np
from numpy.typing import NDArray

from orsis.imaging.levels import Map
from orsis.kernels import kernel, plain_int
from orsis.location.departure import find_departures
from orsis.location.grid import CELL_PX, TILE_PX, box_of
from orsis.location.integrity.strip import Strip
from orsis.location.moments import CHANNELS, fill_moments
from orsis.location.parameters import Network
from orsis.location.pyramid import HIGHEST, LOWEST, MEAN, STEPS_PER_LOG, Pyramid
from orsis.model.geometry import Box
from orsis.model.image import Picture

REACH_TILES = 4  # of the widest surroundings: a band's halo, so that no tile's odds depend on where bands begin
TONES = 24
TILE_FEATURES = 5 * CHANNELS + TONES
"""The means over 1, 3×3, 9×1 and 9×9 tiles, the maxima, and the tones; all as logarithms."""

NO_ODDS = -30.0  # of a tile that shows no surface, or that the gate stops

_NEAR_TILES = 3  # edges and the picture's borders are told within this distance
# Added before the logarithm, in steps: about the rounding of a mean and of a maximum, and the faintest visible tone.
_MEAN_FLOOR, _MAX_FLOOR, _TONE_FLOOR = np.float32(2), np.float32(6), np.float32(0.04 * STEPS_PER_LOG)
_TILES_AT_ONCE = 32  # their features stay in the cache

_Sources = tuple[Map, Map, Map, Map, NDArray[np.int32], NDArray[np.int32], int]
"""The means, maxima and statistics of the tiles, their lighting, the strip's left and right columns, and the width."""


class Screened:
    """The lines of a `Strip` after the first pass. Boxes of tiles count from its first line.

    Moments are computed when they are first needed, since on clean strip few tiles need them.
    """

    def __init__(self, picture: Picture, strip: Strip) -> None:
        self.strip, self.pyramid = strip, Pyramid.of(strip)
        self.departures = find_departures(self.pyramid, strip)
        self.tiles = box_of(self.departures.usable)
        # numba compiles read-only arrays apart, so every array is passed as one.
        self._pixels, self._bits = np.ascontiguousarray(picture.pixels[strip.view.slices]).view(), picture.bit_depth
        self._pixels.flags.writeable = False
        self._means, self._maxima = np.empty((2, self.tiles.height, self.tiles.width, CHANNELS), np.float32)
        self._filled: list[Box] = []

    def moments(self, window: Box) -> tuple[Map, Map]:
        """The means and the maxima of all tiles. Only those in this box and its surroundings are valid."""
        needed = window.grown(REACH_TILES).intersection(self.tiles)
        if not any(box.intersection(needed) == needed for box in self._filled):
            fill_moments(self._pixels, self._bits, self.strip, self.pyramid, needed, self._means, self._maxima)
            self._filled.append(needed)
        return self._means, self._maxima

    def features(self, window: Box) -> Map:
        """`[row, column, feature]`, for a box of tiles."""
        out = np.empty((window.height, window.width, TILE_FEATURES), np.float32)
        _window_features(self._sources(window), window.x, window.y, out)
        return out

    def odds(self, gate: Network, network: Network | None = None, windows: Sequence[Box] | None = None) -> Map:
        """The log odds of each tile: the `network`'s where the gate's are positive, or else just the gate's.

        Given `windows`, only their tiles are judged.
        """
        odds, usable = np.full_like(self.departures.usable, NO_ODDS), self.departures.usable
        if (
            windows
            and len(windows) > 1
            and 2 * sum(window.grown(REACH_TILES).area_px for window in windows) > self.tiles.area_px
        ):
            self.moments(self.tiles)
        for window in [self.tiles] if windows is None else windows:
            networks = _arrays(gate), _arrays(network or gate), network is not None
            _fill_odds(self._sources(window), usable, *networks, tuple(window), odds)
        return odds

    def _sources(self, window: Box) -> _Sources:
        strip, light = self.strip, self.departures.light
        return *self.moments(window), self.pyramid.statistics, light, strip.left, strip.right, strip.view.width


def pooled(odds: Map) -> Map:
    """Each tile's odds summed with its neighbours', so that a large defect counts for more than one tile."""
    summed = cv2.boxFilter(np.exp(np.minimum(odds, 30)), -1, (3, 3), normalize=False, borderType=cv2.BORDER_CONSTANT)
    return np.minimum(np.log(np.maximum(summed, np.float32(1e-12))) - np.float32(1), odds + np.float32(1.5))


def _arrays(network: Network) -> tuple[Map, Map, Map, float]:
    return network.weights.reshape(-1), network.offsets, network.outputs, network.bias


# These kernels index flat arrays with unsigned numbers. A view for each tile would cost more than its arithmetic.
@kernel
def _fill_odds(
    sources: _Sources,
    usable: Map,
    gate: tuple[Map, Map, Map, float],
    network: tuple[Map, Map, Map, float],
    gated: bool,
    window: tuple[int, ...],
    odds: Map,
) -> None:
    (left, top, width, height), features = window, np.empty(_TILES_AT_ONCE * TILE_FEATURES, np.float32)
    (gate_weights, gate_offsets, gate_outputs, gate_bias), (weights, offsets, outputs, bias) = gate, network
    first, second = np.empty(gate_offsets.size, np.float32), np.empty(offsets.size, np.float32)
    for y in range(top, top + height):
        for start in range(left, left + width, _TILES_AT_ONCE):
            count = min(_TILES_AT_ONCE, left + width - start)
            if not (usable[y, start : start + count] > 0).any():
                continue
            _row_features(sources, start, y, count, features)
            for x in range(count):
                weigh_tile(gate_weights, features, x, first)
                value = _output(first, gate_offsets, gate_outputs, gate_bias) if usable[y, start + x] else NO_ODDS
                if gated and value > 0:
                    weigh_tile(weights, features, x, second)
                    value = _output(second, offsets, outputs, bias)
                elif gated:
                    value = NO_ODDS
                odds[y, start + x] = value


@kernel
def _output(hidden: Map, offsets: Map, outputs: Map, bias: float) -> float:
    total = np.float32(0)
    for unit in range(hidden.size):
        total += max(hidden[unit] + offsets[unit], np.float32(0)) * outputs[unit]
    return float(total) + bias


@kernel
def weigh_tile(weights: Map, features: Map, tile: int, out: Map) -> None:
    """The flat `weights` times one tile's `features`, eight units at a time: a feature is loaded once for them."""
    size, start = np.uint64(TILE_FEATURES), np.uint64(tile * TILE_FEATURES)
    for unit in range(0, out.size, 8):
        a = b = c = d = e = f = g = h = np.float32(0)
        for i in range(size):
            value, at = features[start + i], np.uint64(unit) * size + i
            a += weights[at] * value
            b += weights[at + size] * value
            c += weights[at + np.uint64(2) * size] * value
            d += weights[at + np.uint64(3) * size] * value
            e += weights[at + np.uint64(4) * size] * value
            f += weights[at + np.uint64(5) * size] * value
            g += weights[at + np.uint64(6) * size] * value
            h += weights[at + np.uint64(7) * size] * value
        out[unit], out[unit + 1], out[unit + 2], out[unit + 3] = a, b, c, d
        out[unit + 4], out[unit + 5], out[unit + 6], out[unit + 7] = e, f, g, h


@kernel
def _window_features(sources: _Sources, x: int, y: int, out: Map) -> None:
    for row in range(out.shape[0]):
        _row_features(sources, x, y + row, out.shape[1], out[row].reshape(out[row].size))


@kernel
def _log(value: np.float32) -> np.float32:
    """The bits of a float, read as an integer, are its logarithm to the base 2 within 0.09."""
    return np.float32(np.float32(value).view(np.int32)) * np.float32(2.0**-23) - np.float32(130)


@kernel
def _copy_logs(values: Map, floor: np.float32, count: int, part: int, out: Map) -> None:
    """Fill one part of `CHANNELS` features, for `count` tiles."""
    for tile in range(count):
        source, target = np.uint64(tile * CHANNELS), np.uint64(tile * TILE_FEATURES + part * CHANNELS)
        for i in range(np.uint64(CHANNELS)):
            out[target + i] = _log(values[source + i] + floor)


@kernel
def _row_features(sources: _Sources, x: int, y: int, count: int, out: Map) -> None:
    """The features of `count` tiles from this one, laid end to end."""
    means, maxima, tones, light, left, right, width = sources
    near, long, broad = _surroundings(means, x, y, count)
    first = (y * means.shape[1] + x) * CHANNELS
    for part, values in enumerate((means.reshape(means.size)[first:], near, long, broad)):
        _copy_logs(values, _MEAN_FLOOR, count, part, out)
    _copy_logs(maxima.reshape(maxima.size)[first:], _MAX_FLOOR, count, plain_int(4), out)

    near, long, broad = _surroundings(tones[MEAN].reshape(tones.shape[1], tones.shape[2], 1), x, y, count)
    cell, row = y * TILE_PX // CELL_PX, np.zeros(TONES * count, np.float32)
    start = left[cell] / TILE_PX if left[cell] > 0 else -np.inf
    end = right[cell] / TILE_PX if right[cell] < width else np.inf
    for tile in range(count):
        at, to = x + tile, tile * TONES
        mean, high, low, level = tones[MEAN, y, at], tones[HIGHEST, y, at], tones[LOWEST, y, at], light[y, at]
        a, b, c = near[tile], long[tile], broad[tile]
        for i, contrast in enumerate((mean - a, mean - b, mean - c, mean - level, a - level, a - b, b - c)):
            row[to + i], row[to + 7 + i] = contrast, -contrast
        row[to + 14], row[to + 15], row[to + 16], row[to + 17] = high - mean, mean - low, high - c, c - low
        row[to + 18], row[to + 19] = high - level, level - low
        # Each tile nearer to an edge or to the picture's border counts as a contrast of 5%.
        row[to + 20] = (_NEAR_TILES + 1 - min(at + 0.5 - start, end - at - 0.5)) * 0.05
        row[to + 21] = (_NEAR_TILES - min(at, means.shape[1] - 1 - at)) * 0.05
        row[to + 22] = (_NEAR_TILES - min(y, means.shape[0] - 1 - y)) * 0.05
    for tile in range(count):
        source, target = np.uint64(tile * TONES), np.uint64(tile * TILE_FEATURES + 5 * CHANNELS)
        for i in range(np.uint64(TONES)):
            out[target + i] = _log(max(row[source + i] * np.float32(STEPS_PER_LOG), np.float32(0)) + _TONE_FLOOR)


@kernel
def _surroundings(values: Map, x: int, y: int, count: int) -> tuple[Map, Map, Map]:
    """For `count` tiles from this one, laid end to end: the means over 3×3, 9×1 and 9×9 tiles."""
    rows, columns, depth = values.shape
    flat, reach = values.reshape(rows, columns * depth), REACH_TILES * depth
    sums = np.empty((4, count * depth + 2 * reach), np.float32)
    short, long, near, broad = sums[0], sums[1], sums[2], sums[3]
    first, end = max(x - REACH_TILES, 0) * depth, min(x + count + REACH_TILES, columns) * depth
    lead, size = first - x * depth + reach, end - first
    a, b, c = flat[max(y - 1, 0)][first:], flat[y][first:], flat[min(y + 1, rows - 1)][first:]
    three, nine = short[lead:], long[lead:]
    for i in range(size):
        three[i] = (a[i] + b[i] + c[i]) * np.float32(1 / 9)
    d, e, f = flat[abs(y - 2) % rows][first:], flat[abs(y - 3) % rows][first:], flat[abs(y - 4) % rows][first:]
    last = rows - 1 - y
    g, h = flat[rows - 1 - abs(last - 2) % rows][first:], flat[rows - 1 - abs(last - 3) % rows][first:]
    k = flat[rows - 1 - abs(last - 4) % rows][first:]
    for i in range(size):
        nine[i] = three[i] + (d[i] + e[i] + f[i] + g[i] + h[i] + k[i]) * np.float32(1 / 9)
    for i in range(lead - 1, -1, -1):  # past the picture's side, its last tile goes on
        short[i], long[i] = short[i + depth], long[i + depth]
    for i in range(lead + size, short.size):
        short[i], long[i] = short[i - depth], long[i - depth]
    _add_three(short[reach - depth :], depth, near[: count * depth])
    _add_three(long, depth, short[: short.size - 2 * depth])
    _add_three(short, plain_int(3 * depth), broad[: count * depth])
    for i in range(count * depth):
        broad[i] *= np.float32(1 / 9)
    return near, long[reach:], broad


@kernel
def _add_three(values: Map, step: int, out: Map) -> None:
    second, third = values[step:], values[2 * step :]
    for i in range(out.size):
        out[i] = values[i] + second[i] + third[i]
