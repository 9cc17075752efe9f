"""The features of the surface-inspection paper's Appendix II that treat an object as a body of intensity.

An object's *height* at a pixel is how far it departs from the sound surface, darker or brighter. The paper gives a
formula only for the gradient. The others are the simplest measures that have the properties it states.
"""

import math

import cv2
import numpy as np
from numpy.typing import NDArray

from orsis.model.kernels import kernel

Levels = NDArray[np.float32]
Mask = NDArray[np.uint8]

# Far below one grey level of a 16-bit camera: an object without contrast is measured by its mask.
_LEAST_HEIGHT = np.float32(1e-6)
# Enough bands for a lopsided object to show, and few enough for each to hold many pixels.
_MASS_BANDS = 8
# Heights end in zeros, so that they can be interpolated right up to the object's edge.
_BORDER_PX = 1
_INSIDE = np.s_[_BORDER_PX:-_BORDER_PX, _BORDER_PX:-_BORDER_PX]


def heights_of(levels: Levels, mask: Mask) -> Levels:
    """The object's departure from the sound surface, with a border: above 0 on the mask, and 0 off it."""
    heights = np.zeros((mask.shape[0] + 2 * _BORDER_PX, mask.shape[1] + 2 * _BORDER_PX), np.float32)
    np.add(np.abs(levels - 1), _LEAST_HEIGHT, out=heights[_INSIDE], where=mask != 0)
    return heights


def average_gradient(levels: Levels, heights: Levels) -> float:
    """G: the least-squares slope of level against distance from the object's peak, a pixel.

    It is positive for an object that is darkest at its centre. Separate fragments are averaged by area.
    """
    count, labels = cv2.connectedComponentsWithAlgorithm((heights > 0).view(np.uint8), 8, cv2.CV_32S, cv2.CCL_WU)
    levels = np.array(levels, np.float32, order="C")
    return _radial_slope(levels, heights, np.asarray(labels, np.int32), np.zeros((count, 9)))


def symmetries(heights: Levels) -> tuple[float, float]:
    """S₂ and S₄: the share of the body left uncovered by a half and a quarter turn about its centre of mass."""
    return _uncovered(heights, -1, 0), _uncovered(heights, 0, 1)


def mass_fluctuation(heights: Levels) -> float:
    """M: how far the centres of the bands of equal height stray from the object's, over its radius of gyration.

    It runs from 0, for a symmetric object, to 1.
    """
    return _band_scatter(heights, float(heights.max()), np.zeros((_MASS_BANDS, 3)))


def structure(heights: Levels) -> float:
    """γ: bulging against a paraboloid, which gives 0. A cone gives -1/3, a hemisphere 5/9 and a flat top 1.

    It compares the squared mean height with the mean squared height, so that no single pixel decides it.
    """
    volume, energy = cv2.norm(heights, cv2.NORM_L1), cv2.norm(heights, cv2.NORM_L2SQR)
    return 4 * volume**2 / (cv2.countNonZero(heights) * energy) - 3


@kernel
def _radial_slope(levels: Levels, heights: Levels, fragments: NDArray[np.int32], sums: NDArray[np.float64]) -> float:
    """`sums` is zeroed room, a row a fragment: its peak (height, ties, Σx, Σy), then N, Σr, Σr², Σf and Σrf."""
    rows, columns = heights.shape
    for y in range(rows):
        for x in range(columns):
            piece = fragments[y, x]
            if piece > 0 and heights[y, x] >= sums[piece, 0]:
                kept = 1.0 if heights[y, x] == sums[piece, 0] else 0.0  # a flat top's centre is its middle
                sums[piece, 0] = heights[y, x]
                sums[piece, 1] = kept * sums[piece, 1] + 1
                sums[piece, 2] = kept * sums[piece, 2] + x
                sums[piece, 3] = kept * sums[piece, 3] + y
    for y in range(rows):
        for x in range(columns):
            piece = fragments[y, x]
            if piece > 0:
                dx, dy = x - sums[piece, 2] / sums[piece, 1], y - sums[piece, 3] / sums[piece, 1]
                radius = math.sqrt(dx * dx + dy * dy)
                sums[piece, 4] += 1
                sums[piece, 5] += radius
                sums[piece, 6] += radius * radius
                sums[piece, 7] += levels[y - _BORDER_PX, x - _BORDER_PX]
                sums[piece, 8] += radius * levels[y - _BORDER_PX, x - _BORDER_PX]
    total = area = 0.0
    for piece in range(1, len(sums)):
        count = sums[piece, 4]
        spread = count * sums[piece, 6] - sums[piece, 5] ** 2
        area += count
        if spread > 1e-6:  # otherwise every pixel is at one distance, and there is no slope
            total += count * (count * sums[piece, 8] - sums[piece, 5] * sums[piece, 7]) / spread
    return total / area


@kernel
def _uncovered(heights: Levels, cosine: int, sine: int) -> float:
    rows, columns = heights.shape
    volume = sum_x = sum_y = covered = 0.0
    for y in range(rows):
        for x in range(columns):
            volume += heights[y, x]
            sum_x += heights[y, x] * x
            sum_y += heights[y, x] * y
    # A turn through right angles takes every pixel to the same fraction of another.
    shift_x = ((1 - cosine) * sum_x + sine * sum_y) / volume
    shift_y = ((1 - cosine) * sum_y - sine * sum_x) / volume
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
    return abs(1 - covered / volume)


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
