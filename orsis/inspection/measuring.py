"""Step 4: cut an outlined object's patch from the strip, tell its kind and compute its features."""

from dataclasses import dataclass

import cv2
import numpy as np
from numpy.typing import NDArray

from orsis.features.paper_geometry import pixels_within
from orsis.features.vector import Features, patch_mask
from orsis.knowledge.recogniser import Recogniser
from orsis.location.grid import CELL_PX, PLACE_PX
from orsis.location.hull import thread_hull
from orsis.location.screen import Screened
from orsis.model.defect import DefectKind
from orsis.model.geometry import Box, Outline, Points
from orsis.model.image import Picture

MAX_PATCH_PX = 256  # a larger object is measured on a part, which bounds the time for a defect
PATCH_MARGIN_PX = 16

# Through a hole the camera sees the dark beyond the strip, and the light falls at once at its rim.
THROUGH_FRACTION = 0.25  # of the surface's light
RIM_FRACTION = 0.6
HOLE_CONTRAST = -0.5  # log ratio: an object whose darkest tenth is lighter needs no closer look
MIN_HOLE_PX = 20
HOLE_CORE_FRACTION = 0.65  # of what is darker than the rim must be that dark
EDGE_TOUCH_PX = 4
MIN_BREAK_PX = 6  # inwards from the edge


@dataclass(frozen=True, eq=False)
class Lines:
    """Lines of strip, with its edges."""

    picture: Picture
    left: NDArray[np.int32]  # the strip's first column, for each row of cells from `top`
    right: NDArray[np.int32]
    top: int = 0

    @classmethod
    def of(cls, picture: Picture, screened: Screened, top: int = 0) -> "Lines":
        right = np.minimum(screened.right * PLACE_PX, picture.box.width)
        return cls(picture, screened.left * PLACE_PX, right, top)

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
    *,
    texture: bool = False,
    kind: DefectKind | None = None,
) -> Measured:
    """Measure an outline that may reach beyond `lines`."""
    edges, hull = lines.edges(outline.box), thread_hull(outline.contour)
    # A texture region ends where the strip or a segment does, so its shape says nothing. One block stands for it.
    texture = texture or kind is DefectKind.TEXTURE
    telling = _block_of(outline, lines, recogniser.patch_px) if texture else outline
    patch_box = _patch_box(lines, telling, recogniser.patch_px)
    patch = lines.picture.cropped(patch_box)
    local = telling.shifted(-patch_box.x, -patch_box.y)
    mask = patch_mask(patch, local)
    features = Features.measured(patch, local, telling.contour if texture else hull)
    if kind is None:
        at_edge = (edges[0] > 0 and outline.box.x <= edges[0] + EDGE_TOUCH_PX) or (
            edges[1] < lines.picture.box.width and outline.box.right >= edges[1] - EDGE_TOUCH_PX
        )
        dark = at_edge or features["darkest"] < HOLE_CONTRAST or outline.box.area_px > patch_box.area_px
        kind = DefectKind.TEXTURE if texture else _kind(patch, mask, local.box, at_edge) if dark else DefectKind.OBJECT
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


def _kind(patch: Picture, mask: NDArray[np.uint8], box: Box, at_edge: bool) -> DefectKind:
    near = box.intersection(patch.box).slices
    inside = patch.pixels[near][mask[near].view(np.bool_)]
    outside = patch.pixels[::4, ::4][mask[::4, ::4] == 0]
    # A hole that fills its patch has no surface to compare with, so it is compared with a dim one.
    surface = float(np.sort(outside)[outside.size // 2]) if outside.size else 0.2 * patch.white
    dark = np.count_nonzero(inside < RIM_FRACTION * surface)
    if dark < MIN_HOLE_PX:
        return DefectKind.OBJECT
    through = np.count_nonzero(inside < THROUGH_FRACTION * surface)
    if at_edge and box.width >= MIN_BREAK_PX and np.count_nonzero(inside < 0.4 * surface) >= MIN_HOLE_PX / 2:
        return DefectKind.EDGE_BREAK
    return DefectKind.HOLE if through >= max(MIN_HOLE_PX, HOLE_CORE_FRACTION * dark) else DefectKind.OBJECT
