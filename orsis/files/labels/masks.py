"""Masks: telling one from a picture of steel, its regions by number or colour, and their classes."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from orsis.files.images.reading import read_levels, read_palette_indices
from orsis.files.labels import marks
from orsis.files.labels.class_lists import UNMARKED, Colour, Legend
from orsis.files.labels.marks import FileError, LabelMark
from orsis.model.classes import class_key
from orsis.model.errors import OrsisError
from orsis.model.geometry import Box
from orsis.model.image import Picture

MASK = "mask"

MIN_FLAT_FRACTION = 0.8
"""Of a mask's pixels equal their neighbour. On steel, noise leaves fewer than half."""

MAX_CLEAN_LEVELS = 32
"""In a mask without noise."""

NOISE_LEVELS = 32
"""JPEG moves the levels of a mask by less than this, of 255."""

MAX_REGIONS = 256
"""Numbers or colours in one mask."""

SOLID_FRACTION = 0.3
"""A level fills a region if this much of it lies beside and above itself. Noise and soft edges do not."""

GROUND_FRACTION = 0.75
"""White that covers this much of a mask and of its border is the background, and the dark parts are the marks."""

MIN_SPAN = 0.5
"""A mask outlines a box if it spans this fraction of it; else it only reaches in from a neighbour."""

SLIVER_PX = 2
"""A piece no thicker than this is what a box leaves over when a mask is cut along it."""

SUBSAMPLE_PX = 1 << 20
"""Pixels that are enough to tell what an image is."""

_VOID = 255


@dataclass(frozen=True)
class _Level:
    code: int
    pixels: int
    index: int | None  # None in a colour image
    colour: Colour


def mask_levels(path: Path) -> int | None:
    """How many levels the file has, or None if it is too rough to be a mask or cannot be read."""
    try:
        levels = _subsample(read_levels(path))
    except OrsisError:
        return None
    return None if _is_rough(levels) else len(np.unique(_codes(levels)))


def is_plainly_a_mask(picture: Picture) -> bool:
    """Flat shapes on black or white. It is strict, since a frame beyond the strip's end is nearly flat too."""
    pixels = _subsample(picture.pixels)
    if min(pixels.shape) < 2 or _flat_fraction(pixels) < MIN_FLAT_FRACTION:
        return False
    values, counts = np.unique(pixels, return_counts=True)
    if not 1 < len(values) <= MAX_CLEAN_LEVELS or values[counts.argmax()] not in (0, picture.white):
        return False
    shapes = pixels != values[counts.argmax()]
    return bool((_repeats(pixels) & shapes[:-1, :-1]).sum() > (1 - SOLID_FRACTION) * shapes.sum())


def read_mask(path: Path, frame: Box, legend: Legend | None = None) -> list[LabelMark]:
    """A mark for each connected part of each number or colour but the background's."""
    try:
        stored, indices = read_levels(path), None
        if stored.shape[:2] == (frame.height, frame.width):
            indices = read_palette_indices(path)
    except OrsisError as error:
        raise FileError(str(error)) from error
    if stored.shape[:2] != (frame.height, frame.width):
        raise OrsisError(f"is {stored.shape[1]}×{stored.shape[0]}, but its picture is {frame.width}×{frame.height}")
    if _is_rough(_subsample(stored)):
        raise OrsisError("is named as a mask, but looks like a photograph")
    codes = _codes(stored) if indices is None else indices
    levels = _levels(codes, stored, indices is not None)
    named = {level.code: legend.name(level.index, level.colour) if legend else None for level in levels}
    ground = _background(codes, levels, named)
    if indices is None and not all(named.values()) and _is_soft(codes, levels, ground):
        codes, levels = _sharpened(codes, levels, ground)
    levels = [level for level in levels if level is not ground and class_key(named[level.code] or "") not in UNMARKED]
    if any(level.index and level.index < NOISE_LEVELS for level in levels):  # Pascal VOC's border round each object
        levels = [level for level in levels if level.index != _VOID or named[level.code]]
    if len(levels) > MAX_REGIONS:
        raise OrsisError(f"has more than the limit of {MAX_REGIONS} numbers or colours")
    found = [(level, mark) for level in levels for mark in marks.region(codes == level.code, named[level.code])]
    warning = ""
    if sum(cv2.contourArea(mark.outline.contour) for _, mark in found if mark.outline) > 0.9 * frame.area_px:
        warning = "has a mask that marks nearly all of it"
    elif ground and max(ground.colour) > NOISE_LEVELS and not named[ground.code] and levels and indices is None:
        warning = "has a mask whose background is not black: the smaller parts are taken as the marks"
    elif legend and not legend.certain and any(named[level.code] for level in levels):
        warning = f"has a mask whose numbers are named by the lines of {legend.file}, counting from 1"
    return [replace(mark, value=_value(level), warning=warning) for level, mark in found]


def outlined_boxes(boxes: Sequence[LabelMark], parts: Sequence[LabelMark]) -> list[LabelMark]:
    """The parts of a mask with the classes of the boxes that they lie in. Every box's class is kept.

    A part that runs through boxes of several classes is cut along them. A box that no part outlines stays a box.
    """
    areas = [box.outline.box if box.outline else Box(0, 0, 0, 0) for box in boxes]
    found: list[LabelMark] = []
    outlined: set[int] = set()
    for part in parts:
        assert part.outline is not None
        extent = part.outline.box
        pixels = np.zeros((extent.height, extent.width), np.uint8)
        cv2.fillPoly(pixels, [part.outline.shifted(-extent.x, -extent.y).contour], (1,))
        windows = {}
        for index, area in enumerate(areas):
            window = area.intersection(extent).shifted(-extent.x, -extent.y)
            if part.class_name in (None, boxes[index].class_name) and window.area_px and pixels[window.slices].any():
                windows[index] = window.slices
        if not windows:
            found.append(part)
            continue
        best = max(windows, key=lambda index: areas[index].overlap(extent))
        spanned = [
            i for i in windows if Box(*cv2.boundingRect(pixels[windows[i]])).area_px >= MIN_SPAN * areas[i].area_px
        ]
        owners = np.where(pixels, best, -1)
        for index in sorted({best, *spanned}, key=lambda index: -areas[index].area_px):
            same = boxes[index].class_name == boxes[best].class_name
            owners[windows[index]][pixels[windows[index]] > 0] = best if same else index
        if not (owners == best).any():  # boxes of two classes coincide
            owners = np.where(pixels, best, -1)
        for owner in np.unique(owners[owners >= 0]).tolist():
            name, pieces = boxes[owner].class_name, marks.outlines(owners == owner)
            pieces = [piece for piece in pieces if min(piece.box[2:]) > SLIVER_PX] or pieces
            found += [replace(part, outline=piece.shifted(extent.x, extent.y), class_name=name) for piece in pieces]
            outlined.update(index for index in (best, *spanned) if boxes[index].class_name == name)
    return found + [box for index, box in enumerate(boxes) if index not in outlined]


def _subsample(levels: NDArray[Any]) -> NDArray[Any]:
    """Bands of rows from all along a long image."""
    step = levels.shape[0] * levels.shape[1] // SUBSAMPLE_PX + 1
    return levels if step == 1 else levels[np.arange(len(levels)) // 16 % step == 0]


def _bytes(stored: NDArray[Any]) -> NDArray[np.uint8]:
    """For comparing colours: the brightest level of a deep image is white, unless its levels are small numbers."""
    if stored.dtype == np.uint8:
        return stored
    stored = np.nan_to_num(stored.astype(np.float32)).clip(0)
    peak = float(stored.max())
    return np.rint(stored * (255 / peak if peak > 255 or (stored % 1).any() else 1)).astype(np.uint8)


def _codes(stored: NDArray[Any]) -> NDArray[Any]:
    """One number for each level or colour. What is transparent is 0, and what is drawn on it is not."""
    if stored.shape[2] == 1:
        return stored[..., 0] if stored.dtype.kind == "u" else _bytes(stored)[..., 0]
    channels = _bytes(stored)
    colours = channels[..., :3] if stored.shape[2] > 2 else channels[..., :1]
    grey = bool((colours == colours[..., :1]).all())
    codes = (
        colours[..., 0] if grey else (colours * np.array([1 << 16, 1 << 8, 1], np.int32)).sum(axis=2, dtype=np.int32)
    )
    if stored.shape[2] in (2, 4) and np.ptp(alpha := channels[..., -1]):
        return np.where(alpha > alpha.max() // 2, np.where(codes, codes, 255 if grey else 0xFFFFFF), 0).astype(
            codes.dtype
        )
    return codes


def _flat_fraction(codes: NDArray[Any]) -> float:
    return float((codes[:, 1:] == codes[:, :-1]).mean()) if codes.shape[1] > 1 else 1.0


def _repeats(codes: NDArray[Any]) -> NDArray[np.bool_]:
    """Where a pixel equals the next one in its row and in its column."""
    return (codes[:-1, :-1] == codes[:-1, 1:]) & (codes[:-1, :-1] == codes[1:, :-1])


def _is_rough(stored: NDArray[Any]) -> bool:
    """A mask is flat, or it is nearly black and white, as JPEG or soft edges leave it."""
    if _flat_fraction(_codes(stored)) >= MIN_FLAT_FRACTION:
        return False
    levels = _bytes(stored)[..., :3].max(axis=2)
    extreme = (levels < NOISE_LEVELS) | (levels > 255 - NOISE_LEVELS)
    return bool(extreme.mean() < MIN_FLAT_FRACTION or levels.max() <= 255 - NOISE_LEVELS)


def _levels(codes: NDArray[Any], stored: NDArray[Any], palette: bool) -> list[_Level]:
    if codes.dtype == np.int32 or palette:
        values, firsts, counts = np.unique(codes, return_index=True, return_counts=True)
    else:
        values, counts = np.unique(codes, return_counts=True)
    if palette:
        colours = np.broadcast_to(_bytes(stored).reshape(codes.size, -1)[firsts, :3], (len(values), 3))
    elif codes.dtype == np.int32:
        colours = values[:, None] >> np.array([16, 8, 0]) & 255
    else:
        colours = np.repeat(_bytes(values)[:, None], 3, axis=1)
    return [
        _Level(code, count, None if codes.dtype == np.int32 else code, (red, green, blue))
        for code, count, (red, green, blue) in zip(values.tolist(), counts.tolist(), colours.tolist(), strict=True)
    ]


def _background(codes: NDArray[Any], levels: Sequence[_Level], named: Mapping[int, str | None]) -> _Level | None:
    if said := [level for level in levels if class_key(named[level.code] or "") in UNMARKED]:
        return max(said, key=lambda level: level.pixels)
    border = np.concatenate([codes[0], codes[-1], codes[:, 0], codes[:, -1]])
    white = [level for level in levels if min(level.colour) > 255 - NOISE_LEVELS and not named[level.code]]
    if (
        len(white) < len(levels)
        and sum(level.pixels for level in white) > GROUND_FRACTION * codes.size
        and np.isin(border, [level.code for level in white]).mean() > GROUND_FRACTION
    ):
        return max(white, key=lambda level: level.pixels)
    if levels[0].code == 0 and not named[0]:
        return levels[0]
    if len(levels) == 1:
        return None
    values, counts = np.unique(border, return_counts=True)
    return next(level for level in levels if level.code == values[counts.argmax()])


def _distance(one: _Level, other: _Level) -> int:
    return max(abs(a - b) for a, b in zip(one.colour, other.colour, strict=True))


def _solid(codes: NDArray[Any], levels: Sequence[_Level]) -> list[_Level]:
    values, counts = np.unique(codes[:-1, :-1][_repeats(codes)], return_counts=True)
    repeated = dict(zip(values.tolist(), counts.tolist(), strict=True))
    return [
        level for level in levels if repeated.get(level.code, 0) > max(SOLID_FRACTION * level.pixels, marks.MIN_PART_PX)
    ]


def _is_soft(codes: NDArray[Any], levels: Sequence[_Level], ground: _Level | None) -> bool:
    """Whether most levels come from compression or from smoothed edges, and so are no classes."""
    if ground is None or len(levels) < 3:
        return False
    farthest = max(levels, key=lambda level: _distance(level, ground))
    rest = [level for level in levels if level is not ground and level is not farthest]
    noisy = len(levels) > 8 or any(
        min(_distance(level, ground), _distance(level, farthest)) < NOISE_LEVELS for level in rest
    )
    return noisy and _distance(farthest, ground) >= 2 * NOISE_LEVELS and 2 * len(_solid(codes, rest)) < len(rest)


def _sharpened(
    codes: NDArray[Any], levels: Sequence[_Level], ground: _Level | None
) -> tuple[NDArray[Any], list[_Level]]:
    """Every level moved to the nearest of a few that fill regions, so that a soft edge is cut half way."""
    assert ground is not None
    farthest = max(levels, key=lambda level: _distance(level, ground))
    kept = [ground]
    for level in (*sorted(_solid(codes, levels), key=lambda level: -level.pixels), farthest):
        if all(_distance(level, other) >= 2 * NOISE_LEVELS for other in kept):
            kept.append(level)
    colours, anchors = (np.array([level.colour for level in group]) for group in (levels, kept))
    nearest = ((colours[:, None] - anchors) ** 2).sum(axis=2).argmin(axis=1)
    moved = np.array([level.code for level in kept], codes.dtype)[nearest]
    return moved[np.searchsorted(np.array([level.code for level in levels], codes.dtype), codes)], kept


def _value(level: _Level) -> str | None:
    """None for white and black, which only say that something is marked."""
    if min(level.colour) > 255 - NOISE_LEVELS or level.code == 0:
        return None
    return "#{:02x}{:02x}{:02x}".format(*level.colour) if level.index is None else str(level.index)
