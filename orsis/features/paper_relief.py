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


def heights_of(levels: Levels, mask: Mask) -> Levels:
    """The object's departure from the sound surface: above 0 on the mask, and 0 off it."""
    return np.ascontiguousarray((np.abs(levels - np.float32(1)) + _LEAST_HEIGHT) * (mask != 0), np.float32)


def average_gradient(levels: Levels, heights: Levels) -> float:
    """G: the least-squares slope of level against distance from the object's peak, a pixel.

    It is positive for an object that is darkest at its centre. Separate fragments are averaged by area.
    """
    count, fragments = cv2.connectedComponents((heights > 0).view(np.uint8), ltype=cv2.CV_32S)
    levels = np.array(levels, np.float32, order="C")
    return _radial_slope(levels, heights, np.asarray(fragments, np.int32), np.zeros((count, 9)))


def symmetries(heights: Levels) -> list[float]:
    """S₂ and S₄: the share of the body left uncovered by a half and a quarter turn about its centre of mass."""
    profiles = [cv2.reduce(heights, axis, cv2.REDUCE_SUM, dtype=cv2.CV_64F).ravel() for axis in (0, 1)]
    volume = float(profiles[0].sum())
    centre = [float(profile @ np.arange(len(profile))) / volume for profile in profiles]
    turns = (cv2.getRotationMatrix2D(centre, degrees, 1) for degrees in (180, 90))
    covered = (cv2.min(heights, cv2.warpAffine(heights, turn, heights.shape[::-1])) for turn in turns)
    return [max(1 - cv2.norm(part, cv2.NORM_L1) / volume, 0.0) for part in covered]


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
                sums[piece, 7] += levels[y, x]
                sums[piece, 8] += radius * levels[y, x]
    total = area = 0.0
    for piece in range(1, len(sums)):
        count = sums[piece, 4]
        spread = count * sums[piece, 6] - sums[piece, 5] ** 2
        area += count
        if spread > 1e-6:  # otherwise every pixel is at one distance, and there is no slope
            total += count * (count * sums[piece, 8] - sums[piece, 5] * sums[piece, 7]) / spread
    return total / area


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
