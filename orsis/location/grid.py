"""The grids that location works on. A *place* is 2×2 pixels and a *cell* is 4×4 places."""

import numpy as np
from numpy.typing import NDArray

from orsis.model.geometry import Box

PLACE_PX = 2
CELL_PLACES = 4
CELL_PX = PLACE_PX * CELL_PLACES

Mask = NDArray[np.uint8]
"""1 inside and 0 outside, `[row, column]`."""


def scaled(box: Box, factor: int) -> Box:
    """The same box on a grid that is `factor` times finer."""
    return Box(box.x * factor, box.y * factor, box.width * factor, box.height * factor)


def box_of(array: NDArray[np.generic]) -> Box:
    return Box(0, 0, array.shape[-1], array.shape[-2])


def cells_under(box: Box) -> Box:
    """The cells that a box of pixels touches."""
    return Box.between(box.x // CELL_PX, box.y // CELL_PX, -(-box.right // CELL_PX), -(-box.bottom // CELL_PX))
