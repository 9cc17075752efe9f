"""Taught evidence of a defect: the log odds that the place rules give."""

import numpy as np

from orsis.imaging.levels import Map
from orsis.location.tuning import PlaceRules
from orsis.model.kernels import kernel

_RUN = 256  # places at a time: their cues stay in the first-level cache while every rule reads them


def log_odds(rules: PlaceRules, place_cues: Map, surface_cues: Map) -> Map:
    """For `place_cues` of shape `[cue, ...]`. Rules come in pairs, and cues in fours."""
    offsets = rules.offsets + (rules.surface_weights * surface_cues).sum(axis=1)
    flat = place_cues.reshape(len(place_cues), -1)
    odds = np.full(flat.shape[1], rules.bias, np.float32)
    _fire(flat, rules.place_weights, offsets, rules.consequents, odds)
    return odds.reshape(place_cues.shape[1:])


@kernel
def _fire(cues: Map, weights: Map, offsets: Map, consequents: Map, odds: Map) -> None:
    first, second = np.empty(_RUN, np.float32), np.empty(_RUN, np.float32)
    for start in range(0, odds.size, _RUN):
        out = odds[start : start + _RUN]
        for rule in range(0, weights.shape[0], 2):
            for i in range(out.size):
                first[i], second[i] = offsets[rule], offsets[rule + 1]
            u, v = weights[rule], weights[rule + 1]
            for cue in range(0, cues.shape[0], 4):
                a, b, c, d = cues[cue][start:], cues[cue + 1][start:], cues[cue + 2][start:], cues[cue + 3][start:]
                ua, ub, uc, ud = u[cue], u[cue + 1], u[cue + 2], u[cue + 3]
                va, vb, vc, vd = v[cue], v[cue + 1], v[cue + 2], v[cue + 3]
                for i in range(out.size):
                    p, q, r, s = a[i], b[i], c[i], d[i]
                    first[i] += ua * p + ub * q + uc * r + ud * s
                    second[i] += va * p + vb * q + vc * r + vd * s
            one, other = consequents[rule], consequents[rule + 1]
            for i in range(out.size):
                out[i] += one * max(first[i], np.float32(0)) + other * max(second[i], np.float32(0))
