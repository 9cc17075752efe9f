"""Pictures for windows and files, made from the ring buffer and the defects' patches when someone asks."""

import json
import math
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np
import tifffile

from orsis.files.atomic import replacing
from orsis.files.images.depth import to_8_bits
from orsis.line.acquire.buffers import Stretch
from orsis.line.acquire.mounting import Mounting
from orsis.line.ipc.messages import DefectPicture, StripView
from orsis.model.defect import Defect
from orsis.model.geometry import Box, Outline
from orsis.model.image import Picture

VIEW_COLUMNS = 512
THUMBNAIL_PX = 192
THUMBNAIL_MARGIN_PX = 32
LONGEST_SAVED_GAP = 512  # lines; an outage of kilometres is saved as a black bar


def strip_view(mounting: Mounting, stretch: Stretch, picture: Picture) -> StripView:
    width = picture.pixels.shape[1]
    factor = math.ceil(width / VIEW_COLUMNS)
    rows = picture.pixels[:: max(factor // 2, 1)]  # averaging every row would cost a tenth of a core at full speed
    size = (max(width // factor, 1), max(round(stretch.lines / factor), 1))
    small = to_8_bits(replace(picture, pixels=cv2.resize(rows, size, interpolation=cv2.INTER_AREA)))
    along = mounting.along(stretch.first_line, stretch.end_line)
    place = (along.start / 1000, along.end / 1000, *mounting.across(0, width, width))
    return StripView(mounting.name, mounting.side, *place, small if mounting.operator_first else small[:, ::-1])


def defect_picture(serial: int, patch: Picture, outline: Outline) -> DefectPicture:
    """`outline` is in the patch's pixels."""
    return DefectPicture(serial, to_8_bits(patch), outline.contour)


def thumbnail(serial: int, defect: Defect) -> DefectPicture:
    patch, outline = defect.patch, defect.outline.shifted(-defect.patch_origin[0], -defect.patch_origin[1])
    x, y, width, height = outline.box
    side = max(width, height)
    square = Box(x - (side - width) // 2, y - (side - height) // 2, side, side)
    box = square.grown(THUMBNAIL_MARGIN_PX).intersection(patch.box)
    box = box if box.area_px else patch.box
    factor = max(max(box.width, box.height) / THUMBNAIL_PX, 1)
    size = (max(round(box.width / factor), 1), max(round(box.height / factor), 1))
    pixels = cv2.resize(to_8_bits(patch.cropped(box)), size, interpolation=cv2.INTER_AREA)
    return DefectPicture(serial, pixels, ((outline.contour - (box.x, box.y)) / factor).astype(np.int32))


def save_strip(path: Path, mounting: Mounting, stretches: list[Stretch]) -> None:
    """As the camera sees it, so that a replay finds what the line found. Missing lines are black."""
    pictures = [(stretch, stretch.picture) for stretch in stretches if stretch.picture]
    last = pictures[-1][1]
    width, kind = last.pixels.shape[1], last.pixels.dtype
    blocks, end_line = [], None
    for stretch, picture in pictures:
        if (picture.pixels.shape[1], picture.bit_depth) == (width, last.bit_depth):
            gap = 0 if end_line is None else min(stretch.first_line - end_line, LONGEST_SAVED_GAP)
            blocks += [np.zeros((gap, width), kind), picture.pixels]
            end_line = stretch.end_line

    def rows() -> Iterator[bytes]:
        # At the top of the word, where every viewer and ORSIS itself read white as white.
        for block in blocks:
            yield from (row.tobytes() for row in block << (8 * kind.itemsize - last.bit_depth))

    about = {"camera": mounting.name, "mm_along": mounting.scale.along_mm, "mm_across": mounting.scale.across_mm}
    shape = (sum(map(len, blocks)), width)
    with replacing(path) as file:
        tifffile.imwrite(
            file,
            rows(),
            shape=shape,
            dtype=kind,
            rowsperstrip=1,
            photometric="minisblack",
            description=json.dumps(about),
            metadata=None,
        )
