"""Taught outlines: a small network gives each bin of a window its log odds, and a watershed turns them into objects.

The network sees contrast and roughness at several scales round the bin, and the screen's features of the tiles near it.
"""

import cv2
import numpy as np
from numpy.typing import NDArray

from orsis.imaging.levels import Map, fast_log
from orsis.imaging.sliding import MAXIMUM, MEAN, MINIMUM, run_slides
from orsis.kernels import kernel
from orsis.location.departure import Usual
from orsis.location.grid import TILE_BINS
from orsis.location.iterative import RoiMaps
from orsis.location.parameters import Network
from orsis.location.screen import NO_ODDS, weigh_tile

BLUR_BINS = 0.7  # of the odds
OUTLINE_ODDS = -0.5  # an outline is drawn a little beyond even odds
SEED_ODDS = 0.1  # an object's peak reaches this
SURE_ODDS = 2.2  # the odds stop here, since dips above it part nothing
PARTING_ODDS = 1.6  # a dip this deep parts two objects

# Features 0 to 5 start as the levelled and filtered image, the differences across and along, the Sobel gradient and
# the untaught evidence. Each step gives: from, to, reach across, reach along, kind.
_STEPS = np.array(
    [
        (2, 2, 3, 3, MEAN),
        (3, 3, 3, 3, MEAN),
        (4, 4, 1, 1, MEAN),
        (0, 6, 1, 1, MEAN),
        (6, 7, 3, 3, MEAN),
        (6, 8, 2, 2, MAXIMUM),
        (8, 9, 3, 3, MAXIMUM),
        (6, 10, 2, 2, MINIMUM),
        (10, 11, 3, 3, MINIMUM),
        (0, 12, 0, 6, MEAN),
        (12, 13, 3, 0, MEAN),
        (0, 14, 6, 0, MEAN),
        (14, 15, 0, 3, MEAN),
    ]
)
BIN_FEATURES = 16
_RUN = 256  # bins at a time
_PHASES = (np.arange(TILE_BINS, dtype=np.float32) + 0.5) / TILE_BINS - 0.5
_BEFORE, _AFTER = np.maximum(-_PHASES, 0), np.maximum(_PHASES, 0)  # the neighbouring tiles' weights in each bin
_OUTSIDE = np.float32(-0.05)


def bin_features(roi: RoiMaps, evidence: Map, usual: Usual) -> Map:
    """`[feature, row, column]`, against the surface's own spread. That of very smooth surface counts as 1%."""
    per_unit = np.float32(1 / (usual.across + usual.along + 0.01))
    return _bin_features(roi.levelled, roi.filtered, roi.edges, evidence, per_unit)


def taught_objects(
    network: Network, roi: RoiMaps, evidence: Map, usual: Usual, tile_features: Map, fired: Map, lift: float = 0.0
) -> Map:
    """How far each bin lies above the level of its object; negative outside all.

    Only the tiles that are positive in `fired`, and their neighbours, are judged. `lift` is added to the odds.
    """
    features, near = (
        bin_features(roi, evidence, usual),
        np.asarray(cv2.dilate(fired, np.ones((3, 3), np.uint8)), np.float32),
    )
    odds = _odds(features, tile_features, near, network.weights, network.offsets, network.outputs, network.bias + lift)
    cv2.GaussianBlur(odds, (0, 0), BLUR_BINS, dst=odds)
    above = _limit(odds, roi.weight)
    return watershed(odds, above[np.argsort(-odds.take(above))], OUTLINE_ODDS, SEED_ODDS, PARTING_ODDS)


@kernel
def _limit(odds: Map, weight: Map) -> NDArray[np.intp]:
    """Stop the odds at `SURE_ODDS`, take them from what cannot be inspected, and list the bins inside outlines."""
    flat, weights, above, count = odds.reshape(odds.size), weight.reshape(odds.size), np.empty(odds.size, np.intp), 0
    for i in range(flat.size):
        flat[i] = min(flat[i], np.float32(SURE_ODDS)) if weights[i] > 0 else np.float32(NO_ODDS)
        above[count] = i
        count += flat[i] > OUTLINE_ODDS
    return above[:count]


@kernel
def _signed_log(value: np.float32) -> np.float32:
    """Compress a value to the logarithm of its size, so that faint and strong defects share a range."""
    size = fast_log(np.float32(1) + abs(value))
    return size if value > 0 else -size


@kernel
def _bin_features(levelled: Map, filtered: Map, edges: Map, evidence: Map, per_unit: np.float32) -> Map:
    rows, columns = levelled.shape
    out, twice = np.empty((BIN_FEATURES, rows, columns), np.float32), per_unit + per_unit
    for y in range(rows):
        above, here, below = levelled[max(y - 1, 0)], levelled[y], levelled[min(y + 1, rows - 1)]
        across, along = out[2, y], out[3, y]
        for x in range(columns):
            out[0, y, x], out[1, y, x], out[4, y, x] = (
                here[x] * per_unit,
                filtered[y, x] * per_unit,
                edges[y, x] * twice,
            )
        for x in range(columns):
            along[x], out[5, y, x] = abs(below[x] - above[x]) * twice, evidence[y, x] + evidence[y, x]
        for x in range(columns - 2):
            across[x + 1] = abs(here[x + 2] - here[x]) * twice
        across[0], across[columns - 1] = across[1], across[columns - 2]
    run_slides(out, _STEPS)
    flat = out.reshape(out.size)
    for i in range(flat.size):
        flat[i] = _signed_log(flat[i])
    return out


@kernel
def _odds(features: Map, tiles: Map, near: Map, weights: Map, offsets: Map, outputs: Map, bias: float) -> Map:
    """A hidden unit's sum over the tiles' features is formed on the tiles, and interpolated between them."""
    units, (rows, columns) = offsets.size, near.shape
    coarse, values = np.ascontiguousarray(weights[:, BIN_FEATURES:]).reshape(-1), tiles.reshape(tiles.size)
    on_tiles, hidden = np.empty((rows, units, columns), np.float32), np.empty(units, np.float32)
    for y in range(rows):
        for x in range(columns):
            weigh_tile(coarse, values, y * columns + x, hidden)
            for unit in range(units):
                on_tiles[y, unit, x] = hidden[unit] + offsets[unit]
    wide = np.empty((rows, units, columns * TILE_BINS), np.float32)
    for y in range(rows):
        for unit in range(units):
            for x in range(columns):
                here, at = on_tiles[y, unit, x], np.uint64(x * TILE_BINS)
                before, after = (
                    on_tiles[y, unit, max(x - 1, 0)] - here,
                    on_tiles[y, unit, min(x + 1, columns - 1)] - here,
                )
                for i in range(np.uint64(TILE_BINS)):
                    wide[y, unit, at + i] = here + _BEFORE[i] * before + _AFTER[i] * after

    odds = np.full(features.shape[1:], np.float32(-4))  # low, but not so low as to dent an outline when it is blurred
    for y in range(len(odds)):
        row, phase = divmod(y, TILE_BINS)
        other = min(max(row + (1 if _AFTER[phase] else -1), 0), rows - 1)
        end = 0
        while end < columns:
            first = end
            while end < columns and near[row, end] > 0:
                end += 1
            if end > first:
                share = _BEFORE[phase] + _AFTER[phase]
                _fill_run(features, wide, weights, outputs, bias, (y, row, other), share, (first, end), odds)
            end += 1
    return odds


@kernel
def _fill_run(
    features: Map,
    wide: Map,
    weights: Map,
    outputs: Map,
    bias: float,
    rows: tuple[int, int, int],
    share: np.float32,
    tiles: tuple[int, int],
    odds: Map,
) -> None:
    """One row of bins, between these columns of tiles. Its own row of tiles takes a `share` of another's."""
    (y, row, other), first, end = rows, np.uint64(tiles[0] * TILE_BINS), np.uint64(tiles[1] * TILE_BINS)
    block, sums = np.empty(BIN_FEATURES * _RUN, np.float32), np.empty(_RUN, np.float32)
    for start in range(first, end, np.uint64(_RUN)):
        count = min(end - start, np.uint64(_RUN))
        for feature in range(BIN_FEATURES):
            for x in range(count):
                block[np.uint64(feature * _RUN) + x] = features[feature, y, start + x]
        for x in range(count):
            odds[y, start + x] = bias
        for unit in range(outputs.size):
            for x in range(count):
                sums[x] = wide[row, unit, start + x] + share * (
                    wide[other, unit, start + x] - wide[row, unit, start + x]
                )
            for feature in range(0, BIN_FEATURES, 8):
                at = np.uint64(feature * _RUN)
                a, b, c, d = (
                    weights[unit, feature],
                    weights[unit, feature + 1],
                    weights[unit, feature + 2],
                    weights[unit, feature + 3],
                )
                e, f, g, h = (
                    weights[unit, feature + 4],
                    weights[unit, feature + 5],
                    weights[unit, feature + 6],
                    weights[unit, feature + 7],
                )
                for x in range(count):
                    i, run = at + x, np.uint64(_RUN)
                    j = i + np.uint64(4 * _RUN)
                    total = a * block[i] + b * block[i + run] + c * block[i + run + run] + d * block[j - run]
                    sums[x] += (
                        total
                        + e * block[j]
                        + f * block[j + run]
                        + g * block[j + run + run]
                        + h * block[j + run + run + run]
                    )
            output = outputs[unit]
            for x in range(count):
                odds[y, start + x] += output * max(sums[x], np.float32(0))


@kernel
def _peak_of(owners: NDArray[np.int32], at: int) -> int:
    while owners[at] != at:
        owners[at] = owners[owners[at]]
        at = owners[at]
    return at


@kernel
def watershed(odds: Map, falling: NDArray[np.intp], background: float, seed: float, parting: float) -> Map:
    """How far each bin lies above `background` in the objects whose peaks reach `seed`; negative elsewhere.

    `falling` lists the bins above the background, highest first. A dip of `parting` between two peaks divides them.
    """
    rows, columns = odds.shape
    flat = odds.reshape(odds.size)
    owners = np.empty(flat.size, np.int32)
    excess = np.empty((rows, columns), np.float32)
    for y in range(rows):
        for x in range(columns):
            owners[y * columns + x] = -1
            excess[y, x] = min(odds[y, x] - np.float32(background), _OUTSIDE)
    for at in falling:
        y, x = divmod(at, columns)
        mine, divides = at, False
        for v in range(max(y - 1, 0), min(y + 2, rows)):
            for u in range(max(x - 1, 0), min(x + 2, columns)):
                if owners[v * columns + u] < 0:
                    continue
                other = _peak_of(owners, v * columns + u)
                if mine == at:
                    mine = other
                elif other != mine:
                    high, low = (mine, other) if flat[mine] >= flat[other] else (other, mine)
                    if flat[low] - flat[at] < parting:
                        owners[low] = mine = high
                    else:
                        divides = True
        owners[at] = mine
        excess[y, x] = -1 if divides else 1
    for at in falling:
        y, x = divmod(at, columns)
        top = _peak_of(owners, at)
        kept = flat[top] >= seed and excess[y, x] > 0
        excess[y, x] = flat[at] - background if kept else _OUTSIDE
    return excess
