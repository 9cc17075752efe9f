"""Dimensions of a surface or profile from how its heights vary with scale. Each is axes + 1 - H."""

import math

import cv2
import numpy as np

from orsis.fractal.estimators.height_map import (
    ALIAS_FREE,
    MIN_CYCLES,
    NYQUIST,
    dimension_of_slope,
    mean_square_difference,
    power_rings,
)
from orsis.fractal.inputs import Array, Floats
from orsis.fractal.scaling import Scaling, log_steps

# Pixels. The shortest lags have the most independent pairs; longer ones are shown but not fitted.
_FITTED_LAGS = 4
_LONGEST_LAG = 32
# Pixels. Within a smaller radius the samples miss too much of the range between them.
_MIN_RADIUS = 2
_MAX_RADIUS = 16
# A blanket thickens by this fraction of the mean step between pixels. A thicker one hides a self-affine surface.
_BLANKET_FRACTION = 0.01
# Daubechies' wavelet with two vanishing moments, so that slopes leave no detail.
_LOW_PASS = np.array([1 + math.sqrt(3), 3 + math.sqrt(3), 3 - math.sqrt(3), 1 - math.sqrt(3)]) / math.sqrt(32)
_HIGH_PASS = _LOW_PASS[::-1] * [1, -1, 1, -1]


def variogram(relief: Floats) -> Scaling:
    """The mean square difference at lag h goes as h^2H."""
    lags = log_steps(1, min(max(min(relief.shape) / 4, _FITTED_LAGS), _LONGEST_LAG))
    squares = np.array([mean_square_difference(relief, lag) for lag in lags.tolist()])
    return Scaling(
        "lag", lags, "mean square difference", squares, lags <= _FITTED_LAGS, offset=relief.ndim + 1, gain=0.5
    )


def variation(relief: Floats) -> Scaling:
    """Dubuc's method: the mean range of heights within a square of radius ε goes as ε^H."""
    radii, heights = _radii(relief), _as_image(relief)
    ranges = []
    for radius in radii.tolist():
        square = np.ones((min(2 * radius + 1, len(heights)), 2 * radius + 1), np.uint8)
        ranges.append(_inner_mean(cv2.morphologyEx(heights, cv2.MORPH_GRADIENT, square), radii[-1]))
    return Scaling("radius", radii, "variation", np.array(ranges), radii >= _MIN_RADIUS, offset=relief.ndim + 1)


def blanket(relief: Floats) -> Scaling:
    """Bouligand-Minkowski for a surface: the volume within ε of it, grown a layer at a time, goes as ε^H."""
    radii, upper = _radii(relief), _as_image(relief)
    lower, layer = upper, _BLANKET_FRACTION * math.sqrt(mean_square_difference(relief, 1))
    cross = cv2.getStructuringElement(cv2.MORPH_CROSS, (3, 3))
    volumes = []
    for radius in range(1, radii[-1] + 1):
        upper = np.maximum(upper + layer, cv2.dilate(upper, cross))
        lower = np.minimum(lower - layer, cv2.erode(lower, cross))
        if radius in radii:
            volumes.append(_inner_mean(upper - lower, radii[-1]))
    return Scaling("radius", radii, "volume", np.array(volumes), radii >= _MIN_RADIUS, offset=relief.ndim + 1)


def spectral(relief: Floats) -> Scaling:
    """Power at frequency k goes as k^-(2H + axes)."""
    rings = power_rings(np.atleast_2d(relief), min(MIN_CYCLES / min(relief.shape), ALIAS_FREE), NYQUIST)
    frequencies = np.exp(rings.log_frequency)
    return Scaling(
        "wavelength",
        1 / frequencies,
        "power",
        np.exp(rings.log_power),
        frequencies <= ALIAS_FREE,
        np.array(rings.coefficients),
        offset=dimension_of_slope(0, relief.ndim),
        gain=0.5,
    )


def wavelet(relief: Floats) -> Scaling:
    """The variance of the details at scale s goes as s^(2H + axes). The finest scale is aliased, and is not fitted."""
    variances, counts, smooth = [], [], relief
    while min(smooth.shape) >= len(_LOW_PASS):
        bands = [smooth]
        for _ in range(relief.ndim):
            bands = [_halved(band, taps).T for band in bands for taps in (_LOW_PASS, _HIGH_PASS)]
        smooth, *details = bands
        variances.append(np.mean([np.mean(detail**2) for detail in details]))
        counts.append(smooth.size)
    scales = 2.0 ** np.arange(1, len(counts) + 1)
    return Scaling(
        "scale",
        scales,
        "variance of details",
        np.array(variances),
        scales > 2,
        np.array(counts, np.float64),
        offset=dimension_of_slope(0, relief.ndim),
        gain=0.5,
    )


def _halved(values: Floats, taps: Floats) -> Floats:
    """Filtered along the first axis, keeping every second place where all the taps fit."""
    return np.lib.stride_tricks.sliding_window_view(values, len(taps), axis=0)[::2] @ taps


def _radii(relief: Floats) -> Array:
    side = min(relief.shape)
    return log_steps(1, min(max(side / 8, 2 * _MIN_RADIUS), _MAX_RADIUS, (side - 1) // 2))


def _as_image(relief: Floats) -> Array:
    return np.atleast_2d(relief).astype(np.float32)


def _inner_mean(image: Array, margin: int) -> float:
    """Over the pixels whose widest neighbourhood lies inside the map."""
    inner = image[:, margin:-margin]
    return float((inner[margin:-margin] if len(image) > 1 else inner).mean(dtype=np.float64))
