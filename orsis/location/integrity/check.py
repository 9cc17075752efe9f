"""The integrity step on one stretch of lines: all that can be told without the lines before it."""

import math
from collections.abc import Iterable, Iterator

import cv2
import numpy as np

from orsis.imaging.binning import Binned, bin_pixels
from orsis.location.integrity.cells import (
    BIN_PX,
    CELL_BINS,
    CELL_PX,
    Cells,
    Floats,
    Tiles,
    measure_cells,
    measure_tiles,
)
from orsis.location.integrity.cross_lines import block_levels, find_cross_lines
from orsis.location.integrity.edges import Edge, find_edges
from orsis.location.integrity.exposure import MIN_ROWS, blind_areas
from orsis.location.integrity.holes import Opening, find_openings
from orsis.location.integrity.repeats import line_digests
from orsis.location.integrity.strip import Readings, Strip, detection
from orsis.location.pieces import Detection
from orsis.model.defect import DefectKind, Reason, Uninspected
from orsis.model.geometry import Box
from orsis.model.image import Picture, Pixels

MIN_BACKLIGHT = 1.3  # times the light on the strip
MIN_BACKDROP_BINS = 10
MIN_BREAK_BINS = 3  # inwards from the edge
MIN_DEPTH = 0.2  # of its length along the picture's border: what is shallower there may be the edge of the piece
SLIVER_BINS = 12
MIN_LAMP_BINS = 64
MIN_LINE_PX = 384  # a narrower picture is a crop, and a mark across it need not cross the strip
END_LINES = 16  # a line this near to blind lines or to the picture's end is their border


def binned_view(picture: Picture, view: Box) -> tuple[Binned, float]:
    """The `binned` and `white` of a `Strip`."""
    pixels = picture.pixels[view.slices]
    if view.height % CELL_PX or view.width % CELL_PX:
        pixels = cv2.copyMakeBorder(pixels, 0, -view.height % CELL_PX, 0, -view.width % CELL_PX, cv2.BORDER_REFLECT)
    binned = np.empty((pixels.shape[0] // BIN_PX, pixels.shape[1] // BIN_PX), np.uint16)
    return binned, bin_pixels(pixels, picture.white, binned)


def find_strip(picture: Picture, view: Box | None = None) -> Strip:
    """The strip in the lines `view` of `picture`, by default all of them, with its blind parts and its breaches."""
    view = view or picture.box
    pixels = picture.pixels[view.slices]
    binned, white = binned_view(picture, view)
    grey, (rows, width) = white / 255, (binned.shape[0] // CELL_BINS, binned.shape[1])
    cells = measure_cells(binned)
    left, right, profile = find_edges(binned, cells, grey)
    # Before a lit backdrop, edges and holes are sought in the negative.
    dark_field, dark_cells = binned, cells
    if backlit := _as_backlit(binned, cells, profile, white):
        dark_field, dark_cells, left, right = backlit
    # A sliver of backdrop does not tell its level.
    backdrop = max((edge.backdrop for edge in (left, right) if edge.envelope[0] >= MIN_BACKDROP_BINS), default=math.nan)
    first, last = left.surface, width - right.surface
    inner = Box.between(-(-first.max() // CELL_BINS), 0, last.min() // CELL_BINS, rows)
    if not inner.width:
        inner = Box(min(inner.x, width // CELL_BINS - 1), 0, 1, rows)
    columns = CELL_BINS * inner.x, CELL_BINS * inner.right

    blocks, row_levels = block_levels(binned, *columns)
    floor = math.nan if backlit else backdrop
    blind = [
        Uninspected(_in_pixels(box, inner, view), reason)
        for box, reason in blind_areas(binned, cells, blocks, profile, inner, floor, grey)
    ]
    lines = find_cross_lines(pixels, binned, blocks, *columns, grey) if CELL_PX * inner.width >= MIN_LINE_PX else []
    bounds = left.envelope + left.in_view, width - right.envelope - right.in_view
    breaches: list[Detection] = []
    if openings := find_openings(dark_field, dark_cells, *bounds, backdrop, grey):
        levels = picture.white - pixels if backlit else pixels
        kinds = [_kind_of(opening, (left, right), width, lines) for opening in openings]
        breaches, blind = _sort_openings(zip(kinds, openings, strict=True), blind, levels, white / picture.white)
    breaches += _clear_of_ends(lines, blind, view, picture.box)

    tiles = Tiles(*measure_tiles(cells.mean, cells.roughness, first, last))
    return Strip(
        view,
        binned,
        white,
        BIN_PX * first,
        np.minimum(BIN_PX * last, view.width),
        tuple(Uninspected(part.box.shifted(0, view.y), part.reason) for part in blind),
        tuple(breach.shifted(view.y) for breach in breaches),
        Readings((left, right), floor, tiles, row_levels, line_digests(pixels)),
    )


def _as_backlit(binned: Binned, cells: Cells, profile: Floats, white: float) -> tuple[Binned, Cells, Edge, Edge] | None:
    """The negative and its edges, if the backdrop is lit. Both edges must show, as light on one side may be a glare."""
    rows, columns = cells.mean.shape
    middle = cells.mean[rows // 2, columns // 3 : 2 * columns // 3 + 1 : columns // 8 + 1].tolist()
    if min(profile[0], profile[-1]) <= MIN_BACKLIGHT * min(middle):
        return None
    negative = np.uint16(white) - np.minimum(binned, np.uint16(white))
    negative_cells = measure_cells(negative)
    left, right, _ = find_edges(negative, negative_cells, white / 255)
    if min(left.envelope.min(), right.envelope.min()) < 2 * CELL_BINS:
        return None
    return negative, negative_cells, left, right


def _in_pixels(cells: Box, inner: Box, view: Box) -> Box:
    """With the cells round it, which are partly blind. One that reaches an edge goes on to the side of the view."""
    x, y, width, height = (CELL_PX * side for side in cells.grown(1))
    left, right = 0 if cells.x <= inner.x + 1 else x, view.width if cells.right >= inner.right - 1 else x + width
    return Box.between(left, y, right, y + height).intersection(Box(0, 0, view.width, view.height))


def _sort_openings(
    openings: Iterable[tuple[DefectKind | Reason | None, Opening]],
    blind: list[Uninspected],
    levels: Pixels,
    per_bin: float,
) -> tuple[list[Detection], list[Uninspected]]:
    """The holes and edge breaks, and the blind parts with those of the openings that are no such thing."""
    breaches, frame = [], Box(0, 0, levels.shape[1], levels.shape[0])
    for kind, opening in openings:
        box = Box(*(BIN_PX * side for side in opening.box))
        if isinstance(kind, Reason):
            part = Uninspected(box.grown(CELL_PX).intersection(frame), kind)
            if not any(_is_in(box, other.box) for other in blind):
                blind = [*(other for other in blind if not _is_in(other.box, part.box.grown(2 * CELL_PX))), part]
        elif kind and not any(
            other.box.width == frame.width and other.reason is not Reason.DIM and _is_in(box, other.box)
            for other in blind
        ):
            box, mask = opening.mask(levels, per_bin)
            breaches += [detection(kind, box, mask)] if box.area_px else []
            rows = Box(0, box.y - 2 * CELL_PX, frame.width, box.height + 4 * CELL_PX)
            own = rows if kind is DefectKind.EDGE_BREAK else box.grown(2 * CELL_PX)
            blind = [other for other in blind if not (_is_in(other.box, own) and other.box.intersection(box).area_px)]
    return breaches, blind


def _kind_of(opening: Opening, edges: tuple[Edge, Edge], columns: int, lines: list[Box]) -> DefectKind | Reason | None:
    """By the bounds that it meets. None for the strip's own border."""
    box, (to_left, to_right, to_top, to_bottom) = opening.box, opening.contacts
    at_end, at_side = max(to_top, to_bottom), max(to_left, to_right)
    if to_left and to_right:
        return Reason.BLACK if opening.plain and box.height >= MIN_ROWS * CELL_BINS else None
    if to_top and to_bottom and opening.area >= 2 * CELL_BINS * box.height:
        return Reason.BLACK if opening.plain else None
    # A part of the lamp goes out in one line, and stays out. So does the side of a strip that is welded to a narrower.
    sudden = opening.plain and box.width >= MIN_LAMP_BINS and opening.filled[:2].any(axis=0).mean() > 0.95
    if (
        sudden
        and to_bottom
        and not any(line.grown(END_LINES).y <= BIN_PX * box.y < line.bottom + END_LINES for line in lines)
    ):
        return Reason.BLACK
    if at_end and _is_sliver(box.height, box.width):
        return None
    if (to_left and edges[0].in_view) or (to_right and edges[1].in_view):
        shallow = _is_sliver(opening.depth, box.height if at_end else 0)
        return None if shallow else DefectKind.EDGE_BREAK
    near_side = min(box.x, columns - box.right) < SLIVER_BINS and (at_side or box.height > 2 * SLIVER_BINS)
    return None if near_side and _is_sliver(box.width, box.height) else DefectKind.HOLE


def _is_sliver(depth: int, length: int) -> bool:
    """Whether a dark place along the picture's border may be no more than the border of the piece."""
    return depth < max(MIN_BREAK_BINS, min(MIN_DEPTH * length, SLIVER_BINS))


def _is_in(box: Box, other: Box) -> bool:
    return box.intersection(other).area_px >= 0.9 * box.area_px


def _clear_of_ends(lines: list[Box], blind: list[Uninspected], view: Box, frame: Box) -> Iterator[Detection]:
    for box in lines:
        near = box.grown(END_LINES)
        shared = (near.intersection(part.box) for part in blind if part.reason is not Reason.DIM)
        at_blind = any(part.height and 2 * part.width > box.width for part in shared)
        if not at_blind and near.y + view.y >= 0 and near.bottom + view.y <= frame.height:
            yield detection(DefectKind.CROSS_LINE, box)
