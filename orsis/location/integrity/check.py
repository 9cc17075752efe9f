"""The integrity step on one stretch of lines."""

import cv2
import numpy as np

from orsis.imaging.binning import bin_pixels
from orsis.location.edges import find_edges
from orsis.location.integrity.strip import CELL_PX, Strip
from orsis.model.geometry import Box
from orsis.model.image import Picture


def find_strip(picture: Picture, view: Box | None = None) -> Strip:
    """The strip in the lines `view` of `picture`; by default in all of it."""
    view = view or picture.box
    pixels = picture.pixels[view.slices]
    if view.height % CELL_PX or view.width % CELL_PX:
        pixels = cv2.copyMakeBorder(pixels, 0, -view.height % CELL_PX, 0, -view.width % CELL_PX, cv2.BORDER_REFLECT)
    binned = np.empty((pixels.shape[0] // 2, pixels.shape[1] // 2), np.uint16)
    white = bin_pixels(pixels, picture.white, binned)
    left, right = find_edges(binned)
    return Strip(view, binned, white, 2 * left, np.minimum(2 * right, view.width))
