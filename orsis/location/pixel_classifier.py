"""Taught outlines: a small network gives each bin of a window its log odds, and a watershed turns them into objects.

The network sees contrast and roughness at several scales round the bin, and the screen's features of the tiles near it.
"""

import cv2
import numpy as np
from numpy.typing import NDArray

from orsis.imaging.illumination import enlarge
from orsis.imaging.levels import Map, fast_log
from orsis.imaging.sliding import HIGHEST, LOWEST, MEAN, run_slides
from orsis.kernels import kernel, plain_int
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
        (6, 8, 2, 2, HIGHEST),
        (8, 9, 3, 3, HIGHEST),
        (6, 10, 2, 2, LOWEST),
        (10, 11, 3, 3, LOWEST),
        (0, 12, 0, 6, MEAN),
        (12, 13, 3, 0, MEAN),
        (0, 14, 6, 0, MEAN),
        (14, 15, 0, 3, MEAN),
    ]
)
BIN_FEATURES = 16
_OUTSIDE = np.float32(-0.05)


def bin_features(roi: RoiMaps, evidence: Map, usual: Usual) -> Map:
    """`[feature, row, column]`, against the surface's own spread. That of very smooth surface counts as 1%."""
    per_unit = np.float32(1 / (usual.across + usual.along + 0.01))
    return _bin_features(roi.levelled, roi.filtered, roi.edges, evidence, per_unit)


def taught_objects(
    network: Network, roi: RoiMaps, evidence: Map, usual: Usual, tile_features: Map, lift: float = 0.0
) -> Map:
    """How far each bin lies above the level of its object; negative outside all. `lift` is added to the odds."""
    own, coarse = (np.ascontiguousarray(part) for part in np.hsplit(network.weights, [BIN_FEATURES]))
    features = bin_features(roi, evidence, usual)
    odds = _odds(features, tile_features, own, coarse, network.offsets, network.outputs, network.bias + lift)
    cv2.GaussianBlur(odds, (0, 0), BLUR_BINS, dst=odds)
    odds = np.where(roi.weight > 0, np.minimum(odds, np.float32(SURE_ODDS)), np.float32(NO_ODDS))
    flat = odds.reshape(-1)
    above = np.flatnonzero(flat > OUTLINE_ODDS)
    return watershed(odds, above[np.argsort(-flat[above])], OUTLINE_ODDS, SEED_ODDS, PARTING_ODDS)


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
def _odds(features: Map, tiles: Map, own: Map, coarse: Map, offsets: Map, outputs: Map, bias: float) -> Map:
    """A hidden unit's sum over the tiles' features is formed on the tiles, and enlarged to the bins."""
    units, (rows, columns) = offsets.size, features.shape[1:]
    on_tiles, hidden = np.empty((units, tiles.shape[0], tiles.shape[1]), np.float32), np.empty(units, np.float32)
    weights, values = coarse.reshape(coarse.size), tiles.reshape(tiles.size)
    for y in range(tiles.shape[0]):
        for x in range(tiles.shape[1]):
            weigh_tile(weights, values, y * tiles.shape[1] + x, hidden)
            for unit in range(units):
                on_tiles[unit, y, x] = hidden[unit] + offsets[unit]
    odds, flat = np.full((rows, columns), np.float32(bias)), features.reshape(len(features), rows * columns)
    step = max(2048 // columns, TILE_BINS)  # rows whose features and sums stay in the cache
    for top in range(0, rows, step):
        count = min(step, rows - top)
        sums = np.empty((units, count, columns), np.float32)
        for unit in range(units):
            enlarge(on_tiles[unit], plain_int(TILE_BINS), plain_int(0), top, sums[unit])
        _weigh(flat, top * columns, own, sums.reshape(units, count * columns))
        for unit in range(units):
            for y in range(count):
                out, row, output = odds[top + y], sums[unit, y], outputs[unit]
                for x in range(columns):
                    out[x] += output * max(row[x], np.float32(0))
    return odds


@kernel
def _weigh(features: Map, start: int, weights: Map, sums: Map) -> None:
    """Add `weights @ features[:, start:]` to `sums`."""
    for unit in range(0, weights.shape[0], 2):
        u, v, first, second = weights[unit], weights[unit + 1], sums[unit], sums[unit + 1]
        for feature in range(0, features.shape[0], 4):
            a, b, c, d = (
                features[feature][start:],
                features[feature + 1][start:],
                features[feature + 2][start:],
                features[feature + 3][start:],
            )
            ua, ub, uc, ud = u[feature], u[feature + 1], u[feature + 2], u[feature + 3]
            va, vb, vc, vd = v[feature], v[feature + 1], v[feature + 2], v[feature + 3]
            for i in range(first.size):
                p, q, r, s = a[i], b[i], c[i], d[i]
                first[i] += ua * p + ub * q + uc * r + ud * s
                second[i] += va * p + vb * q + vc * r + vd * s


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
