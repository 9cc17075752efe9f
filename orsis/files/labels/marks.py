"""What every label format is read into: a `ImageLabel` for each image, which draws `LabelMark`s on it."""

import math
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, TypeVar

import cv2
import numpy as np
from numpy.typing import NDArray

from orsis.model.errors import OrsisError
from orsis.model.geometry import Box, Outline
from orsis.model.sample import LabelKind

MAX_LABEL_BYTES = 512 << 20
"""Of a label file. The polygons of the most samples that a knowledge base holds take about half."""

MAX_MARKS = 10_000
"""On one picture: ten times the defects of a badly marked strip of 4096×81920."""

MAX_COORDINATE = 1 << 24
"""Far outside the largest picture."""

MIN_PART_PX = 4
"""A smaller part of a mask, beside larger ones, is a slip of the brush."""

MIN_INSIDE_FRACTION = 0.75
"""Tools let a mark stick out a little. More means other units, or corners given where a size is expected."""

PEN_PX = 10
"""The width given to a line or a point, as labelme draws a line."""

Item = TypeVar("Item")


@dataclass(frozen=True)
class LabelMark:
    """A labelled place on a picture, or with no outline the picture as a whole."""

    outline: Outline | None
    kind: LabelKind
    class_name: str | None  # None where the label file names no class
    weak: bool = False  # only the absence of marks speaks for it
    confidence: float | None = None  # of the detector that made it
    value: str | None = None  # its number or colour in a mask, which names it where nothing else does
    partial: bool = False  # it need not cover the whole defect
    warning: str = ""  # what to tell the user about its image
    exported: Any = None  # what an export of ORSIS adds


@dataclass(frozen=True, eq=False)
class ImageLabel:
    """What one file says about one image. `draw` takes the image's frame."""

    file: Path
    format: str
    draw: Callable[[Box], Iterable[LabelMark]]
    image: str = ""  # the image's path as the file gives it; empty where the file is named after its image
    size: tuple[Any, Any] = (None, None)  # the width and height that it was made for
    class_name: str | None = None  # of the whole image, where a table gives it
    omits_sound: bool = False  # the file lists only the images that have defects
    needs_mask: bool = False  # it says that marks are drawn in a mask
    exported: Any = None

    def marks(self, frame: Box) -> list[LabelMark]:
        with reading(str(self.file)):
            width, height = (number(side, "the picture's size") if side else 0 for side in self.size)
            if width and height:
                check_size(width, height, frame)
            return list(within_limit(list(self.draw(frame))))


@contextmanager
def reading(place: str) -> Iterator[None]:
    """Whatever a missing or misshapen field raises becomes an error that names `place`."""
    try:
        yield
    except FileError:
        raise
    except OrsisError as error:
        raise OrsisError(f"{place}: {error}") from error
    except KeyError as error:
        raise OrsisError(f"{place}: {error} is missing") from error
    except (TypeError, ValueError, IndexError, AttributeError, OverflowError, RecursionError) as error:
        raise OrsisError(f"{place}: is not laid out as this format should be: {error}") from error


class FileError(OrsisError):
    """Its message begins with the file at fault, which is another than the one being read."""


def each_mark(items: Sequence[Item], noun: str, read: Callable[[Item], Iterable[LabelMark]]) -> list[LabelMark]:
    marks: list[LabelMark] = []
    for count, item in enumerate(within_limit(items), 1):
        with reading(f"{noun} {count}"):
            marks += read(item)
    return marks


def refusal(message: str) -> Callable[[Box], list[LabelMark]]:
    """The `draw` of a label that cannot be used."""

    def draw(_: Box) -> list[LabelMark]:
        raise FileError(message)

    return draw


def check_size(width: float, height: float, frame: Box) -> None:
    if (width, height) != (frame.width, frame.height):
        turned = ": the tool may have ignored the picture's EXIF orientation" * ((height, width) == frame[2:])
        raise OrsisError(
            f"was made for a picture of {width:g}×{height:g}, but this one is {frame.width}×{frame.height}{turned}"
        )


def within_limit(items: Sequence[Item]) -> Sequence[Item]:
    if len(items) > MAX_MARKS:
        raise OrsisError(f"has {len(items):,} marks, more than the limit of {MAX_MARKS:,} on one picture")
    return items


def read_bytes(path: Path) -> bytes:
    try:
        if path.stat().st_size > MAX_LABEL_BYTES:
            raise FileError(f"{path}: is larger than the limit of {MAX_LABEL_BYTES >> 20} MiB for a label file")
        return path.read_bytes()
    except OSError as error:
        raise FileError(f"{path}: cannot be read: {error.strerror}") from error


def read_text(path: Path) -> str:
    try:
        return read_bytes(path).decode("utf-8-sig")
    except UnicodeDecodeError as error:
        raise FileError(f"{path}: is not UTF-8 text: save it as UTF-8") from error


def number(value: object, what: str = "a number") -> float:
    """A comma may be the decimal sign."""
    text = "" if value is None else str(value).strip()
    try:
        parsed = float(text.replace(",", ".").replace("−", "-"))
    except ValueError:
        parsed = math.nan
    if not math.isfinite(parsed):
        raise OrsisError(f"{text[:40]!r} is not a number" if text else f"{what} is missing")
    return parsed


def numbers(fields: Mapping[str, Any], *keys: str) -> list[float]:
    return [number(fields.get(key), key) for key in keys]


def pairs(values: Any) -> NDArray[np.float64]:
    """`[x, y]` rows, from pairs or from a flat list."""
    points = np.asarray(values, np.float64).reshape(-1, 2)
    if not (points.size and (np.abs(points) < MAX_COORDINATE).all()):
        raise OrsisError("its positions are missing, or are no positions in a picture")
    return points


def whole_image(name: str) -> LabelMark:
    return LabelMark(None, LabelKind.IMAGE, name)


def box(corners: Any, frame: Box, name: str | None) -> LabelMark:
    """Corners lie on the lines between pixels, in any order. A box is at least a pixel each way."""
    points = _in_pixels(corners)
    (left, top), (right, bottom) = np.rint([points.min(axis=0), points.max(axis=0)]).astype(int).tolist()
    area = Box.between(left, top, max(right, left + 1), max(bottom, top + 1))
    return _clipped_mark(Outline.of_box(area), LabelKind.BOX, frame, name)


def polygon(corners: Any, frame: Box, name: str | None, kind: LabelKind = LabelKind.OUTLINE) -> LabelMark:
    """An upright rectangle is a box, as tools that convert boxes to polygons write it."""
    points = _in_pixels(corners)
    distinct = np.unique(points, axis=0)
    if len(distinct) < 3:
        return line(points, frame, name)
    if len(distinct) == 4 and len(set(distinct[:, 0])) == len(set(distinct[:, 1])) == 2:
        return box(points, frame, name)
    return _clipped_mark(Outline.through(np.rint(points).astype(np.int32)), kind, frame, name)


def turned_box(
    corners: Sequence[float], degrees: float, frame: Box, name: str | None, pivot: Sequence[float] | None = None
) -> LabelMark:
    """Turned clockwise about `pivot`, or about its centre."""
    left, top, right, bottom = corners
    points = pairs([left, top, right, top, right, bottom, left, bottom])
    if not degrees:
        return box(points, frame, name)
    return polygon(
        _turned(points, degrees, points.mean(axis=0) if pivot is None else pivot), frame, name, LabelKind.BOX
    )


def ellipse(centre: Sequence[float], radii: Sequence[float], degrees: float, frame: Box, name: str | None) -> LabelMark:
    angles = np.linspace(0, 2 * np.pi, 32, endpoint=False)
    points = np.column_stack([np.cos(angles), np.sin(angles)]) * radii + centre
    return polygon(_turned(points, degrees, centre), frame, name, LabelKind.BOX)


def line(corners: Any, frame: Box, name: str | None) -> LabelMark:
    """A line along a defect, or a point on one."""
    points = np.rint(_in_pixels(corners)).astype(np.int32)
    area = _inside(Box.around(points).grown(PEN_PX), frame)
    canvas = np.zeros((area.height, area.width), np.uint8)
    cv2.polylines(canvas, [np.vstack([points[:1], points]) - np.array(area[:2], np.int32)], False, (1,), PEN_PX)
    drawn = max(outlines(canvas), key=lambda outline: outline.box.area_px, default=None)
    if drawn is None:
        raise OrsisError(f"the line lies outside the picture of {frame.width}×{frame.height}")
    warning = f"has a line or a point, which is taught as {PEN_PX} pixels wide"
    return LabelMark(drawn.shifted(area.x, area.y), LabelKind.BOX, name, partial=True, warning=warning)


def region(marked: NDArray[Any], name: str | None, x: int = 0, y: int = 0) -> list[LabelMark]:
    """A mark for each connected part of `marked`, whose corner lies at `x`, `y`."""
    return [LabelMark(outline.shifted(x, y), LabelKind.OUTLINE, name) for outline in outlines(marked)]


def outlines(marked: NDArray[Any]) -> list[Outline]:
    contours, _ = cv2.findContours(np.ascontiguousarray(marked, np.uint8), cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
    found = [Outline.through(contour.astype(np.int32)) for contour in within_limit(contours)[::-1]]
    return [outline for outline in found if outline.box.area_px >= MIN_PART_PX] or found


def from_runs(lengths: Sequence[int], rows: int, columns: int) -> NDArray[np.bool_]:
    """Runs of unmarked and of marked pixels in turn, along the rows."""
    rest = rows * columns - sum(lengths)
    if rest < 0 or min(lengths, default=0) < 0:
        raise OrsisError(f"its runs do not fit {rows * columns:,} pixels")
    marked = np.arange(len(lengths) + 1) % 2 == 1
    marked[-1] = False
    return np.repeat(marked, [*lengths, rest]).reshape(rows, columns)


def scored(marks: Iterable[LabelMark], score: object) -> list[LabelMark]:
    """With a detector's confidence, if the file gives one."""
    if score is None or score == "":
        return list(marks)
    if not 0 <= (confidence := number(score)) <= 1:
        raise OrsisError(f"a confidence is from 0 to 1, not {confidence:g}")
    return [replace(mark, confidence=confidence) for mark in marks]


def _turned(points: NDArray[np.float64], degrees: float, pivot: Any) -> NDArray[np.float64]:
    cos, sin = math.cos(math.radians(degrees)), math.sin(math.radians(degrees))
    return np.round((points - pivot) @ np.array([[cos, sin], [-sin, cos]]) + pivot, 6)


def _in_pixels(corners: Any) -> NDArray[np.float64]:
    points = pairs(corners)
    if points.max() < 2 and (points % 1).any():
        raise OrsisError("its positions look like fractions of the picture, but this format counts pixels")
    return points


def _inside(area: Box, frame: Box) -> Box:
    if not (inside := area.intersection(frame)).area_px:
        raise OrsisError(f"the mark lies outside the picture of {frame.width}×{frame.height}")
    return inside


def _clipped_mark(outline: Outline, kind: LabelKind, frame: Box, name: str | None) -> LabelMark:
    _inside(outline.box, frame)
    sticks_out = outline.box.intersection(frame.grown(2)).area_px < MIN_INSIDE_FRACTION * outline.box.area_px
    contour = np.clip(outline.contour, 0, (frame.width - 1, frame.height - 1)).astype(np.int32)
    warning = "has a mark that lies largely outside it: check what the label's numbers mean" * sticks_out
    return LabelMark(Outline.through(contour), kind, name, warning=warning)
