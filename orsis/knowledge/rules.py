"""The default decision rule: a zero-order Takagi–Sugeno system with one rule for each taught example."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from orsis.imaging.levels import Map
from orsis.kernels import kernel
from orsis.knowledge.examples import Examples, Vote, turned

SHRINKAGE = 0.3  # of the within-class covariance towards a sphere: 20 samples cannot fix hundreds of axes
WIDTH = 0.45  # of an antecedent, as a share of the mean squared distance between examples
RIDGE = 0.02
# Narrow antecedents name best, but cannot tell an odd example of a taught class from an untaught class. Broad ones can.
BROADENING = 2.7
SOFT_LIMIT = 1.4  # standard deviations, beyond which a feature counts only as its logarithm
PRIOR_SPREAD = 0.3  # of a feature within a class, before any is seen; it fades as scenes are taught
MAX_RULES = 600  # so that thousands of samples still fit quickly
MIN_RULES_PER_CLASS = 24
EXPLAINING_SAMPLES = 3
_NEAREST_RULES = 5 * EXPLAINING_SAMPLES  # a sample has several rules
# A class with few samples may not yet have shown that it runs either way, so they are also taught turned, as a guess.
TURNED_BELOW_SAMPLES = 12
TURNED_WEIGHT = 0.01
NEURAL_BROAD_FRACTION = 0.25  # on top of its share in the name: it tells untaught classes of X-SDD better
NEURAL_WIDTH = 1.0  # as `WIDTH`
NEURAL_PRIOR_SPREAD = 0.2  # of the mean spread is added to each, so that a channel that hardly fires stays quiet


@dataclass(frozen=True, eq=False)
class Rules:
    """If the whitened features are near this centre, then these are the scores of the classes."""

    mean: Map  # [feature]
    per_spread: Map  # [feature]
    whitening: Map  # [axis, feature]
    centres: Map  # [rule, axis]
    width: float  # the squared distance at which an antecedent has fallen to 1/e
    consequents: Map  # [narrow or broad, class, rule]
    samples: NDArray[np.str_]  # [rule]: the sample that it came from

    def point(self, values: Map) -> Map:
        """The whitened features, among which the rules measure distance."""
        return self.whitening @ _softened((values - self.mean) * self.per_spread)

    def vote(self, values: Map, second: Map | None = None, share: float = 0.0) -> Vote:
        """`second` is the scores of `NeuralRules`, which get this `share` of the say."""
        standard = (values - self.mean) * self.per_spread
        soft = _softened(standard)
        nearest, distance, both = _fire(soft, self.whitening, self.centres, self.width, self.consequents)
        if second is not None:
            both += np.array([[share], [share + NEURAL_BROAD_FRACTION]], np.float32) * (second - both)
        scores, broad_scores = both
        named = [sample for sample in dict.fromkeys(self.samples[nearest].tolist()) if sample]
        # The limit must not hide how strange an object is.
        novelty = distance * float(np.square(standard).sum() / (np.square(soft).sum() + 1e-9))
        return Vote(scores, float(broad_scores[scores.argmax()]), novelty, tuple(named[:EXPLAINING_SAMPLES]))


@dataclass(frozen=True, eq=False)
class NeuralRules:
    """Rules of the same kind on a pretrained network's features, which are too many to whiten."""

    mean: Map  # [feature]
    per_spread: Map  # [feature]; it makes the antecedents' width 1
    centres: Map  # [rule, feature]
    lengths: Map  # [rule]: of the centres, squared
    consequents: Map  # [narrow or broad, class, rule]

    def scores(self, embedding: Map) -> Map:
        """`[narrow or broad, class]`."""
        point = (embedding - self.mean) * self.per_spread
        distances = self.lengths + np.square(point).sum() - 2 * np.einsum("ij,j->i", self.centres, point)
        firing = np.exp(-distances / np.array([[1], [BROADENING]], np.float32))
        return np.einsum("ijk,ik->ij", self.consequents, firing)


def _softened(standard: Map) -> Map:
    return np.float32(SOFT_LIMIT) * np.arcsinh(standard / np.float32(SOFT_LIMIT))


@kernel
def _fire(
    values: Map, whitening: Map, centres: Map, width: float, consequents: Map
) -> tuple[NDArray[np.int32], float, Map]:
    """The nearest rules in order, the squared distance to the first, and the narrow and broad scores."""
    point = np.empty(whitening.shape[0], np.float32)
    for axis in range(point.size):
        total, weights = np.float32(0), whitening[axis]
        for i in range(values.size - point.size + axis + 1):  # the rest of a row is zero
            total += weights[i] * values[i]
        point[axis] = total
    count = min(_NEAREST_RULES, centres.shape[0])
    nearest, distances = np.zeros(count + 1, np.int32), np.zeros(count + 1, np.float32)
    scores = np.zeros((2, consequents.shape[1]), np.float32)
    for rule in range(centres.shape[0]):
        total, centre = np.float32(0), centres[rule]
        for axis in range(point.size):
            total += (point[axis] - centre[axis]) ** 2
        rank = min(rule, count)
        while rank and distances[rank - 1] > total:
            nearest[rank], distances[rank] = nearest[rank - 1], distances[rank - 1]
            rank -= 1
        nearest[rank], distances[rank] = rule, total
        narrow, broad = np.float32(np.exp(-total / width)), np.float32(np.exp(-total / (BROADENING * width)))
        for label in range(scores.shape[1]):
            scores[0, label] += narrow * consequents[0, label, rule]
            scores[1, label] += broad * consequents[1, label, rule]
    return nearest[:count], distances[0], scores


def fit_rules(examples: Examples, class_count: int, feature_weights: Map) -> Rules:
    """Fit the rules. `feature_weights` scales each standardised feature; a feature at 0 is not used."""
    mean, prior = examples.values.mean(axis=0), PRIOR_SPREAD**2 / len(np.unique(examples.scenes)) ** 2
    per_spread = (feature_weights > 0) / np.sqrt(examples.values.var(axis=0) + prior + 1e-8)
    standard = _softened((examples.values - mean) * per_spread)
    whitening = _whitening(standard, examples.classes, feature_weights, prior * per_spread**2)
    points = standard @ whitening.T
    width = WIDTH * max(2 * float(points.var(axis=0).sum()), float(len(whitening)))
    weights = _balanced(examples)

    scarce = np.bincount(examples.classes, examples.primary)[examples.classes] < TURNED_BELOW_SAMPLES
    guessed = np.flatnonzero(examples.primary & scarce)
    points = np.r_[points, _softened((turned(examples.values[guessed]) - mean) * per_spread) @ whitening.T]
    rows = np.r_[np.arange(len(examples)), guessed]
    chosen = np.r_[_centres(examples, class_count), len(examples) + np.arange(len(guessed))]
    weights = np.r_[weights, TURNED_WEIGHT * weights[guessed]]
    targets, distances = np.eye(class_count)[examples.classes[rows]], _squared_distances(points, points[chosen])
    consequents = _consequents(distances, width, chosen, weights, targets)
    return Rules(mean, per_spread, whitening, points[chosen], width, consequents, examples.samples[rows[chosen]])


def fit_neural_rules(examples: Examples, class_count: int) -> NeuralRules:
    mean, spread = examples.embeddings.mean(axis=0), examples.embeddings.std(axis=0)
    spread += NEURAL_PRIOR_SPREAD * spread.mean() + 1e-6
    points = (examples.embeddings - mean) / spread
    width = np.float32(np.sqrt(NEURAL_WIDTH * max(2 * float(points.var(axis=0).sum()), 1.0)))
    points, chosen, targets = points / width, _centres(examples, class_count), np.eye(class_count)[examples.classes]
    consequents = _consequents(_squared_distances(points, points[chosen]), 1.0, chosen, _balanced(examples), targets)
    return NeuralRules(mean, 1 / (spread * width), points[chosen], np.square(points[chosen]).sum(axis=1), consequents)


def _balanced(examples: Examples) -> NDArray[np.floating]:
    """Weights by which a class counts for less than its number of examples, so that a rare tear is not outvoted."""
    totals = np.bincount(examples.classes, examples.weights)
    return examples.weights * np.sqrt(totals[totals > 0].mean() / totals[examples.classes])


def _consequents(
    distances: Map, width: float, chosen: NDArray[np.intp], weights: NDArray[np.floating], targets: NDArray[np.floating]
) -> Map:
    reaches = np.float32(width), np.float32(BROADENING * width)
    return np.array([_ridge(np.exp(-distances / reach), chosen, weights, targets) for reach in reaches])


def _ridge(firing: Map, chosen: NDArray[np.intp], weights: NDArray[np.floating], targets: NDArray[np.floating]) -> Map:
    """The consequents, `[class, rule]`, from each example's `firing` of the rules. The `chosen` are their centres."""
    roots = np.sqrt(weights, dtype=np.float64)[:, None]
    weighted = firing * roots
    normal = weighted.T @ weighted + RIDGE * firing[chosen] + 1e-6 * np.eye(len(chosen))
    return np.ascontiguousarray(np.linalg.solve(normal, weighted.T @ (targets * roots)).T, np.float32)


def _whitening(standard: Map, classes: NDArray[np.intp], feature_weights: Map, prior: Map) -> Map:
    """The map under which a class spreads alike along every axis. `prior` is each feature's least variance."""
    used = np.flatnonzero(feature_weights)
    values = (standard * feature_weights)[:, used]
    members = np.eye(classes.max() + 1, dtype=np.float32)[classes]
    within = values - (members.T @ values / np.maximum(members.sum(axis=0), 1)[:, None])[classes]
    covariance = (within.T @ within / len(values)).astype(np.float64) + np.diag((prior * feature_weights**2)[used])
    covariance = (1 - SHRINKAGE) * covariance + SHRINKAGE * np.trace(covariance) / len(used) * np.eye(len(used))
    whitening = np.zeros((len(used), len(feature_weights)), np.float32)
    whitening[:, used] = np.linalg.inv(np.linalg.cholesky(covariance)) * feature_weights[used]
    return whitening


def _centres(examples: Examples, class_count: int) -> NDArray[np.intp]:
    """The examples that become rules: of a class with too many, the primary ones first, and the newest always."""
    present = np.unique(examples.classes)
    most = len(examples) if len(examples) <= MAX_RULES else max(MAX_RULES // len(present), MIN_RULES_PER_CLASS)
    chosen = []
    for label in present:
        mine = examples.classes == label
        primaries, others = np.flatnonzero(mine & examples.primary), np.flatnonzero(mine & ~examples.primary)
        chosen += [_evenly(primaries, most), _evenly(others, most - len(primaries))]
    return np.concatenate(chosen)


def _evenly(rows: NDArray[np.intp], count: int) -> NDArray[np.intp]:
    count = max(min(count, len(rows)), 0)
    return rows[len(rows) - 1 - np.arange(count) * len(rows) // max(count, 1)]


def _squared_distances(points: Map, others: Map) -> Map:
    lengths, other_lengths = (points * points).sum(axis=1), (others * others).sum(axis=1)
    return np.maximum(lengths[:, None] + other_lengths - 2 * points @ others.T, 0)
