"""The modified Fuzzy C-Means (FCM) and Minimum Cluster Volume (MCV) clustering of Tolle, McJunkin and Gorsich."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from orsis.fractal.clustering.cover import Cover
from orsis.fractal.clustering.fcm_kernels import centres_of, expand, fcm_sweep, mcv_sweep, round_term_count
from orsis.fractal.inputs import Floats, Labels, checked_points
from orsis.model.errors import OrsisError

# A cluster is eliminated when its Σu² is below this fraction of the mean. At 0.5, lopsided covers of a dust survive.
WEAK_FRACTION = 0.7
# Iterations between eliminations, in which the clusters settle.
ELIMINATION_PERIOD = 10
# How far from the strongest centre an eliminated one restarts, as a fraction of the typical cluster's width.
_RESTART_FRACTION = 0.01
# Points times terms a point. It bounds the memory at 400 MB: 5 million points in three dimensions.
_MAX_TERMS = 50_000_000
MAX_CLUSTERS = 10_000


@dataclass(frozen=True, eq=False)
class Clustering:
    """`labels[i]` is the cluster in which point i has its highest membership; `cover` holds those hard clusters."""

    centres: Floats
    labels: Labels
    cover: Cover
    iterations: int
    eliminations: int


def fuzzy_c_means(
    points: ArrayLike,
    clusters: int,
    *,
    start: ArrayLike | None = None,
    iterations: int = 100,
    tolerance: float = 1e-5,
    eliminate: bool = True,
    seed: int = 0,
) -> Clustering:
    """FCM of (n, L) points with m = 2, from the centres `start` or from random points (Appendix A).

    With `eliminate`, the weakest cluster is now and then moved to split the strongest. The run ends after
    `iterations`, or when no centre moves more than `tolerance` times the spread of the points.
    """
    run = _Run(points, clusters, start, seed)
    run.fcm(iterations, tolerance, eliminate)
    fcm_sweep(run.terms, run.centres, 0, run.labels)
    return run.result()


def minimum_cluster_volume(
    points: ArrayLike,
    clusters: int,
    *,
    start: ArrayLike | None = None,
    iterations: int = 30,
    fcm_iterations: int = 100,
    tolerance: float = 1e-5,
    spacing: float = 0.0,
    seed: int = 0,
) -> Clustering:
    """MCV clustering of (n, L) points with m = 2, from the modified FCM's centres and memberships (Appendix B).

    For points on a grid give its `spacing`, or clusters collapse on to its rows, which have no volume.
    """
    run = _Run(points, clusters, start, seed)
    run.fcm(fcm_iterations, tolerance, eliminate=True)
    run.mcv(iterations, tolerance, spacing)
    return run.result()


class _Run:
    """The state of one clustering, in coordinates of mean 0 and spread 1."""

    def __init__(self, points: ArrayLike, clusters: int, start: ArrayLike | None, seed: int) -> None:
        self.points = checked_points(points)
        count, self.axes = self.points.shape
        if not 1 <= clusters <= min(count, MAX_CLUSTERS):
            raise OrsisError(f"{count} points make 1 to {min(count, MAX_CLUSTERS)} clusters, not {clusters}")
        most = _MAX_TERMS // ((self.axes + 1) * (self.axes + 2) // 2)
        if count > most:
            raise OrsisError(f"at most {most:,} points in {self.axes} dimensions can be clustered, not {count:,}")
        self.origin = self.points.mean(axis=0)
        unit = self.points - self.origin
        self.spread = float(unit.std()) or 1.0
        unit /= self.spread
        self.terms, self.labels = expand(unit), np.empty(count, np.int64)
        self.random = np.random.default_rng(seed)
        if start is None:
            self.centres = _scattered_start(unit, clusters, self.random)
        elif (given := checked_points(start)).shape == (clusters, self.axes):
            self.centres = (given - self.origin) / self.spread
        else:
            raise OrsisError(f"the start must have shape {(clusters, self.axes)}, not {given.shape}")
        self.iterations = self.eliminations = 0

    def fcm(self, iterations: int, tolerance: float, eliminate: bool) -> None:
        for done in range(1, iterations + 1):
            sums = fcm_sweep(self.terms, self.centres, round_term_count(self.axes))
            settled = self._move(sums) < tolerance
            strengths = sums[:, 0]
            pending = (
                eliminate
                and strengths.min() < WEAK_FRACTION * strengths.mean()
                and self.eliminations < len(sums)
                and done + ELIMINATION_PERIOD <= iterations
            )
            if pending and (settled or done % ELIMINATION_PERIOD == 0):
                self._eliminate(sums)
            elif settled:
                return

    def mcv(self, iterations: int, tolerance: float, spacing: float) -> None:
        sums = fcm_sweep(self.terms, self.centres, self.terms.shape[1])
        for _ in range(iterations - 1):
            sums = mcv_sweep(self.terms, sums, self.axes, spacing / self.spread)
            if self._move(sums) < tolerance:
                break
        self._move(mcv_sweep(self.terms, sums, self.axes, spacing / self.spread, self.labels))

    def result(self) -> Clustering:
        centres = self.centres * self.spread + self.origin
        cover = Cover.of(self.points, self.labels, len(centres), centres)
        return Clustering(centres, self.labels, cover, self.iterations, self.eliminations)

    def _move(self, sums: Floats) -> float:
        """Takes the centres from `sums`, and returns the farthest move along an axis."""
        before, self.centres = self.centres, centres_of(sums, self.axes)
        self.iterations += 1
        return float(np.abs(self.centres - before).max())

    def _eliminate(self, sums: Floats) -> None:
        weakest, strongest = sums[:, 0].argmin(), sums[:, 0].argmax()
        centre = self.centres[strongest]
        width = max(sums[strongest, self.axes + 1] / sums[strongest, 0] - centre @ centre, 0.0) ** 0.5
        self.centres[weakest] = centre + _RESTART_FRACTION * width * self.random.standard_normal(self.axes)
        self.eliminations += 1


def _scattered_start(points: Floats, clusters: int, random: np.random.Generator) -> Floats:
    """Random points, each drawn in proportion to its squared distance from those already drawn (k-means++).

    Evenly drawn centres leave whole branches of a dust without one, and each then costs an elimination.
    """
    by_axis = np.ascontiguousarray(points.T)
    chosen = [int(random.integers(len(points)))]
    nearest = np.full(len(points), np.inf)
    while len(chosen) < clusters:
        offsets = by_axis - by_axis[:, chosen[-1], None]
        np.minimum(nearest, np.einsum("an,an->n", offsets, offsets), out=nearest)
        running = np.cumsum(nearest)
        chosen.append(int(np.searchsorted(running, random.random() * running[-1])))
    return points[chosen]
