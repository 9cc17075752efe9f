"""What each class of defect looks like, and the dirt on sound strip.

A defect's painter returns a picture of *gain*: how much light the surface returns, where 1 is sound steel. The defect
lies along the rows of its picture, which fades to 1 at the border.
"""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from orsis.simulation.steel import smooth_noise
from orsis.simulation.truth import EDGE_BREAK, HOLE, ROLL_MARK, SCRATCH

Floats = NDArray[np.floating[Any]]

_BORDER_PX = 10  # room for ragged rims and lips


class Canvas:
    """A defect's own coordinates: `u` runs along it and `v` across it, each from -1 to 1."""

    def __init__(self, random: np.random.Generator, length_px: float, breadth: tuple[float, float]) -> None:
        self.random = random
        self.half_length = length_px / 2
        self.half_breadth = max(self.half_length * random.uniform(*breadth), 2.0)
        rows, columns = (math.ceil(1.2 * half) + _BORDER_PX for half in (self.half_length, self.half_breadth))
        self.shape = 2 * rows + 1, 2 * columns + 1
        self.y = np.arange(-rows, rows + 1, dtype=np.float32)[:, None]
        self.x = np.arange(-columns, columns + 1, dtype=np.float32)[None, :]
        self.u, self.v = self.y / self.half_length, self.x / self.half_breadth

    def noise(self, across_px: float, along_px: float) -> Floats:
        """Blurred noise. A coarse one is drawn small and enlarged, which is quicker."""
        step = max(min(across_px, along_px) / 1.2, 1.0)
        small = math.ceil(self.shape[0] / step), math.ceil(self.shape[1] / step)
        noise = smooth_noise(self.random, small, across_px / step, along_px / step)
        return np.asarray(cv2.resize(noise, self.shape[::-1], interpolation=cv2.INTER_CUBIC), np.float32)

    def wobble(self, along_px: float) -> Floats:
        """Noise that changes only along the defect."""
        return smooth_noise(self.random, (1, self.shape[0]), along_px, 0).T

    def within(self, radius: Floats) -> Floats:
        """1 where `radius` is below 1, with a rim about a pixel wide."""
        return np.clip((1 - radius) * min(self.half_length, self.half_breadth) + 0.5, 0, 1)

    def stroke(self, ink: Floats, points: Floats, thickness_px: float, strength: float = 1.0) -> None:
        """Draw a line through `points`, given as pixels (across, along) from the centre."""
        sixteenths = np.rint((points + np.array(self.shape[::-1]) // 2) * 16).astype(np.int32)
        line = np.zeros(self.shape, np.uint8)
        cv2.polylines(line, [sixteenths], False, 255, max(round(thickness_px), 1), cv2.LINE_AA, 4)
        np.maximum(ink, line * np.float32(strength / 255), out=ink)


def _ridge(distance: Floats, width: float) -> Floats:
    return np.exp(-np.minimum(np.square(distance / width), 30))


def _scale(canvas: Canvas, contrast: float) -> Floats:
    """A ragged patch of dark, flaky oxide, drawn out by the rolls."""
    size = canvas.half_breadth
    ragged = 0.13 * canvas.noise(size / 5, size / 2) + 0.09 * canvas.noise(1.2, 2.8)
    patch = canvas.within(np.hypot(canvas.u, canvas.v) * (1 + np.clip(ragged, -0.3, 1)))
    return 1 - contrast * patch * np.clip(0.85 + 0.33 * canvas.noise(1.0, 1.7), 0.1, 1.4)


def _pats(canvas: Canvas, contrast: float) -> Floats:
    """A chain of smooth, pale slag spots, each with a thin dark rim."""
    random = canvas.random
    count = int(random.integers(1, 4))
    radius = np.full(canvas.shape, np.inf, np.float32)
    for index in range(count):
        along = (canvas.u - (2 * index + 1 - count) / (count + 0.4)) * (count + 0.4) / 1.4
        across = (canvas.v - random.uniform(-0.25, 0.25)) / random.uniform(0.6, 0.9)
        radius = np.minimum(radius, np.hypot(along, across))
    radius += 0.06 * canvas.noise(3, 6)
    rim = _ridge((radius - 1.1) * canvas.half_breadth, 1.3)
    return 1 + contrast * (canvas.within(radius) * (0.9 + 0.08 * canvas.noise(2.5, 5)) - 0.45 * rim)


def _leaf(canvas: Canvas, contrast: float) -> Floats:
    """A tongue of metal rolled flat: a dark seam round its free end, and wrinkles that fan from its midrib."""
    random = canvas.random
    u = canvas.u * int(random.choice([-1, 1]))
    v = canvas.v + 0.08 * canvas.wobble(canvas.half_length / 3)
    radius = np.hypot(u, v / np.clip(0.8 + 0.3 * u, 0.3, 1)) + 0.035 * canvas.noise(2, 3)
    seam = _ridge((radius - 1) * canvas.half_breadth, random.uniform(1.4, 2.2)) * np.clip(1 + 0.55 * u, 0.4, 1.3)
    phase = (u * canvas.half_length - 1.3 * np.abs(v) * canvas.half_breadth) / random.uniform(1.2, 1.9)
    wrinkles = np.sin(phase + 1.5 * canvas.noise(4, 3)) * np.clip(0.8 + 0.4 * canvas.noise(4, 6), 0, 1.3)
    return 1 - contrast * (seam + canvas.within(radius) * (0.38 + 0.27 * wrinkles))


def _file_mark(canvas: Canvas, contrast: float) -> Floats:
    """A band of straight grooves, each with a bright flank and a dark one."""
    random = canvas.random
    grooves = np.sin(canvas.x * random.uniform(1.0, 1.5) + 1.2 * smooth_noise(random, (1, canvas.shape[1]), 2, 0))
    ends = 0.14 * smooth_noise(random, (2, canvas.shape[1]), 1.5, 0)
    band = np.clip(5 * np.minimum(1 + ends[:1] - canvas.u, 1 + ends[1:] + canvas.u), 0, 1)
    band = band * canvas.within(np.abs(canvas.v))
    return 1 + contrast * band * (0.35 + 0.95 * grooves) * (1 + 0.2 * canvas.noise(1, 4))


def _crack(canvas: Canvas, contrast: float) -> Floats:
    """A thin dark line that zigzags along the grains, with a branch or two."""
    random = canvas.random
    steps = max(round(canvas.half_length / 3), 4)
    across = np.cumsum(random.normal(0, 2.2, steps))
    across -= np.linspace(across[0], across[-1], steps) - across[0]
    across = np.clip(across - across.mean(), -canvas.half_breadth, canvas.half_breadth)
    path = np.column_stack([across, np.linspace(-canvas.half_length, canvas.half_length, steps)]).astype(np.float32)
    ink = np.zeros(canvas.shape, np.float32)
    canvas.stroke(ink, path, 1, 0.9)
    canvas.stroke(ink, path[steps // 6 : steps - steps // 6], 2)
    for _ in range(random.integers(1, 3)):
        heading = random.choice([-1, 1], 2) * [0.2, 0.3] * canvas.half_breadth
        twig = np.cumsum(heading + random.normal(0, 1.2, (4, 2)), axis=0)
        canvas.stroke(ink, path[random.integers(1, steps - 1)] + np.vstack([[0, 0], twig]), 1, 0.8)
    return 1 - min(contrast + 0.2, 0.85) * ink * np.clip(1 + 0.12 * canvas.noise(2, 2), 0.7, 1.15)


def _tear(canvas: Canvas, contrast: float) -> Floats:
    """An open gash with pointed ends, and a raised lip that catches the light."""
    random = canvas.random
    bow = random.uniform(-0.6, 0.6) * (np.minimum(canvas.u**2, 1) - 0.5)
    off_axis = canvas.x - canvas.half_breadth * bow + 0.9 * canvas.wobble(2)
    taper = 1 - canvas.u**2
    gap = 0.7 * canvas.half_breadth * taper * (1 + 0.16 * canvas.wobble(1.5) + 0.12 * canvas.wobble(6))
    gash = np.clip(gap - np.abs(off_axis) + 0.5, 0, 1) * (taper > 0)
    lip = _ridge(off_axis * int(random.choice([-1, 1])) - gap - 1.8, 1.7) * np.sqrt(np.clip(taper, 0, 1))
    shine = contrast * lip * np.clip(1.1 + 0.4 * canvas.noise(1, 1.5), 0, 2)
    return (1 + shine) * (1 - gash * np.clip(0.5 + 0.4 * contrast + 0.05 * canvas.noise(1, 1), 0, 0.82))


def _cusping(canvas: Canvas, contrast: float) -> Floats:
    """A row of crescents, like fish scales, each lit on one side and shaded on the other."""
    random = canvas.random
    count = int(random.integers(3, 6))
    facing, relief_px = int(random.choice([-1, 1])), random.uniform(1.8, 2.6)
    pitch = 2 * canvas.half_length / (count + 0.6)
    rough = 0.7 * canvas.noise(2.5, 2.5)
    relief = np.zeros(canvas.shape, np.float32)
    for index in range(count):
        v = (canvas.v - random.uniform(-0.15, 0.15)) / random.uniform(0.75, 1)
        crest = facing * canvas.y - pitch * (index - count / 2 + 1.2 - 1.3 * v**2) + rough
        fade = np.clip(3 * (1 - np.abs(v)), 0, 1)
        relief += fade * (0.85 * _ridge(crest + 1.8 * relief_px, 1.3 * relief_px) - 1.2 * _ridge(crest, relief_px))
    return 1 + contrast * relief


def _hole(canvas: Canvas, contrast: float) -> Floats:
    """An opening right through, with a faint burr."""
    radius = np.hypot(canvas.u, canvas.v) + 0.05 * canvas.noise(canvas.half_breadth / 3, canvas.half_breadth / 3)
    return (1 - canvas.within(radius)) * (1 + 0.3 * contrast * _ridge((radius - 1) * canvas.half_breadth - 1.5, 1.5))


def _edge_break(canvas: Canvas, contrast: float) -> Floats:
    """A ragged diamond. Centred on the strip's edge, half of it bites a notch."""
    off_axis = canvas.v + canvas.random.uniform(-0.4, 0.4) * canvas.u + 0.05 * canvas.wobble(2)
    return 1 - canvas.within(np.abs(canvas.u) + np.abs(off_axis) + 0.03 * canvas.noise(1.5, 1.5))


def _scratch(canvas: Canvas, contrast: float) -> Floats:
    """A short bright score."""
    fade = np.clip(8 * (1 - np.abs(canvas.u)), 0, 1) * (1.3 + 0.15 * canvas.wobble(6))
    return 1 + contrast * fade * _ridge(canvas.x + 0.5 * canvas.wobble(40), canvas.random.uniform(1.1, 1.8))


def _roll_mark(canvas: Canvas, contrast: float) -> Floats:
    """A dent: a shaded floor, and one wall that faces the lamp."""
    dent = canvas.within(np.hypot(canvas.u, canvas.v) + 0.1 * canvas.noise(2.5, 2.5))
    return 1 + contrast * dent * np.clip(1.6 * canvas.u - 0.5 + 0.2 * canvas.noise(1, 1), -1.2, 1)


@dataclass(frozen=True)
class Appearance:
    """How a class is painted, and the ranges over which its members vary."""

    paint: Callable[[Canvas, float], Floats]
    length_px: tuple[float, float]  # at the nominal scale
    breadth: tuple[float, float]  # as a fraction of the length
    heading_degrees: tuple[float, float]  # from the rolling direction, to either side


CONTRAST_RANGE = (0.28, 0.6)
"""The fraction of the light that a defect takes or adds."""

APPEARANCES: Mapping[str, Appearance] = {
    "scale": Appearance(_scale, (45, 130), (0.4, 0.75), (0, 8)),
    "non-metallic pats": Appearance(_pats, (35, 100), (0.28, 0.45), (0, 6)),
    "shrunken leaf": Appearance(_leaf, (55, 140), (0.35, 0.55), (0, 10)),
    "file mark": Appearance(_file_mark, (55, 150), (0.18, 0.36), (0, 25)),
    "cleavage crack": Appearance(_crack, (50, 160), (0.25, 0.4), (10, 90)),
    "tear": Appearance(_tear, (45, 140), (0.18, 0.3), (60, 90)),
    "cusping": Appearance(_cusping, (55, 120), (0.45, 0.7), (0, 10)),
    HOLE: Appearance(_hole, (16, 60), (0.6, 1.0), (0, 20)),
    EDGE_BREAK: Appearance(_edge_break, (70, 160), (0.3, 0.6), (90, 90)),
    SCRATCH: Appearance(_scratch, (200, 600), (0.0, 0.0), (0, 1.5)),
    ROLL_MARK: Appearance(_roll_mark, (20, 40), (0.6, 0.9), (0, 15)),
}


# How much each kind changes the light, as multiples of the plan's contrast, and how often it is drawn.
_SPECK_CONTRAST, _STREAK_CONTRAST = 2.0, 0.7
_DIRT_FRACTIONS = (0.3, 0.3, 0.4)


def draw_dirt(random: np.random.Generator, contrast: float) -> NDArray[np.float32]:
    """Dirt is no defect. This is the change in the light that one stain, streak or speck makes."""
    painter = (_stain, _streak, _speck)[random.choice(3, p=_DIRT_FRACTIONS)]
    return np.asarray(painter(random) * contrast * random.uniform(0.6, 1), np.float32)


def _bell(rows: int, columns: int) -> Floats:
    """1 in the middle, falling smoothly to 0 at the border."""
    return np.outer(np.hanning(rows), np.hanning(columns)).astype(np.float32)


def _stain(random: np.random.Generator) -> Floats:
    """Dried water: evenly dark, with a ragged border, and drawn out along the strip."""
    rows, columns = int(random.integers(60, 260)), int(random.integers(30, 90))
    bell = _bell(rows, columns)
    wet = bell * (1 + 0.35 * smooth_noise(random, (rows, columns), 4, 12))
    return -np.clip((wet - 0.3) * 12, 0, 1)


def _streak(random: np.random.Generator) -> Floats:
    """Oil that a roll has wiped out: long, soft, and darker or brighter."""
    rows, columns = int(random.integers(300, 900)), int(random.integers(20, 60))
    streak = _bell(rows, columns) * (1 + 0.15 * smooth_noise(random, (rows, columns), 2, 40))
    return streak * np.float32(_STREAK_CONTRAST * random.choice([-1, 1]))


def _speck(random: np.random.Generator) -> Floats:
    side = int(random.integers(5, 9))
    return _bell(side, side) * np.float32(_SPECK_CONTRAST * random.choice([-1, -1, 1]))
