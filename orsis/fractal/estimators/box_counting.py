"""Box counting on ever finer grids, its generalised dimensions, and Chhabra and Jensen's multifractal spectrum."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from statistics import geometric_mean

import numpy as np
from numpy.typing import ArrayLike, NDArray

from orsis.fractal.inputs import AnySet, Floats, PixelSet, PointSet, checked_numbers
from orsis.fractal.scaling import Estimate, Scaling, fit_line, log_steps
from orsis.model.errors import OrsisError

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

    Each placement of the grid gives the fraction of the mass in each box that has any. Estimates average over them.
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
    sizes = log_steps(1, min(max(side / _MIN_CELLS, 2 * _MIN_CELL_PX), side))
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


ORDERS = tuple(step / 2 for step in range(-6, 11))
"""Negative orders weigh the emptiest boxes, which a sample knows least, so they stop sooner."""


@dataclass(frozen=True, eq=False)
class Spectrum:
    """For each order q: the generalised dimension with its evidence, the Hölder exponent α, and f(α)."""

    orders: Floats
    estimates: tuple[Estimate, ...]
    alpha: Floats
    f: Floats

    @property
    def dimensions(self) -> Floats:
        return np.array([estimate.dimension for estimate in self.estimates])


def multifractal_spectrum(masses: ArrayLike, orders: ArrayLike = ORDERS) -> Spectrum:
    """Of an image or a row of numbers, each pixel's level being its mass."""
    return _spectrum(PixelSet.of(masses), orders)


def multifractal_spectrum_of_points(points: ArrayLike, orders: ArrayLike = ORDERS) -> Spectrum:
    """Of (n, L) points of equal mass."""
    return _spectrum(PointSet.of(points), orders)


def _spectrum(data: AnySet, orders: ArrayLike) -> Spectrum:
    q = checked_numbers(orders, "orders").astype(np.float64).ravel()
    grids = list(grids_over(data)) if data.count > 1 else []
    if len(grids) < 2:
        raise OrsisError("the data is too small for a multifractal spectrum: it shows fewer than two scales")
    sizes, fitted = np.array([grid.size for grid in grids]), fitted_grids(grids)
    # Indexed [which sum, order, grid].
    sums = np.array([np.mean([_table(np.log(shares), q) for shares in grid.placements], axis=0) for grid in grids]).T
    estimates = tuple(
        Scaling("box size", sizes, "exp(Rényi entropy)", np.exp(entropies), fitted).estimate(
            "multifractal", 0, np.inf, clip=False
        )
        for entropies in sums[0]
    )
    x = (-np.log(sizes[fitted])).tolist()
    alpha, f = (
        np.array([line.slope for y in table if (line := fit_line(x, y[fitted].tolist()))]) for table in sums[1:]
    )
    return Spectrum(q, estimates, alpha, f)


def _table(logs: Floats, orders: Floats) -> Floats:
    return np.array([_sums(logs, order) for order in orders])


def _sums(logs: Floats, order: float) -> tuple[float, float, float]:
    """The Rényi entropy, and the sums -Σμ·ln p and -Σμ·ln μ with μ = p^q / Σp^q."""
    powers = order * logs
    top = powers.max()
    weights = np.exp(powers - top)
    log_total = top + np.log(weights.sum())
    information = -np.sum(weights * logs) / weights.sum()
    return information if order == 1 else log_total / (1 - order), information, order * information + log_total
