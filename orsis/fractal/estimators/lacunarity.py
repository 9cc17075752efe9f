"""Lacunarity of degree k: Λ = ⟨|f / ⟨f⟩ - 1|^k⟩^(1/k)."""

import math

import numpy as np

from orsis.fractal.arrays import Array, Floats
from orsis.kernels import kernel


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
