"""Fractal features of one small patch, fast enough for every defect on a live line.

These run the kernels of the full estimators with a fixed budget. Any finite, non-empty input gives a finite
number: where there is nothing to measure, that of a smooth shape.
"""

import math

import cv2
import numpy as np

from orsis.fractal.clustering.cover import fill_scatters, halve
from orsis.fractal.clustering.fcm_kernels import (
    add_memberships,
    fill_euclidean_forms,
    fill_mahalanobis_forms,
    fill_terms,
)
from orsis.fractal.estimators.distances import divider_points
from orsis.fractal.estimators.height_map import (
    ALIAS_FREE,
    MIN_CYCLES,
    NYQUIST,
    dimension_of_slope,
    power_rings,
    without_plane,
)
from orsis.fractal.estimators.texture import mean_lacunarity
from orsis.fractal.inputs import Array, Floats, Labels
from orsis.fractal.scaling import fit_line
from orsis.kernels import kernel

SILENT_LOG_POWER = -20.0
"""The intercept of a patch with no spectrum: near that of 16-bit rounding in levels from 0 to 1."""

# Pixels a side. Larger patches are averaged down, which bounds the time.
_SPECTRUM_SIDE = 64
_MCV_SIDE = 16
# Covers of 2, 8 and 32 clusters: the finest still has 8 points a cluster.
_MCV_LEVELS = 5
# The standard deviation of the heights over that of the positions.
_MCV_HEIGHT_RATIO = 0.8


def _unit_grid(side: int) -> Floats:
    grid = np.indices((side, side)).reshape(2, -1).T
    return np.column_stack([(grid - grid.mean()) / grid.std(), np.zeros(side * side)])


_MCV_GRID = _unit_grid(_MCV_SIDE)
_MCV_SPACING = float(_MCV_GRID[1, 1] - _MCV_GRID[0, 1])


def patch_spectrum(levels: Array) -> tuple[float, float]:
    """The spectral dimension D and the intercept ln c of the power spectrum c·k^(2D - 8), k in cycles a pixel."""
    rows, columns = levels.shape
    relief, spread = without_plane(_resampled(levels, min(rows, _SPECTRUM_SIDE), min(columns, _SPECTRUM_SIDE)))
    # A small patch has too few frequencies between the usual limits, so they widen.
    lowest = min(MIN_CYCLES / max(relief.shape), NYQUIST / 4)
    rings = power_rings(relief, lowest, max(ALIAS_FREE, 4 * lowest))
    line = fit_line(*rings) if spread else None
    if line is None:
        return 2.0, SILENT_LOG_POWER
    return dimension_of_slope(line.slope), line.intercept


def patch_mcv(levels: Array) -> float:
    """The Ave-Ave MCV cover dimension. Each cover is the tree's, refined by one FCM and one MCV iteration."""
    relief, spread = without_plane(_resampled(levels, _MCV_SIDE, _MCV_SIDE))
    if not spread:
        return 2.0
    points = _MCV_GRID.copy()
    points[:, 2] = relief.ravel() * (_MCV_HEIGHT_RATIO / spread)
    count, rows = len(points), 2 << _MCV_LEVELS
    found = np.empty((2, (_MCV_LEVELS + 1) // 2))
    _fill_log_log(
        points,
        np.zeros((2, count), np.int64),
        np.zeros((1, 10, count)),
        np.empty((rows // 2 + 3, count)),
        np.zeros((3, rows)),
        np.zeros((3, rows, 3)),
        np.zeros((2, rows, 3, 3)),
        np.zeros((rows, 5)),
        np.zeros((3, rows, 10)),
        found,
    )
    x, y = found.tolist()
    line = fit_line(x, y)
    return 2.0 if line is None else line.slope


def patch_lacunarity(levels: Array, degree: float = 2, mask: Array | None = None) -> float:
    """Lacunarity of the pixels where `mask` is not 0."""
    return mean_lacunarity(levels, degree, mask, max(levels.shape))


def patch_local_lacunarity(levels: Array, degree: float = 2, mask: Array | None = None, window: int = 8) -> float:
    """The mean lacunarity of tiles `window` pixels square."""
    return mean_lacunarity(levels, degree, mask, window)


def patch_boundary(contour: Array) -> float:
    """The divider dimension, from 1 to 2, of a closed (n, 2) contour traced pixel by pixel."""
    line = fit_line(*divider_points(contour))
    return 1.0 if line is None else min(max(line.slope, 1.0), 2.0)


def _resampled(levels: Array, rows: int, columns: int) -> Array:
    single = np.asarray(levels, np.float32)
    if single.shape == (rows, columns):
        return single
    return cv2.resize(single, (columns, rows), interpolation=cv2.INTER_AREA)


@kernel
def _fill_log_log(
    points: Floats,
    labels: Labels,
    terms: Floats,
    scratch: Floats,
    scalars: Floats,
    vectors: Floats,
    matrices: Floats,
    round_forms: Floats,
    tables: Floats,
    found: Floats,
) -> None:
    """ln(1 / Ave-Ave size) and ln(clusters) of every second level.

    A cover of n clusters works in rows n to 2n of the zeroed arrays.
    """
    branches, strongest, best, share, row = labels[0], labels[1], scratch[0], scratch[1], scratch[2]
    fill_terms(points, terms)
    for level in range(_MCV_LEVELS + 1):
        n = 1 << level
        centres, shifts, scatters = vectors[0][n : 2 * n], vectors[1][n : 2 * n], matrices[0][n : 2 * n]
        # A literal True or False would compile `fill_scatters` once for each.
        fill_scatters(points, branches, n > 0, scalars[0][n : 2 * n], centres, shifts, scatters)
        if level < _MCV_LEVELS:
            halve(points, centres, scatters, vectors[2][n : 2 * n], row, branches)
        if level % 2 == 0:
            continue
        gains, scores, forms = scalars[1][n : 2 * n], scratch[3 : 3 + n], tables[0][n : 2 * n]
        first, sums = tables[1][n : 2 * n], tables[2][n : 2 * n]
        fill_euclidean_forms(centres, round_forms[n : 2 * n], gains)
        add_memberships(terms, round_forms[n : 2 * n], gains, scores, best, share, row, first, strongest[:0])
        fill_mahalanobis_forms(first, _MCV_SPACING * _MCV_SPACING / 12, matrices[0][0], forms, gains)
        add_memberships(terms, forms, gains, scores, best, share, row, sums, strongest)
        _fill_centres(sums, centres)
        members, scatters = scalars[2][n : 2 * n], matrices[1][n : 2 * n]
        fill_scatters(points, strongest, n < 0, members, centres, shifts, scatters)
        found[0, level // 2], found[1, level // 2] = _log_log_point(members, scatters)


@kernel
def _fill_centres(sums: Floats, centres: Floats) -> None:
    for c in range(centres.shape[0]):
        for a in range(3):
            centres[c, a] = sums[c, 1 + a] / sums[c, 0] if sums[c, 0] > 0 else 0.0


@kernel
def _log_log_point(members: Floats, scatters: Floats) -> tuple[float, float]:
    trace = filled = 0.0
    for c in range(members.size):
        trace += scatters[c, 0, 0] + scatters[c, 1, 1] + scatters[c, 2, 2]
        filled += members[c] > 0
    return -0.5 * math.log(trace / (3 * filled)), math.log(filled)
