"""Surface that is too black or too bright to judge. It is uninspected, never sound."""

import cv2
import numpy as np
from numpy.typing import NDArray

from orsis.imaging.levels import Map, log_level
from orsis.location.grid import box_of
from orsis.model.geometry import Box

BLACK = "black"
SATURATED = "saturated"

BLACK_LEVEL = log_level(0.025)  # six grey levels of 255 hold little but sensor noise
SATURATED_LEVEL = log_level(0.99)
LAMP_FAILURE_DROP = 1.3  # log ratio: lines under about a fifth of their neighbours' light
BLIND_CELLS = 16  # a dark patch or a glare is ordinary, and inspected, until it is 128 pixels each way
BLIND_ROWS = 3  # unless it crosses the whole strip for 24 lines
DIM_ROWS = 8


def blind_areas(cells: Map, first: int, last: int) -> list[tuple[Box, str]]:
    """Boxes of cells with their reasons. `cells` holds mean levels, and the strip spans the columns given."""
    rows, columns = cells.shape
    inside = cells[:, first:last] if first < last else cells
    darkest, brightest, _, _ = cv2.minMaxLoc(inside)
    found = []
    if darkest < max(BLACK_LEVEL, brightest - LAMP_FAILURE_DROP):
        row_light = inside.max(axis=1)[:, None]
        unlit = row_light < BLACK_LEVEL
        dim = row_light < np.sort(inside[row_light.argmax()])[inside.shape[1] // 2] - LAMP_FAILURE_DROP
        crossings = _areas(unlit | dim, 1, DIM_ROWS)
        crossings += [box for box in _areas(unlit, 1, BLIND_ROWS) if all(box.overlap(c) == 0 for c in crossings)]
        found += [(Box(0, box.y, columns, box.height), BLACK) for box in crossings]
        # A black area that ends is a hole. One that runs on is a dead part of the lamp or the sensor.
        if not unlit.all():
            found += [(box.shifted(first, 0), BLACK) for box in _areas(inside < BLACK_LEVEL, BLIND_CELLS, rows)]
    if brightest >= SATURATED_LEVEL:
        glare = inside >= SATURATED_LEVEL
        areas = _areas(glare, BLIND_CELLS, BLIND_CELLS)
        if inside.shape[1] >= 2 * BLIND_CELLS:
            areas += [box for box in _areas(glare, columns, BLIND_ROWS) if all(box.overlap(a) == 0 for a in areas)]
        found += [(box.shifted(first, 0), SATURATED) for box in areas]
    # The cells round a blind area are partly in it.
    return [(box.grown(1).intersection(box_of(cells)), reason) for box, reason in found]


def _areas(marked: NDArray[np.bool_], width: int, height: int) -> list[Box]:
    """The boxes round the marked areas that hold a rectangle of this size, or of the map's if that is smaller."""
    width, height = min(width, marked.shape[1]), min(height, marked.shape[0])
    if np.count_nonzero(marked) < width * height:
        return []
    corners = cv2.erode(
        marked.astype(np.uint8),
        np.ones((height, width), np.uint8),
        anchor=(0, 0),
        borderType=cv2.BORDER_CONSTANT,
        borderValue=(0,),
    )
    stats = cv2.connectedComponentsWithStats(corners)[2]
    return [Box(x, y, w + width - 1, h + height - 1) for x, y, w, h, _ in stats[1:].tolist()]
