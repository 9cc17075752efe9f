"""The paper's decision rule (Section IV): a membership function for each class and feature, and a weight matrix.

Section IV's formulas divide by zero on an exact match, and pick a minimum where the example of Section V picks the
maximum. This follows the example: the class with the greatest weighted membership wins.
"""

from dataclasses import dataclass

import numpy as np

from orsis.imaging.levels import Map
from orsis.knowledge.examples import Examples, Vote

CURVE_POINTS = 48
MAX_EXAMPLES_PER_CLASS = 60  # more do not change the curve
MIN_WIDTH = 0.25  # of one sample's bell, as a share of the feature's spread over all classes
USELESS_FRACTION = 0.5  # a feature that separates less than this share of what the class's best one does has no weight
MIN_MEMBERSHIP = 0.02  # so that one odd feature cannot veto a class


@dataclass(frozen=True, eq=False)
class Memberships:
    low: Map  # [feature]: the value at a curve's first point
    step: Map  # [feature]: and from one point to the next
    curves: Map  # [class, feature, point]
    weights: Map  # [class, feature]; a taught class's sum to 1

    def votes(self, values: Map) -> list[Vote]:
        return [self._vote(row) for row in values]

    def _vote(self, values: Map) -> Vote:
        point = np.clip(np.rint((values - self.low) / self.step), 0, CURVE_POINTS - 1).astype(np.intp)
        heights = np.maximum(self.curves[:, np.arange(len(point)), point], np.float32(MIN_MEMBERSHIP))
        scores = np.exp((self.weights * np.log(heights)).sum(axis=1)) * self.weights.any(axis=1)
        return Vote(scores.tolist(), float(scores.max()), -float(np.log(max(scores.max(), MIN_MEMBERSHIP))))


def fit_memberships(examples: Examples, class_count: int) -> Memberships:
    """Each example adds a bell as high as the expert's probability. A curve is their sum, scaled to that height."""
    from skfuzzy.membership import gaussmf

    values = examples.values
    spread = values.std(axis=0) + np.float32(0.02) * np.abs(values.mean(axis=0)) + np.float32(1e-4)
    low = values.min(axis=0) - 2 * spread
    step = (values.max(axis=0) + 2 * spread - low) / np.float32(CURVE_POINTS - 1)
    grid = low[:, None] + step[:, None] * np.arange(CURVE_POINTS, dtype=np.float32)
    curves = np.zeros((class_count, *grid.shape), np.float32)
    for label in np.unique(examples.classes):
        rows = np.flatnonzero(examples.classes == label)
        rows = rows[:: -(-len(rows) // MAX_EXAMPLES_PER_CLASS)]
        width = np.maximum(values[rows].std(axis=0) * len(rows) ** -0.2, np.float32(MIN_WIDTH) * spread)
        bells = gaussmf(grid, values[rows, :, None], width[:, None])
        curve = np.tensordot(examples.weights[rows], bells, 1)
        curves[label] = curve * (examples.weights[rows].max() / curve.max(axis=1, keepdims=True))
    return Memberships(low, step, curves, _weights(curves))


def _weights(curves: Map) -> Map:
    """A feature weighs for a class by how little that class's curve overlaps the others'."""
    taught = np.asarray(curves.any(axis=(1, 2)))
    shapes = np.sqrt(curves / np.maximum(curves.sum(axis=2, keepdims=True), 1e-9))
    others = (shapes.sum(axis=0) - shapes) / max(int(taught.sum()) - 1, 1)
    separation = np.maximum(1 - (shapes * others).sum(axis=2), 1e-6)
    weights = np.maximum(separation - USELESS_FRACTION * separation.max(axis=1, keepdims=True), 0)
    return (weights / weights.sum(axis=1, keepdims=True) * taught[:, None]).astype(np.float32)
