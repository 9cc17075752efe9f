"""Step 4: cut an outlined object's patch from the strip, tell its kind and compute its features."""

from dataclasses import dataclass

import cv2
import numpy as np
from numpy.typing import NDArray

from orsis.features.paper_geometry import pixels_within
from orsis.features.vector import Features
from orsis.knowledge.recogniser import Recogniser
from orsis.location.grid import CELL_PX
from orsis.location.hull import thread_hull
from orsis.model.defect import DefectKind
from orsis.model.geometry import Box, Outline, Points
from orsis.model.image import Picture

MAX_PATCH_PX = 256  # a larger object is measured on a part, which bounds the time for a defect
PATCH_MARGIN_PX = 16


@dataclass(frozen=True, eq=False)
class Lines:
    """Lines of strip, with its edges."""

    picture: Picture
    left: NDArray[np.int32]  # the strip's first column, for each row of cells from `top`
    right: NDArray[np.int32]
    top: int = 0

    def edges(self, box: Box) -> tuple[int, int]:
        """The columns between which there is strip all along this box."""
        first = min(max((box.y - self.top) // CELL_PX, 0), len(self.left) - 1)
        rows = slice(first, max((box.bottom - 1 - self.top) // CELL_PX, first) + 1)
        return int(self.left[rows].max()), int(self.right[rows].min())


@dataclass(frozen=True, eq=False)
class Measured:
    """An object before it is named, in the pixels of its `Lines`."""

    kind: DefectKind
    outline: Outline
    hull: Points
    area_px: int
    features: Features
    patch: Picture
    patch_box: Box
    strip_edges: tuple[int, int]


def focus(outline: Outline) -> tuple[int, int]:
    """The middle of an object's patch: that of its box, or for a large object that misses it, its nearest point."""
    box = outline.box
    x, y = box.x + box.width // 2, box.y + box.height // 2
    if max(box.width, box.height) > MAX_PATCH_PX and cv2.pointPolygonTest(outline.contour, (x, y), False) < 0:
        x, y = outline.contour[np.square(outline.contour - np.array([x, y])).sum(axis=1).argmin()].tolist()
    return x, y


def measure(
    lines: Lines,
    outline: Outline,
    recogniser: Recogniser,
    kind: DefectKind,
) -> Measured:
    """Measure an outline that may reach beyond `lines`."""
    edges, hull = lines.edges(outline.box), thread_hull(outline.contour)
    # A texture region ends where the strip or a segment does, so its shape says nothing. One block stands for it.
    texture = kind is DefectKind.TEXTURE
    telling = _block_of(outline, lines, recogniser.patch_px) if texture else outline
    patch_box = _patch_box(lines, telling, recogniser.patch_px)
    patch = lines.picture.cropped(patch_box)
    local = telling.shifted(-patch_box.x, -patch_box.y)
    features = Features.measured(patch, local, telling.contour if texture else hull)
    area_px = pixels_within(outline.contour)
    return Measured(kind, outline, hull, area_px, features, patch, patch_box, edges)


def _block_of(region: Outline, lines: Lines, side_px: int) -> Outline:
    x, y = focus(region)
    block = Box(x - side_px // 2, y - side_px // 2, side_px, side_px)
    return Outline.of_box(block.intersection(region.box).intersection(lines.picture.box))


def _patch_box(lines: Lines, outline: Outline, least_px: int) -> Box:
    """Round the object, moved as little as it takes to lie on the strip."""
    box, frame = outline.box, lines.picture.box
    x, y = focus(outline)
    width, height = (min(max(side + 2 * PATCH_MARGIN_PX, least_px), MAX_PATCH_PX) for side in (box.width, box.height))
    top = max(min(y - height // 2, frame.height - height), 0)
    left, right = lines.edges(Box(0, top, 1, height))
    left, right = max(min(left, box.x), 0), min(max(right, box.right), frame.width)
    first = max(min(x - width // 2, right - width), left)
    return Box(first, top, width, height).intersection(Box.between(left, 0, right, frame.height))
