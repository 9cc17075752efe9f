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
from orsis.line.acquire.buffers import LineBlock
from orsis.line.ipc.messages import DefectPicture, StripView
from orsis.model.geometry import Box, Mounting
from orsis.model.image import Picture
from orsis.records.types import CoilDefect

VIEW_COLUMNS = 512
THUMBNAIL_PX = 192
THUMBNAIL_MARGIN_PX = 32
MAX_SAVED_GAP_LINES = 512  # lines; behind a longer one another file begins


def strip_view(mounting: Mounting, block: LineBlock, picture: Picture) -> StripView:
    width = picture.pixels.shape[1]
    factor = math.ceil(width / VIEW_COLUMNS)
    rows = picture.pixels[:: max(factor // 2, 1)]  # averaging every row would cost a tenth of a core at full speed
    size = (max(width // factor, 1), max(round(block.lines / factor), 1))
    small = to_8_bits(replace(picture, pixels=cv2.resize(rows, size, interpolation=cv2.INTER_AREA)))
    along = mounting.along(block.first_line, block.end_line)
    place = (along.start / 1000, along.end / 1000, *replace(mounting, width_px=width).field_of_view)
    return StripView(mounting.name, mounting.side, *place, small if mounting.operator_first else small[:, ::-1])


def defect_picture(record: CoilDefect) -> DefectPicture:
    return DefectPicture(record.number, to_8_bits(record.defect.patch), record.outline_in_picture.contour)


def thumbnail(record: CoilDefect) -> DefectPicture:
    patch, outline = record.defect.patch, record.outline_in_picture
    x, y, width, height = outline.box
    side = max(width, height)
    square = Box(x - (side - width) // 2, y - (side - height) // 2, side, side)
    box = square.grown(THUMBNAIL_MARGIN_PX).intersection(patch.box)
    box = box if box.area_px else patch.box
    factor = max(max(box.width, box.height) / THUMBNAIL_PX, 1)
    size = (max(round(box.width / factor), 1), max(round(box.height / factor), 1))
    pixels = cv2.resize(to_8_bits(patch.cropped(box)), size, interpolation=cv2.INTER_AREA)
    return DefectPicture(record.number, pixels, ((outline.contour - (box.x, box.y)) / factor).astype(np.int32))


def unbroken(blocks: list[LineBlock]) -> list[list[tuple[int, Picture]]]:
    """The pictures and their first lines, in pieces that one file can hold true to length."""
    pieces: list[list[tuple[int, Picture]]] = []
    form, end_line = None, 0
    for block in blocks:
        if picture := block.picture:
            before, form = form, (picture.pixels.shape[1], picture.bit_depth)
            if form != before or block.first_line - end_line > MAX_SAVED_GAP_LINES:
                pieces.append([])
            pieces[-1].append((block.first_line, picture))
            end_line = block.end_line
    return pieces


def save_strip(path: Path, mounting: Mounting, piece: list[tuple[int, Picture]], coil: str, head_line: int) -> None:
    """As the camera sees it, so that a replay finds what the line found. Missing lines are black."""
    (first_line, first), (last_line, last) = piece[0], piece[-1]
    width, kind, scale = first.pixels.shape[1], first.pixels.dtype, mounting.scale

    def rows() -> Iterator[bytes]:
        end_line = first_line
        for line, picture in piece:
            yield from [bytes(width * kind.itemsize)] * (line - end_line)
            # At the top of the word, where every viewer and ORSIS itself read white as white.
            yield from (row.tobytes() for row in picture.pixels << (8 * kind.itemsize - picture.bit_depth))
            end_line = line + len(picture.pixels)

    about = {"camera": mounting.name, "mm_along": scale.along_mm, "mm_across": scale.across_mm}
    about |= {"coil": coil, "side": mounting.side, "start_m": mounting.along(head_line, first_line).length / 1000}
    shape = (last_line + len(last.pixels) - first_line, width)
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
