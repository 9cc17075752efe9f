"""Boxes, outlines and scale. `x` runs across the strip and `y` along it, in pixels from 0."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from orsis.model.errors import OrsisError

Points = NDArray[np.int32]
"""Shape (n, 2): one `[x, y]` a row."""

_box = tuple.__new__  # a third of the time that a named tuple's own constructor takes


class Box(NamedTuple):
    """An upright rectangle. `right` and `bottom` lie just outside it."""

    x: int
    y: int
    width: int
    height: int

    @classmethod
    def between(cls, left: int, top: int, right: int, bottom: int) -> "Box":
        width, height = int(right - left) if right > left else 0, int(bottom - top) if bottom > top else 0
        return _box(cls, (int(left), int(top), width, height))

    @classmethod
    def around(cls, points: Points) -> "Box":
        (left, top), (right, bottom) = points.min(axis=0).tolist(), points.max(axis=0).tolist()
        return cls(left, top, right - left + 1, bottom - top + 1)

    @property
    def right(self) -> int:
        return self.x + self.width

    @property
    def bottom(self) -> int:
        return self.y + self.height

    @property
    def area_px(self) -> int:
        return self.width * self.height

    @property
    def slices(self) -> tuple[slice, slice]:
        """The index of this box in a `[row, column]` array."""
        x, y, width, height = self
        return slice(y, y + height), slice(x, x + width)

    def shifted(self, dx: int, dy: int) -> "Box":
        x, y, width, height = self
        return _box(Box, (x + dx, y + dy, width, height))

    def grown(self, margin_px: int) -> "Box":
        return Box(self.x - margin_px, self.y - margin_px, self.width + 2 * margin_px, self.height + 2 * margin_px)

    def intersection(self, other: "Box") -> "Box":
        """The shared part; its area is 0 when there is none."""
        (x, y, width, height), (u, v, other_width, other_height) = self, other
        left, top = x if x > u else u, y if y > v else v
        width, height = min(x + width, u + other_width) - left, min(y + height, v + other_height) - top
        return _box(Box, (left, top, width if width > 0 else 0, height if height > 0 else 0))

    def union(self, other: "Box") -> "Box":
        left, top = min(self.x, other.x), min(self.y, other.y)
        return Box.between(left, top, max(self.right, other.right), max(self.bottom, other.bottom))

    def overlap(self, other: "Box") -> float:
        """Intersection over union, from 0 to 1."""
        shared = self.intersection(other).area_px
        return shared / max(self.area_px + other.area_px - shared, 1)


@dataclass(frozen=True, eq=False)
class Outline:
    """A closed polygon through the centres of an object's border pixels."""

    contour: Points
    box: Box

    @classmethod
    def through(cls, points: Points) -> "Outline":
        contour = np.ascontiguousarray(points, np.int32).reshape(-1, 2)
        return cls(contour, Box.around(contour))

    @classmethod
    def of_box(cls, box: Box) -> "Outline":
        right, bottom = box.right - 1, box.bottom - 1
        return cls(np.array([[box.x, box.y], [right, box.y], [right, bottom], [box.x, bottom]], np.int32), box)

    def shifted(self, dx: int, dy: int) -> "Outline":
        return Outline(self.contour + np.array([dx, dy], np.int32), self.box.shifted(dx, dy))


@dataclass(frozen=True)
class Scale:
    """The size of one pixel on the strip."""

    along_mm: float
    across_mm: float

    def __post_init__(self) -> None:
        if not all(math.isfinite(size) and size > 0 for size in (self.along_mm, self.across_mm)):
            raise OrsisError(f"millimetres a pixel must be above zero, not {self.along_mm} by {self.across_mm}")

    def size_mm(self, box: Box) -> tuple[float, float]:
        """Along and across the strip."""
        return box.height * self.along_mm, box.width * self.across_mm

    def area_mm2(self, area_px: float) -> float:
        return area_px * self.along_mm * self.across_mm
