"""The thread convex hull of the surface-inspection paper's Appendix I."""

import numpy as np

from orsis.kernels import kernel
from orsis.model.geometry import Points


def thread_hull(contour: Points) -> Points:
    """The corners of the convex hull of `contour`, from its first pixel in reading order and down its left side.

    A thread is tied to the object and pulled taut round it, and catches on each corner. Only the outermost points of
    a row can catch it, so the walk goes down the left ones and up the right ones. Its cost is linear in the border's
    length, and it holds for a border that touches itself and for the joined borders of several fragments.

    >>> thread_hull(np.array([[0, 0], [0, 4], [1, 1], [4, 0]], np.int32)).tolist()
    [[0, 0], [0, 4], [4, 0]]
    """
    points = np.array(contour, np.int32, order="C").reshape(-1, 2)
    if not len(points):
        return points
    rows = points[:, 1]
    top = int(rows.min())
    height = int(rows.max()) - top + 1
    reach = np.empty((height, 2), np.int32)
    corners = np.empty((2 * height, 2), np.int32)
    return corners[: _pull_thread(points, top, reach, corners)].copy()


@kernel
def _pull_thread(points: Points, top: int, reach: Points, corners: Points) -> int:
    """Fill `corners` and return their number. `reach` is room for each row's leftmost and rightmost column."""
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
    return count - 1 if closed else count
