"""Where there is strip to inspect: its edges, and the surface that is too black or too bright to judge."""

from dataclasses import dataclass

import cv2
import numpy as np
from numpy.typing import NDArray

from orsis.imaging.levels import Map, log_level
from orsis.location.grid import CELL_PLACES, Mask, box_of
from orsis.model.geometry import Box
from orsis.model.kernels import kernel

BLACK = "black"
SATURATED = "saturated"

BLACK_LEVEL = log_level(0.025)  # six grey levels of 255 hold little but sensor noise
SATURATED_LEVEL = log_level(0.99)
LAMP_FAILURE_DROP = 1.3  # log ratio: lines under about a fifth of their neighbours' light
BLIND_CELLS = 16  # a black or saturated area is ordinary, and inspected, until it is 128 pixels each way
BLIND_ROWS = 3  # unless it crosses the whole strip for 24 lines

EDGE_DROP = 1.0  # log ratio: beyond the edge there is under a third of the strip's light
EDGE_BLUR_PLACES = 12  # and it falls within 24 pixels, which vignetting does not
EDGE_GUARD_PLACES = 2  # the edge's own roughness, ignored inside it
MOST_WANDER = 0.12  # pixels across a line; an edge that moves inwards faster is broken


@dataclass(frozen=True, eq=False)
class Strip:
    """The surface that can be inspected."""

    left: NDArray[np.int32]  # for each row of cells, the first place on the strip
    right: NDArray[np.int32]  # and the one after the last
    blind: tuple[tuple[Box, str], ...]  # in cells, with the reason
    usable: Mask  # the cells that are wholly on the strip and not blind


def find_strip(levels: Map, cells: Map) -> Strip:
    """Find the strip in `levels` (one a place), whose cell means are `cells`."""
    rows, columns = cells.shape
    width = levels.shape[1]
    left, right = np.zeros(rows, np.int32), np.full(rows, width, np.int32)
    usable = np.ones((rows, columns), np.uint8)
    darkest, brightest, _, _ = cv2.minMaxLoc(cells)
    if darkest > max(BLACK_LEVEL, brightest - EDGE_DROP) and brightest < SATURATED_LEVEL:
        return Strip(left, right, (), usable)

    row_light = cells.max(axis=1)
    unlit = row_light < BLACK_LEVEL
    dim = row_light < float(np.sort(cells[row_light.argmax()])[columns // 2]) - LAMP_FAILURE_DROP
    blind = [(Box(0, box.y, columns, box.height), BLACK) for box in _areas(unlit[:, None], 1, BLIND_ROWS)]
    blind += [
        (Box(0, box.y, columns, box.height), BLACK)
        for box in _areas(dim[:, None], 1, BLIND_CELLS // 2)
        if not unlit[box.y : box.bottom].all()
    ]
    lit = ~(unlit | dim)
    if lit.any():
        profile = np.sort(cells[lit][:: max(int(lit.sum()) // 8, 1)], axis=0)
        strip_level = float(np.sort(profile[len(profile) // 2])[columns * 9 // 10])
        left = _edge(levels, lit, strip_level, mirrored=False)
        right = width - _edge(levels, lit, strip_level, mirrored=True)
    first, last = -(-int(left.max()) // CELL_PLACES), int(right.min()) // CELL_PLACES
    if first < last:
        inside = cells[:, first:last]
        # A black area that ends is a hole. One that runs on is a dead part of the lamp or the sensor.
        found = [(box, BLACK) for box in _areas(inside < BLACK_LEVEL, BLIND_CELLS, rows)] if not unlit.all() else []
        if brightest >= SATURATED_LEVEL:
            glare = inside >= SATURATED_LEVEL
            areas = _areas(glare, BLIND_CELLS, BLIND_CELLS)
            crossings = _areas(glare, last - first, BLIND_ROWS) if last - first >= 2 * BLIND_CELLS else []
            found += [(box, SATURATED) for box in areas + [box for box in crossings if box.height < BLIND_CELLS]]
        blind += [(box.shifted(first, 0), reason) for box, reason in found]
    # The cells round a blind area are partly in it.
    blind = [(box.grown(1).intersection(box_of(cells)), reason) for box, reason in blind]
    for box, _ in blind:
        usable[box.slices] = 0
    starts = np.arange(columns, dtype=np.int32) * CELL_PLACES
    usable &= (starts >= left[:, None]) & (starts + CELL_PLACES <= right[:, None])
    return Strip(left, right, tuple(blind), usable)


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


def _edge(levels: Map, lit: NDArray[np.bool_], strip_level: float, mirrored: bool) -> NDArray[np.int32]:
    """How many places lie beyond the left edge, or the right one, in each row of cells."""
    depth, drop, blur = _rises(levels, np.float32(strip_level - 0.7 * EDGE_DROP), mirrored)
    seen = lit & (depth > 0) & (drop > EDGE_DROP)
    # A dark defect at the image's border is no edge: an edge runs the whole length, or wanders out of sight.
    in_sight = lit & (depth > 0)
    wandering = float(depth[lit].max()) <= MOST_WANDER * CELL_PLACES * np.count_nonzero(in_sight) + 1
    if 2 * np.count_nonzero(seen) <= np.count_nonzero(in_sight) or not (in_sight[lit].mean() > 0.9 or wandering):
        return np.zeros(len(depth), np.int32)
    steady = cv2.medianBlur(np.where(lit, depth, np.float32(levels.shape[1]))[:, None], 3)[:, 0]
    ramp = np.arange(len(depth)) * (MOST_WANDER * CELL_PLACES)
    envelope = np.minimum(
        np.minimum.accumulate(steady - ramp) + ramp, np.minimum.accumulate((steady + ramp)[::-1])[::-1] - ramp
    )
    guard = EDGE_GUARD_PLACES + float(np.sort(blur[seen])[np.count_nonzero(seen) // 2])
    return np.minimum(envelope + guard, levels.shape[1]).astype(np.int32)


@kernel
def _rises(levels: Map, threshold: np.float32, mirrored: bool) -> tuple[Map, Map, Map]:
    """For each row of cells: the first place from the border that is lit, the step there, and how far it blurs."""
    rows, width = levels.shape[0] // CELL_PLACES, levels.shape[1]
    depth, drop, blur = np.zeros(rows, np.float32), np.zeros(rows, np.float32), np.zeros(rows, np.float32)
    start, step = (width - 1, -1) if mirrored else (0, 1)
    for row in range(rows):
        upper, lower = levels[row * CELL_PLACES], levels[row * CELL_PLACES + CELL_PLACES - 1]
        x = 0
        while x < width - 1 and min(upper[start + step * x], lower[start + step * x]) < threshold:
            x += 1
        outside = start + step * max(x - EDGE_BLUR_PLACES // 2, 0)
        inside = start + step * min(x + EDGE_BLUR_PLACES, width - 1)
        full = np.float32(0.5) * (upper[inside] + lower[inside])
        depth[row], drop[row] = x, full - np.float32(0.5) * (upper[outside] + lower[outside])
        rim = x
        while rim < min(x + EDGE_BLUR_PLACES, width - 1) and upper[start + step * rim] < full - np.float32(0.05):
            rim += 1
        blur[row] = rim - x
    return depth, drop, blur
