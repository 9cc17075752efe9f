"""Fractal features of one small patch, fast enough for every defect on a live line.

These run the kernels of the full estimators with a fixed budget. Any finite, non-empty input gives a finite
number: where there is nothing to measure, that of a smooth shape.
"""

import math

import cv2
import numpy as np

from orsis.fractal.arrays import Array, Floats
from orsis.fractal.cover import Cover, tree_covers
from orsis.fractal.divider import divider_points
from orsis.fractal.gaps import mean_lacunarity
from orsis.fractal.line import fit_line
from orsis.fractal.plane import without_plane
from orsis.fractal.spectrum import ALIAS_FREE, LEAST_CYCLES, NYQUIST, dimension_of_slope, power_rings
from orsis.fractal.sweep import centres_of, expand, fcm_sweep, mcv_sweep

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
    lowest = min(LEAST_CYCLES / max(relief.shape), NYQUIST / 4)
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
    terms, labels = expand(points), np.empty(len(points), np.int64)
    x, y = [], []
    for start in list(tree_covers(points, _MCV_LEVELS))[1::2]:
        sums = fcm_sweep(terms, start.centres, terms.shape[1])
        sums = mcv_sweep(terms, sums, 3, _MCV_SPACING, labels)
        cover = Cover.of(points, labels, len(sums), centres_of(sums, 3))
        x.append(-math.log(cover.size()))
        y.append(math.log(cover.count))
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
