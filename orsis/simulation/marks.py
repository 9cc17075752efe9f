"""Defects made ready to print on the strip, each with its truth."""

import math
from dataclasses import dataclass, replace

import cv2
import numpy as np

from orsis.model.classes import SOUND
from orsis.model.geometry import Box, Scale
from orsis.model.image import Pixels
from orsis.simulation.painters import APPEARANCES, CONTRAST_RANGE, Canvas
from orsis.simulation.plan import Scratch
from orsis.simulation.steel import DARK_LEVEL, SENSOR_NOISE, Floats
from orsis.simulation.surface import NOMINAL_SCALE
from orsis.simulation.truth import SCRATCH, TrueDefect

# A change of a tenth in the light is where an eye puts a defect's border.
_VISIBLE_CHANGE = 0.1
# Strokes closer than this many pixels are one defect, and the steel between them belongs to it.
_CLOSING = cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (9, 9))
_LENS_BLUR_PX = 0.6
# A defect is no larger than this, however fine the scale, which bounds the time and memory to draw it.
_MAX_LENGTH_PX = 1000


@dataclass(frozen=True, eq=False)
class Imprint:
    """How a defect changes the light within `box`, which is a little larger than its truth."""

    box: Box
    gain: Floats
    floor: Floats  # what the camera adds to the dimmed steel, as a fraction of white
    truth: TrueDefect

    def centred(self, x: int, y: int) -> "Imprint":
        dx, dy = x - self.box.x - self.box.width // 2, y - self.box.y - self.box.height // 2
        return replace(
            self, box=self.box.shifted(dx, dy), truth=replace(self.truth, box=self.truth.box.shifted(dx, dy))
        )

    def print_on(self, pixels: Pixels, first: int, white: int) -> None:
        """Change `pixels`, whose top row is line `first`."""
        shared = self.box.intersection(Box(0, first, pixels.shape[1], len(pixels)))
        if shared.area_px:
            own, steel = shared.shifted(-self.box.x, -self.box.y).slices, pixels[shared.shifted(0, -first).slices]
            steel[:] = np.clip(steel * self.gain[own] + self.floor[own] * white + 0.5, 0, white)


def draw_mark(class_name: str, random: np.random.Generator, scale: Scale, length_px: float | None = None) -> Imprint:
    """One defect of a class, with its box at the origin."""
    appearance = APPEARANCES[class_name]
    zoom = np.array([NOMINAL_SCALE.across_mm / scale.across_mm, NOMINAL_SCALE.along_mm / scale.along_mm])
    nominal_px = (
        math.exp(random.uniform(*np.log(appearance.length_px))) if length_px is None else length_px / zoom.mean()
    )
    nominal_px = min(max(nominal_px, 4.0), _MAX_LENGTH_PX)
    zoom /= max(zoom.max() * nominal_px / _MAX_LENGTH_PX, 1.0)
    gain = appearance.paint(Canvas(random, nominal_px, appearance.breadth), random.uniform(*CONTRAST_RANGE))
    heading = random.uniform(*appearance.heading_degrees) * random.choice([-1, 1])
    change = _through_camera(np.asarray(gain - 1, np.float32), heading, zoom)
    # Dimming a pixel dims its noise too, but a camera's noise stays.
    noise = np.sqrt(np.clip(1 - (1 + change) ** 2, 0, 1)) * random.standard_normal(change.shape, np.float32)
    return _mark(class_name, change, noise, 0, 0)


def draw_scratch(scratch: Scratch, first: int, count: int) -> Imprint | None:
    """The part of a long scratch that lies on the given lines."""
    end = first + count if scratch.lines is None else min(first + count, scratch.first_line + scratch.lines)
    top = max(first, scratch.first_line)
    if end <= top:
        return None
    lines = np.arange(top, end)[:, None] + 37.0 * scratch.x
    off_axis = np.arange(-8, 9) - 1.5 * np.sin(lines / 701) - 0.4 * np.sin(lines / 97)
    strength = 0.5 + 0.07 * np.sin(lines / 53) + 0.05 * np.sin(lines / 7.3)
    change = (strength * np.exp(-np.square(off_axis / 1.2))).astype(np.float32)
    return _mark(SCRATCH, change, np.zeros_like(change), scratch.x - 8, top)


def dirt_mark(change: Floats, x: int, y: int) -> Imprint:
    """A change in the light that is no defect, so that its truth is empty."""
    nothing = TrueDefect(SOUND, Box(x, y, 0, 0), np.zeros((0, 0), np.uint8))
    return Imprint(Box(x, y, *change.shape[::-1]), 1 + change, -DARK_LEVEL * change, nothing)


def _through_camera(change: Floats, heading_degrees: float, zoom: Floats) -> Floats:
    """Turned, at the camera's scale, and through its lens."""
    size = np.array(change.shape[::-1])
    turn = zoom[:, None] * cv2.getRotationMatrix2D((0, 0), heading_degrees, 1)[:, :2]
    seen = np.ceil(np.abs(turn) @ size).astype(int) | 1
    blurred = cv2.GaussianBlur(change, (0, 0), _LENS_BLUR_PX / min(float(zoom.min()), 1.0))
    transform = np.column_stack([turn, seen // 2 - turn @ (size // 2)])
    return np.asarray(cv2.warpAffine(blurred, transform, seen.tolist()), np.float32)


def _mark(class_name: str, change: Floats, noise: Floats, x: int, y: int) -> Imprint:
    size = np.abs(change)
    visible = (size >= min(_VISIBLE_CHANGE, size.max())).view(np.uint8)
    pad = len(_CLOSING)
    closed = cv2.morphologyEx(np.pad(visible, pad), cv2.MORPH_CLOSE, _CLOSING)
    borders, _ = cv2.findContours(closed, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
    mask = np.asarray(cv2.drawContours(closed, borders, -1, 1, cv2.FILLED)[pad:-pad, pad:-pad], np.uint8)
    box = Box(*cv2.boundingRect(mask))
    truth = TrueDefect(class_name, box.shifted(x, y), mask[box.slices].copy())
    floor = SENSOR_NOISE * noise - DARK_LEVEL * change
    return Imprint(Box(x, y, *change.shape[::-1]), np.maximum(1 + change, 0), floor, truth)
