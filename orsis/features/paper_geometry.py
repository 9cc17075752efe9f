"""The geometrical features of the surface-inspection paper's Appendix II, from an object's outline."""

import math
from typing import NamedTuple

import numpy as np

from orsis.kernels import kernel
from orsis.model.geometry import Points

# An outline runs through the centres of the border pixels, half a pixel inside the object's true edge.
_RIM_PX = 0.5


class Geometry(NamedTuple):
    """The fields are feature names."""

    area_px: float
    perimeter_px: float
    convexity: float  # the paper's S / P²: 1/16 for a square, and near 0 for a crack
    infill: float  # the share of the convex hull that the object fills
    min_radius_px: float
    max_radius_px: float
    radius_ratio: float


def measure_geometry(contour: Points, hull: Points) -> Geometry:
    """The size and shape of the object within `contour`. Radii run from its centre of area to its edge."""
    return Geometry(*geometry(np.array(contour, np.int32, order="C"), np.array(hull, np.int32, order="C")))


@kernel
def geometry(contour: Points, hull: Points) -> tuple[float, float, float, float, float, float, float]:
    """The fields of `Geometry`, for kernels."""
    area, length, nearest, farthest, _ = _measure_polygon(contour)
    perimeter = length + 8 * _RIM_PX
    nearest, farthest = nearest + _RIM_PX, farthest + _RIM_PX
    infill = min(area / _measure_polygon(hull)[0], 1.0)
    return area, perimeter, area / perimeter**2, infill, nearest, farthest, farthest / nearest


def pixels_within(contour: Points) -> int:
    """The number of pixels on or inside a closed polygon, by Pick's theorem."""
    return round(_walk(contour)[0])


def pixel_by_pixel(contour: Points) -> Points:
    """A closed polygon with every pixel of its sides filled in, as the contour tracer gives it."""
    if _walk(contour)[-1] <= 1:
        return contour
    closed = np.concatenate([contour, contour[:1]])
    reached = np.concatenate([[0], np.abs(closed[1:] - contour).max(axis=1).cumsum()])
    steps = np.arange(reached[-1])
    return np.rint(np.column_stack([np.interp(steps, reached, axis) for axis in closed.T])).astype(np.int32)


def _walk(contour: Points) -> tuple[float, float, float, float, int]:
    return _measure_polygon(np.array(contour, np.int32, order="C"))


@kernel
def _measure_polygon(points: Points) -> tuple[float, float, float, float, int]:
    """Pixels within, length, the least and greatest distance from the centre, and the longest step along an axis."""
    count = len(points)
    twice_area = length = area_x = area_y = line_x = line_y = 0.0
    on_border = longest = 0
    left, top = points[0, 0], points[0, 1]  # counting from here keeps the products exact far down a coil
    for index in range(count):
        x0, y0 = points[index - 1, 0] - left, points[index - 1, 1] - top
        x1, y1 = points[index, 0] - left, points[index, 1] - top
        cross = float(x0 * y1 - x1 * y0)
        side = math.sqrt((x1 - x0) * (x1 - x0) + (y1 - y0) * (y1 - y0))
        twice_area += cross
        area_x += (x0 + x1) * cross / 6
        area_y += (y0 + y1) * cross / 6
        length += side
        line_x += (x0 + x1) * side / 2
        line_y += (y0 + y1) * side / 2
        step = max(abs(x1 - x0), abs(y1 - y0))
        longest = max(longest, step)
        on_border += step if step <= 1 else math.gcd(x1 - x0, y1 - y0)

    # The rim has weight too, which gives a centre to a line that encloses nothing.
    turn = 1.0 if twice_area >= 0 else -1.0
    weight = max(abs(twice_area) / 2 + _RIM_PX * length, 1e-9)
    centre_x, centre_y = (turn * area_x + _RIM_PX * line_x) / weight, (turn * area_y + _RIM_PX * line_y) / weight

    nearest, farthest = math.inf, 0.0
    for index in range(count):
        x, y = points[index, 0] - left - centre_x, points[index, 1] - top - centre_y
        dx, dy = points[index - 1, 0] - points[index, 0], points[index - 1, 1] - points[index, 1]
        along = min(max(-(x * dx + y * dy) / max(dx * dx + dy * dy, 1), 0.0), 1.0)
        farthest = max(farthest, x * x + y * y)
        x, y = x + along * dx, y + along * dy
        nearest = min(nearest, x * x + y * y)
    return (abs(twice_area) + on_border) / 2 + 1, length, math.sqrt(nearest), math.sqrt(farthest), longest
