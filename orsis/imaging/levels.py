"""Grey levels as logarithms, in which the lamp's strength is a constant that differences cancel."""

import numpy as np
from numpy.typing import NDArray

from orsis.model.kernels import kernel
from orsis.model.picture import Pixels

Map = NDArray[np.float32]
"""One value a place, `[row, column]`."""

DARK_OFFSET = 0.03
"""Share of white added before the logarithm, so that sensor noise in near-black pixels stays small."""


@kernel
def fast_log(value: np.float32) -> np.float32:
    """The natural logarithm of a positive number, within 0.0002. Unlike `math.log`, a loop of it vectorises."""
    bits = np.float32(value).view(np.int32)
    fraction = np.float32(np.int32(bits & 0x7FFFFF)) * np.float32(2.0**-23)
    bend = np.float32(0.43807) + fraction * (np.float32(0.08031) * fraction - np.float32(0.23669))
    chord = np.float32(np.int32(bits - 0x3F800000)) * np.float32(2.0**-23)
    return np.float32(0.69314718) * (chord + fraction * (np.float32(1) - fraction) * bend)


def log_level(share_of_white: float) -> float:
    """The level of a pixel that is this share of white."""
    return float(np.log(share_of_white + DARK_OFFSET))


def share_of_white(levels: Map) -> Map:
    """The inverse of `log_level`."""
    return np.exp(levels) - np.float32(DARK_OFFSET)


def binned_levels(pixels: Pixels, white: int, levels: Map, cells: Map) -> None:
    """Fill `levels` with the level of each 2×2 pixels, and `cells` with the mean of each 4×4 levels."""
    # numba compiles read-only arrays apart, so every array is passed as one.
    source = np.ascontiguousarray(pixels).view()
    source.flags.writeable = False
    _bin(source, np.float32(0.25 / white), levels, cells)


@kernel
def _bin(pixels: Pixels, gain: np.float32, levels: Map, cells: Map) -> None:
    sums = np.zeros(levels.shape[1], np.float32)
    for row in range(levels.shape[0]):
        upper, lower, out = pixels[2 * row], pixels[2 * row + 1], levels[row]
        for x in range(out.size):
            total = np.int32(upper[2 * x]) + np.int32(upper[2 * x + 1]) + np.int32(lower[2 * x])
            out[x] = fast_log(np.float32(np.int32(total + np.int32(lower[2 * x + 1]))) * gain + np.float32(DARK_OFFSET))
        for x in range(out.size):
            sums[x] += out[x]
        if row % 4 == 3:
            means = cells[row // 4]
            for x in range(means.size):
                means[x] = (sums[4 * x] + sums[4 * x + 1] + sums[4 * x + 2] + sums[4 * x + 3]) * np.float32(1 / 16)
            for x in range(sums.size):
                sums[x] = 0
