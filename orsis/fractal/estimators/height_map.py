"""A height map made ready to measure, its power spectrum, and the two kinds that have no fractal dimension."""

import math
from functools import lru_cache
from typing import NamedTuple

import cv2
import numpy as np
from numpy.typing import ArrayLike

from orsis.fractal.inputs import MAX_AXES, Array, Floats, checked_numbers
from orsis.kernels import kernel
from orsis.model.errors import OrsisError

# Samples along each axis. Fewer hold no two scales worth comparing.
MIN_SIDE = 8

# A hot pixel stands out from its neighbours this many times more than all but a thousandth of the pixels do.
_SPIKE_FACTOR = 4.0
_SPIKE_QUANTILE = 0.999
# Second differences of a fractal grow as the lag to a power below 1, and those of a smooth surface as its square.
_SMOOTH_EXPONENT = 1.75
# Differences of noise do not grow with the lag. A surface of dimension 2.95 has the exponent 0.05.
_NOISE_EXPONENT = 0.02
# Rows and columns enough to tell those exponents.
_LINES_SAMPLED = 256


def relief_channels(heights: ArrayLike) -> list[Floats]:
    """Each channel that is not a plane, without its tilt and hot pixels: 2-D, or 1-D for a profile.

    Together they are scaled to a standard deviation of 1, which changes no dimension.
    """
    array = checked_numbers(heights, "heights")
    if array.ndim > 3 or (array.ndim == 3 and array.shape[2] > MAX_AXES - 2):
        raise OrsisError(f"a height map is [row, column] with up to {MAX_AXES - 2} channels last, not {array.shape}")
    array = np.atleast_3d(array)
    rows, columns = array.shape[:2]
    if max(rows, columns) < MIN_SIDE or 1 < min(rows, columns) < MIN_SIDE:
        hint = "; if its rows are points, measure it as points" if rows >= MIN_SIDE else ""
        raise OrsisError(f"a height map needs {MIN_SIDE} samples a side, and this is {rows} by {columns}{hint}")
    channels = [_levelled(array[..., channel]) for channel in range(array.shape[2])]
    spread = math.hypot(*(own for _, own in channels))
    return [np.divide(relief, spread, out=relief).squeeze() for relief, own in channels if own]


def mean_square_difference(relief: Floats, lag: int, order: int = 1, every: int = 1) -> float:
    """Of heights `lag` apart along each axis, on one line in `every`."""
    total = 0.0
    for axis in range(relief.ndim):
        lines = relief if axis else relief.T
        differences = lines[::every] if relief.ndim > 1 else lines
        for _ in range(order):
            differences = differences[..., lag:] - differences[..., :-lag]
        flat = differences.ravel(order="K")
        total += float(np.einsum("i,i->", flat, flat)) / flat.size
    return total / relief.ndim


def is_smooth(channels: list[Floats]) -> bool:
    """Lags start at 2, above the rounding of whole grey levels."""
    return min(channels[0].shape) > 8 and _exponent(channels, 2, 4, order=2) > _SMOOTH_EXPONENT


def is_noise(channels: list[Floats]) -> bool:
    return all(_exponent(channels, 1, lag, order=1) < _NOISE_EXPONENT for lag in (7, 2))


def _exponent(channels: list[Floats], near: int, far: int, order: int) -> float:
    every = max(min(channels[0].shape) // _LINES_SAMPLED, 1)
    low, high = (sum(mean_square_difference(relief, lag, order, every) for relief in channels) for lag in (near, far))
    return 0.5 * math.log(high / low) / math.log(far / near) if low > 0 and high > 0 else math.nan


def _levelled(heights: Array) -> tuple[Floats, float]:
    relief, spread = without_plane(heights)
    if not spread:
        return relief, 0.0
    single = np.divide(relief, spread, dtype=np.float64).astype(np.float32)
    median = cv2.medianBlur(single, 3)
    excess = cv2.absdiff(single, median)
    rank = int(_SPIKE_QUANTILE * (excess.size - 1))
    spikes = excess > _SPIKE_FACTOR * np.partition(excess.ravel(), rank)[rank]
    if not spikes.any():
        return relief, spread
    # A spike has tilted the plane, so the heights are mended and levelled anew.
    mended = np.array(heights, np.float64)
    rows, columns = np.nonzero(spikes)
    around = [
        heights[np.clip(rows + down, 0, len(heights) - 1), np.clip(columns + right, 0, heights.shape[1] - 1)]
        for down in (-1, 0, 1)
        for right in (-1, 0, 1)
    ]
    mended[rows, columns] = np.median(np.array(around, np.float64), axis=0)
    return without_plane(mended)


# Relief below this fraction of the heights' magnitude is the rounding of single precision, not roughness.
_ROUNDING = 2e-7


def without_plane(heights: Array) -> tuple[Floats, float]:
    """What is left after the least-squares plane is taken away, and its standard deviation: 0 for a plane."""
    relief = np.array(heights, np.float64, order="C")
    before, after = _subtract_plane(relief)
    rounding = _ROUNDING if heights.dtype == np.float32 else _ROUNDING**2
    return relief, after**0.5 if after > before * rounding**2 else 0.0


@kernel
def _subtract_plane(heights: Floats) -> tuple[float, float]:
    """Returns the mean square before and after."""
    rows, columns = heights.shape
    middle_row, middle_column = (rows - 1) / 2, (columns - 1) / 2
    first = heights[0, 0]
    level = along = across = before = after = 0.0
    for y in range(rows):
        for x in range(columns):
            before += heights[y, x] * heights[y, x]
            height = heights[y, x] - first
            level += height
            along += height * (y - middle_row)
            across += height * (x - middle_column)
    level = first + level / heights.size
    along = along * 12 / (heights.size * (rows * rows - 1.0)) if rows > 1 else 0.0
    across = across * 12 / (heights.size * (columns * columns - 1.0)) if columns > 1 else 0.0
    for y in range(rows):
        for x in range(columns):
            height = heights[y, x] - level - along * (y - middle_row) - across * (x - middle_column)
            heights[y, x] = height
            after += height * height
    return before / heights.size, after / heights.size


# Cycles across the map. The window mixes the mean and the tilt into anything lower.
MIN_CYCLES = 2.0
# Cycles a pixel. Above it, aliased power flattens the spectrum and a surface reads about 0.3 too rough.
ALIAS_FREE = 0.25
NYQUIST = 0.5
_RINGS_PER_OCTAVE = 3


class Rings(NamedTuple):
    """For each ring: ln frequency in cycles a pixel, ln mean power, and how many coefficients it holds."""

    log_frequency: list[float]
    log_power: list[float]
    coefficients: list[float]


def power_rings(relief: Floats, lowest: float, highest: float) -> Rings:
    """Rings from `lowest` to `highest` cycles a pixel, under a Hann window. Those without power are left out."""
    rows, columns = relief.shape
    padded = np.zeros((cv2.getOptimalDFTSize(rows), cv2.getOptimalDFTSize(columns)))
    np.multiply(relief * _hann(columns), _hann(rows)[:, None], out=padded[:rows, :columns])
    sums = np.zeros((max(math.ceil(_RINGS_PER_OCTAVE * math.log2(highest / lowest) - 1e-9), 1), 3))
    _sum_rings(np.asarray(cv2.dft(padded, flags=cv2.DFT_COMPLEX_OUTPUT)), lowest, highest, sums)
    rings = [ring for ring in sums.tolist() if ring[2] > 0]
    return Rings(
        [0.5 * math.log(squares / count) for count, squares, _ in rings],
        [math.log(power / count) for count, _, power in rings],
        [count for count, _, _ in rings],
    )


def dimension_of_slope(slope: float, axes: int = 2) -> float:
    """Power falls as k^-(2H + axes), and D = axes + 1 - H. For a surface that is P = c·k^(-2q) with D = 4 - q."""
    return (3 * axes + 2 + slope) / 2


@lru_cache(maxsize=128)
def _hann(length: int) -> Floats:
    """Of unit energy, so that power does not depend on the size of the map."""
    window = np.hanning(length + 2)[1:-1]
    return window / math.sqrt(window @ window)


@kernel
def _sum_rings(transform: Floats, lowest: float, highest: float, sums: Floats) -> None:
    """Count, squared frequency and power, a ring. The other half of the plane is a mirror image."""
    rows, columns = transform.shape[:2]
    widening = math.exp(2 * math.log(2.0) / _RINGS_PER_OCTAVE)
    for y in range(rows):
        along = (y if 2 * y < rows else rows - y) / rows
        ring, edge = 0, lowest * lowest * widening
        for x in range(columns // 2 + 1):
            square = along * along + (x / columns) * (x / columns)
            if square > highest * highest:
                break
            if square >= lowest * lowest * (1 - 1e-9):
                while square > edge * (1 - 1e-9) and ring < sums.shape[0] - 1:
                    ring, edge = ring + 1, edge * widening
                weight = 1.0 if x else 0.5
                real, imaginary = transform[y, x, 0], transform[y, x, 1]
                sums[ring, 0] += weight
                sums[ring, 1] += weight * square
                sums[ring, 2] += weight * (real * real + imaginary * imaginary)
