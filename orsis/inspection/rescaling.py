"""Strip at another scale than was taught: resampled on the way in, and its findings mapped back on the way out."""

from dataclasses import dataclass, replace

import cv2
import numpy as np

from orsis.model.defect import Defect
from orsis.model.errors import OrsisError
from orsis.model.geometry import Box, Outline, Points, Scale
from orsis.model.image import Picture, Pixels

SAME_SCALE = 0.03  # a smaller difference is within what classes vary by, and not worth the blur of resampling
MAX_FACTOR = 8.0  # beyond it, what was taught cannot be seen in these pixels, or the scale is mistyped


@dataclass(frozen=True)
class Rescaling:
    """How many taught pixels one pixel of the strip spans."""

    across: float = 1.0
    along: float = 1.0

    @classmethod
    def between(cls, scale: Scale | None, taught: Scale | None) -> "Rescaling":
        if scale is None or taught is None:
            return cls()
        factors = (scale.across_mm / taught.across_mm, scale.along_mm / taught.along_mm)
        if not all(1 / MAX_FACTOR <= factor <= MAX_FACTOR for factor in factors):
            raise OrsisError(
                f"a pixel of {scale.along_mm:g} by {scale.across_mm:g} mm differs more than {MAX_FACTOR:g} times "
                f"from the {taught.along_mm:g} by {taught.across_mm:g} mm that was taught"
            )
        return cls(*(1.0 if abs(factor - 1) <= SAME_SCALE else factor for factor in factors))

    def __bool__(self) -> bool:
        return (self.across, self.along) != (1.0, 1.0)

    def columns(self, count: int) -> int:
        return max(round(count * self.across), 1)

    def pixels(self, pixels: Pixels, rows: int | None = None) -> Pixels:
        rows = max(round(len(pixels) * self.along), 1) if rows is None else rows
        return _resized(pixels, self.columns(pixels.shape[1]), rows) if self else pixels

    def outline(self, outline: Outline) -> Outline:
        return Outline.through(_points(outline.contour, self.across, self.along)) if self else outline

    def box_back(self, box: Box, frame: Box) -> Box:
        """A box of taught pixels in those of the strip, whose `frame` begins at the first line resampled."""
        left, top = min(int(box.x / self.across), frame.width - 1), min(int(box.y / self.along), frame.height - 1)
        right, bottom = max(round(box.right / self.across), left + 1), max(round(box.bottom / self.along), top + 1)
        return Box.between(left, top, right, bottom).shifted(0, frame.y).intersection(frame)

    def defect_back(self, defect: Defect, frame: Box, scale: Scale | None) -> Defect:
        if not self and not frame.y:
            return defect

        def back(points: Points) -> Points:
            inside = np.clip(_points(points, 1 / self.across, 1 / self.along), 0, (frame.width - 1, frame.height - 1))
            return (inside + np.array([0, frame.y])).astype(np.int32)

        patch_box = self.box_back(defect.patch.box.shifted(*defect.patch_origin), frame)
        pixels = _resized(defect.patch.pixels, patch_box.width, patch_box.height)
        left, right = (min(round(edge / self.across), frame.width) for edge in defect.strip_edges)
        return replace(
            defect,
            outline=Outline.through(back(defect.outline.contour)),
            hull=back(defect.hull),
            area_px=max(round(defect.area_px / (self.across * self.along)), 1),
            patch=Picture(pixels, defect.patch.bit_depth, scale, defect.patch.name),
            patch_origin=(patch_box.x, patch_box.y),
            strip_edges=(left, right),
        )


def _points(points: Points, across: float, along: float) -> Points:
    return np.rint((points + 0.5) * (across, along) - 0.5).astype(np.int32)


def _resized(pixels: Pixels, columns: int, rows: int) -> Pixels:
    if pixels.shape == (rows, columns):
        return pixels
    shrinking = rows * columns < pixels.size
    return cv2.resize(pixels, (columns, rows), interpolation=cv2.INTER_AREA if shrinking else cv2.INTER_LINEAR)
