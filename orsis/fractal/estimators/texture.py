"""Measures of texture: lacunarity, and a map of the dimension around every place of an image."""

import math

import cv2
import numpy as np
from numpy.typing import ArrayLike, NDArray

from orsis.fractal.inputs import Array, Floats
from orsis.kernels import kernel
from orsis.model.errors import OrsisError


def mean_lacunarity(levels: Array, degree: float, mask: Array | None, window: int) -> float:
    """The mean of Λ over tiles `window` pixels square, each weighted by its pixels in `mask`. Black counts as 0."""
    weights = np.ones(levels.shape) if mask is None else np.array(mask != 0, np.float64, order="C")
    if weights.shape != levels.shape:
        raise ValueError(f"the mask has shape {weights.shape}, but the levels have {levels.shape}")
    return _mean_over_tiles(np.array(levels, np.float64, order="C"), weights, float(degree), int(window))


@kernel
def _mean_over_tiles(levels: Floats, weights: Floats, degree: float, window: int) -> float:
    rows, columns = levels.shape
    total = counted = 0.0
    for top in range(0, rows, window):
        bottom = top + window if top + window < rows else rows
        for left in range(0, columns, window):
            right = left + window if left + window < columns else columns
            count = light = moment = 0.0
            for y in range(top, bottom):
                for x in range(left, right):
                    count += weights[y, x]
                    light += weights[y, x] * levels[y, x]
            counted += count
            if light == 0.0:
                continue
            mean = light / count
            for y in range(top, bottom):
                for x in range(left, right):
                    gap = weights[y, x] * abs((levels[y, x] - mean) / mean)
                    # The common degrees avoid `pow`, which costs ten times the rest.
                    if degree == 1.0:
                        moment += gap
                    elif degree == 2.0:
                        moment += gap * gap
                    elif degree == 3.0:
                        moment += gap * gap * gap
                    elif degree == 4.0:
                        moment += (gap * gap) * (gap * gap)
                    else:
                        moment += math.pow(gap, degree)
            total += count * math.pow(moment / count, 1.0 / degree)
    return total / counted if counted > 0.0 else 0.0


# Pixels: the two ends of the lags that the variogram method fits.
_NEAR_LAG, _FAR_LAG = 1, 4
# Pixels handled at a time, which stay in the processor's cache. Memory then does not grow with the image.
_BAND_PX = 1 << 17


def local_dimension(heights: ArrayLike, window: int = 32, step: int = 8) -> NDArray[np.float32]:
    """From 2 to 3: one value for each cell `step` pixels square, measured over about `window` pixels around it.

    This is the variogram method with absolute differences, which one hot pixel moves little. Flat places read 2.
    """
    image = np.asarray(heights)
    if image.ndim != 2 or not image.size or image.dtype.kind not in "biuf":
        raise OrsisError(f"a map needs a [row, column] image of numbers, not {image.dtype} of shape {image.shape}")
    if not 1 <= step <= window <= 4096:
        raise OrsisError(f"the step must be from 1 up to the window, and that up to 4096, not {step} and {window}")
    rows = step * max(_BAND_PX // (step * image.shape[1]), -(-4 * _FAR_LAG // step))
    cells = np.concatenate([_mean_differences(image, top, rows, step) for top in range(0, len(image), rows)], axis=1)
    if not np.isfinite(cells).all():
        raise OrsisError("some of the heights are NaN, infinite or too large")
    # An odd number of cells keeps the window centred; the end cells count in part.
    reach = math.ceil((window / step - 1) / 2)
    taps = np.clip(window / step / 2 + 0.5 - np.abs(np.arange(-reach, reach + 1)), 0, 1)
    near, far = (cv2.sepFilter2D(mean, -1, taps, taps, borderType=cv2.BORDER_REFLECT) for mean in cells)
    growth = np.divide(far, near, out=np.full_like(far, _FAR_LAG / _NEAR_LAG), where=near > 0)
    return 3 - np.log(np.clip(growth, 1, _FAR_LAG / _NEAR_LAG)) / math.log(_FAR_LAG / _NEAR_LAG)


def _mean_differences(image: Array, top: int, rows: int, step: int) -> Array:
    """`[lag, row of cells, column of cells]` for the band that starts at `top`."""
    band = image[top : top + rows + _FAR_LAG]
    if len(band) <= _FAR_LAG:  # a last sliver has no rows to compare, so it borrows those above
        band, rows = image[-2 * _FAR_LAG :], len(band)
    else:
        rows = min(rows, len(image) - top)
    with np.errstate(all="ignore"):
        band = (band - band[0, 0] if band.dtype == np.float64 else band).astype(np.float32)
    height, width = -(-rows // step) * step, -(-image.shape[1] // step) * step
    means = []
    for lag in (_NEAR_LAG, _FAR_LAG):
        total = np.zeros((height, width), np.float32)
        for later, earlier in ((band[lag:], band[:-lag]), (band[:, lag:], band[:, :-lag])):
            if later.size:
                differences = cv2.absdiff(later[:height], earlier[:height])
                below, right = height - len(differences), width - differences.shape[1]
                total += cv2.copyMakeBorder(differences, 0, below, 0, right, cv2.BORDER_REFLECT)
        means.append(cv2.resize(total, (width // step, height // step), interpolation=cv2.INTER_AREA))
    return np.array(means)
