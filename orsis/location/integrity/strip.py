"""What the integrity step tells the surface search about a stretch of lines."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from orsis.imaging.binning import Binned
from orsis.location.pieces import Detection
from orsis.model.defect import Uninspected
from orsis.model.geometry import Box

CELL_PX = 8


@dataclass(frozen=True, eq=False)
class Strip:
    """Where the strip lies in the lines `view` of a picture, and what of it is no surface. Boxes are the picture's."""

    view: Box  # whole lines
    binned: Binned  # the view binned 2×2, after it was mirrored out to whole cells at the right and the bottom
    white: float  # in `binned`
    left: NDArray[np.int32]  # for each row of cells, the first column of pixels that is wholly surface
    right: NDArray[np.int32]  # and the one after the last
    blind: tuple[Uninspected, ...] = ()
    detections: tuple[Detection, ...] = ()  # holes, edge breaks, lines across the strip and dark bands

    def edges(self, box: Box) -> tuple[int, int]:
        """The columns between which there is strip all along this box."""
        first = min(max((box.y - self.view.y) // CELL_PX, 0), len(self.left) - 1)
        rows = slice(first, max((box.bottom - 1 - self.view.y) // CELL_PX, first) + 1)
        return int(self.left[rows].max()), int(self.right[rows].min())
