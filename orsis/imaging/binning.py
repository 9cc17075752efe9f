"""Pixels of any depth, binned 2×2 into one kind of small integer, which later passes take sixteen at a time."""

import numpy as np
from numpy.typing import NDArray

from orsis.kernels import kernel
from orsis.model.image import Pixels

Binned = NDArray[np.uint16]

BINNED_BITS = 13  # eight binned values add up within 16 bits


def bin_pixels(pixels: Pixels, white: int, out: Binned) -> float:
    """Fill `out` with the sums of 2×2 pixels, shifted to fit `BINNED_BITS`, and return the value of white in it."""
    shift = max(white.bit_length() + 2 - BINNED_BITS, 0)
    # Two neighbours are read as one number. numba compiles read-only arrays apart, so every array is passed as one.
    pairs: Pixels = np.ascontiguousarray(pixels).view(np.uint16 if pixels.itemsize == 1 else np.uint32)
    pairs.flags.writeable = False
    if pixels.itemsize == 1:
        _bin_bytes(pairs, out)
    else:
        _bin_words(pairs, shift, out)
    return 4 * white / (1 << shift)


@kernel
def _bin_bytes(pairs: NDArray[np.uint16], out: Binned) -> None:
    for y in range(out.shape[0]):
        upper, lower, row = pairs[2 * y], pairs[2 * y + 1], out[y]
        for x in range(row.size):
            row[x] = (upper[x] & 0xFF) + (upper[x] >> 8) + (lower[x] & 0xFF) + (lower[x] >> 8)


@kernel
def _bin_words(pairs: NDArray[np.uint32], shift: int, out: Binned) -> None:
    for y in range(out.shape[0]):
        upper, lower, row = pairs[2 * y], pairs[2 * y + 1], out[y]
        for x in range(row.size):
            total = np.uint32((upper[x] & 0xFFFF) + (upper[x] >> 16) + (lower[x] & 0xFFFF) + (lower[x] >> 16))
            row[x] = min(np.uint32(total >> (shift & 15)), np.uint32((1 << BINNED_BITS) - 1))
