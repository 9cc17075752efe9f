"""The wheel contour tracer and the thread convex hull of the surface-inspection paper's Appendix I."""

import numpy as np
from numpy.typing import NDArray

from orsis.kernels import kernel
from orsis.model.geometry import Points


def trace_contour(mask: NDArray[np.uint8]) -> Points:
    """The outer border of the first 8-connected object in `mask`, in reading order.

    A wheel rolls round the object with its axle on the background, and each pixel that its rim touches is kept. The
    border starts at the object's first pixel and runs down its left side. A part one pixel thick is passed twice.
    An empty mask gives no points.

    >>> trace_contour(np.ones((2, 2), np.uint8)).tolist()
    [[0, 0], [0, 1], [1, 1], [1, 0]]
    """
    return _trace(np.ascontiguousarray(mask, np.uint8))


@kernel
def _trace(mask: NDArray[np.uint8]) -> Points:
    rows, columns = mask.shape
    padded = np.zeros((rows + 2, columns + 2), np.bool_)  # room for the wheel where the object touches the border
    for y in range(rows):
        for x in range(columns):
            padded[y + 1, x + 1] = mask[y, x] != 0
    flat, first = padded.reshape(padded.size), 0
    while first < flat.size and not flat[first]:
        first += 1
    count = 4 * (rows + columns) if first < flat.size else 0
    contour = np.empty((0, 2), np.int32)
    while count > len(contour):
        contour = np.empty((count, 2), np.int32)
        count = _roll_wheel(padded, first % (columns + 2), first // (columns + 2), contour)
    return contour[:count]


@kernel
def _roll_wheel(inside: NDArray[np.bool_], start_x: int, start_y: int, touched: Points) -> int:
    """Fill `touched` as far as it has room, less the margin, and return the length of the border."""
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
                touched[count, 0], touched[count, 1] = x - 1, y - 1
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
