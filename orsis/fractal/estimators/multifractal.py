"""The multifractal spectrum of a measure, by Chhabra and Jensen's direct method."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from orsis.fractal.arrays import Floats, checked_numbers
from orsis.fractal.estimators.grids import fitted_grids, grids_over
from orsis.fractal.point_set import AnySet, PixelSet, PointSet
from orsis.fractal.regression import fit_line
from orsis.fractal.result import Estimate, Scaling
from orsis.model.errors import OrsisError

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
