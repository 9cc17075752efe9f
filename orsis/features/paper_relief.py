"""The features of the surface-inspection paper's Appendix II that treat an object as a body of intensity.

An object's *height* at a pixel is how far it departs from the sound surface, darker or brighter. The paper gives a
formula only for the gradient. The others are the simplest measures that have the properties it states.
"""

import math
from typing import NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from orsis.kernels import kernel

Levels = NDArray[np.float32]
Mask = NDArray[np.uint8]

# Far below one grey level of a 16-bit camera: an object without contrast is measured by its mask.
_MIN_HEIGHT = np.float32(1e-6)
# Enough bands for a lopsided object to show, and few enough for each to hold many pixels.
_MASS_BANDS = 8
# Heights end in zeros, so that they can be interpolated right up to the object's edge.
_BORDER_PX = 1


class Relief(NamedTuple):
    """The fields are feature names."""

    # G: the least-squares slope of level against distance from the peak, positive for an object that is darkest at
    # its centre. Separate fragments are averaged by area.
    average_gradient_per_px: float
    # S₂ and S₄: the share of the body left uncovered by a half and a quarter turn about its centre of mass.
    symmetry_2: float
    symmetry_4: float
    # M: how far the centres of the bands of equal height stray from the object's, over its radius of gyration.
    mass_fluctuation: float
    # γ: bulging against a paraboloid, which gives 0. A cone gives -1/3, a hemisphere 5/9 and a flat top 1. It compares
    # the squared mean height with the mean squared height, so that no single pixel decides it.
    structure: float


def measure_relief(levels: Levels, mask: Mask, reduction: float) -> Relief:
    """One pixel of `levels` spans `reduction` pixels of strip. The mask is not empty."""
    count, fragments = cv2.connectedComponentsWithAlgorithm(mask, 8, cv2.CV_32S, cv2.CCL_WU)
    heights = np.zeros((mask.shape[0] + 2 * _BORDER_PX, mask.shape[1] + 2 * _BORDER_PX), np.float32)
    room = np.zeros((count, 9)), np.zeros((_MASS_BANDS, 3))
    gradient, *others = _measure_body(
        np.array(levels, np.float32, order="C"), np.asarray(fragments, np.int32), heights, *room
    )
    return Relief(gradient / reduction, *others)


@kernel
def _measure_body(
    levels: Levels, fragments: NDArray[np.int32], heights: Levels, sums: NDArray[np.float64], bands: NDArray[np.float64]
) -> tuple[float, float, float, float, float]:
    """The fields of `Relief`. The last three arrays are zeroed room; `sums` is as `_radial_slope` takes it."""
    count = volume = energy = peak = sum_x = sum_y = 0.0
    for y in range(levels.shape[0]):
        for x in range(levels.shape[1]):
            piece = fragments[y, x]
            if piece > 0:
                height = abs(levels[y, x] - np.float32(1)) + _MIN_HEIGHT
                heights[y + _BORDER_PX, x + _BORDER_PX] = height
                count += 1
                volume += height
                energy += height * height
                peak = height if height > peak else peak
                sum_x += height * (x + _BORDER_PX)
                sum_y += height * (y + _BORDER_PX)
                if height >= sums[piece, 0]:
                    kept = 1.0 if height == sums[piece, 0] else 0.0  # a flat top's centre is its middle
                    sums[piece, 0] = height
                    sums[piece, 1] = kept * sums[piece, 1] + 1
                    sums[piece, 2] = kept * sums[piece, 2] + x
                    sums[piece, 3] = kept * sums[piece, 3] + y
    centre_x, centre_y = sum_x / volume, sum_y / volume
    # Literal turns would compile `_covered` once for each.
    half_turn = abs(1 - _covered(heights, centre_x, centre_y, count < 0) / volume)
    quarter_turn = abs(1 - _covered(heights, centre_x, centre_y, count > 0) / volume)
    bulging = 4 * volume * volume / (count * energy) - 3
    return _radial_slope(levels, fragments, sums), half_turn, quarter_turn, _band_scatter(heights, peak, bands), bulging


@kernel
def _radial_slope(levels: Levels, fragments: NDArray[np.int32], sums: NDArray[np.float64]) -> float:
    """`sums` has a row a fragment: its peak (height, ties, Σx, Σy), then room for N, Σr, Σr², Σf and Σrf."""
    for y in range(levels.shape[0]):
        for x in range(levels.shape[1]):
            piece = fragments[y, x]
            if piece > 0:
                dx, dy = x - sums[piece, 2] / sums[piece, 1], y - sums[piece, 3] / sums[piece, 1]
                radius = math.sqrt(dx * dx + dy * dy)
                sums[piece, 4] += 1
                sums[piece, 5] += radius
                sums[piece, 6] += radius * radius
                sums[piece, 7] += levels[y, x]
                sums[piece, 8] += radius * levels[y, x]
    total = area = 0.0
    for piece in range(1, len(sums)):
        count = sums[piece, 4]
        spread = count * sums[piece, 6] - sums[piece, 5] * sums[piece, 5]
        area += count
        if spread > 1e-6:  # otherwise every pixel is at one distance, and there is no slope
            total += count * (count * sums[piece, 8] - sums[piece, 5] * sums[piece, 7]) / spread
    return total / area


@kernel
def _covered(heights: Levels, centre_x: float, centre_y: float, quarter: bool) -> float:
    """The volume that the body shares with itself after a quarter turn, or else a half turn."""
    rows, columns = heights.shape
    cosine, sine, covered = int(quarter) - 1, int(quarter), 0.0
    # A turn through right angles takes every pixel to the same fraction of another.
    shift_x, shift_y = (1 - cosine) * centre_x + sine * centre_y, (1 - cosine) * centre_y - sine * centre_x
    whole_x, whole_y = math.floor(shift_x), math.floor(shift_y)
    right, down = shift_x - whole_x, shift_y - whole_y
    for y in range(rows):
        for x in range(columns):
            column, row = whole_x + cosine * x - sine * y, whole_y + sine * x + cosine * y
            if heights[y, x] > 0 and 0 <= column < columns - 1 and 0 <= row < rows - 1:
                above = (1 - right) * heights[row, column] + right * heights[row, column + 1]
                below = (1 - right) * heights[row + 1, column] + right * heights[row + 1, column + 1]
                turned = (1 - down) * above + down * below
                covered += turned if turned < heights[y, x] else heights[y, x]
    return covered


@kernel
def _band_scatter(heights: Levels, peak: float, bands: NDArray[np.float64]) -> float:
    """`bands` is zeroed room, a row a band: N, Σx and Σy."""
    count = sum_x = sum_y = sum_squares = 0.0
    for y in range(heights.shape[0]):
        for x in range(heights.shape[1]):
            if heights[y, x] > 0:
                band = min(int(heights[y, x] * (len(bands) / peak)), len(bands) - 1)
                bands[band, 0] += 1
                bands[band, 1] += x
                bands[band, 2] += y
                count += 1
                sum_x += x
                sum_y += y
                sum_squares += x * x + y * y
    between = 0.0
    for band in range(len(bands)):
        if bands[band, 0] > 0:
            dx, dy = bands[band, 1] / bands[band, 0] - sum_x / count, bands[band, 2] / bands[band, 0] - sum_y / count
            between += bands[band, 0] * (dx * dx + dy * dy)
    gyration = sum_squares - (sum_x * sum_x + sum_y * sum_y) / count
    return math.sqrt(between / gyration) if count > 1 else 0.0
