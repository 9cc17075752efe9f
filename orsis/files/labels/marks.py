"""The marks in a label file: Pascal VOC boxes, YOLO boxes and polygons, and masks."""

import math
import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TypeVar
from xml.etree import ElementTree

import cv2
import numpy as np
from numpy.typing import NDArray

from orsis.files.images.reading import read_picture
from orsis.model.errors import OrsisError
from orsis.model.geometry import Box, Outline
from orsis.model.sample import LabelKind

MAX_LABEL_BYTES = 16 << 20
"""Of a text or XML label file: a hundred times one full of polygons."""

MAX_MARKS = 10_000
"""On one picture: ten times the defects of a badly marked strip of 4096×81920."""

YOLO_SLACK = 0.05
"""Tools let a box stick out by this share of the picture. Much more means that the numbers are pixels."""

MASK_LABEL_LEVELS = 16
"""A mask with no more levels than this numbers its objects; with more, its edges are soft and are cut half way."""

MIN_PART_PX = 4
"""A smaller part of a mask, beside larger ones, is a slip of the brush."""

MIN_SPAN = 0.5
"""A mask outlines a box if it spans this fraction of it; else it only reaches in from a neighbour."""

_SIDES = ("width", "height")
_CORNERS = ("xmin", "ymin", "xmax", "ymax")

Item = TypeVar("Item")


@dataclass(frozen=True)
class Mark:
    """A labelled place on a picture, or with no outline the picture as a whole."""

    outline: Outline | None
    kind: LabelKind
    class_name: str | None  # None where the label file names no class
    weak: bool = False  # only the absence of marks speaks for it


def read_voc(path: Path, frame: Box) -> list[Mark]:
    try:
        root = ElementTree.fromstring(read_label_text(path).lstrip())
    except ElementTree.ParseError as error:
        raise OrsisError(f"{path}: is not well-formed XML: {error}") from error
    if root.tag != "annotation":
        raise OrsisError(f"{path}: is not a Pascal VOC label: it starts with <{root.tag}>, not <annotation>")
    size = [_number(root.findtext(f"size/{side}", "").strip() or "0", f"{path}: <{side}>") for side in _SIDES]
    if all(size) and size != [frame.width, frame.height]:
        raise OrsisError(
            f"{path}: was made for a picture of {size[0]:g}×{size[1]:g}, but this one is {frame.width}×{frame.height}"
        )
    marks = []
    for number, item in enumerate(_few(root.findall("object"), path), 1):
        place = f"{path}: object {number}"
        if not (name := item.findtext("name", "").strip()):
            raise OrsisError(f"{place} has no <name>")
        corners = [_number(item.findtext(f"bndbox/{tag}", ""), f"{place}: <{tag}>") for tag in _CORNERS]
        marks.append(Mark(_box_outline(corners, frame, place), LabelKind.BOX, name))
    return marks


def read_yolo(path: Path, frame: Box, names: Sequence[str]) -> list[Mark]:
    """A row is a class number, then a box's centre and size, or a polygon's corners, as shares of the picture."""
    marks = []
    rows = [(number, _fields(line)) for number, line in enumerate(read_label_text(path).splitlines(), 1)]
    for number, fields in _few([row for row in rows if row[1]], path):
        place = f"{path}: line {number}"
        index, *shares = (_number(field, place) for field in fields)
        if len(shares) < 4 or (len(shares) > 5 and len(shares) % 2):
            raise OrsisError(f"{place}: a YOLO row is a class number and 4 numbers, or pairs of numbers for a polygon")
        if not (index.is_integer() and 0 <= index < len(names) and names[int(index)]):
            raise OrsisError(f"{place}: class {index:g} is not among the {len(names)} named, which count from 0")
        if not all(-YOLO_SLACK <= share <= 1 + YOLO_SLACK for share in shares):
            raise OrsisError(f"{place}: YOLO positions are shares of the picture, from 0 to 1")
        if len(shares) > 5:
            points = np.reshape(shares, (-1, 2)) * (frame.width, frame.height)
            marks.append(Mark(Outline.through(np.rint(points).astype(np.int32)), LabelKind.OUTLINE, names[int(index)]))
        else:  # a fifth number is a detector's confidence
            x, y, width, height = np.multiply(shares[:4], (frame.width, frame.height) * 2).tolist()
            corners = [x - width / 2, y - height / 2, x + width / 2, y + height / 2]
            marks.append(Mark(_box_outline(corners, frame, place), LabelKind.BOX, names[int(index)]))
    return marks


def looks_like_yolo(path: Path) -> bool:
    """Whether a text file starts with a row of numbers, and so is not a camera's or a person's note."""
    with suppress(OSError), path.open("rb") as file:
        return re.match(rb"\W*\d+([ \t;,]+[-\d.]+){4}", file.read(200)) is not None
    return False


def read_class_names(path: Path) -> list[str]:
    """YOLO's classes by number: a name a line, or the `names` of a `data.yaml`."""
    text = read_label_text(path)
    if path.suffix.casefold() not in (".yaml", ".yml"):
        return [line.strip() for line in text.strip().splitlines()]
    import yaml

    try:
        settings = yaml.load(text, yaml.BaseLoader)  # every value stays text, so a class may be called `no` or `007`
    except (yaml.YAMLError, RecursionError) as error:
        raise OrsisError(f"{path}: is not well-formed YAML: {' '.join(str(error).split())}") from error
    names = settings.get("names") if isinstance(settings, dict) else None
    if isinstance(names, dict):
        names = [names.get(str(number)) for number in range(len(names))]
    if not isinstance(names, list) or not all(isinstance(name, str) for name in names):
        raise OrsisError(f"{path}: needs `names`: a list of class names, or names by number from 0")
    return names


def read_mask(path: Path, frame: Box) -> list[Mark]:
    """One mark for each connected bright part."""
    mask = read_picture(path)
    if mask.box != frame:
        raise OrsisError(
            f"{path}: is {mask.box.width}×{mask.box.height}, but its picture is {frame.width}×{frame.height}"
        )
    levels = np.flatnonzero(cv2.calcHist([mask.pixels], [0], None, [mask.white + 1], [0, mask.white + 1]))
    darkest_mark = levels[-1] // 2 + 1 if len(levels) > MASK_LABEL_LEVELS else levels[0] + 1 if len(levels) > 1 else 1
    marked = (mask.pixels >= int(darkest_mark)).view(np.uint8)
    return [Mark(outline, LabelKind.OUTLINE, None) for outline in _few(_outlines(marked), path)]


def outlined_boxes(boxes: Sequence[Mark], parts: Sequence[Mark], frame: Box) -> list[Mark]:
    """The parts of a mask with the classes of the boxes that they lie in. Every box's class is kept.

    A part that runs through boxes of several classes is cut along them. A box that no part outlines stays a box.
    """
    areas = [box.outline.box for box in boxes if box.outline]
    marks: list[Mark] = []
    outlined: list[Box | None] = [None] * len(boxes)  # the extent of each box's own class inside it
    for part in parts:
        assert part.outline is not None
        extent = part.outline.box
        pixels = np.zeros((extent.height, extent.width), np.uint8)
        cv2.fillPoly(pixels, [part.outline.shifted(-extent.x, -extent.y).contour], (1,))
        windows = {
            i: w.shifted(-extent.x, -extent.y) for i, a in enumerate(areas) if (w := a.intersection(extent)).area_px
        }
        inside = {
            i: Box(*cv2.boundingRect(pixels[w.slices])).shifted(w.x + extent.x, w.y + extent.y)
            for i, w in windows.items()
        }
        touched = [index for index in windows if inside[index].area_px]
        if not touched:
            marks.append(part)
            continue
        best = max(touched, key=lambda index: areas[index].overlap(extent))
        owners = pixels.astype(np.int32) * (best + 1)
        for index in sorted(touched, key=lambda index: -areas[index].area_px):
            same = boxes[index].class_name == boxes[best].class_name
            if same or inside[index].overlap(areas[index]) >= MIN_SPAN:
                owners[windows[index].slices] = pixels[windows[index].slices].astype(np.int32) * (
                    (best if same else index) + 1
                )
        if not (owners == best + 1).any():  # boxes of two classes coincide
            owners = pixels.astype(np.int32) * (best + 1)
        for owner in np.unique(owners[owners > 0]).tolist():
            name = boxes[owner - 1].class_name
            pieces = _outlines((owners == owner).view(np.uint8))
            marks += [replace(part, outline=piece.shifted(extent.x, extent.y), class_name=name) for piece in pieces]
            for index in touched:
                if boxes[index].class_name == name:
                    earlier = outlined[index]
                    outlined[index] = earlier.union(inside[index]) if earlier else inside[index]
    return marks + [box for box, extent in zip(boxes, outlined, strict=True) if extent is None]


def _outlines(marked: NDArray[np.uint8]) -> list[Outline]:
    contours, _ = cv2.findContours(marked, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
    outlines = [Outline.through(contour.astype(np.int32)) for contour in contours[::-1]]
    return [outline for outline in outlines if outline.box.area_px >= MIN_PART_PX] or outlines


def read_label_text(path: Path) -> str:
    try:
        if path.stat().st_size > MAX_LABEL_BYTES:
            raise OrsisError(f"{path}: is larger than the limit of {MAX_LABEL_BYTES >> 20} MiB for a label file")
        return path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError as error:
        raise OrsisError(f"{path}: is not UTF-8 text: save it as UTF-8") from error
    except OSError as error:
        raise OrsisError(f"{path}: cannot be read: {error.strerror}") from error


def _few(items: Sequence[Item], path: Path) -> Sequence[Item]:
    if len(items) > MAX_MARKS:
        raise OrsisError(f"{path}: has {len(items):,} marks, more than the limit of {MAX_MARKS:,} on one picture")
    return items


def _fields(line: str) -> list[str]:
    """A comma is a decimal sign, unless the row uses points for that or has nothing else between its numbers."""
    line = line.partition("#")[0].replace('"', " ").strip(" \t;,")
    commas_part = "." in line or not re.search(r"[\s;]", line)
    fields = re.split(r"[\s;,]+" if commas_part else r"[\s;]+", line)
    return [field for field in (field.strip(",") for field in fields) if field]


def _number(text: str, place: str) -> float:
    try:
        number = float(text.replace(",", ".").replace("−", "-"))
    except ValueError:
        number = math.nan
    if not math.isfinite(number):
        raise OrsisError(f"{place}: {text.strip()[:40]!r} is not a number" if text.strip() else f"{place} is missing")
    return number


def _box_outline(corners: Sequence[float], frame: Box, place: str) -> Outline:
    """Corners lie on the lines between pixels, in either order. A box is at least a pixel each way."""
    left, right = sorted(map(round, corners[::2]))
    top, bottom = sorted(map(round, corners[1::2]))
    box = Box.between(left, top, max(right, left + 1), max(bottom, top + 1)).intersection(frame)
    if not box.area_px:
        raise OrsisError(f"{place}: the box lies outside the picture of {frame.width}×{frame.height}")
    return Outline.of_box(box)
