"""From the screen's odds and the departures to the areas of tiles that get a closer look, and windows round them."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from orsis.imaging.levels import Map
from orsis.imaging.sliding import MAXIMUM, fill_mirrored, slide
from orsis.kernels import kernel, plain_int
from orsis.location.departure import strongest
from orsis.location.iterative import flood
from orsis.location.parameters import DetectorParameters, Screen
from orsis.location.screen import NO_ODDS, REACH_TILES, Screened, pooled, pooled_novelty
from orsis.model.geometry import Box

ODDS_PER_OCTAVE = 1.5  # doubling the sensitivity lowers the screen's threshold by this much
FIRED_TRAIL = 0.55  # of the strength that fires: weaker tiles join an area, so that a defect keeps its tails
PLAIN_TRAIL = 0.75  # the same for departures
COMPANY_GAIN, COMPANY_TILES = 1.6, 32  # of a tile's strength, this far across from a stronger one
MARGIN_TILES = 1  # round an area, for the filters

PLAIN, FIRED, OWN, NOVELTY = range(4)
"""A tile's departure or novelty, where that is plain; the peak of the area that fires round it; its own strength from
the taught screen; and its novelty."""


class Areas(NamedTuple):
    odds: Map  # of each tile, pooled
    strengths: Map  # [one of the four above, tile row, tile column]
    windows: list[Box]  # of tiles, round all that is plain or fires; none overlaps another


def find_areas(screened: Screened, parameters: DetectorParameters, near: Box, least: float) -> Areas:
    """Among the tiles `near`. `least` is the strength that is reported."""
    screen, values = parameters.screen, screened.departures.values
    odds, company = _screened_odds(screened, screen, near, least), screen is not None and screen.calibrated
    thresholds = (screen.threshold, screen.novelty_threshold) if screen else (0.0, 1.0)
    strengths, corners = _search_areas(odds, thresholds, company, values, parameters.limits, tuple(near), least)
    return Areas(odds[0], strengths, [Box.between(*sides) for sides in corners.tolist()])


def _screened_odds(screened: Screened, screen: Screen | None, near: Box, least: float) -> Map:
    """`Screened.odds`, of the tiles in the box `near`."""
    windows = [near] if near.area_px else []
    if screen is None:
        return np.full((2, *screened.departures.usable.shape), NO_ODDS, np.float32)
    if screen.min_departure:
        corners = _suspect_windows(screened.departures.greatest, near.y, near.bottom, screen.min_departure * least)
        windows = [Box.between(*sides) for sides in corners.tolist()]
    return screened.odds(screen.gate, screen.network, screen.novelty, windows)


@kernel
def strength_of(odds: float, threshold: float) -> float:
    """A tile fires where its strength times the sensitivity reaches 1."""
    return float(2 ** min((odds - threshold) / ODDS_PER_OCTAVE, 64))


@kernel
def _suspect_windows(departures: Map, top: int, bottom: int, seed: float) -> NDArray[np.int32]:
    """The corners of windows round the tiles in these rows that depart as far as `seed`."""
    suspect = _areas(departures, seed, 0.9 * seed)
    suspect[:top] = suspect[bottom:] = 0
    return _window_corners(np.zeros_like(suspect), suspect)


@kernel
def _search_areas(
    odds: Map,
    thresholds: tuple[float, float],
    company: bool,
    departures: Map,
    limits: Map,
    near: tuple[int, ...],
    least: float,
) -> tuple[Map, NDArray[np.int32]]:
    """The `Areas.strengths` in the rows of `near`, and the corners of the windows. It pools `odds[0]` in place."""
    plain, summed, flaws = strongest(departures, limits), pooled(odds[0]), pooled_novelty(odds[1])
    (rows, columns), maps = plain.shape, np.zeros((NOVELTY + 1, *plain.shape), np.float32)
    tiles, strong, clear = maps[OWN], np.zeros_like(plain), False
    fill_mirrored(summed, plain_int(0), plain_int(0), odds[0])
    plain[: near[1]] = plain[near[1] + near[3] :] = 0
    for y in range(near[1], near[1] + near[3]):
        departing, flawed, novelty, reported = plain[y], flaws[y], maps[NOVELTY, y], maps[PLAIN, y]
        for x in range(columns):
            novelty[x] = flawed[x] / np.float32(thresholds[1])
            departing[x] = max(departing[x], novelty[x])
        for x in range(columns):
            reported[x] = departing[x] if departing[x] >= np.float32(least) else np.float32(0)
    for y in range(rows):
        for x in range(columns):
            if summed[y, x] > NO_ODDS:
                tiles[y, x] = strength_of(summed[y, x], thresholds[0])
                if company and tiles[y, x] >= COMPANY_GAIN * least:
                    strong[y, x], clear = tiles[y, x], True
    if clear:  # beside a clear defect, less is enough
        slide(strong, plain_int(COMPANY_TILES), plain_int(REACH_TILES), MAXIMUM, strong)
        for y in range(rows):
            for x in range(columns):
                tiles[y, x] = max(tiles[y, x], min(strong[y, x], tiles[y, x] * np.float32(COMPANY_GAIN)))
    fill_mirrored(_areas(tiles, least, FIRED_TRAIL * least), plain_int(0), plain_int(0), maps[FIRED])
    return maps, _window_corners(_areas(plain, least, PLAIN_TRAIL * least), maps[FIRED])


@kernel
def _areas(strengths: Map, seed: float, trail: float) -> Map:
    """Each connected area above `trail` that reaches `seed`, filled with its peak; 0 elsewhere."""
    out, reached = np.zeros_like(strengths), np.zeros(strengths.shape, np.uint8)
    area = np.empty((strengths.size, 2), np.int32)
    for y in range(strengths.shape[0]):
        for x in range(strengths.shape[1]):
            if strengths[y, x] >= seed and not reached[y, x]:
                size, peak = flood(strengths, reached, area, y, x, trail), np.float32(0)
                for i in range(size):
                    peak = max(peak, strengths[area[i, 0], area[i, 1]])
                for i in range(size):
                    out[area[i, 0], area[i, 1]] = peak
    return out


@kernel
def _window_corners(plain: Map, fired: Map) -> NDArray[np.int32]:
    """Of boxes of tiles, none overlapping another, round all that is above 0 in either map."""
    rows, columns = plain.shape
    windows, count = np.empty((plain.size + 1, 4), np.int32), 0
    for y in range(rows):
        for x in range(columns):
            if plain[y, x] <= 0 and fired[y, x] <= 0:
                continue
            margin = MARGIN_TILES + (fired[y, x] <= 0)  # untaught location also groups fragments there
            left, right = max(x - margin, 0), min(x + margin + 1, columns)
            top, bottom = max(y - margin, 0), min(y + margin + 1, rows)
            i = count - 1
            while i >= 0:  # it takes the place of all that it overlaps
                other = windows[i]
                i -= 1
                if other[0] < right and left < other[2] and other[1] < bottom and top < other[3]:
                    left, top = min(left, other[0]), min(top, other[1])
                    right, bottom = max(right, other[2]), max(bottom, other[3])
                    count -= 1
                    for side in range(4):
                        other[side] = windows[count, side]
                    i = count - 1
            windows[count, 0], windows[count, 1], windows[count, 2], windows[count, 3] = left, top, right, bottom
            count += 1
    return windows[:count]
