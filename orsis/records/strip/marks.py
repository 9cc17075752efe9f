"""Defects and the recorded picture: a defect's surroundings, one that a person draws, and a stretch with its labels."""

import math
from collections.abc import Iterator
from dataclasses import replace
from itertools import pairwise

import cv2
import numpy as np

from orsis.model.defect import Decision, Defect, DefectKind
from orsis.model.errors import OrsisError
from orsis.model.geometry import Box, Interval, Outline
from orsis.model.image import Picture
from orsis.model.sample import MAX_SAMPLE_PIXELS, SURROUNDINGS_PX
from orsis.records.accounts import Who
from orsis.records.db.archive import Archive
from orsis.records.defect_table import DefectFilter, Floats, Span
from orsis.records.strip.picture import CoilPicture
from orsis.records.strip.store import Track
from orsis.records.types import Coil, CoilDefect, Placement
from orsis.records.write.review import add_defect

MAX_STRETCH_PIXELS = 2 * MAX_SAMPLE_PIXELS
"""8 m of a 4,096-pixel camera. A knowledge base is held in memory whole."""

LabelledPicture = tuple[Picture, list[tuple[Outline, str]]]


def with_picture(strip: CoilPicture, coil: Coil, found: CoilDefect) -> CoilDefect:
    """A defect that has no picture of its own gets one from the strip's, if that has it."""
    track = strip.track_at(found.side, found.camera, found.defect.box.y)
    if found.picture or track is None:
        return found
    try:
        patch, origin = _surroundings(strip, track, found.defect.box)
    except OrsisError:
        return found
    patch = _as_seen(patch, coil, f"{coil.name} defect {found.number}")
    return replace(found, defect=replace(found.defect, patch=patch, patch_origin=origin), keep_picture=True)


def _surroundings(strip: CoilPicture, track: Track, box: Box) -> tuple[Picture, tuple[int, int]]:
    first, end = strip.recorded_around(track, box.y)
    around = box.grown(SURROUNDINGS_PX).intersection(Box.between(0, first, track.width_px, max(end, box.bottom)))
    if not 0 < around.area_px <= MAX_SAMPLE_PIXELS:
        raise OrsisError(f"a defect may cover at most {MAX_SAMPLE_PIXELS:,} pixels; mark it in shorter parts")
    return strip.cut(track, around), (around.x, around.y)


def add_drawn_defect(
    archive: Archive, coil: Coil, strip: CoilPicture, side: str, points: Floats, class_name: str, who: Who, note: str
) -> int:
    """Put a missed defect on record, from the camera that sees most of it. `points` are `[along mm, frame mm]`."""
    (start_mm, left_mm), (_, right_mm) = points.min(axis=0), points.max(axis=0)
    track = max(strip.tracks_at(side, start_mm), key=lambda one: one.field_of_view.shared(Interval(left_mm, right_mm)))
    outline = Outline.through(np.clip(track.to_pixels(points), 0, (track.width_px - 1, 2**31 - 1)))
    box, edges = outline.box, Interval(*strip.edges_mm(side, start_mm))
    patch, origin = _surroundings(strip, track, box)
    filled = cv2.fillPoly(np.zeros((box.height, box.width), np.uint8), [outline.shifted(-box.x, -box.y).contour], 1)
    area_px = int(np.count_nonzero(filled))
    first, after_last = sorted(round(track.column_at(edge)) for edge in edges)
    defect = Defect(
        id=0,
        kind=DefectKind.OBJECT,
        outline=outline,
        hull=outline.contour,
        area_px=area_px,
        decision=Decision(class_name, 1.0),
        features={},
        patch=_as_seen(patch, coil, f"{coil.name} {side}"),
        patch_origin=origin,
        strip_edges=(first, after_last),
    )
    along, across = track.along(box.y, box.bottom), track.across(box.x, box.right)
    place = Placement.of(along, across, edges, track.scale.area_mm2(area_px)) if coil.scale else None
    return add_defect(archive, coil, CoilDefect(coil.key, side, defect, place, "", track.name), who, note)


def max_stretch_mm(strip: CoilPicture, side: str) -> float:
    return MAX_STRETCH_PIXELS / max(sum(track.width_px / track.scale.along_mm for track in strip.tracks(side)), 1)


def labelled_stretch(
    archive: Archive, coil: Coil, strip: CoilPicture, side: str, along: Span
) -> Iterator[LabelledPicture]:
    """Each camera's pictures of a stretch, in millimetres from the head, with the defects on them as they stand."""
    table = archive.open(coil).defects
    span = (along[0] / table.length_per_along, along[1] / table.length_per_along)
    outlines = [
        (own.to_mm(one.defect.outline.contour), one.class_name)
        for one in archive.defects(coil, table.where(DefectFilter(sides=[side], along=span)).number, pictures=False)
        if (own := strip.track_at(side, one.camera, one.defect.box.y))
    ]
    for track in strip.tracks_at(side, along[0]):
        first, end = map(track.line_at, along)
        if end <= first:
            raise OrsisError("no picture of that stretch is kept")
        parts = math.ceil((end - first) / (MAX_SAMPLE_PIXELS // track.width_px))
        for top, bottom in pairwise(np.linspace(first, end, parts + 1).round().astype(int).tolist()):
            picture = strip.cut(track, Box.between(0, top, track.width_px, bottom))
            marks = [(Outline.through(track.to_pixels(points) - (0, top)), name) for points, name in outlines]
            where = f"{track.track_mm(top) / 1000:.2f} m" if coil.scale else f"line {top}"
            inside = [mark for mark in marks if mark[0].box.intersection(picture.box).area_px]
            yield _as_seen(picture, coil, f"{coil.name} {track.name} {where}"), inside


def _as_seen(picture: Picture, coil: Coil, name: str) -> Picture:
    return replace(picture, name=name, scale=picture.scale if coil.scale else None)
