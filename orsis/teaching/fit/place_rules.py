"""Fitting the fuzzy rules of taught location to places that are known to lie in or out of defects."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from orsis.imaging.levels import Map
from orsis.location.cues import PLACE_CUES, SURFACE_CUES
from orsis.location.tuning import PlaceRules
from orsis.model.progress import Progress
from orsis.teaching.fit.places import Places

RULE_COUNT = 24
STEPS = 900
BATCH = 512
LEARNING_RATE = 0.02
# At these steps, the newest marks that are still missed join the draw again: they were drawn because Search missed
# them. Doing so for all marks makes the rules worse on new pictures.
REVIEWED_SCENES = 8
REVIEW_STEPS = (300, 450, 600, 720)
FOUND_ODDS = 0.5
MISSED_FRACTION = 0.003  # of the places, for each such mark
ALL_MISSED_FRACTION = 0.01
MAX_PLACES = 150_000
SURFACE_SHAKE = 0.3
DECAY = 1.5e-3  # keeps the rules from learning the few taught pictures by heart
WHITENING_FLOOR = 0.03  # of a standardised cue's variance: directions that vary less are not magnified


def fit_place_rules(scenes: Sequence[Places], progress: Progress) -> PlaceRules:
    """Minimise the cross-entropy with Adam, from a fixed seed."""
    random = np.random.default_rng(0)
    every = sum(len(scene.inside) for scene in scenes) // MAX_PLACES + 1
    cues = np.concatenate([scene.cues[::every] for scene in scenes], dtype=np.float32)
    inside = np.concatenate([scene.inside[::every] for scene in scenes])
    marks = np.concatenate([scene.marks[::every] for scene in scenes]).astype(np.int64)
    numbers = np.repeat(np.arange(len(scenes)), [len(scene.marks[::every]) for scene in scenes])
    in_marks = np.flatnonzero((marks >= 0) & (numbers >= len(scenes) - REVIEWED_SCENES))
    marks += numbers << 32
    # Unshaken, the cues that a whole scene shares would let the rules tell the taught scenes apart.
    shared = cues[:, PLACE_CUES:][:, SURFACE_CUES]
    shared += SURFACE_SHAKE * random.standard_normal(shared.shape, np.float32)
    mean, spread = cues.mean(axis=0), cues.std(axis=0) + np.float32(0.05)
    standard = (cues - mean) / spread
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
    pool = np.arange(len(points))
    for step in range(1, STEPS + 1):
        if step % 64 == 0:
            progress(step, STEPS)
        if step in REVIEW_STEPS:
            odds = np.maximum(points[in_marks] @ weights, 0) @ consequents + bias
            pool = np.r_[pool, _missed(in_marks, marks[in_marks], odds, len(points))]
        rows = pool[random.integers(len(pool), size=BATCH)]
        batch = points.take(rows, axis=0)
        firing = np.maximum(batch @ weights, 0)
        error = (0.5 + 0.5 * np.tanh(0.5 * (firing @ consequents + bias)) - inside[rows]) / BATCH
        gradient[:size] = (batch.T @ (error[:, None] * (firing > 0))) * consequents
        gradient[size], gradient[size + 1, 0] = error @ firing, error.sum()
        gradient += decay * parameters
        momentum += 0.1 * (gradient - momentum)
        energy += 0.01 * (gradient * gradient - energy)
        rate = LEARNING_RATE * min(1.0, 2.01 - 2 * step / STEPS) * (1 - 0.99**step) ** 0.5 / (1 - 0.9**step)
        parameters -= rate * momentum / (np.sqrt(energy) + 1e-8)
        parameters[np.abs(parameters) < 1e-12] = 0  # a dead rule's weights would decay to slow, subnormal numbers

    direct = (whitening @ weights[:-1] / spread[:, None]).T
    return PlaceRules(
        np.ascontiguousarray(direct[:, :PLACE_CUES]),
        np.ascontiguousarray(direct[:, PLACE_CUES:]),
        weights[-1] - direct @ mean,
        consequents.copy(),
        float(bias[0]),
    )


def _missed(rows: NDArray[np.intp], marks: NDArray[np.int64], odds: Map, place_count: int) -> NDArray[np.intp]:
    """Repeats of the `rows` of marks that the rules miss so far, as many for a small mark as for a large one."""
    _, owners, sizes = np.unique(marks, return_inverse=True, return_counts=True)
    best = np.full(len(sizes), -np.inf)
    np.maximum.at(best, owners, odds)
    missed = best < FOUND_ODDS
    each = place_count * min(MISSED_FRACTION, ALL_MISSED_FRACTION / max(missed.sum(), 1))
    return rows.repeat(np.ceil(missed[owners] * each / sizes[owners]).astype(np.intp))
