"""Taught evidence of a defect: the log odds that the place rules give."""

import numpy as np

from orsis.imaging.illumination import enlarge
from orsis.imaging.levels import Map
from orsis.kernels import kernel, plain_int
from orsis.location.cues import Cues
from orsis.location.grid import CELL_PLACES
from orsis.location.tuning import PlaceRules

_PLACES_AT_ONCE = 2048  # their cues and sums stay in the cache while every rule reads them
_MIN_ROWS_AT_ONCE = 8


def log_odds(rules: PlaceRules, cues: Cues) -> Map:
    """For each place of the window. Rules come in pairs, and cues in fours."""
    # A rule's sum over the cell cues is formed on the cells, and enlarged to the places.
    coarse = np.empty((len(rules.offsets), *cues.cells.shape[1:]), np.float32)
    coarse[:] = rules.offsets[:, None, None]
    _weigh(cues.cells.reshape(len(cues.cells), -1), 0, rules.cell_weights, coarse.reshape(len(coarse), -1))
    odds = np.full(cues.places.shape[1:], rules.bias, np.float32)
    x, y = (CELL_PLACES * at for at in cues.corner)
    _fire(cues.places.reshape(len(cues.places), -1), rules.place_weights, coarse, x, y, rules.consequents, odds)
    return odds


@kernel
def _fire(cues: Map, weights: Map, coarse: Map, x0: int, y0: int, consequents: Map, odds: Map) -> None:
    rows, columns = odds.shape
    step = max(_PLACES_AT_ONCE // columns, _MIN_ROWS_AT_ONCE)
    for top in range(0, rows, step):
        count = min(step, rows - top)
        sums = np.empty((consequents.size, count, columns), np.float32)
        for rule in range(consequents.size):
            enlarge(coarse[rule], plain_int(CELL_PLACES), x0, y0 + top, sums[rule])
        _weigh(cues, top * columns, weights, sums.reshape(consequents.size, count * columns))
        for rule in range(consequents.size):
            for y in range(count):
                out, values, consequent = odds[top + y], sums[rule, y], consequents[rule]
                for x in range(columns):
                    out[x] += consequent * max(values[x], np.float32(0))


@kernel
def _weigh(cues: Map, start: int, weights: Map, sums: Map) -> None:
    """Add `weights @ cues[:, start:]` to `sums`."""
    for rule in range(0, weights.shape[0], 2):
        u, v, first, second = weights[rule], weights[rule + 1], sums[rule], sums[rule + 1]
        for cue in range(0, cues.shape[0], 4):
            a, b, c, d = cues[cue][start:], cues[cue + 1][start:], cues[cue + 2][start:], cues[cue + 3][start:]
            ua, ub, uc, ud = u[cue], u[cue + 1], u[cue + 2], u[cue + 3]
            va, vb, vc, vd = v[cue], v[cue + 1], v[cue + 2], v[cue + 3]
            for i in range(first.size):
                p, q, r, s = a[i], b[i], c[i], d[i]
                first[i] += ua * p + ub * q + uc * r + ud * s
                second[i] += va * p + vb * q + vc * r + vd * s
