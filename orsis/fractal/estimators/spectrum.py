"""The power spectrum of a height map, averaged over rings of equal frequency."""

import math
from functools import lru_cache
from typing import NamedTuple

import cv2
import numpy as np

from orsis.fractal.arrays import Floats
from orsis.kernels import kernel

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
