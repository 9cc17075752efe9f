"""A picture with its defects outlined and named."""

from collections.abc import Sequence
from functools import lru_cache
from pathlib import Path

import cv2
import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageDraw, ImageFont

from orsis.files.atomic import replacing
from orsis.files.images.depth import to_8_bits
from orsis.imaging.fonts import can_draw, font_file
from orsis.imaging.palette import ALARM_COLOUR, SOUND_COLOUR, UNINSPECTED_COLOUR, class_colour, rgb, text_colour
from orsis.model.defect import Inspection
from orsis.model.errors import OrsisError
from orsis.model.geometry import Box
from orsis.model.image import Picture

Canvas = NDArray[np.uint8]
"""`[row, column, (red, green, blue)]`."""

TEXT_PX = (11, 28)
"""The least and most height of lettering. Between them it is the picture's shorter side over `LINES_OF_TEXT`."""

LINES_OF_TEXT = 48
HATCH_PITCH_PX = 14
RECENT_LABELS = 32
"""Defects come in order along the strip, so a label can only collide with the last few."""


def draw_overlay(picture: Picture, inspection: Inspection, classes: Sequence[str] = ()) -> Canvas:
    """The picture at its own size. `classes`, the knowledge base's, give each class the colour it has in the window."""
    canvas = np.asarray(cv2.cvtColor(to_8_bits(picture), cv2.COLOR_GRAY2RGB), np.uint8)
    text_px = int(np.clip(min(picture.pixels.shape) // LINES_OF_TEXT, *TEXT_PX))
    stroke_px = 1 + text_px // 14
    labels = []
    for part in inspection.uninspected:
        _hatch(canvas[part.box.intersection(picture.box).slices])
        labels.append((part.box, f"uninspected: {part.reason}", UNINSPECTED_COLOUR))
    for defect in inspection.defects:
        colour = class_colour(defect.class_name, classes)
        if defect.alarm:
            frame = defect.box.grown(3 * stroke_px)
            cv2.rectangle(canvas, frame[:2], (frame.right - 1, frame.bottom - 1), rgb(ALARM_COLOUR), stroke_px)
        cv2.polylines(canvas, [defect.outline.contour], True, rgb(colour), stroke_px)
        text = f"{defect.id} {_drawable(defect.class_name, classes)} {defect.decision.confidence:.0%}"
        labels.append((defect.box, text + " ALARM" * bool(defect.alarm), colour))

    placed: list[Box] = []
    if inspection.synthetic:
        note = _label("synthetic knowledge", SOUND_COLOUR, text_px)
        placed.append(_paste(canvas, note, Box(0, max(len(canvas) - len(note), 0), note.shape[1], len(note))))
    for box, text, colour in labels:
        label = _label(text, colour, text_px)
        place = _free_place(label, box.grown(3 * stroke_px), picture.box, placed[-RECENT_LABELS:])
        placed.append(_paste(canvas, label, place))
    return canvas


def overlay_png(picture: Picture, inspection: Inspection, classes: Sequence[str] = ()) -> bytes:
    return _encoded(draw_overlay(picture, inspection, classes), ".png")


def write_overlay(path: Path, picture: Picture, inspection: Inspection, classes: Sequence[str] = ()) -> None:
    """In the format that the ending of `path` names."""
    data = _encoded(draw_overlay(picture, inspection, classes), path.suffix)
    with replacing(path) as file:
        file.write(data)


def _encoded(canvas: Canvas, suffix: str) -> bytes:
    if cv2.haveImageWriter(f"overlay{suffix}"):
        encoded, data = cv2.imencode(suffix, cv2.cvtColor(canvas, cv2.COLOR_RGB2BGR, dst=canvas))
        if encoded:
            return data.tobytes()
    raise OrsisError(f"this overlay cannot be saved as {suffix!r}: use .png")


def _drawable(name: str, classes: Sequence[str]) -> str:
    """Where no font of this computer has the letters, the class's number says more than empty squares."""
    return name if can_draw(name) or name not in classes else f"class {classes.index(name) + 1}"


def _hatch(part: Canvas) -> None:
    for row in range(min(HATCH_PITCH_PX, len(part))):
        part[row::HATCH_PITCH_PX, -row % HATCH_PITCH_PX :: HATCH_PITCH_PX] = rgb(UNINSPECTED_COLOUR)


@lru_cache(maxsize=256)
def _label(text: str, colour: str, text_px: int) -> Canvas:
    font = ImageFont.truetype(font_file(text), text_px)
    margin = text_px // 4
    image = Image.new("RGB", (round(font.getlength(text)) + 2 * margin, sum(font.getmetrics())), colour)
    ImageDraw.Draw(image).text((margin, 0), text, text_colour(colour), font)
    return np.asarray(image)


def _free_place(label: Canvas, box: Box, frame: Box, taken: Sequence[Box]) -> Box:
    """Beside `box` and inside the picture, where the label hides least of it and of other labels."""
    height, width = label.shape[:2]
    corners = (
        (box.x, box.y - height),
        (box.x, box.bottom),
        (box.right, box.y),
        (box.x - width, box.y),
        (box.x, max(box.y, 0) + height),
        (box.x, min(box.bottom, frame.height) - 2 * height),
    )
    places = [
        Box(max(min(x, frame.width - width), 0), max(min(y, frame.height - height), 0), width, height)
        for x, y in corners
    ]
    return min(places, key=lambda p: (sum(p.intersection(t).area_px for t in taken), p.intersection(box).area_px))


def _paste(canvas: Canvas, label: Canvas, place: Box) -> Box:
    target = canvas[place.slices]
    target[:] = label[: target.shape[0], : target.shape[1]]
    return place
