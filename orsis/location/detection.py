"""Located objects: cut out of a map, as far as one stretch of strip shows them, and joined under one outline."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import reduce
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from orsis.imaging.levels import Map
from orsis.kernels import kernel
from orsis.location.grid import BIN_PX, TILE_BINS, Mask
from orsis.location.tracers import trace_contour
from orsis.model.defect import DefectKind
from orsis.model.geometry import Box, Outline, Points

MAX_GROUPS_PER_MPX = 250  # past this flood, fragments are grouped over twice the gap, and again until it is met
GROUPS_ALWAYS_ALLOWED = 64

Span = tuple[int, int]
"""A first column and the one after the last."""


@dataclass(frozen=True, eq=False)
class Detection:
    """The part of one defect that lies in one band of lines."""

    box: Box
    mask: Mask  # of the box's pixels
    salience: float  # its area weighted by its evidence: the dominant defect has the most
    peak: float  # how far its evidence rises above that at its outline
    kind: DefectKind = DefectKind.OBJECT
    above: Span | None = None  # where it reaches into the band before
    below: Span | None = None  # and the band after
    faint: bool = False  # too faint to report unless it is of a taught class
    novel: bool = False  # it departs plainly, yet the screen finds it unlike the taught defects
    departure: float = math.inf  # the strength that it has untaught, which no confirmation takes away
    strength: float = math.inf  # it is reported where `strength * sensitivity >= 1`

    def shifted(self, lines: int) -> "Detection":
        fields: dict[str, Any] = vars(self) | {"box": self.box.shifted(0, lines)}
        return Detection(**fields) if lines else self


def detections_in(excess: Map, strengths: Map, corner: tuple[int, int], core: Box, gap_px: int) -> list[Detection]:
    """The objects in `excess`, a map of bins that is positive inside them, with its corner at this pixel.

    Each takes the greatest of the `strengths` of its tiles, and is left out if that is 0. Only the pixels in `core`
    count: the rest of the map shows which objects go on beyond it.
    """
    inside = (excess > 0).view(np.uint8)
    most = max(GROUPS_ALWAYS_ALLOWED, MAX_GROUPS_PER_MPX * excess.size * BIN_PX**2 / 1e6)
    side = gap_px // BIN_PX | 1
    while True:
        grown = cv2.dilate(inside, np.ones((side, side), np.uint8)) if side > 1 else inside
        count, groups = cv2.connectedComponentsWithAlgorithm(grown, 8, cv2.CV_32S, cv2.CCL_WU)
        if count - 1 <= most:
            break
        side = 2 * side + 1
    (x0, y0), own = corner, core.shifted(-corner[0], -corner[1])
    places, values, masks = _cut_out(excess, np.asarray(groups, np.int32), count, strengths, tuple(own))
    return [
        Detection(
            Box(x + x0, y + y0, width, height),
            masks[at : at + width * height].reshape(height, width),
            salience,
            peak,
            above=(a + x0, b + x0) if a < b else None,
            below=(c + x0, d + x0) if c < d else None,
            strength=strength,
        )
        for (x, y, width, height, a, b, c, d, at), (salience, peak, strength) in zip(
            places.tolist(), values.tolist(), strict=True
        )
        if width
    ]


@kernel
def _cut_out(
    excess: Map, groups: NDArray[np.int32], count: int, strengths: Map, core: tuple[int, ...]
) -> tuple[NDArray[np.int64], Map, Mask]:
    """For each group: its box, its spans above and below and where its mask begins; its salience, peak and strength.

    The masks are laid end to end.
    """
    rows, columns = excess.shape
    places, values = np.zeros((count, 9), np.int64), np.zeros((count, 3), np.float32)
    for group in range(count):
        places[group, 0] = places[group, 1] = places[group, 4] = places[group, 6] = 1 << 40
    for y in range(rows):
        top, bottom = y == core[1] // BIN_PX, y == (core[1] + core[3] - 1) // BIN_PX
        for x in range(columns):
            group = groups[y, x]
            if group == 0:
                continue
            if top:
                places[group, 4], places[group, 5] = min(places[group, 4], BIN_PX * x), BIN_PX * (x + 1)
            if bottom:
                places[group, 6], places[group, 7] = min(places[group, 6], BIN_PX * x), BIN_PX * (x + 1)
            if excess[y, x] > 0:
                places[group, 0] = min(places[group, 0], BIN_PX * x - 1)
                places[group, 1] = min(places[group, 1], BIN_PX * y - 1)
                places[group, 2], places[group, 3] = max(places[group, 2], BIN_PX * (x + 1) + 1), BIN_PX * (y + 1) + 1
                values[group, 2] = max(values[group, 2], strengths[y // TILE_BINS, x // TILE_BINS])
    room = 0
    for group in range(count):
        place = places[group]
        place[0], place[1] = max(place[0], core[0], 0), max(place[1], core[1], 0)
        place[2] = min(place[2], core[0] + core[2], BIN_PX * columns) - place[0]
        place[3] = min(place[3], core[1] + core[3], BIN_PX * rows) - place[1]
        if place[2] <= 0 or place[3] <= 0 or values[group, 2] <= 0:
            place[2] = place[3] = 0
        place[8] = room
        room += place[2] * place[3]
    masks = np.empty(room, np.uint8)
    for group in range(count):
        if places[group, 2]:
            _draw_mask(excess, groups, group, places[group], values[group], masks[places[group, 8] :])
    return places, values, masks


@kernel
def _draw_mask(
    excess: Map, groups: NDArray[np.int32], group: int, place: NDArray[np.int64], values: Map, mask: Mask
) -> None:
    """Draw where the interpolated excess is positive, and shrink the box in `place` to that."""
    x0, y0, width, height = place[0], place[1], place[2], place[3]
    left, top, right, bottom = width, height, 0, 0
    first, last = x0 // BIN_PX - 1, (x0 + width) // BIN_PX + 1
    blend, fine = np.empty(last - first + 1, np.float32), np.empty(BIN_PX * (last - first), np.float32)
    near, far, outside = np.float32(0.75), np.float32(0.25), np.float32(-0.01)
    for y in range(height):
        v = (y0 + y) // BIN_PX
        w = min(max(v + (1 if (y0 + y) & 1 else -1), 0), excess.shape[0] - 1)
        for i in range(blend.size):
            u = min(max(first + i, 0), excess.shape[1] - 1)
            here = excess[v, u] if groups[v, u] == group else min(excess[v, u], outside)
            blend[i] = near * here + far * (excess[w, u] if groups[w, u] == group else min(excess[w, u], outside))
        for i in range(blend.size - 1):
            fine[2 * i], fine[2 * i + 1] = near * blend[i] + far * blend[i + 1], far * blend[i] + near * blend[i + 1]
        row, out = fine[x0 - BIN_PX * first - 1 :], mask[y * width :]
        total, peak = np.float32(0), values[1]
        for x in range(width):
            out[x] = row[x] > 0
            total += (row[x] + np.float32(1)) * np.float32(row[x] > 0)
        if total > 0:
            for x in range(width):
                if out[x]:
                    left, right, peak = min(left, x), max(right, x + 1), max(peak, row[x])
            values[0], values[1], top, bottom = values[0] + total, peak, min(top, y), y + 1
    tight = max(right - left, 0)
    for y in range(top, bottom):
        source, target = mask[y * width + left :], mask[(y - top) * tight :]
        for x in range(tight):
            target[x] = source[x]
    place[0], place[1], place[2], place[3] = x0 + left, y0 + top, tight, bottom - top


BRIDGE_POINTS = 400  # of the fragments' borders, among which the shortest bridges are sought
MAX_FRAGMENTS = 1000  # more are wrapped in their hull, since bridging takes time as the square of their number


def joined_outline(pieces: Sequence[Detection]) -> Outline:
    """The wheel tracer's contour of the pieces, with the shortest bridges between fragments that lie apart."""
    box, mask = pieces[0].box, pieces[0].mask.copy()
    if len(pieces) > 1:
        box = reduce(Box.union, (piece.box for piece in pieces))
        mask = np.zeros((box.height, box.width), np.uint8)
        for piece in pieces:
            mask[piece.box.shifted(-box.x, -box.y).slices] |= piece.mask
    fragments = cv2.findContours(mask, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_NONE)[0]
    if len(fragments) > MAX_FRAGMENTS:
        cv2.fillConvexPoly(mask, cv2.convexHull(np.concatenate(fragments)), (1,))
    elif len(fragments) > 1:
        _bridge(mask, [fragment.reshape(-1, 2) for fragment in fragments])
    return Outline(trace_contour(mask) + np.array([box.x, box.y], np.int32), box)


def _bridge(mask: Mask, fragments: list[NDArray[np.generic]]) -> None:
    step = sum(map(len, fragments)) // BRIDGE_POINTS + 1
    sparse = [fragment[::step] for fragment in fragments]
    points = np.concatenate(sparse).astype(np.int32)
    owners = np.repeat(np.arange(len(sparse), dtype=np.int32), [len(part) for part in sparse])
    cv2.polylines(mask, list(points[_shortest_bridges(points, owners, len(sparse))]), False, (1,))


@kernel
def _shortest_bridges(points: Points, owners: NDArray[np.int32], count: int) -> NDArray[np.int32]:
    """Prim's spanning tree over the fragments: for each bridge, the indices of its two points."""
    bridges = np.empty((count - 1, 2), np.int32)
    distances, nearest = np.empty(owners.size, np.float32), np.zeros(owners.size, np.int32)
    for j in range(owners.size):
        distances[j] = np.inf
    newest = 0
    for bridge in range(count - 1):
        for i in range(owners.size):
            if owners[i] != newest:
                continue
            distances[i] = -1
            for j in range(owners.size):
                distance = np.float32(points[i, 0] - points[j, 0]) ** 2 + np.float32(points[i, 1] - points[j, 1]) ** 2
                if distance < distances[j]:
                    distances[j], nearest[j] = distance, i
        best = -1
        for j in range(owners.size):
            if distances[j] >= 0 and (best < 0 or distances[j] < distances[best]):
                best = j
        bridges[bridge, 0], bridges[bridge, 1], newest = nearest[best], best, owners[best]
    return bridges
