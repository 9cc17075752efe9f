"""Dimensions from distances: Bouligand-Minkowski, Grassberger-Procaccia correlation, and dividers along a curve."""

import math

import cv2
import numpy as np

from orsis.fractal.estimators.box_counting import grids_over
from orsis.fractal.inputs import AnySet, Array, Floats, PixelSet, PointSet
from orsis.fractal.scaling import Scaling
from orsis.kernels import kernel
from orsis.model.errors import OrsisError

# As fractions of the set's longest side. A wider ball reaches past the set's ends too often.
_WIDEST_SAUSAGE = 1 / 32
_WIDEST_PAIR = 1 / 10
# A small set has no radii below those, and is then measured over this factor from its finest, up to this share.
_MIN_SPAN = 3.0
_WIDEST_EVER = 1 / 7
_RADII = 16
# Pairs grow as the square of the points, and these give them to a part in a thousand.
_MAX_PAIRED_POINTS = 5000
# The sausage of points is sampled: this many probes, among at most this many points.
_PROBES = 2000
_MAX_SAUSAGE_POINTS = 20_000
# Pixels. The distance map is padded by the widest radius, which this bounds for a long, thin image.
_WIDEST_SAUSAGE_PX = 256


def set_minkowski(data: AnySet, seed: int) -> Scaling:
    """The volume within a radius r of the set goes as r^(L - D)."""
    if isinstance(data, PixelSet):
        radii = _radii(data, 0.5, _WIDEST_SAUSAGE, _WIDEST_SAUSAGE_PX)
        return Scaling("radius", radii, "area", _sausage_areas(data, radii), offset=2)
    sample = PointSet(*data.sample(_MAX_SAUSAGE_POINTS, seed))
    radii = _radii(sample, 0.5, _WIDEST_SAUSAGE)
    return Scaling("radius", radii, "volume / ball's volume", _sausage_balls(sample.points, radii, seed))


def set_correlation(data: AnySet, seed: int) -> Scaling:
    """The fraction of pairs closer than r goes as r^D. A point repeated is heavier, but is no pair."""
    from scipy.spatial import KDTree

    points, weights = data.sample(_MAX_PAIRED_POINTS, seed)
    radii = _radii(data if len(points) == data.count else PointSet(points, weights), 1.0, _WIDEST_PAIR)
    tree = KDTree(points)
    pairs = tree.count_neighbors(tree, radii, weights=weights) - weights @ weights
    return Scaling("distance", radii, "share of pairs", pairs / (weights.sum() ** 2 - weights @ weights), gain=-1)


def _radii(data: AnySet, finest_boxes: float, widest_share: float, limit: float = math.inf) -> Floats:
    """From `finest_boxes` times the finest box that the set fills."""
    side = float(data.extents.max())
    sizes = [grid.size for grid in grids_over(data)]
    if len(sizes) < 2:
        raise OrsisError("the points are too few for the space that they spread over: they show fewer than two scales")
    finest = max(sizes[-1] * finest_boxes, 2 * data.spacing)
    widest = min(max(side * widest_share, finest * _MIN_SPAN), side * _WIDEST_EVER, limit)
    return np.geomspace(min(finest, widest / _MIN_SPAN), widest, _RADII)


def _sausage_areas(data: PixelSet, radii: Floats) -> Floats:
    outside = np.pad((data.masses == 0).astype(np.uint8), math.ceil(radii[-1]) + 1, constant_values=1)
    distances = cv2.distanceTransform(outside, cv2.DIST_L2, cv2.DIST_MASK_PRECISE)
    return np.array([np.count_nonzero(distances <= radius) for radius in radii.tolist()], np.float64)


def _sausage_balls(points: Floats, radii: Floats, seed: int) -> Floats:
    """A probe in a random ball counts 1 / the balls that hold it. This works in any number of dimensions."""
    from scipy.spatial import KDTree

    random, tree, axes = np.random.default_rng(seed), KDTree(points), points.shape[1]
    centres = points[random.integers(len(points), size=_PROBES)]
    offsets = random.standard_normal(centres.shape)
    offsets *= random.random((_PROBES, 1)) ** (1 / axes) / np.linalg.norm(offsets, axis=1, keepdims=True)
    holders = [tree.query_ball_point(centres + radius * offsets, radius, return_length=True) for radius in radii]
    return len(points) * (1 / np.maximum(holders, 1)).mean(axis=1)


# Points a stride. A single step measures the pixel grid, not the curve.
_MIN_LAG = 2
# With fewer strides than this, a closed curve's own turning shortens them.
_MIN_STRIDES = 8
# Starting points averaged for each stride. More change the dimension by less than 0.01.
_MAX_STARTS = 1024


def divider_points(curve: Array, closed: bool = True) -> tuple[list[float], list[float]]:
    """ln(1 / mean stride) and ln(strides), for strides of 2, 4, 8 ... points along an evenly sampled curve."""
    points = np.array(curve, np.float64, order="C")
    x, y = [], []
    lag = _MIN_LAG
    while lag * _MIN_STRIDES <= len(points):
        stride = _mean_chord(points, lag, len(points) if closed else len(points) - lag)
        if stride > 0:
            x.append(-math.log(stride))
            y.append(math.log(len(points) / lag))
        lag *= 2
    return x, y


@kernel
def _mean_chord(points: Floats, lag: int, starts: int) -> float:
    total = count = 0.0
    # An odd step does not lock on to a pattern that repeats at a power of two.
    for i in range(0, starts, (starts // _MAX_STARTS) | 1):
        end = i + lag if i + lag < points.shape[0] else i + lag - points.shape[0]
        square = 0.0
        for a in range(points.shape[1]):
            square += (points[end, a] - points[i, a]) * (points[end, a] - points[i, a])
        total += math.sqrt(square)
        count += 1.0
    return total / count
