"""Grey levels as logarithms, in which the lamp's strength is a constant that differences cancel."""

import numpy as np
from numpy.typing import NDArray

from orsis.kernels import kernel
from orsis.model.image import Pixels

Map = NDArray[np.float32]
"""One value a bin, `[row, column]`."""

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


def log_levels(pixels: Pixels, white: int) -> Map:
    """The level of each pixel."""
    levels = pixels.astype(np.float32)
    _to_levels(levels.reshape(-1), np.float32(1 / white))
    return levels


@kernel
def _to_levels(values: Map, per_white: np.float32) -> None:
    for i in range(values.size):
        values[i] = fast_log(values[i] * per_white + np.float32(DARK_OFFSET))
