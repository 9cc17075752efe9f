"""The wheel contour tracer and the thread convex hull of the surface-inspection paper's Appendix I."""

import numpy as np
from numpy.typing import NDArray

from orsis.imaging.polygons import draw_line, fill_polygon
from orsis.kernels import kernel, plain_int
from orsis.location.grid import Mask
from orsis.model.geometry import Points

BRIDGE_POINTS = 150  # of the fragments' borders, among which the shortest bridges are sought
MAX_FRAGMENTS = 1000  # more are wrapped in their hull, since bridging takes time as the square of their number


def trace_contour(mask: Mask) -> Points:
    """The outer border of the first 8-connected object in `mask`, in reading order.

    A wheel rolls round the object with its axle on the background, and each pixel that its rim touches is kept. The
    border starts at the object's first pixel and runs down its left side. A part one pixel thick is passed twice.
    An empty mask gives no points.

    >>> trace_contour(np.ones((2, 2), np.uint8)).tolist()
    [[0, 0], [0, 1], [1, 1], [1, 0]]
    """
    return _next_border(_with_margin(np.array(mask, np.uint8, order="C")), 0) - np.int32(1)


@kernel
def trace_fragments(mask: Mask, x: int, y: int) -> Points:
    """The corners of one border round all that is in `mask`, which lies at x, y. Short bridges join fragments."""
    rest = _with_margin(mask)
    contour = _next_border(rest, plain_int(0))
    borders = [contour]
    while len(borders[-1]):
        fill_polygon(rest, _corners(borders[-1], plain_int(0), plain_int(0)), plain_int(0))
        borders.append(_next_border(rest, plain_int(borders[-1][0, 1])))
    if len(borders) > 2:
        step = 1 if len(borders) > MAX_FRAGMENTS else sum([len(border) for border in borders]) // BRIDGE_POINTS + 1
        count = sum([-(-len(border) // step) for border in borders])
        points, owners = np.empty((count, 2), np.int32), np.empty(count, np.int32)
        for owner, border in enumerate(borders):
            for i in range(0, len(border), step):
                count -= 1
                points[count, 0], points[count, 1], owners[count] = border[i, 0], border[i, 1], owner
        joined = _with_margin(mask)
        if len(borders) > MAX_FRAGMENTS:
            fill_polygon(joined, _pull_thread(points), plain_int(1))
        else:
            _bridge(joined, points, owners, len(borders) - 1)
        contour = _next_border(joined, plain_int(0))
    return _corners(contour, x - 1, y - 1)


@kernel
def _corners(contour: Points, dx: int, dy: int) -> Points:
    """The same polygon, shifted, without the points that lie on a straight run."""
    corners, count = np.empty_like(contour), 0
    for i in range(len(contour)):
        x, y, after = contour[i, 0], contour[i, 1], i + 1 if i + 1 < len(contour) else 0
        straight = contour[after, 0] - x == x - contour[i - 1, 0] and contour[after, 1] - y == y - contour[i - 1, 1]
        if len(contour) < 4 or not straight:
            corners[count, 0], corners[count, 1] = x + dx, y + dy
            count += 1
    return corners[:count].copy()


@kernel
def _bridge(mask: Mask, points: Points, owners: NDArray[np.int32], count: int) -> None:
    """Draw Prim's spanning tree over `count` fragments, between the nearest of their points."""
    distances, nearest = np.empty(owners.size, np.float32), np.zeros(owners.size, np.int32)
    distances[:] = np.inf
    newest = 0
    for _ in range(count - 1):
        for i in range(owners.size):
            if owners[i] != newest:
                continue
            distances[i] = -1
            for j in range(owners.size):
                across, along = np.float32(points[i, 0] - points[j, 0]), np.float32(points[i, 1] - points[j, 1])
                if across * across + along * along < distances[j]:
                    distances[j], nearest[j] = across * across + along * along, i
        best = -1
        for j in range(owners.size):
            if distances[j] >= 0 and (best < 0 or distances[j] < distances[best]):
                best = j
        start, end, newest = points[nearest[best]], points[best], owners[best]
        draw_line(
            mask, (plain_int(start[0]), plain_int(start[1])), (plain_int(end[0]), plain_int(end[1])), plain_int(1)
        )


@kernel
def _with_margin(mask: Mask) -> Mask:
    """Room for the wheel where an object touches the border."""
    padded = np.zeros((mask.shape[0] + 2, mask.shape[1] + 2), np.uint8)
    for y in range(mask.shape[0]):
        row, target = mask[y], padded[y + 1][1:]
        for x in range(row.size):
            target[x] = row[x]
    return padded


@kernel
def _next_border(padded: Mask, top: int) -> Points:
    """The border of the first object from this row on; no points if there is none."""
    contour, (rows, columns) = np.empty((0, 2), np.int32), padded.shape
    for y in range(top, rows):
        found = np.uint8(0)
        for x in range(columns):
            found |= padded[np.uint64(y), x]
        if found:
            x, count = 0, 4 * (rows + columns)
            while not padded[y, x]:
                x += 1
            while count > len(contour):
                contour = np.empty((count, 2), np.int32)
                count = _roll_wheel(padded, plain_int(x), y, contour)
            return contour[:count].copy()
    return contour


@kernel
def _roll_wheel(inside: Mask, start_x: int, start_y: int, touched: Points) -> int:
    """Fill `touched` as far as it has room, and return the length of the border."""
    x, y = start_x, start_y  # the point of tangency
    spoke_x, spoke_y = -1, 0  # from there to the axle
    count = 0
    while True:
        ahead_x, ahead_y = spoke_y, -spoke_x
        step_x, step_y = 0, 0
        if inside[y + spoke_y + ahead_y, x + spoke_x + ahead_x]:  # the rim meets a wall, and the axle stays
            step_x, step_y = spoke_x + ahead_x, spoke_y + ahead_y
            spoke_x, spoke_y = -ahead_x, -ahead_y
        elif inside[y + ahead_y, x + ahead_x]:  # the wheel rolls along a flat
            step_x, step_y = ahead_x, ahead_y
        else:  # the axle swings round a corner
            spoke_x, spoke_y = ahead_x, ahead_y
        back = x + step_x == start_x and y + step_y == start_y and spoke_x == -1
        if step_x != 0 or step_y != 0 or (back and count == 0):
            if count < len(touched):
                touched[count, 0], touched[count, 1] = x, y
            count += 1
        if back:
            return count
        x, y = x + step_x, y + step_y


def thread_hull(contour: Points) -> Points:
    """The corners of the convex hull of `contour`, from its first pixel in reading order and down its left side.

    A thread is tied to the object and pulled taut round it, and catches on each corner. Only the outermost points of
    a row can catch it, so the walk goes down the left ones and up the right ones. Its cost is linear in the border's
    length, and it holds for a border that touches itself and for the joined borders of several fragments.

    >>> thread_hull(np.array([[0, 0], [0, 4], [1, 1], [4, 0]], np.int32)).tolist()
    [[0, 0], [0, 4], [4, 0]]
    """
    points = np.array(contour, np.int32, order="C").reshape(-1, 2)
    return _pull_thread(points) if len(points) else points


@kernel
def _pull_thread(points: Points) -> Points:
    top = bottom = points[0, 1]
    for index in range(len(points)):
        top, bottom = min(top, points[index, 1]), max(bottom, points[index, 1])
    reach = np.empty((bottom - top + 1, 2), np.int32)  # each row's leftmost and rightmost column
    corners = np.empty((2 * len(reach), 2), np.int32)
    height = len(reach)
    for row in range(height):
        reach[row, 0], reach[row, 1] = 2**31 - 1, -(2**31)
    for index in range(len(points)):
        row = points[index, 1] - top
        reach[row, 0] = min(reach[row, 0], points[index, 0])
        reach[row, 1] = max(reach[row, 1], points[index, 0])

    count = 0
    tied = 1  # corners that the thread can no longer leave
    for step in range(2 * height):
        side = step // height
        row = 2 * height - 1 - step if side else step
        if step == height:
            tied = count
        x, y = reach[row, side], top + row
        if reach[row, 0] > reach[row, 1] or (count > 0 and corners[count - 1, 0] == x and corners[count - 1, 1] == y):
            continue
        while count > tied:
            from_x, from_y = corners[count - 2, 0], corners[count - 2, 1]
            if (corners[count - 1, 0] - from_x) * (y - from_y) < (corners[count - 1, 1] - from_y) * (x - from_x):
                break
            count -= 1  # pulled this way, the thread lifts off its last corner
        corners[count, 0], corners[count, 1] = x, y
        count += 1
    closed = count > 1 and reach[0, 0] == reach[0, 1]  # the walk ends on the corner where it began
    return corners[: count - 1 if closed else count].copy()
