"""The pixels of sound strip.

Every texture is a slice of a stored random field, which fades into another slice as the strip moves. A hash of the
position picks the slices, so any line can be drawn alone, and the mixture does not repeat.
"""

import math
from dataclasses import dataclass

import cv2
import numpy as np
from numpy.typing import NDArray

from orsis.kernels import kernel
from orsis.model.image import Pixels
from orsis.simulation.surface import Surface

Floats = NDArray[np.float32]
Field = NDArray[np.int8]

DARK_LEVEL = 0.02
"""What the camera reads where there is no steel, as a fraction of white."""

SENSOR_NOISE = 0.005
"""The standard deviation of the camera's noise, as a fraction of white."""

_FIELD_UNIT = 24.0  # stored steps a standard deviation, which leaves room for five
_FADE_LINES = 128  # a slice of grain fades in over this many lines, and out over as many
_FIELD_LINES = 4 * _FADE_LINES
_FIELD_SLACK_PX = 512  # columns over which a slice of a 2-D field may slide
_PROFILE_SLACK_PX = 1 << 16  # the same for a 1-D profile
_KNOT_LINES = 16  # the shading is worked out at this interval and interpolated between

# Shading, from fine rolling lines to clouds: blur across in pixels, and life along in lines.
_SHADES = ((0.8, 96), (1.2, 700), (7.0, 1500), (14.0, 48), (60.0, 256))


@dataclass(frozen=True)
class _Finish:
    """Standard deviations, as fractions of the local level."""

    grain: float
    grain_px: float
    shades: tuple[float, ...]


_COLD_ROLLED = _Finish(grain=0.016, grain_px=0.6, shades=(0.006, 0.005, 0.005, 0.004, 0.010))
_HOT_ROLLED = _Finish(grain=0.050, grain_px=0.8, shades=(0.012, 0.009, 0.010, 0.012, 0.020))


class Steel:
    """Sound strip under uneven light. It holds no state that drawing changes."""

    def __init__(self, surface: Surface, random: np.random.Generator) -> None:
        self._surface = surface
        self._key = int(random.integers(1 << 30))
        finish = _HOT_ROLLED if surface.rough else _COLD_ROLLED
        roughness = random.uniform(0.85, 1.15)
        self._grain_depth = roughness * finish.grain / _FIELD_UNIT
        self._light = _light(surface.width, random) * np.float32(surface.white)
        self._grain = random_field(surface.width, random, (finish.grain_px,) * 2, (0.5, 5 * finish.grain_px))
        length = surface.width + _PROFILE_SLACK_PX
        self._noise = _stored(random.standard_normal(length, np.float32))
        profiles = [smooth_noise(random, (1, length), across_px, 0)[0] for across_px, _ in _SHADES]
        self._shades = (np.array(profiles) * np.array(finish.shades)[:, None] * roughness).astype(np.float32)
        self._lives = np.array([life for _, life in _SHADES], np.int64)
        self._margins = random.uniform(0.035, 0.05, 2) * surface.width
        self._phases = random.uniform(0, 2 * math.pi, 6)

    def edges(self, first: int, count: int) -> NDArray[np.float64]:
        """Where the steel begins and ends on each line, in fractional columns: shape (count, 2)."""
        width = self._surface.width
        if not self._surface.edges:
            return np.tile([-1.0, width + 1.0], (count, 1))
        lines = np.arange(first, first + count)[:, None]
        # Periods in lines, with no common factor: the strip sways slowly, and each edge ripples a little.
        waves = np.sin(2 * math.pi * lines / np.array([61_001, 13_007, 1_499, 211, 1_201, 173]) + self._phases)
        sway = width * (0.015 * waves[:, :1] + 0.005 * waves[:, 1:2])
        return self._margins * [1, -1] + [0, width] + sway + 0.8 * waves[:, 2::2] + 0.25 * waves[:, 3::2]

    def lines(self, first: int, count: int) -> Pixels:
        surface = self._surface
        pixels = np.empty((count, surface.width), np.uint8 if surface.bit_depth == 8 else np.uint16)
        knots = np.empty((2, surface.width), np.float32)
        edges = self.edges(first, count)
        _roll(
            pixels, first, self._key, surface.white, edges, self._light, self._shades, self._lives, knots,
            self._grain, self._grain_depth, self._noise,
        )  # fmt: skip
        return pixels

    def cover(self, pixels: Pixels, first: int, blotches: Field, strengths: Floats) -> None:
        """Darken `pixels` with scale, whose strength on each line is from 0 to 1."""
        _blotch(pixels, first, self._key + 1, DARK_LEVEL * self._surface.white, blotches, strengths)


def smooth_noise(random: np.random.Generator, shape: tuple[int, int], across_px: float, along_px: float) -> Floats:
    """Gaussian noise of unit variance, blurred by the given standard deviations; 0 is no blur."""
    across, along = (cv2.getGaussianKernel(2 * math.ceil(3 * px) + 1, px, cv2.CV_32F) for px in (across_px, along_px))
    left, top = len(across) // 2, len(along) // 2
    noise = random.standard_normal((shape[0] + 2 * top, shape[1] + 2 * left), np.float32)
    blurred = cv2.sepFilter2D(noise, -1, cv2.normalize(across, across), cv2.normalize(along, along))
    return np.asarray(blurred[top : top + shape[0], left : left + shape[1]], np.float32)


def random_field(width: int, random: np.random.Generator, *blurs_px: tuple[float, float]) -> Field:
    """A texture for strip of this width: equal parts of noise under each blur, given as (across, along)."""
    shape = _FIELD_LINES, width + _FIELD_SLACK_PX
    parts = [smooth_noise(random, shape, *blur) for blur in blurs_px]
    return _stored(np.sum(parts, axis=0) / math.sqrt(len(parts)))


def _stored(noise: Floats) -> Field:
    return np.clip(np.rint(noise * _FIELD_UNIT), -127, 127).astype(np.int8)


def _light(width: int, random: np.random.Generator) -> Floats:
    """The level across the view: the lens's fall-off, a lamp that is not quite central, and its ripple."""
    across = np.linspace(-1, 1, width) - random.uniform(-0.25, 0.25)
    # A narrow view sees only part of the lamp, and so less of its unevenness.
    reach = min(math.sqrt(width / 2048), 1.0)
    fall_off = 1 - reach * random.uniform(0.12, 0.25) * across**2
    ripple = 1 + 0.02 * np.sin(np.arange(width) * 2 * math.pi / random.uniform(500, 900) + random.uniform(0, 7))
    return (random.uniform(0.42, 0.56) * fall_off * ripple).astype(np.float32)


@kernel
def _pick(key: int, index: int, span: int) -> int:
    """A hashed offset below `span`. Neighbouring indices draw from separate halves, so their slices are unrelated."""
    mixed = (key * 0x2545F491 + (index >> 31) + (index & 0x7FFFFFFF) * 0x3C6EF372) & 0xFFFFFFFF
    mixed = ((mixed ^ (mixed >> 16)) * 0x21F0AAAD) & 0xFFFFFFFF
    mixed = ((mixed ^ (mixed >> 15)) * 0x735A2D97) & 0xFFFFFFFF
    return (index & 1) * (span // 2) + (mixed ^ (mixed >> 15)) % (span * 7 // 16)


@kernel
def _slice(field: Field, key: int, line: int, later: int) -> Field:
    """The row of `field` that is fading out at `line` when `later` is 0, or fading in when it is 1."""
    block = line // _FADE_LINES + later
    row = _pick(key + 7, block, 2 * _FADE_LINES) + line - (block - 1) * _FADE_LINES
    return field[row, _pick(key, block, _FIELD_SLACK_PX) :]


@kernel
def _shade(knot: Floats, line: int, key: int, light: Floats, shades: Floats, lives: NDArray[np.int64]) -> None:
    """Fill `knot` with the level of `line` before grain and noise."""
    drift = np.float32(1 + 0.02 * math.sin(line / 9_973 + key) + 0.004 * math.sin(line / 311 + key))
    for x in range(len(knot)):
        knot[x] = drift
    for layer in range(len(lives)):
        block, turn = line // lives[layer], line % lives[layer] / lives[layer] * math.pi / 2
        going = shades[layer, _pick(key + 11 + layer, block, _PROFILE_SLACK_PX) :]
        coming = shades[layer, _pick(key + 11 + layer, block + 1, _PROFILE_SLACK_PX) :]
        fall, rise = np.float32(math.cos(turn)), np.float32(math.sin(turn))  # their squares keep the variance
        for x in range(len(knot)):
            knot[x] += fall * going[x] + rise * coming[x]
    for x in range(len(knot)):
        knot[x] *= light[x]


@kernel
def _roll(
    pixels: Pixels,
    first: int,
    key: int,
    white: int,
    edges: NDArray[np.float64],
    light: Floats,
    shades: Floats,
    lives: NDArray[np.int64],
    knots: Floats,
    grain: Field,
    grain_depth: float,
    noise: Field,
) -> None:
    """Fill `pixels` with the lines from `first`. `knots` is room for two rows of shading."""
    zero, half, one, top = np.float32(0), np.float32(0.5), np.float32(1), np.float32(white)
    dark, hiss = np.float32(DARK_LEVEL * white + 0.5), np.float32(SENSOR_NOISE * white / _FIELD_UNIT)
    shaded = first // _KNOT_LINES
    for row in range(len(pixels)):
        line = first + row
        knot = line // _KNOT_LINES
        while shaded <= knot + 1:
            _shade(knots[shaded & 1], shaded * _KNOT_LINES, key, light, shades, lives)
            shaded += 1
        before, after = knots[knot & 1], knots[1 - (knot & 1)]
        between = np.float32(line % _KNOT_LINES / _KNOT_LINES)
        turn = line % _FADE_LINES / _FADE_LINES * math.pi / 2
        fall, rise = np.float32(grain_depth * math.cos(turn)), np.float32(grain_depth * math.sin(turn))
        going, coming = _slice(grain, key, line, 0), _slice(grain, key, line, 1)
        specks = noise[_pick(key + 3, line, _PROFILE_SLACK_PX) :]
        middle, reach = np.float32((edges[row, 0] + edges[row, 1] - 1) / 2), np.float32(edges[row, 1] - edges[row, 0])
        out = pixels[row]
        for x in range(len(out)):
            level = before[x] + between * (after[x] - before[x])
            level *= one + fall * np.float32(going[x]) + rise * np.float32(coming[x])
            steel = min(max(half * (half * reach - abs(np.float32(np.int32(x)) - middle)) + half, zero), one)
            out[x] = np.int32(min(max(steel * level + dark + hiss * np.float32(specks[x]), zero), top))


@kernel
def _blotch(pixels: Pixels, first: int, key: int, dark: float, blotches: Field, strengths: Floats) -> None:
    zero, one, floor = np.float32(0), np.float32(1), np.float32(dark)
    for row in range(len(pixels)):
        line, strength = first + row, strengths[row]
        turn = line % _FADE_LINES / _FADE_LINES * math.pi / 2
        fall, rise = np.float32(0.6 * math.cos(turn) / _FIELD_UNIT), np.float32(0.6 * math.sin(turn) / _FIELD_UNIT)
        going, coming = _slice(blotches, key, line, 0), _slice(blotches, key, line, 1)
        # As scale builds up, its flakes grow both darker and more numerous.
        bias, depth = np.float32(1.1 * strength - 0.7), np.float32(0.45 * strength)
        out = pixels[row]
        for x in range(len(out)):
            flake = min(max(fall * np.float32(going[x]) + rise * np.float32(coming[x]) + bias, zero), one)
            level = np.float32(out[x])
            out[x] = np.int32(level - depth * flake * (level - floor) + np.float32(0.5))
