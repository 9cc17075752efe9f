"""One outline round the pieces of a defect, however many fragments they hold."""

from collections.abc import Sequence
from functools import reduce

import cv2
import numpy as np
from numpy.typing import NDArray

from orsis.kernels import kernel
from orsis.location.contour import trace_contour
from orsis.location.grid import Mask
from orsis.location.pieces import Detection
from orsis.model.geometry import Box, Outline, Points

BRIDGE_POINTS = 400  # of the fragments' borders, among which the shortest bridges are sought
MAX_FRAGMENTS = 1000  # more are wrapped in their hull, since bridging takes time as the square of their number


def joined_outline(pieces: Sequence[Detection]) -> Outline:
    """The wheel tracer's contour of the pieces, with the shortest bridges between fragments that lie apart."""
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
