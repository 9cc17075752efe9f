"""Step 4: cut an outlined object's patch from the strip, and compute its features."""

from typing import NamedTuple

import cv2
import numpy as np

from orsis.features.paper_geometry import pixels_within
from orsis.features.vector import Features
from orsis.location.integrity.strip import SeenStrip
from orsis.location.tracers import thread_hull
from orsis.model.defect import DefectKind
from orsis.model.geometry import Box, Outline, Points
from orsis.model.image import Picture

MIN_PATCH_PX, MAX_PATCH_PX = 128, 256  # of the picture that is kept of a defect
MEASURED_PX = 128  # the moments of a larger object are those of a part, which bounds its time
PATCH_MARGIN_PX = 16


class Measured(NamedTuple):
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
    if max(box.width, box.height) > MEASURED_PX and cv2.pointPolygonTest(outline.contour, (x, y), False) < 0:
        x, y = outline.contour[np.square(outline.contour - np.array([x, y])).sum(axis=1).argmin()].tolist()
    return x, y


def measure(picture: Picture, strip: SeenStrip, outline: Outline, kind: DefectKind, patch_px: int) -> Measured:
    """Measure an outline, which may reach beyond the picture, in a patch of at least `patch_px` each way."""
    hull = thread_hull(outline.contour)
    # A texture region ends where the strip or a segment does, so its shape says nothing. One block stands for it.
    texture = kind is DefectKind.TEXTURE
    telling = _block_of(outline, picture.box, patch_px) if texture else outline
    x, y = focus(telling)
    patch_box = _patch_box(picture.box, strip, telling.box, x, y, max(patch_px, MIN_PATCH_PX))
    patch = picture.cropped(patch_box)
    local = telling.shifted(-patch_box.x, -patch_box.y)
    sides = _sides(telling.box, patch_px, max(patch_px, MEASURED_PX))
    part = _centred(x - patch_box.x, y - patch_box.y, *sides, patch.box)
    features = Features.measured(patch, local, telling.contour if texture else hull, part)
    area_px = pixels_within(outline.contour) if texture else round(features["area_px"])
    return Measured(hull, area_px, features, patch, patch_box)


def _block_of(region: Outline, frame: Box, side_px: int) -> Outline:
    x, y = focus(region)
    block = Box(x - side_px // 2, y - side_px // 2, side_px, side_px)
    return Outline.of_box(block.intersection(region.box).intersection(frame))


def _patch_box(frame: Box, strip: SeenStrip, box: Box, x: int, y: int, least_px: int) -> Box:
    """Round an object's `focus`, moved as little as it takes to lie on the strip."""
    around = _centred(x, y, *_sides(box, least_px, MAX_PATCH_PX), frame)
    left, right = strip.edges(around)
    left, right = max(min(left, box.x), 0), min(max(right, box.right), frame.width)
    return _centred(x, y, around.width, around.height, Box(left, 0, right - left, frame.height))


def _sides(box: Box, least_px: int, most_px: int) -> tuple[int, int]:
    margins = 2 * PATCH_MARGIN_PX
    return min(max(box.width + margins, least_px), most_px), min(max(box.height + margins, least_px), most_px)


def _centred(x: int, y: int, width: int, height: int, within: Box) -> Box:
    """A box of this size round the point, moved and if need be cut to lie `within`."""
    width, height = min(width, within.width), min(height, within.height)
    left = max(min(x - width // 2, within.right - width), within.x)
    return Box(left, max(min(y - height // 2, within.bottom - height), within.y), width, height)
