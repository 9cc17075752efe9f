"""A height map without its tilt."""

import numpy as np

from orsis.fractal.arrays import Array, Floats
from orsis.model.kernels import kernel

# Relief below this share of the heights' magnitude is the rounding of single precision, not roughness.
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
