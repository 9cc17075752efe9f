"""The least-squares line through log-log points."""

import math
from collections.abc import Sequence
from typing import NamedTuple


class Line(NamedTuple):
    slope: float
    intercept: float
    slope_error: float


def fit_line(x: Sequence[float], y: Sequence[float], weights: Sequence[float] | None = None) -> Line | None:
    """None unless two `x` differ. The points are few, and plain Python is then quicker than numpy."""
    if len(x) < 2 or max(x) - min(x) < 1e-9:
        return None
    points = list(zip(x, y, weights or [1.0] * len(x), strict=True))
    total = mean_x = mean_y = xx = xy = yy = 0.0
    for a, b, weight in points:
        total += weight
        mean_x += weight * a
        mean_y += weight * b
    mean_x, mean_y = mean_x / total, mean_y / total
    for a, b, weight in points:
        xx += weight * (a - mean_x) * (a - mean_x)
        xy += weight * (a - mean_x) * (b - mean_y)
        yy += weight * (b - mean_y) * (b - mean_y)
    slope = xy / xx
    return Line(slope, mean_y - slope * mean_x, math.sqrt(max(yy - slope * xy, 0.0) / (max(len(x) - 2, 1) * xx)))
