"""Step 2, the screen: the moments of a tile and of its surroundings give the log odds that it lies in a defect."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from orsis.imaging.levels import Map
from orsis.imaging.products import weigh
from orsis.kernels import inlined, kernel, plain_int
from orsis.location.departure import find_departures
from orsis.location.grid import CELL_PX, TILE_PX, box_of
from orsis.location.integrity.strip import SeenStrip
from orsis.location.moments import CHANNELS, MARGIN_TILES, MAXIMA, TONE, empty_moments, fill_moments
from orsis.location.parameters import Network
from orsis.location.pyramid import HIGHEST, LOWEST, STEPS_PER_LOG, Pyramid
from orsis.model.geometry import Box
from orsis.model.image import Picture
from orsis.simd import LANES, Vector, bits_of, broadcast, filled, load, maximum, minimum, store

REACH_TILES = 4  # of the widest surroundings: a band's halo, so that no tile's odds depend on where bands begin
TONES = 23
TILE_FEATURES = 5 * CHANNELS + TONES
"""The means over 1, 3×3, 9×1 and 9×9 tiles, the maxima, and the tones; all as logarithms."""

NO_ODDS = -30.0  # of a tile that shows no surface, or that the gate stops

# From sweeps on Severstal's frames.
NOVEL_DEPARTURE = 0.85
NOVELTY_ODDS = 0.0, 4.0  # a tile's evidence of a flaw is how far its log odds reach into this range
NOVELTY_REACH_TILES = 4

_NEAR_TILES = 3  # edges and the picture's borders are told within this distance
# Added before the logarithm, in steps: about the rounding of a mean and of a maximum, and the faintest visible tone.
_MEAN_FLOOR, _MAX_FLOOR, _TONE_FLOOR = np.float32(2), np.float32(6), np.float32(0.04 * STEPS_PER_LOG)
_LANE_NUMBERS = np.arange(LANES, dtype=np.float32)

_Layers = tuple[Map, Map, Map, float]
_Sources = tuple[Map, Map, Map, NDArray[np.int32], NDArray[np.int32], int]
"""The moments and statistics of the tiles, their lighting, the strip's left and right columns, and the width."""


class Screened:
    """The lines of a `SeenStrip` after the first pass. Boxes of tiles count from its first line.

    Moments are computed when they are first needed, since on clean strip few tiles need them.
    """

    def __init__(self, picture: Picture, strip: SeenStrip) -> None:
        self.strip, self.pyramid = strip, Pyramid.of(strip)
        self.departures = find_departures(self.pyramid, strip)
        self.tiles = box_of(self.departures.usable)
        # numba compiles read-only arrays apart, so every array is passed as one.
        self._pixels, self._bits = np.ascontiguousarray(picture.pixels[strip.view.slices]).view(), picture.bit_depth
        self._pixels.flags.writeable = False
        self._moments = empty_moments(self.tiles)
        self._filled: list[Box] = []

    def moments(self, window: Box) -> Map:
        """Of all tiles, as `empty_moments` lays them out. Only those in this box and its surroundings are valid."""
        needed = window.grown(REACH_TILES).intersection(self.tiles)
        if not any(box.intersection(needed) == needed for box in self._filled):
            fill_moments(self._pixels, self._bits, self.strip, self.pyramid, needed, self._moments)
            self._filled.append(needed)
        return self._moments

    def feature_vectors(self, window: Box) -> Map:
        """`[row, column // LANES, feature, column % LANES]`, for a box of tiles."""
        return _window_features(self._sources(window), tuple(window))

    def features(self, window: Box) -> Map:
        """`[row, column, feature]`, for a box of tiles."""
        columns = self.feature_vectors(window).swapaxes(2, 3).reshape(window.height, -1, TILE_FEATURES)
        return columns[:, : window.width]

    @property
    def departing(self) -> NDArray[np.bool_]:
        """The tiles that the novelty screen judges."""
        return self.departures.untaught >= NOVEL_DEPARTURE

    def odds(
        self,
        gate: Network,
        network: Network | None = None,
        novelty: Network | None = None,
        windows: Sequence[Box] | None = None,
    ) -> Map:
        """Two planes of log odds, for all tiles or those in `windows`.

        The first is the `network`'s where the gate's are positive, or else just the gate's. The second is the
        `novelty` network's where tiles are `departing`.
        """
        odds, usable = np.full((2, *self.departures.usable.shape), NO_ODDS, np.float32), self.departures.usable
        departures, least = self.departures.untaught, NOVEL_DEPARTURE if novelty else np.inf
        if (
            windows
            and len(windows) > 1
            and 2 * sum(window.grown(REACH_TILES).area_px for window in windows) > self.tiles.area_px
        ):
            self.moments(self.tiles)
        networks = _arrays(gate), _arrays(network or gate), _arrays(novelty or gate)
        for window in [self.tiles] if windows is None else windows:
            _fill_odds(
                self._sources(window), usable, departures, least, networks, network is not None, tuple(window), odds
            )
        return odds

    def _sources(self, window: Box) -> _Sources:
        strip, light = self.strip, self.departures.light
        return self.moments(window), self.pyramid.statistics, light, strip.left, strip.right, strip.view.width


@kernel
def pooled(odds: Map) -> Map:
    """Each tile's odds summed with its neighbours', so that a large defect counts for more than one tile."""
    (rows, columns), out = odds.shape, np.full_like(odds, NO_ODDS)
    for y in range(rows):
        for x in range(columns):
            if odds[y, x] > NO_ODDS:
                total = np.float32(0)
                for v in range(max(y - 1, 0), min(y + 2, rows)):
                    for u in range(max(x - 1, 0), min(x + 2, columns)):
                        total += np.exp(min(odds[v, u], np.float32(30))) if odds[v, u] > NO_ODDS else np.float32(0)
                out[y, x] = min(np.log(total) - 1, odds[y, x] + 1.5)
    return out


@kernel
def pooled_novelty(odds: Map) -> Map:
    """For each tile that may be flawed, the evidence of all such round it. Only a large flaw gathers much."""
    (rows, columns), out, reach = odds.shape, np.zeros_like(odds), NOVELTY_REACH_TILES
    for y in range(rows):
        for x in range(columns):
            if odds[y, x] > NOVELTY_ODDS[0]:
                for v in range(max(y - reach, 0), min(y + reach + 1, rows)):
                    for u in range(max(x - reach, 0), min(x + reach + 1, columns)):
                        out[y, x] += min(max(odds[v, u], NOVELTY_ODDS[0]), NOVELTY_ODDS[1]) - NOVELTY_ODDS[0]
    return out


def _arrays(network: Network) -> _Layers:
    return network.weights, network.offsets, network.outputs, network.bias


@kernel
def _fill_odds(
    sources: _Sources,
    usable: Map,
    departures: Map,
    least_departure: float,
    networks: tuple[_Layers, _Layers, _Layers],
    gated: bool,
    window: tuple[int, ...],
    odds: Map,
) -> None:
    """The tiles that each of the two later networks is to judge are gathered until they fill a vector."""
    left, top, width, height = window
    features, passed = np.empty((TILE_FEATURES, LANES), np.float32), np.zeros((2, TILE_FEATURES, LANES), np.float32)
    values, places, waiting = np.empty(LANES, np.float32), np.empty((2, LANES, 2), np.int64), np.zeros(2, np.uint64)
    sums = _room_for_sums(width)
    for y in range(top, top + height):
        _sum_along(sources[0], left, y, sums)
        for start in range(left, left + width, LANES):
            _fill_features(sources, start, y, sums, start - left, features)
            store(values, 0, _apply(networks[0], features))
            for x in range(start, min(start + LANES, left + width)):
                lane = np.uint64(x - start)
                if usable[y, x] and not gated:
                    odds[0, y, x] = values[lane]
                passes = gated and usable[y, x] > 0 and values[lane] > 0
                for plane, due in enumerate((passes, departures[y, x] >= least_departure)):
                    if due:
                        slot = waiting[plane]
                        for i in range(TILE_FEATURES):
                            passed[plane, i, slot] = features[i, lane]
                        places[plane, slot, 0], places[plane, slot, 1], waiting[plane] = (
                            y,
                            x,
                            (np.int64(slot) + 1) % LANES,
                        )
                        if not waiting[plane]:
                            _judge(networks[1 + plane], passed[plane], places[plane], odds[plane])
    for plane in range(2):
        _judge(networks[1 + plane], passed[plane], places[plane, : waiting[plane]], odds[plane])


@kernel
def _judge(network: _Layers, features: Map, places: NDArray[np.int64], odds: Map) -> None:
    """Set the odds of the tiles at these `places`, whose features are the first lanes."""
    if len(places):
        values = np.empty(LANES, np.float32)
        store(values, 0, _apply(network, features))
        for lane in range(len(places)):
            odds[places[lane, 0], places[lane, 1]] = values[lane]


@inlined
def _apply(network: _Layers, features: Map) -> Vector:
    weights, offsets, outputs, bias = network
    odds = filled(np.float32(bias))
    for first in range(0, offsets.size, 4):
        for unit, hidden in enumerate(
            weigh(features, plain_int(0), len(features), weights, first, plain_int(0)), first
        ):
            odds += maximum(hidden + broadcast(offsets, unit), 0) * broadcast(outputs, unit)
    return odds


@kernel
def _window_features(sources: _Sources, window: tuple[int, ...]) -> Map:
    left, top, width, height = window
    out, sums = np.empty((height, -(-width // LANES), TILE_FEATURES, LANES), np.float32), _room_for_sums(width)
    for row in range(height):
        _sum_along(sources[0], left, top + row, sums)
        for part in range(out.shape[1]):
            _fill_features(sources, left + part * LANES, top + row, sums, part * LANES, out[row, part])
    return out


@kernel
def _room_for_sums(width: int) -> Map:
    return np.empty((MAXIMA, 2, (-(-width // LANES) + 1) * LANES), np.float32)


@kernel
def _sum_along(moments: Map, left: int, y: int, sums: Map) -> None:
    """For each mean and the tone, the sums of 3 and of 9 tiles along the strip, from `REACH_TILES` before `left`."""
    rows, planes, stride = moments.shape
    last, row, width = rows - 1 - y, planes * stride, sums.shape[2]
    a, b, c = max(y - 1, 0) * row, y * row, min(y + 1, rows - 1) * row
    d, e, f = abs(y - 2) % rows * row, abs(y - 3) % rows * row, abs(y - 4) % rows * row
    g, h = (rows - 1 - abs(last - 2) % rows) * row, (rows - 1 - abs(last - 3) % rows) * row
    k = (rows - 1 - abs(last - 4) % rows) * row
    for plane in range(MAXIMA):
        for x in range(0, width, LANES):
            at = plane * stride + MARGIN_TILES + left - REACH_TILES + x
            three = load(moments, a + at) + load(moments, b + at) + load(moments, c + at)
            before = load(moments, d + at) + load(moments, e + at) + load(moments, f + at)
            after = load(moments, g + at) + load(moments, h + at) + load(moments, k + at)
            store(sums, 2 * plane * width + x, three)
            store(sums, (2 * plane + 1) * width + x, three + before + after)


@inlined
def _surroundings(sums: Map, plane: int, offset: int) -> tuple[Vector, Vector, Vector]:
    """The means over 3×3, 9×1 and 9×9 tiles."""
    short = 2 * plane * sums.shape[2] + REACH_TILES + offset
    long, broad = short + sums.shape[2], filled(np.float32(0))
    for step in range(-REACH_TILES, REACH_TILES + 1):
        broad += load(sums, long + step)
    near = load(sums, short - 1) + load(sums, short) + load(sums, short + 1)
    return near * (1 / 9), load(sums, long) * (1 / 9), broad * (1 / 81)


@inlined
def _log(values: Vector) -> Vector:
    """The bits of a float, read as an integer, are its logarithm to the base 2 within 0.09."""
    return bits_of(values) * 2.0**-23 - 130


@kernel
def _fill_features(sources: _Sources, x: int, y: int, sums: Map, offset: int, out: Map) -> None:
    """Fill `out[feature, lane]` for the tiles from x, y, which lie this far into the row of `sums`."""
    moments, statistics, light, left, right, width = sources
    (rows, planes, stride), columns = moments.shape, light.shape[1]
    own = y * planes * stride + MARGIN_TILES + x
    for channel in range(CHANNELS):
        for part, means in enumerate((load(moments, own + channel * stride), *_surroundings(sums, channel, offset))):
            store(out, (part * CHANNELS + channel) * LANES, _log(means + _MEAN_FLOOR))
        maxima = load(moments, own + (MAXIMA + channel) * stride)
        store(out, (4 * CHANNELS + channel) * LANES, _log(maxima + _MAX_FLOOR))

    for lane in range(LANES):
        tile = min(x + lane, columns - 1)
        out[-3, lane], out[-2, lane] = statistics[HIGHEST, y, tile], statistics[LOWEST, y, tile]
        out[-1, lane] = light[y, tile]
    high, low, level = load(out, out.size - 3 * LANES), load(out, out.size - 2 * LANES), load(out, out.size - LANES)
    mean, (a, b, c) = load(moments, own + TONE * stride), _surroundings(sums, plain_int(TONE), offset)
    contrasts = mean - a, mean - b, mean - c, mean - level, a - level, a - b, b - c
    extremes = high - mean, mean - low, high - c, c - low, high - level, level - low
    # Each tile nearer to an edge or to the picture's border counts as a contrast of 5%.
    cell, tiles, nothing = y * TILE_PX // CELL_PX, load(_LANE_NUMBERS, 0) + x, filled(np.float32(0))
    start = left[cell] / TILE_PX if left[cell] > 0 else -np.inf
    end = right[cell] / TILE_PX if right[cell] < width else np.inf
    to_edge, to_side = minimum(tiles + (0.5 - start), (end - 0.5) - tiles) - 1, minimum(tiles, columns - 1 - tiles)
    for i, contrast in enumerate(contrasts):
        _store_tone(out, i, contrast)
        _store_tone(out, i + len(contrasts), 0 - contrast)
    for i, contrast in enumerate(extremes, 2 * len(contrasts)):
        _store_tone(out, i, contrast)
    for i, distance in enumerate((to_edge, to_side, nothing + min(y, rows - 1 - y)), TONES - 3):
        _store_tone(out, i, (_NEAR_TILES - distance) * 0.05)


@inlined
def _store_tone(out: Map, number: int, contrast: Vector) -> None:
    store(out, (5 * CHANNELS + number) * LANES, _log(maximum(contrast * STEPS_PER_LOG, 0) + _TONE_FLOOR))
