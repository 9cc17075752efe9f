"""What the estimators take: checked arrays, and a set given as points or as pixels."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from orsis.model.errors import OrsisError

Array = NDArray[Any]
Floats = NDArray[np.float64]
Labels = NDArray[np.int64]
"""One cluster index a point."""

# 8,192 pixels square. The hungriest method then needs about 3 GB.
MAX_VALUES = 1 << 26
# A covariance has the square of this many entries, and the time of MCV grows likewise.
MAX_AXES = 64
# Squares and sums of squares must stay finite.
_MAX_MAGNITUDE = 1e100


def checked_numbers(values: ArrayLike, what: str) -> Array:
    """A non-empty array of finite real numbers, in its own type."""
    try:
        array = np.asarray(values)
    except ValueError as error:
        raise OrsisError(f"the {what} are not a rectangular array") from error
    if array.dtype.kind not in "biuf":
        raise OrsisError(f"the {what} must be real numbers, not {array.dtype}")
    if not array.size:
        raise OrsisError(f"there are no {what}")
    if array.size > MAX_VALUES:
        raise OrsisError(f"the {what} hold {array.size:,} values; the limit is {MAX_VALUES:,}")
    if array.dtype.kind == "f":
        if not (finite := np.isfinite(array)).all():
            first = np.argwhere(~finite)[0].tolist()
            raise OrsisError(f"{(~finite).sum():,} of the {what} are NaN or infinite, the first at index {first}")
        if max(float(array.max()), -float(array.min())) > _MAX_MAGNITUDE:
            raise OrsisError(f"the {what} exceed {_MAX_MAGNITUDE:g}; if such a value marks missing data, remove it")
    return array


def checked_points(points: ArrayLike) -> Floats:
    """Shape (n, L), one row a point. A flat array is n points on a line."""
    array = checked_numbers(points, "coordinates")
    if array.ndim not in (1, 2):
        raise OrsisError(f"points need one row each, not an array of shape {array.shape}")
    array = array.reshape(len(array), -1)
    if array.shape[1] > MAX_AXES:
        raise OrsisError(f"each row is a point, and may have up to {MAX_AXES} coordinates, not {array.shape[1]}")
    return np.require(array, np.float64, ["C", "W"])


# Every grid sorts the points, and this many take seconds.
MAX_POINTS = 2_000_000
# As a fraction of a box: a point on an edge falls in the same box however it was rounded.
_ON_THE_EDGE = 1e-9


@dataclass(frozen=True, eq=False)
class PointSet:
    """Distinct points, moved so that each coordinate starts at 0, and how often each was given."""

    points: Floats
    weights: Floats
    spacing = 0.0

    @classmethod
    def of(cls, points: ArrayLike) -> "PointSet":
        given = checked_points(points)
        if len(given) > MAX_POINTS:
            raise OrsisError(f"there are {len(given):,} points; the limit is {MAX_POINTS:,}")
        ordered = (given - given.min(axis=0))[np.lexsort(given.T[::-1])]
        starts = np.flatnonzero(np.r_[True, (ordered[1:] != ordered[:-1]).any(axis=1)])
        return cls(ordered[starts], np.diff(starts, append=len(ordered)).astype(np.float64))

    @property
    def count(self) -> int:
        return len(self.points)

    @cached_property
    def extents(self) -> Floats:
        return np.array([values.max() for values in self.points.T])

    def sample(self, most: int, seed: int) -> tuple[Floats, Floats]:
        """Up to `most` of the points, and their weights."""
        chosen = _chosen(self.count, most, seed)
        return self.points[chosen], self.weights[chosen]

    def box_masses(self, sides: Floats, from_far_corner: bool) -> Floats:
        """The mass in each box that has any, on a grid of boxes with these `sides`."""
        keys, room = np.zeros(self.count, np.int64), 1
        for values, extent, side in zip(self.points.T, self.extents, sides, strict=True):
            parts = _boxes_across(extent, side)
            if parts == 1:
                continue
            if room * parts >= 1 << 62:
                keys, room = np.unique(keys, return_inverse=True)[1], self.count
            places = (extent - values if from_far_corner else values) / side + _ON_THE_EDGE
            keys = keys * parts + np.minimum(places.astype(np.int64), parts - 1)
            room *= parts
        if room > 8 * self.count:
            keys = np.unique(keys, return_inverse=True)[1]
        masses = np.bincount(keys, self.weights).astype(np.float64)
        return masses[masses > 0]


@dataclass(frozen=True, eq=False)
class PixelSet:
    """The pixels that have mass, cropped to their bounds so that their place in the image does not matter."""

    masses: Array
    count: int
    spacing = 1.0

    @classmethod
    def of(cls, masses: ArrayLike) -> "PixelSet":
        array = checked_numbers(masses, "pixels")
        if array.ndim not in (1, 2):
            raise OrsisError(f"an image is [row, column], not of shape {array.shape}")
        if array.min() < 0:
            raise OrsisError("pixels are taken as masses here, and cannot be negative")
        array = np.atleast_2d(array)
        rows, columns = np.flatnonzero(array.any(axis=1)), np.flatnonzero(array.any(axis=0))
        if not rows.size:
            raise OrsisError("the image has no bright pixels, or none of those chosen")
        return cls(array[rows[0] : rows[-1] + 1, columns[0] : columns[-1] + 1], int(np.count_nonzero(array)))

    @property
    def extents(self) -> Floats:
        return np.array(self.masses.shape, np.float64)

    def sample(self, most: int, seed: int) -> tuple[Floats, Floats]:
        places = np.unravel_index(np.flatnonzero(self.masses)[_chosen(self.count, most, seed)], self.masses.shape)
        return np.column_stack(places).astype(np.float64), self.masses[places].astype(np.float64)

    def box_masses(self, sides: Floats, from_far_corner: bool) -> Floats:
        masses = self.masses[::-1, ::-1] if from_far_corner else self.masses
        for axis in (1, 0):
            extent, side = self.extents[axis], max(sides[axis], 1)
            starts = np.rint(np.arange(_boxes_across(extent, side)) * side).astype(np.int64)
            masses = np.add.reduceat(masses, starts[starts < extent], axis, np.result_type(masses, np.float32))
        return masses[masses > 0].astype(np.float64)


AnySet = PointSet | PixelSet


def _boxes_across(extent: float, side: float) -> int:
    return max(int(np.ceil(extent / side - _ON_THE_EDGE)), 1) if extent else 1


def _chosen(count: int, most: int, seed: int) -> Array:
    if count <= most:
        return np.arange(count)
    return np.sort(np.random.default_rng(seed).choice(count, most, replace=False))
