"""The cover dimension: choose the number of clusters C, find their size d, and regress ln C on ln(1 / d).

The paper states neither its values of C nor its height scale. The rules here see only the data's shape and spread.
They were chosen on synthetic sets and surfaces whose seeds the benchmark does not use.
"""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import combinations_with_replacement

import numpy as np

from orsis.fractal.clustering.cover import Cover, tree_covers
from orsis.fractal.clustering.fuzzy import fuzzy_c_means, minimum_cluster_volume
from orsis.fractal.inputs import AnySet, Floats
from orsis.fractal.scaling import Scaling, log_steps
from orsis.model.progress import Progress

# More points than this are sampled. The covers of a sample are those of the whole, down to clusters of a few points.
SAMPLE_POINTS = 10_000
_TREE_SAMPLE_POINTS = 100_000
# The size of a cluster with fewer points is that of the sample's gaps.
_MIN_POINTS_PER_CLUSTER = 8
_MIN_POINTS_PER_LEAF = 16
_MAX_SET_CLUSTERS = 128
# Iterations of FCM and of MCV. From a random start 30 are as good as convergence; from the tree's cover a few are.
_ITERATIONS = (30, 30)
_WARM_ITERATIONS = (5, 6)
# In samples. A thinner cluster of a surface follows single rows or level curves, whose volume is next to none.
_THINNEST_CLUSTER = 3.0
# Likewise for a set, in Ave-Ave sizes of the tree's clusters of this many points.
_THINNEST_SET_CLUSTER = 1.5
_POINTS_PER_CELL = 6
# An axis whose spread is below this fraction of the widest is rounding error.
_FLAT_AXIS = 1e-7


@dataclass(frozen=True)
class _SurfaceRule:
    """`height_ratios` are standard deviations of height over that of position; sizes are averaged over them."""

    height_ratios: tuple[float, ...]
    doublings: int


_SURFACE_RULES = {
    "mcv": _SurfaceRule((0.55,), 7),
    "fcm": _SurfaceRule((0.38,), 6),
    "tree": _SurfaceRule((0.3, 0.55), 5),
}
# The nearest to the paper's tables that its own procedure comes.
_PUBLISHED_HEIGHT_RATIO = 0.35
_PUBLISHED_MOST_CLUSTERS = 256


@dataclass(frozen=True)
class CoverChoices:
    method: str
    cover_size: str
    published: bool
    seed: int
    progress: Progress


def set_cover(data: AnySet, choices: CoverChoices) -> Scaling:
    sample = data.sample(_TREE_SAMPLE_POINTS if choices.method == "tree" else SAMPLE_POINTS, choices.seed)[0]
    points = _without_flat_axes(sample)
    if choices.method == "tree":
        levels = int(math.log2(max(len(points) / _MIN_POINTS_PER_LEAF, 8)))
        return _scaling([list(tree_covers(points, levels))[1:]], choices)
    most = min(max(len(points) / _MIN_POINTS_PER_CLUSTER, 4), _MAX_SET_CLUSTERS)
    # Until every axis is cut, the clusters keep the whole set's width.
    counts = log_steps(2 if choices.published else max(min(2 ** points.shape[1], most // 8), 2), most).tolist()
    *_, leaves = tree_covers(points, int(math.log2(len(points) / _POINTS_PER_CELL)))
    spacing = 0.0 if choices.published else _THINNEST_SET_CLUSTER * leaves.size()
    return _scaling([_clustered(points, [(count, None) for count in counts], spacing, choices)], choices)


def surface_cover(channels: list[Floats], choices: CoverChoices) -> Scaling:
    """Each sample becomes a point of its position and its heights, so k channels make a surface in 2 + k dimensions."""
    positions, heights, spacing = _sampled(channels)
    # That of a square of the same area.
    position_spread = channels[0].size ** (1 / channels[0].ndim) / math.sqrt(12)
    finest = int(math.log2(max(len(positions) / _MIN_POINTS_PER_CLUSTER, 4)))
    if choices.published:
        points = _graph(positions, heights - heights.mean(axis=0), _PUBLISHED_HEIGHT_RATIO * position_spread)
        counts = log_steps(2, min(1 << finest, _PUBLISHED_MOST_CLUSTERS), 1).tolist()
        return _scaling([_clustered(points, [(count, None) for count in counts], 0.0, choices)], choices)

    rule, heights = _SURFACE_RULES[choices.method], _without_quadratic(positions, heights)
    # Clusters wider than a long map's short side would measure a line.
    aspect = max(channels[0].shape) / min(channels[0].shape)
    coarsest = min(max(finest - rule.doublings, math.ceil(math.log2(2 * aspect))), finest - 1)
    series = []
    for ratio in rule.height_ratios:
        points = _graph(positions, heights, ratio * position_spread)
        covers = list(tree_covers(points, finest))[coarsest:]
        if choices.method != "tree":
            starts = [(cover.count, cover.centres[cover.members > 0]) for cover in covers]
            # A profile's samples lie much farther apart in height than along it, so its cell is the finest cluster.
            thinnest = _THINNEST_CLUSTER * spacing if channels[0].ndim == 2 else math.sqrt(12) * covers[-1].size()
            covers = _clustered(points, starts, thinnest, choices)
        series.append(covers)
    return _scaling(series, choices)


def _clustered(
    points: Floats, starts: Iterable[tuple[int, Floats | None]], spacing: float, choices: CoverChoices
) -> list[Cover]:
    starts, covers, done = list(starts), [], 0
    for count, start in starts:
        fcm, mcv = _ITERATIONS if start is None else _WARM_ITERATIONS
        if choices.method == "fcm":
            found = fuzzy_c_means(points, count, start=start, iterations=fcm, seed=choices.seed)
        else:
            found = minimum_cluster_volume(
                points, count, start=start, iterations=mcv, fcm_iterations=fcm, spacing=spacing, seed=choices.seed
            )
        covers.append(found.cover)
        done += count
        choices.progress(done, sum(clusters for clusters, _ in starts))
    return covers


def _scaling(series: list[list[Cover]], choices: CoverChoices) -> Scaling:
    sizes = np.prod([[cover.size(choices.cover_size) for cover in covers] for covers in series], axis=0)
    counts = np.prod([[float(cover.count) for cover in covers] for covers in series], axis=0)
    mean = 1 / len(series)
    return Scaling(f"{choices.cover_size.title()} size", sizes**mean, "clusters", counts**mean)


def _sampled(channels: list[Floats]) -> tuple[Floats, Floats, float]:
    """Positions and heights on an even grid over the whole map, and its spacing in pixels."""
    shape = channels[0].shape
    spacing = max((channels[0].size / SAMPLE_POINTS) ** (1 / len(shape)), max(shape) / SAMPLE_POINTS, 1.0)
    lines = [(np.arange(max(round(length / spacing), 1)) * spacing).astype(np.int64) for length in shape]
    positions = np.stack(np.meshgrid(*lines, indexing="ij"), axis=-1).reshape(-1, len(shape)).astype(np.float64)
    heights = np.column_stack([relief[np.ix_(*lines)].ravel() for relief in channels]).astype(np.float64)
    return positions, _without_flat_axes(heights) if len(channels) > 1 else heights, spacing


def _without_quadratic(positions: Floats, heights: Floats) -> Floats:
    """Less their least-squares quadratic. The few longest waves would else set the height scale, by chance."""
    unit = [values / max(values[-1], 1) - 0.5 for values in positions.T]
    terms = np.array([a * b for a, b in combinations_with_replacement([np.ones(len(positions)), *unit], 2)])
    rest = heights - terms.T @ np.linalg.lstsq(terms @ terms.T, terms @ heights)[0]
    return rest if rest.std() > _FLAT_AXIS else np.zeros_like(rest)


def _graph(positions: Floats, heights: Floats, spread: float) -> Floats:
    own = math.sqrt(np.sum(heights**2) / len(heights))
    return np.column_stack([positions, heights * (spread / own if own else 0.0)])


def _without_flat_axes(points: Floats) -> Floats:
    """Points on a line or in a plane, in coordinates of that line or plane. Other points are left as they are."""
    centred = points - points.mean(axis=0)
    _, spreads, directions = np.linalg.svd(centred, full_matrices=False)
    kept = spreads >= _FLAT_AXIS * spreads[0]
    return points if kept.sum() == points.shape[1] else np.ascontiguousarray(centred @ directions[kept].T)
