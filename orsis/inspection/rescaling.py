"""Strip at another scale than was taught. Its surface is searched and measured on a resampled copy."""

from dataclasses import dataclass

import cv2
import numpy as np

from orsis.inspection.bands import Band
from orsis.location.detection import Detection
from orsis.location.grid import CELL_PX
from orsis.location.integrity.check import binned_view
from orsis.location.integrity.strip import SeenStrip
from orsis.model.defect import Uninspected
from orsis.model.errors import OrsisError
from orsis.model.geometry import Box, Outline, Scale
from orsis.model.image import Picture, Pixels

SAME_SCALE = 0.03  # a smaller difference is within what classes vary by, and not worth the blur of resampling
MAX_FACTOR = 8.0  # beyond it, what was taught cannot be seen in these pixels, or the scale is mistyped


@dataclass(frozen=True)
class Rescaling:
    """How many new pixels one pixel spans, in the order of a `Scale`. It is false when it changes nothing."""

    along: float = 1.0
    across: float = 1.0

    @classmethod
    def between(cls, scale: Scale | None, taught: Scale | None) -> "Rescaling":
        if scale is None or taught is None:
            return cls()
        factors = (scale.along_mm / taught.along_mm, scale.across_mm / taught.across_mm)
        if not all(1 / MAX_FACTOR <= factor <= MAX_FACTOR for factor in factors):
            raise OrsisError(
                f"a pixel of {scale.along_mm:g} by {scale.across_mm:g} mm differs more than {MAX_FACTOR:g} times "
                f"from the {taught.along_mm:g} by {taught.across_mm:g} mm that was taught"
            )
        return cls(*(1.0 if abs(factor - 1) <= SAME_SCALE else factor for factor in factors))

    @classmethod
    def onto(cls, frame: Box, other: Box) -> "Rescaling":
        """The one that makes a picture of one size into one of the other."""
        return cls(other.height / frame.height, other.width / frame.width)

    def __bool__(self) -> bool:
        return (self.along, self.across) != (1, 1)

    def pixels(self, pixels: Pixels) -> Pixels:
        if not self:
            return pixels
        size = max(round(pixels.shape[1] * self.across), 1), max(round(len(pixels) * self.along), 1)
        return cv2.resize(
            pixels, size, interpolation=cv2.INTER_AREA if self.along * self.across < 1 else cv2.INTER_LINEAR
        )

    def outline(self, outline: Outline) -> Outline:
        return Outline.through(np.rint((outline.contour + 0.5) * (self.across, self.along) - 0.5)) if self else outline

    def box(self, box: Box, within: Box) -> Box:
        """The same place, at least one pixel large, and cut to `within`."""
        left = min(max(round(box.x * self.across), within.x), within.right - 1)
        top = min(max(round(box.y * self.along), within.y), within.bottom - 1)
        right, bottom = max(round(box.right * self.across), left + 1), max(round(box.bottom * self.along), top + 1)
        return Box.between(left, top, right, bottom).intersection(within)

    def detection(self, found: Detection, within: Box) -> Detection:
        box = self.box(found.box, within)
        shares = cv2.resize(found.mask * np.uint8(255), (box.width, box.height), interpolation=cv2.INTER_AREA)
        above, below = (
            span and (int(span[0] * self.across), round(span[1] * self.across)) for span in (found.above, found.below)
        )
        # What is thinner than a new pixel keeps that pixel.
        return found._replace(box=box, mask=(shares > 0).view(np.uint8), above=above, below=below)


def at_taught_scale(band: Band, strip: SeenStrip, taught: Scale | None) -> tuple[Band, SeenStrip]:
    """The band and its strip in pixels of the `taught` size; the same objects if they have that size."""
    rescaling = Rescaling.between(band.picture.scale, taught)
    if not rescaling:
        return band, strip
    picture = Picture(rescaling.pixels(band.picture.pixels), band.picture.bit_depth, taught)
    frame = picture.box
    rescaling = Rescaling.onto(band.picture.box, frame)
    scaled = Band(picture, rescaling.box(band.core, frame))
    view = scaled.view
    lines = (np.arange(view.y, view.bottom, CELL_PX) + CELL_PX / 2) / rescaling.along
    rows = np.clip((lines - strip.view.y) // CELL_PX, 0, len(strip.left) - 1).astype(np.intp)
    # Resampling spreads the edge over a pixel more.
    left, right = strip.left[rows], strip.right[rows]
    left = np.where(left > 0, np.ceil(left * rescaling.across) + 1, 0)
    right = np.where(right < band.core.width, np.floor(right * rescaling.across) - 1, frame.width)
    return scaled, SeenStrip(
        view,
        *binned_view(picture, view),
        np.minimum(left, frame.width).astype(np.int32),
        np.maximum(right, 0).astype(np.int32),
        tuple(Uninspected(rescaling.box(part.box, frame), part.reason) for part in strip.blind),
        tuple(rescaling.detection(found, frame) for found in strip.detections),
    )
