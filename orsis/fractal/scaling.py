"""From log-log points to a dimension: the least-squares line, and whether the points show a scaling range."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from orsis.fractal.inputs import Array, Floats
from orsis.model.errors import OrsisError


class FittedLine(NamedTuple):
    slope: float
    intercept: float
    slope_error: float


def fit_line(x: Sequence[float], y: Sequence[float], weights: Sequence[float] | None = None) -> FittedLine | None:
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
    return FittedLine(slope, mean_y - slope * mean_x, math.sqrt(max(yy - slope * xy, 0.0) / (max(len(x) - 2, 1) * xx)))


# A power law needs this many points, whose sizes span at least this factor. Any two points lie on a line.
_MIN_POINTS = 3
_MIN_SPAN = 2.0
# In dimensions: the finer and the coarser half of the fit may differ by this much. Surfaces of known dimension,
# 100 pixels square, seldom differ by more.
_MAX_BEND = 0.6
# In dimensions. Beyond this standard error the points are scattered, not in line.
_MAX_ERROR = 0.2
# In dimensions: how far past what is possible an estimate may stray by chance.
_MAX_EXCESS = 0.2


@dataclass(frozen=True, eq=False)
class Estimate:
    """A dimension and its evidence: the points (x, y), and the line y = intercept + slope·x through the `fitted`.

    `x` is ln(1 / size), in pixels or the points' own unit. `standard_error` is that of the line's slope, as a
    dimension: it leaves out the method's bias. `note` says why there is no scaling range, and is otherwise empty.
    """

    method: str
    dimension: float
    standard_error: float
    slope: float
    intercept: float
    x: Floats
    y: Floats
    fitted: NDArray[np.bool_]
    x_label: str
    y_label: str
    note: str = ""

    @classmethod
    def without_points(cls, method: str, dimension: float, note: str) -> "Estimate":
        """For data whose dimension is plain, and which has no log-log points."""
        return cls(method, dimension, 0.0, 0.0, 0.0, np.empty(0), np.empty(0), np.empty(0, bool), "", "", note)

    @property
    def has_scaling_range(self) -> bool:
        return not self.note

    @property
    def fit_range(self) -> tuple[float, float]:
        """The least and the greatest size fitted; zeros if there are no points."""
        x = self.x[self.fitted]
        return (math.exp(-x.max()), math.exp(-x.min())) if x.size else (0.0, 0.0)


@dataclass(frozen=True, eq=False)
class Scaling:
    """What a method measured: a `quantity` at each size. The dimension is offset + gain·slope over ln(1 / size)."""

    size_name: str
    sizes: Array
    quantity: str
    values: Floats
    fitted: NDArray[np.bool_] | bool = True
    weights: Floats | float = 1.0
    offset: float = 0.0
    gain: float = 1.0

    def estimate(self, method: str, least: float, most: float, clip: bool = True) -> Estimate:
        """`least` and `most` are the dimensions that the data can have; with `clip`, the answer keeps to them."""
        usable = (self.sizes > 0) & (self.values > 0)
        x, y = -np.log(self.sizes[usable]), np.log(self.values[usable])
        fitted = np.broadcast_to(self.fitted, usable.shape)[usable]
        points = np.stack([x, y, np.broadcast_to(self.weights, usable.shape)[usable]])[:, fitted]
        points = points[:, np.argsort(points[0])]
        line = fit_line(*points.tolist())
        if line is None:
            raise OrsisError(f"the data is too small or too regular for {method}: it shows fewer than two scales")
        dimension = self.offset + self.gain * line.slope
        note = self._why_no_scaling_range(points, line)
        if not note and not least - _MAX_EXCESS <= dimension <= most + _MAX_EXCESS:
            note = f"the slope gives {dimension:.2f}, outside the possible {least:g} to {most:g}"
        return Estimate(
            method,
            float(min(max(dimension, least), most)) if clip else dimension,
            abs(self.gain) * line.slope_error,
            line.slope,
            line.intercept,
            x,
            y,
            fitted,
            f"ln(1 / {self.size_name})",
            f"ln({self.quantity})",
            note,
        )

    def _why_no_scaling_range(self, points: Floats, line: FittedLine) -> str:
        count = points.shape[1]
        if count < _MIN_POINTS or np.ptp(points[0]) < math.log(_MIN_SPAN):
            return "the data spans too few scales"
        if abs(self.gain) * line.slope_error > _MAX_ERROR:
            return "the log-log points do not lie on a line"
        coarse, fine = (
            fit_line(*points[:, : count // 2 + 1].tolist()),
            fit_line(*points[:, -(count // 2 + 1) :].tolist()),
        )
        if coarse and fine and abs(self.gain * (coarse.slope - fine.slope)) > _MAX_BEND:
            first, second = (self.offset + self.gain * half.slope for half in (coarse, fine))
            return f"the log-log points bend: coarse scales give {first:.2f} and fine ones {second:.2f}"
        return ""


def log_steps(first: float, last: float, steps_an_octave: int = 2) -> NDArray[np.int64]:
    """Distinct whole numbers from `first` up to `last`, evenly spaced in their logarithm."""
    steps = np.arange(math.floor(steps_an_octave * math.log2(max(last, first / 2) / first) + 1e-9) + 1)
    return np.unique(np.rint(first * 2 ** (steps / steps_an_octave)).astype(np.int64))
