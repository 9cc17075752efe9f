"""The untaught screen: how far each tile departs from the surface round it, in units in which 1 is plainly a defect.

A departure must stand out from the spread that it has on this stretch of strip, and be strong enough to see.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from orsis.imaging.illumination import enlarge, halved, smooth_trend
from orsis.imaging.levels import Map
from orsis.imaging.sliding import MAXIMUM, MINIMUM, slide
from orsis.kernels import kernel, plain_int
from orsis.location.grid import BIN_PX, CELL_PX, TILE_PX, tiles_within
from orsis.location.integrity.cells import quantile
from orsis.location.integrity.strip import SeenStrip
from orsis.location.pyramid import ACROSS, ALONG, HIGHEST, LOWEST, MEAN, STEPS_PER_LOG, STREAK, Levels, Pyramid
from orsis.model.geometry import Box

KINDS = ("dark spot", "bright spot", "dark", "bright", "rough across", "rough along", "streak")
LARGE_KINDS = ("dark patch", "dark stripe", "dark band", "bright patch", "bright stripe", "bright band", "rough patch")
"""These fill a whole block of tiles. Sound surface seldom shows their like, however spotted it is."""
LIMITS = len(KINDS) + len(LARGE_KINDS) + 1
"""Sound surface has a limit for each kind, and one for its mottle."""
NO_LIMITS = np.ones(LIMITS, np.float32)

CALM_DEPARTURE = 0.7  # a tile that departs less shows nothing
LARGE_CONTRAST = 0.25  # log ratio: plain in a large patch, on any surface
_LARGE_REACHES = np.array([(1, 1), (0, 4), (4, 0)] * 2 + [(2, 2)])  # in tiles, across and along

LIGHT_REACHES = np.array([8, 3, 2, 2], np.float32)  # in tiles: lighting is no finer than the last
LIGHT_OUTLIER = 0.16  # log ratio: a tile this far from the lighting has no weight in it
GAIN_REACHES = np.array([6, 4], np.float32)  # in pairs of tiles
MAX_GAIN = 2.0  # surface may be this much rougher than the rest, if it comes on gradually, and still be sound
USUAL_QUANTILE = 0.4  # below the median, as defects may cover half of a small picture
SAMPLED_TILES = 400  # enough for that quantile within a few per cent
MAX_CONTRAST_LIMIT = 0.6  # log ratio: about half or twice the light is a defect, however rough the surface
PLAIN_MOTTLE = 0.035  # log ratio: surface that is this mottled all over is a defect, such as a cover of scale


class Usual(NamedTuple):
    """What most of a stretch is like, as log ratios."""

    shade: float  # how far 8×8 pixels lie from the lighting
    across: float  # the difference between the bins on either side of one
    along: float
    streak: float  # the strongest in a tile


@dataclass(frozen=True, eq=False)
class Departures:
    """Maps of tiles."""

    usable: Map  # 1 for a tile that holds strip and is not blind, else 0
    extent: Box  # of the tiles that hold strip
    light: Map  # the lighting, as log intensity
    gain: Map  # from 1: how much rougher than usual the sound surface is there
    usual: Usual
    values: Map  # [kind, tile row, tile column]
    untaught: Map  # the greatest of them

    @property
    def mottle(self) -> float:
        """The usual shade that white noise does not explain, in units of `PLAIN_MOTTLE`."""
        noise = 0.15 * min(self.usual.across, self.usual.along)
        return max(self.usual.shade**2 - noise**2, 0) ** 0.5 / PLAIN_MOTTLE

    @cached_property
    def greatest(self) -> Map:
        """Of each tile's departures and the mottle."""
        return np.maximum(self.untaught, np.float32(self.mottle))


def find_departures(pyramid: Pyramid, strip: SeenStrip) -> Departures:
    usable, corners = _on_strip(strip.left, strip.right, pyramid.statistics[MEAN])
    for part in strip.blind:
        usable[tiles_within(part.box.shifted(0, -strip.view.y)).slices] = 0
    light, usual = _lighting(pyramid.levels[0], pyramid.levels[2], pyramid.statistics, usable)
    gain, values, untaught = _departures(pyramid.statistics, usable, light, usual)
    return Departures(usable, Box.between(*corners), light, gain, Usual(*usual.tolist()[:4]), values, untaught)


@kernel
def _on_strip(left: NDArray[np.int32], right: NDArray[np.int32], like: Map) -> tuple[Map, tuple[int, int, int, int]]:
    usable, least, most = np.empty_like(like), like.shape[1], 0
    for y in range(usable.shape[0]):
        row, cell = usable[y], y * TILE_PX // CELL_PX
        first, end = left[cell] // TILE_PX, -(-right[cell] // TILE_PX) if right[cell] > left[cell] else 0
        for x in range(row.size):
            row[x] = first <= x < end
        least, most = min(least, first), max(most, min(end, row.size))
    return usable, (least, 0, most, len(usable))


@kernel
def _lighting(fine: Levels, coarse: Levels, statistics: Map, usable: Map) -> tuple[Map, Map]:
    """The lighting, and from tiles spread over the stretch: the fields of `Usual`, then the two usual gradients."""
    light = smooth_trend(statistics[MEAN], usable, LIGHT_REACHES, LIGHT_OUTLIER)
    side, per_step = TILE_PX // BIN_PX, np.float32(1 / STEPS_PER_LOG)
    step = usable.size // SAMPLED_TILES | 1
    step += 2 * (step > 1 and usable.shape[1] % step == 0)
    samples, count = np.zeros((6, usable.size // step + 1), np.float32), 0
    for tile in range(0, usable.size, step):
        y, x = divmod(tile, usable.shape[1])
        if usable[y, x]:
            across = along = 0
            for v in range(side * y + 2, side * y + 6):
                for u in range(side * x + 2, side * x + 6):
                    across += abs(fine[v, u + 1] - fine[v, u - 1])
                    along += abs(fine[v + 1, u] - fine[v - 1, u])
            # The corner's shade, where the lighting is a quarter of the way to the neighbouring tiles'.
            slopes = light[max(y - 1, 0), x] + light[y, max(x - 1, 0)] - 2 * light[y, x]
            samples[0, count] = abs(coarse[2 * y, 2 * x] * per_step - light[y, x] - slopes / 4)
            samples[1, count], samples[2, count] = across * per_step / 16, along * per_step / 16
            samples[3, count] = statistics[STREAK, y, x]
            samples[4, count] = statistics[ACROSS, y, x]
            samples[5, count] = statistics[ALONG, y, x]
            count += 1
    usual = np.empty(len(samples), np.float32)
    for i in range(usual.size):
        usual[i] = quantile(samples[i], plain_int(count), USUAL_QUANTILE) + 5e-4  # a flat picture's ratios stay finite
    return light, usual


@kernel
def limit(floor: float, first: float, second: float) -> np.float32:
    """The least that is visible, combined with two multiples of the surface's spread."""
    return np.float32(min(np.sqrt(floor * floor + first * first + second * second), MAX_CONTRAST_LIMIT))


@kernel
def _departures(statistics: Map, usable: Map, light: Map, usual: Map) -> tuple[Map, Map, Map]:
    rows, columns = usable.shape
    shade, across, along, streak = float(usual[0]), float(usual[1]), float(usual[2]), float(usual[3])
    one, kinds = np.float32(1), len(KINDS)
    per_spot = one / limit(0.11, 5.4 * across, 5.0 * along)
    per_shade = one / limit(0.09, 1.7 * shade, 1.4 * (across + along))
    per_across, per_along = one / limit(0.02, 3.0 * usual[4], 0.0), one / limit(0.01, 2.4 * usual[5], 0.0)
    per_streak = one / limit(0.025, 3.8 * streak, 0.0)

    values, gain = np.empty((LIMITS - 1, rows, columns), np.float32), np.empty((rows, columns), np.float32)
    per_usual = one / (usual[4] + usual[5])
    for y in range(rows):
        for x in range(columns):
            values[4, y, x] = statistics[ACROSS, y, x]
            values[5, y, x] = statistics[ALONG, y, x]
            values[6, y, x] = statistics[STREAK, y, x]
        for x in range(columns):
            gain[y, x] = (values[4, y, x] + values[5, y, x]) * per_usual
    roughness, trust = halved(gain, usable)
    enlarge(smooth_trend(roughness, trust, GAIN_REACHES, 0.6), plain_int(2), plain_int(0), plain_int(0), gain)
    for y in range(rows):
        for x in range(columns):
            # The usual value lies a tenth below the mean.
            gain[y, x] = min(max(gain[y, x] * np.float32(0.9), one), np.float32(MAX_GAIN))
        for x in range(columns):
            weight, level = usable[y, x] / gain[y, x], light[y, x]
            values[0, y, x] = (level - statistics[LOWEST, y, x]) * per_spot * weight
            values[1, y, x] = (statistics[HIGHEST, y, x] - level) * per_spot * weight
            values[2, y, x] = (level - statistics[MEAN, y, x]) * per_shade * weight
            values[3, y, x] = -values[2, y, x]
            values[4, y, x] *= per_across * weight
            values[5, y, x] *= per_along * weight
            values[6, y, x] *= per_streak * weight
    for y in range(rows):
        for x in range(columns):
            contrast = (statistics[MEAN, y, x] - light[y, x]) * usable[y, x] * np.float32(1 / LARGE_CONTRAST)
            values[kinds, y, x] = values[kinds + 1, y, x] = values[kinds + 2, y, x] = -contrast
            values[kinds + 3, y, x] = values[kinds + 4, y, x] = values[kinds + 5, y, x] = contrast
            values[kinds + 6, y, x] = min(values[4, y, x], values[5, y, x])
    for kind in range(len(LARGE_KINDS)):
        _open(values[kinds + kind], (_LARGE_REACHES[kind, 0], _LARGE_REACHES[kind, 1]))
    return gain, values, strongest(values, np.ones(LIMITS, np.float32))


@kernel
def _open(values: Map, reach: tuple[int, int]) -> None:
    """A morphological opening, in place: a tile keeps what a whole block round it shows. It skips what is not plain."""
    flat, plain = values.reshape(values.size), np.int32(0)
    for i in range(flat.size):
        plain += np.int32(flat[i] >= 1)
    if plain > 2 * max(reach):
        slide(values, reach[0], reach[1], MINIMUM, values)
        slide(values, reach[0], reach[1], MAXIMUM, values)
    else:
        flat[:] = 0


@kernel
def strongest(values: Map, limits: Map) -> Map:
    """The greatest of each tile's departures over their limits."""
    out = np.zeros_like(values[0])
    flat = out.reshape(out.size)
    for kind in range(len(values)):
        departures, per_limit = values[kind].reshape(out.size), np.float32(1) / limits[kind]
        for i in range(flat.size):
            flat[i] = max(flat[i], departures[i] * per_limit)
    return out
