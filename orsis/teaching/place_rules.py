"""Fitting the fuzzy rules of taught location to places that are known to lie in or out of defects."""

from dataclasses import dataclass

import numpy as np

from orsis.imaging.levels import Map
from orsis.location.cues import CUE_COUNT
from orsis.location.tuning import PlaceRules

RULE_COUNT = 24
STEPS = 900
BATCH = 512
LEARNING_RATE = 0.02
DECAY = 1e-3  # keeps the rules from learning the few taught pictures by heart
WHITENING_FLOOR = 0.03  # of a standardised cue's variance: directions that vary less are not magnified


@dataclass(frozen=True, eq=False)
class Places:
    """Places drawn from taught scenes."""

    cues: Map  # [place, cue]: the place cues, then the surface cues
    inside: Map  # the share of each that is marked as a defect


def fit_place_rules(places: Places, steps: int = STEPS) -> PlaceRules:
    """Minimise the cross-entropy with Adam, from a fixed seed."""
    random = np.random.default_rng(0)
    mean, spread = places.cues.mean(axis=0), places.cues.std(axis=0) + np.float32(0.05)
    standard = (places.cues - mean) / spread
    variances, axes = np.linalg.eigh(standard.T @ standard / len(standard))
    whitening = (axes / np.sqrt(variances + WHITENING_FLOOR)).astype(np.float32)
    points = np.c_[standard @ whitening, np.ones(len(standard), np.float32)]

    # One array holds every parameter, so that a step is a few calls: each rule's weights, offset and consequent.
    size = points.shape[1]
    parameters = np.zeros((size + 2, RULE_COUNT), np.float32)
    weights, consequents, bias = parameters[:size], parameters[size], parameters[size + 1, :1]
    weights[:-1] = random.normal(0, 0.5 / size**0.5, (size - 1, RULE_COUNT))
    consequents[:] = random.normal(0, RULE_COUNT**-0.5, RULE_COUNT)
    decay = np.full_like(parameters, DECAY)
    decay[size - 1] = decay[size + 1] = 0
    gradient, momentum, energy = (np.zeros_like(parameters) for _ in range(3))
    for step, rows in enumerate(random.integers(len(points), size=(steps, BATCH)), 1):
        batch = points.take(rows, axis=0)
        firing = np.maximum(batch @ weights, 0)
        error = (0.5 + 0.5 * np.tanh(0.5 * (firing @ consequents + bias)) - places.inside[rows]) / BATCH
        gradient[:size] = (batch.T @ (error[:, None] * (firing > 0))) * consequents
        gradient[size], gradient[size + 1, 0] = error @ firing, error.sum()
        gradient += decay * parameters
        momentum += 0.1 * (gradient - momentum)
        energy += 0.01 * (gradient * gradient - energy)
        rate = LEARNING_RATE * min(1.0, 2.01 - 2 * step / steps) * (1 - 0.99**step) ** 0.5 / (1 - 0.9**step)
        parameters -= rate * momentum / (np.sqrt(energy) + 1e-8)
        parameters[np.abs(parameters) < 1e-12] = 0  # a dead rule's weights would decay to slow, subnormal numbers

    direct = (whitening @ weights[:-1] / spread[:, None]).T
    return PlaceRules(
        np.ascontiguousarray(direct[:, :CUE_COUNT]),
        np.ascontiguousarray(direct[:, CUE_COUNT:]),
        weights[-1] - direct @ mean,
        consequents.copy(),
        float(bias[0]),
    )
