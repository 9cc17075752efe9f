"""From a camera's pixels to the line's millimetres. `messages` explains track and frame millimetres."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from orsis.model.geometry import Points, Scale


class Span(NamedTuple):
    """A length in millimetres, across or along the line."""

    start: float
    end: float

    @property
    def length(self) -> float:
        return self.end - self.start

    def shared(self, other: "Span") -> float:
        """The length that both cover; minus the distance between them if there is none."""
        return min(self.end, other.end) - max(self.start, other.start)

    def union(self, other: "Span") -> "Span":
        return Span(min(self.start, other.start), max(self.end, other.end))


@dataclass(frozen=True)
class Mounting:
    """Where a camera looks. Its lines count from the start of the service."""

    name: str
    side: str
    scale: Scale
    offset_across_mm: float = 0.0
    offset_along_mm: float = 0.0  # downstream of the first camera
    operator_first: bool = True  # column 0 is on the operator's side

    def track_mm(self, line: int) -> float:
        return line * self.scale.along_mm - self.offset_along_mm

    def line_at(self, track_mm: float) -> int:
        return round((track_mm + self.offset_along_mm) / self.scale.along_mm)

    def along(self, first_line: int, end_line: int) -> Span:
        return Span(self.track_mm(first_line), self.track_mm(end_line))

    def across(self, left_px: int, right_px: int, width_px: int) -> Span:
        if not self.operator_first:
            left_px, right_px = width_px - right_px, width_px - left_px
        return Span(*(self.offset_across_mm + column * self.scale.across_mm for column in (left_px, right_px)))

    def on_line(self, points: Points, first_line: int, width_px: int) -> NDArray[np.float64]:
        """Pixel centres as `[frame mm, track m]`, their `y` counting from `first_line`."""
        x, y = points.T + 0.5
        across = self.offset_across_mm + (x if self.operator_first else width_px - x) * self.scale.across_mm
        return np.stack([across, (self.track_mm(first_line) + y * self.scale.along_mm) / 1000], axis=1)
