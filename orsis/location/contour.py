"""The wheel contour tracer of the surface-inspection paper's Appendix I."""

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
    # The margin gives the wheel room where the object touches the border.
    padded = np.zeros((mask.shape[0] + 2, mask.shape[1] + 2), np.bool_)
    np.not_equal(mask, 0, out=padded[1:-1, 1:-1])
    y, x = divmod(int(padded.argmax()), padded.shape[1])
    if not padded[y, x]:
        return np.empty((0, 2), np.int32)
    contour = np.empty((4 * sum(padded.shape), 2), np.int32)
    count = _roll_wheel(padded, x, y, contour)
    if count > len(contour):
        contour = np.empty((count, 2), np.int32)
        _roll_wheel(padded, x, y, contour)
    return contour[:count] - np.int32(1)


@kernel
def _roll_wheel(inside: NDArray[np.bool_], start_x: int, start_y: int, touched: Points) -> int:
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
