"""Walking a curve with dividers: the longer the stride, the fewer strides it takes."""

import math

import numpy as np

from orsis.fractal.arrays import Array, Floats
from orsis.kernels import kernel

# Points a stride. A single step measures the pixel grid, not the curve.
_MIN_LAG = 2
# With fewer strides than this, a closed curve's own turning shortens them.
_MIN_STRIDES = 8
# Starting points averaged for each stride. More change the dimension by less than 0.01.
_MAX_STARTS = 1024


def divider_points(curve: Array, closed: bool = True) -> tuple[list[float], list[float]]:
    """ln(1 / mean stride) and ln(strides), for strides of 2, 4, 8 ... points along an evenly sampled curve."""
    points = np.array(curve, np.float64, order="C")
    x, y = [], []
    lag = _MIN_LAG
    while lag * _MIN_STRIDES <= len(points):
        stride = _mean_chord(points, lag, len(points) if closed else len(points) - lag)
        if stride > 0:
            x.append(-math.log(stride))
            y.append(math.log(len(points) / lag))
        lag *= 2
    return x, y


@kernel
def _mean_chord(points: Floats, lag: int, starts: int) -> float:
    total = count = 0.0
    # An odd step does not lock on to a pattern that repeats at a power of two.
    for i in range(0, starts, (starts // _MAX_STARTS) | 1):
        end = i + lag if i + lag < points.shape[0] else i + lag - points.shape[0]
        square = 0.0
        for a in range(points.shape[1]):
            square += (points[end, a] - points[i, a]) * (points[end, a] - points[i, a])
        total += math.sqrt(square)
        count += 1.0
    return total / count
