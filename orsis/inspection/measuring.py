"""Step 4: cut an outlined object's patch from the strip, and compute its features."""

from dataclasses import dataclass

import cv2
import numpy as np

from orsis.features.paper_geometry import pixels_within
from orsis.features.vector import Features
from orsis.location.integrity.strip import Strip
from orsis.location.tracers import thread_hull
from orsis.model.defect import DefectKind
from orsis.model.geometry import Box, Outline, Points
from orsis.model.image import Picture

MAX_PATCH_PX = 256  # a larger object is measured on a part, which bounds the time for a defect
PATCH_MARGIN_PX = 16


@dataclass(frozen=True, eq=False)
class Measured:
    """An object before it is named, in the pixels of its picture."""

    hull: Points
    area_px: int
    features: Features
    patch: Picture
    patch_box: Box


def focus(outline: Outline) -> tuple[int, int]:
    """The middle of an object's patch: that of its box, or for a large object that misses it, its nearest point."""
    box = outline.box
    x, y = box.x + box.width // 2, box.y + box.height // 2
    if max(box.width, box.height) > MAX_PATCH_PX and cv2.pointPolygonTest(outline.contour, (x, y), False) < 0:
        x, y = outline.contour[np.square(outline.contour - np.array([x, y])).sum(axis=1).argmin()].tolist()
    return x, y


def measure(picture: Picture, strip: Strip, outline: Outline, kind: DefectKind, patch_px: int) -> Measured:
    """Measure an outline, which may reach beyond the picture, in a patch of at least `patch_px` each way."""
    hull = thread_hull(outline.contour)
    # A texture region ends where the strip or a segment does, so its shape says nothing. One block stands for it.
    texture = kind is DefectKind.TEXTURE
    telling = _block_of(outline, picture.box, patch_px) if texture else outline
    patch_box = _patch_box(picture.box, strip, telling, patch_px)
    patch = picture.cropped(patch_box)
    local = telling.shifted(-patch_box.x, -patch_box.y)
    features = Features.measured(patch, local, telling.contour if texture else hull)
    area_px = pixels_within(outline.contour) if texture else round(features["area_px"])
    return Measured(hull, area_px, features, patch, patch_box)


def _block_of(region: Outline, frame: Box, side_px: int) -> Outline:
    x, y = focus(region)
    block = Box(x - side_px // 2, y - side_px // 2, side_px, side_px)
    return Outline.of_box(block.intersection(region.box).intersection(frame))


def _patch_box(frame: Box, strip: Strip, outline: Outline, least_px: int) -> Box:
    """Round the object, moved as little as it takes to lie on the strip."""
    box = outline.box
    x, y = focus(outline)
    width, height = (min(max(side + 2 * PATCH_MARGIN_PX, least_px), MAX_PATCH_PX) for side in (box.width, box.height))
    top = max(min(y - height // 2, frame.height - height), 0)
    left, right = strip.edges(Box(0, top, 1, height))
    left, right = max(min(left, box.x), 0), min(max(right, box.right), frame.width)
    first = max(min(x - width // 2, right - width), left)
    return Box(first, top, width, height).intersection(Box.between(left, 0, right, frame.height))
