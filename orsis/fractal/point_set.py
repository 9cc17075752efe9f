"""A set to measure, given as points or as pixels."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike

from orsis.fractal.arrays import Array, Floats, checked_numbers, checked_points
from orsis.model.errors import OrsisError

# Every grid sorts the points, and this many take seconds.
MAX_POINTS = 2_000_000
# As a share of a box: a point on an edge falls in the same box however it was rounded.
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
            raise OrsisError("the image has no bright pixels")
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
    return (
        np.arange(count) if count <= most else np.sort(np.random.default_rng(seed).choice(count, most, replace=False))
    )
