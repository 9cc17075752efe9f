"""The default decision rule: a zero-order Takagi–Sugeno system with one rule for each taught example."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from orsis.imaging.levels import Map, fast_log
from orsis.imaging.products import dot_rows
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
        return self.whitening @ _softened(values[None], self.mean, self.per_spread)[0][0]

    def fire(self, values: Map) -> tuple[Map, NDArray[np.int32], Map]:
        """For each row of `values`: its scores `[narrow or broad, class]`, the nearest rules in order, its novelty."""
        return _fire(values, self.mean, self.per_spread, self.whitening, self.centres, self.width, self.consequents)

    def votes(self, values: Map, second: Map | None = None, share: float = 0.0) -> list[Vote]:
        """On each row of `values`. `second` is their scores by `NeuralRules`, which get this `share` of the say."""
        both, nearest, novelties = self.fire(values)
        if second is not None:
            both += np.array([[share], [share + NEURAL_BROAD_FRACTION]], np.float32) * (second - both)
        votes, rows = [], zip(both.tolist(), self.samples[nearest].tolist(), novelties.tolist(), strict=True)
        for (scores, broad_scores), samples, novelty in rows:
            named = [sample for sample in dict.fromkeys(samples) if sample][:EXPLAINING_SAMPLES]
            votes.append(Vote(scores, broad_scores[scores.index(max(scores))], novelty, tuple(named)))
        return votes


@dataclass(frozen=True, eq=False)
class NeuralRules:
    """Rules of the same kind on a pretrained network's features, which are too many to whiten."""

    mean: Map  # [feature]
    per_spread: Map  # [feature]; it makes the antecedents' width 1
    centres: Map  # [rule, feature]
    lengths: Map  # [rule]: of the centres, squared
    consequents: Map  # [narrow or broad, class, rule]

    def scores(self, embeddings: Map) -> Map:
        """`[row of the embeddings, narrow or broad, class]`."""
        points = (embeddings - self.mean) * self.per_spread
        distances = (
            self.lengths + np.square(points).sum(axis=1)[:, None] - 2 * np.einsum("ij,nj->ni", self.centres, points)
        )
        firing = np.exp(-distances[:, None] / np.array([[1], [BROADENING]], np.float32))
        return np.einsum("ijk,nik->nij", self.consequents, firing)


@kernel
def _softened(values: Map, mean: Map, per_spread: Map) -> tuple[Map, Map]:
    """Each row standardised and limited by an inverse hyperbolic sine, and how much longer, squared, it was before."""
    soft, excess, limit = np.empty_like(values), np.empty(len(values), np.float32), np.float32(SOFT_LIMIT)
    for row in range(len(values)):
        before, after = np.float32(0), np.float32(1e-9)
        for i in range(values.shape[1]):
            value = (values[row, i] - mean[i]) * per_spread[i] / limit
            size = fast_log(abs(value) + np.sqrt(value * value + np.float32(1)))
            soft[row, i], before, after = np.copysign(limit * size, value), before + value * value, after + size * size
        excess[row] = before / after
    return soft, excess


@kernel
def _fire(
    values: Map, mean: Map, per_spread: Map, whitening: Map, centres: Map, width: float, consequents: Map
) -> tuple[Map, NDArray[np.int32], Map]:
    """The rules are far larger than the cache, so they are fetched once for all rows."""
    soft, novelties = _softened(values, mean, per_spread)
    rows, rules, count = len(values), len(centres), min(_NEAREST_RULES, len(centres))
    points, firing = np.empty((rows, len(whitening)), np.float32), np.empty((2, rows, rules), np.float32)
    dot_rows(soft, whitening, points)
    distances = np.empty((rows, rules), np.float32)
    for rule in range(rules):
        for row in range(rows):
            total = np.float32(0)
            for axis in range(points.shape[1]):
                total += (points[row, axis] - centres[rule, axis]) ** 2
            distances[row, rule] = total
    nearest, per_width = np.empty((rows, count), np.int32), np.float32(-1 / width)
    for row in range(rows):
        for rule in range(rules):
            distance, rank = distances[row, rule], min(rule, count)
            while rank and distances[row, nearest[row, rank - 1]] > distance:
                if rank < count:
                    nearest[row, rank] = nearest[row, rank - 1]
                rank -= 1
            if rank < count:
                nearest[row, rank] = rule
            firing[0, row, rule] = np.exp(distance * per_width)
            firing[1, row, rule] = np.exp(distance * per_width / np.float32(BROADENING))
        novelties[row] *= distances[row, nearest[row, 0]]  # the limit must not hide how strange an object is
    scores = np.empty((rows, 2, consequents.shape[1]), np.float32)
    for row in range(rows):
        for reach in range(2):
            dot_rows(firing[reach, row : row + 1], consequents[reach], scores[row, reach : reach + 1])
    return scores, nearest, novelties


def fit_rules(examples: Examples, class_count: int, feature_weights: Map) -> Rules:
    """Fit the rules. `feature_weights` scales each standardised feature; a feature at 0 is not used."""
    mean, prior = examples.values.mean(axis=0), PRIOR_SPREAD**2 / len(np.unique(examples.scenes)) ** 2
    per_spread = (feature_weights > 0) / np.sqrt(examples.values.var(axis=0) + prior + 1e-8)
    standard = _softened(examples.values, mean, per_spread)[0]
    whitening = _whitening(standard, examples.classes, feature_weights, prior * per_spread**2)
    points = standard @ whitening.T
    width = WIDTH * max(2 * float(points.var(axis=0).sum()), float(len(whitening)))
    weights = _balanced(examples)

    scarce = np.bincount(examples.classes, examples.primary)[examples.classes] < TURNED_BELOW_SAMPLES
    guessed = np.flatnonzero(examples.primary & scarce)
    points = np.r_[points, _softened(turned(examples.values[guessed]), mean, per_spread)[0] @ whitening.T]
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
