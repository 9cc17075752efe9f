"""The default decision rule: a zero-order Takagi–Sugeno system with one rule for each taught example."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from orsis.imaging.levels import Map
from orsis.knowledge.examples import Examples, Vote
from orsis.model.kernels import kernel

SHRINKAGE = 0.3  # of the within-class covariance towards a sphere: 20 samples cannot fix hundreds of axes
WIDTH = 0.45  # of an antecedent, as a share of the mean squared distance between examples
RIDGE = 0.02
PRIOR_SPREAD = 0.3  # of a feature within a class, before any is seen; it fades as scenes are taught
MOST_RULES = 600  # so that thousands of samples still fit quickly
LEAST_RULES_A_CLASS = 24
EXPLAINING_SAMPLES = 3


@dataclass(frozen=True, eq=False)
class Rules:
    """If the whitened features are near this centre, then these are the scores of the classes."""

    mean: Map  # [feature]
    whitening: Map  # [axis, feature]
    centres: Map  # [rule, axis]
    width: float  # the squared distance at which an antecedent has fallen to 1/e
    consequents: Map  # [class, rule]
    samples: NDArray[np.str_]  # [rule]: the sample that it came from

    def vote(self, values: Map) -> Vote:
        distances, scores = _fire(values - self.mean, self.whitening, self.centres, self.width, self.consequents)
        nearest = distances.argsort()[: 5 * EXPLAINING_SAMPLES]
        named = [sample for sample in dict.fromkeys(self.samples[nearest].tolist()) if sample]
        return Vote(scores, float(distances[nearest[0]]), tuple(named[:EXPLAINING_SAMPLES]))


@kernel
def _fire(values: Map, whitening: Map, centres: Map, width: float, consequents: Map) -> tuple[Map, Map]:
    point = np.empty(whitening.shape[0], np.float32)
    for axis in range(point.size):
        total, weights = np.float32(0), whitening[axis]
        for i in range(values.size):
            total += weights[i] * values[i]
        point[axis] = total
    distances, scores = np.empty(centres.shape[0], np.float32), np.zeros(consequents.shape[0], np.float32)
    for rule in range(distances.size):
        total, centre = np.float32(0), centres[rule]
        for axis in range(point.size):
            total += (point[axis] - centre[axis]) ** 2
        distances[rule] = total
        firing = np.float32(np.exp(-total / width))
        for label in range(scores.size):
            scores[label] += firing * consequents[label, rule]
    return distances, scores


def fit_rules(examples: Examples, class_count: int, emphasis: Map) -> Rules:
    """Fit the rules. `emphasis` scales each standardised feature; a feature at 0 has no say."""
    mean, whitening = _whitening(examples, class_count, emphasis)
    points = (examples.values - mean) @ whitening.T
    chosen = _centres(examples, class_count)
    centres = points[chosen]
    width = WIDTH * max(2 * float(points.var(axis=0).sum()), float(len(whitening)))
    firing = np.exp(-_squared_distances(points, centres) / np.float32(width)).astype(np.float64)

    # A class counts for less than its number of examples, so that a rare tear is not outvoted.
    totals = np.bincount(examples.classes, examples.weights, class_count)
    weights = examples.weights * np.sqrt(totals[totals > 0].mean() / totals[examples.classes])
    weighted = firing.T * weights
    normal = weighted @ firing + RIDGE * firing[chosen] + 1e-6 * np.eye(len(chosen))
    consequents = np.linalg.solve(normal, weighted @ np.eye(class_count)[examples.classes])
    return Rules(
        mean, whitening, centres, width, np.ascontiguousarray(consequents.T, np.float32), examples.samples[chosen]
    )


def _whitening(examples: Examples, class_count: int, emphasis: Map) -> tuple[Map, Map]:
    """The map under which a class spreads alike along every axis."""
    heard = np.flatnonzero(emphasis)
    values = examples.values[:, heard]
    prior = PRIOR_SPREAD**2 / len(np.unique(examples.scenes)) ** 2
    per_spread = emphasis[heard] / np.sqrt(values.var(axis=0) + prior + 1e-8)
    members = np.eye(class_count, dtype=np.float32)[examples.classes]
    class_means = members.T @ values / np.maximum(members.sum(axis=0), 1)[:, None]
    within = ((values - class_means[examples.classes]) * per_spread).astype(np.float32)
    covariance = (within.T @ within / len(values)).astype(np.float64) + np.diag(prior * per_spread**2)
    covariance = (1 - SHRINKAGE) * covariance + SHRINKAGE * np.trace(covariance) / len(heard) * np.eye(len(heard))
    whitening = np.zeros((len(heard), len(emphasis)), np.float32)
    whitening[:, heard] = np.linalg.inv(np.linalg.cholesky(covariance)) * per_spread
    return examples.values.mean(axis=0), whitening


def _centres(examples: Examples, class_count: int) -> NDArray[np.intp]:
    """The examples that become rules: of a class with too many, the chief ones first, and the newest always."""
    present = np.unique(examples.classes)
    most = len(examples) if len(examples) <= MOST_RULES else max(MOST_RULES // len(present), LEAST_RULES_A_CLASS)
    chosen = []
    for label in present:
        mine = examples.classes == label
        chiefs, others = np.flatnonzero(mine & examples.chief), np.flatnonzero(mine & ~examples.chief)
        chosen += [_evenly(chiefs, most), _evenly(others, most - len(chiefs))]
    return np.concatenate(chosen)


def _evenly(rows: NDArray[np.intp], count: int) -> NDArray[np.intp]:
    count = max(min(count, len(rows)), 0)
    return rows[len(rows) - 1 - np.arange(count) * len(rows) // max(count, 1)]


def _squared_distances(points: Map, others: Map) -> Map:
    lengths, other_lengths = (points * points).sum(axis=1), (others * others).sum(axis=1)
    return np.maximum(lengths[:, None] + other_lengths - 2 * points @ others.T, 0)
