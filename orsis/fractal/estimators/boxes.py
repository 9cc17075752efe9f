"""Box counting, and its generalisation to the information and correlation dimensions."""

import math
from statistics import geometric_mean

import numpy as np

from orsis.fractal.arrays import Floats
from orsis.fractal.estimators.grids import fitted_grids, grids_over
from orsis.fractal.point_set import AnySet
from orsis.fractal.result import Scaling, ladder

# A surface is self-affine: it shows its dimension only where a column holds many boxes. Heights are scaled so that
# the mean column of the coarsest grid holds this many.
_BOXES_PER_COLUMN = 100.0
# Pixels a side. In a smaller cell the samples miss too much of the range between them.
_MIN_CELL_PX = 3
_MIN_CELLS = 5

_QUANTITIES = {0: "boxes", 1: "exp(entropy)", 2: "1 / Σp²"}


def set_boxes(data: AnySet, order: int) -> Scaling:
    """The generalised dimension of `order` 0 (box) or 1 (information) of a set."""
    grids = list(grids_over(data))
    counts = [geometric_mean(_effective_boxes(shares, 1.0, order) for shares in grid.placements) for grid in grids]
    sizes = np.array([grid.size for grid in grids])
    return Scaling("box size", sizes, _QUANTITIES[order], np.array(counts), fitted_grids(grids))


def surface_boxes(relief: Floats, order: int) -> Scaling:
    """Differential box counting: over each cell stands a column of boxes, which share the cell's mass evenly."""
    side = min(relief.shape) - 1
    sizes = ladder(1, min(max(side / _MIN_CELLS, 2 * _MIN_CELL_PX), side))
    counts, height_unit = [], 0.0
    for size in sizes[::-1].tolist():
        ranges = (_over_cells(np.maximum, relief, size) - _over_cells(np.minimum, relief, size)).ravel()
        height_unit = height_unit or float(ranges.mean()) / (size * _BOXES_PER_COLUMN) or 1.0
        boxes = 1 + ranges / (size * height_unit)
        # Cells that do not fit at the far edges are taken to be like the others.
        cells = math.prod((length - 1) / size for length in relief.shape)
        counts.append(_effective_boxes(1 / (boxes * len(boxes)), boxes, order) * cells / len(boxes))
    return Scaling("box size", sizes, _QUANTITIES[order], np.array(counts[::-1]), sizes >= _MIN_CELL_PX)


def _effective_boxes(shares: Floats, boxes: Floats | float, order: int) -> float:
    """How many boxes of equal mass have the same Rényi entropy as `boxes` boxes of each of `shares`."""
    if order == 1:
        return math.exp(-np.sum(boxes * shares * np.log(shares)))
    return float(np.sum(boxes * shares**order) ** (1 / (1 - order)))


def _over_cells(extreme: np.ufunc, values: Floats, size: int) -> Floats:
    """Neighbouring cells share their edge, so that no step of the surface falls between them."""
    for _ in range(values.ndim):
        end = (len(values) - 1) // size * size
        inner = extreme.reduce(values[:end].reshape(-1, size, *values.shape[1:]), axis=1)
        values = np.ascontiguousarray(extreme(inner, values[size : end + 1 : size]).T)
    return values
