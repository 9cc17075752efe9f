"""Ever finer grids over a set, placed so that the set's position does not change what they count."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from orsis.fractal.arrays import Floats
from orsis.fractal.point_set import AnySet

# With fewer distinct points than this in the mean box, the boxes count the sample and not the set.
_MIN_POINTS_PER_BOX = 3
# Pixels a side. A smaller box sees the pixels' own squares.
_MIN_BOX_PX = 2
# The corners of 2**40 boxes are still far apart in double precision.
_MAX_HALVINGS = 40
# Boxes along the longest side. A coarser grid sees the outline of the set, not its texture.
_MIN_DIVISIONS = 4
# Small sets have few grids, and then the coarser ones are fitted too.
_MIN_GRIDS = 3


@dataclass(frozen=True, eq=False)
class Grid:
    """Boxes `size` wide. A `coarse` grid sees only the outline.

    Each placement of the grid gives the share of the mass in each box that has any. Estimates average over them.
    """

    size: float
    placements: list[Floats]
    coarse: bool


def grids_over(data: AnySet) -> Iterator[Grid]:
    """Each grid halves the last, down to the finest that the points allow.

    The boxes fit the longest side exactly, since a row of boxes that is barely entered counts in full. They are
    placed from two opposite corners. Over a set that fills its bounds they stretch to fit every side.
    """
    extents = data.extents
    sides = extents[extents > data.spacing]
    fills_bounds = len(data.box_masses(extents / _MIN_DIVISIONS, False)) == _MIN_DIVISIONS ** len(sides)
    widest = min(sides.max() / _MIN_DIVISIONS, sides.min() if fills_bounds else np.inf)
    for halvings in range(1, _MAX_HALVINGS + 1):
        size = float(extents.max()) / 2**halvings
        if size < _MIN_BOX_PX * data.spacing:
            return
        if fills_bounds:
            placements = [data.box_masses(extents / 2 ** np.rint(np.log2(np.maximum(extents / size, 1))), False)]
        else:
            placements = [data.box_masses(np.full(len(extents), size), far) for far in (False, True)]
        if data.count < _MIN_POINTS_PER_BOX * min(map(len, placements)):
            return
        yield Grid(size, [masses / masses.sum() for masses in placements], size > widest)


def fitted_grids(grids: list[Grid]) -> NDArray[np.bool_]:
    fitted = np.array([not grid.coarse for grid in grids], bool)
    fitted[-_MIN_GRIDS:] = True
    return fitted
