"""Step 3: the objects in a screened stretch, located only where the screen fires."""

import math

import cv2
import numpy as np
from numpy.typing import NDArray

from orsis.imaging.levels import Map
from orsis.imaging.sliding import MAXIMUM, fill_mirrored, slide
from orsis.kernels import kernel, plain_int
from orsis.location.departure import PLAIN_MOTTLE, strongest
from orsis.location.detection import Detection, detections_in
from orsis.location.grid import BIN_PX, BLOCK_PX, TILE_BINS, TILE_BLOCKS, TILE_PX, Mask, box_of, scaled, touched
from orsis.location.iterative import RoiMaps, flood, index_objects
from orsis.location.parameters import DetectorParameters, Screen
from orsis.location.pixel_classifier import taught_objects
from orsis.location.pyramid import MEAN
from orsis.location.screen import NO_ODDS, REACH_TILES, Screened, pooled, pooled_novelty
from orsis.model.defect import DefectKind
from orsis.model.geometry import Box

ODDS_PER_OCTAVE = 1.5  # doubling the sensitivity lowers the screen's threshold by this much
FIRED_TRAIL = 0.55  # of the strength that fires: weaker tiles join an area, so that a defect keeps its tails
COMPANY_GAIN, COMPANY_TILES = 1.6, 32  # of a tile's strength, this far across from a stronger one
PLAIN_TRAIL = 0.75  # the same for untaught departures
FAINT_SEED = 0.65  # the untaught evidence that outlines an object where the screen has fired
MARGIN_TILES = 1  # round an area, for the filters
SURE_STRENGTH = 5.0  # without a measured threshold, a weaker area that has no outline is no defect
PRIOR_SHARE, PRIOR_ODDS = 0.25, (-6, 2)  # of the screen's log odds, within this range, count towards an outline
GAP_PX = 24  # untaught fragments no further apart than this are one defect
_GAP, _GAP_BLOCKS = np.ones((GAP_PX // BIN_PX | 1,) * 2, np.uint8), GAP_PX // BLOCK_PX // 2
PLAIN_REACH_TILES = 4  # among taught objects, an untaught one is followed this far from its plain tiles
KNOWN_FRACTION = 0.3  # of a plain object lies in taught ones, for it to be left to them
LINE_BLOCKS, PATCH_BLOCKS = 60, 800  # a smaller one may be two marks that touch, so taught objects may part it
THIN_RATIO = 4.5  # reaching across the gap makes a thin line this many times as large
REGION_TILES = 16  # an area this large that has no outline is a texture
PLAIN_IN_TEXTURE = 1.5  # evidence above its outline's: an object that stands out this far is no part of a texture


@kernel
def strength_of(odds: float, threshold: float) -> float:
    """A tile fires where its strength times the sensitivity reaches 1."""
    return float(2 ** min((odds - threshold) / ODDS_PER_OCTAVE, 64))


def locate(
    screened: Screened, parameters: DetectorParameters, sensitivity: float, core: Box, membership: Map | None = None
) -> list[Detection]:
    """The objects in the pixels of `core`. A map of bins given as `membership` is made positive inside them."""
    departures, screen, least = screened.departures, parameters.screen, 1 / sensitivity
    # Two rows of tiles beyond the core show which objects go on there.
    near = touched(core, TILE_PX).grown(2).intersection(departures.extent)
    odds, thresholds = _screened_odds(screened, screen, near, least), (0.0, 1.0)
    if screen is not None:
        thresholds = screen.threshold, screen.novelty_threshold
    company = screen is not None and screen.calibrated
    maps, corners = _search_areas(odds, thresholds, company, departures.values, parameters.limits, tuple(near), least)
    mottle = departures.mottle / float(parameters.limits[-1])
    if not len(corners) and mottle < least:
        return []

    found, outlined, (_, fired, tiles, novelty) = [], np.zeros(odds.shape[1:], np.uint8), maps
    for window in (Box.between(*sides) for sides in corners.tolist()):
        excess, objects = _objects(screened, parameters, window, odds[0], maps, least, core)
        found += objects
        _explain(excess, outlined, tuple(window))
        if membership is not None:
            bins = scaled(window, TILE_BINS)
            membership[bins.slices] = cv2.resize(excess, (bins.width, bins.height))

    if screen is not None and fired.any():
        sure = least if screen.calibrated or screen.unmarked else SURE_STRENGTH * least
        bare = _without_outline(fired, tiles >= 0.7 * least, outlined, sure, screen.unmarked)
        found += [region._replace(faint=screen.tentative) for region in _regions(bare, 1, core)]
        outlined |= bare > 0
    if novelty.max() >= least:
        found += _regions(_without_outline(novelty, novelty >= least, outlined, least, True), 0, core)
    if mottle >= least:
        shade = cv2.blur(np.abs(screened.pyramid.statistics[MEAN] - departures.light), (7, 7))
        mottled = shade >= 0.5 * PLAIN_MOTTLE * parameters.limits[-1] * least
        covers = _regions(np.float32(mottle) * departures.usable * mottled, 0, core)
        found = covers + [one for one in found if not any(_is_part_of(one, cover.box) for cover in covers)]
    return found


def _screened_odds(screened: Screened, screen: Screen | None, near: Box, least: float) -> Map:
    """`Screened.odds`, of the tiles in the box `near`."""
    windows = [near] if near.area_px else []
    if screen is None:
        return np.full((2, *screened.departures.usable.shape), NO_ODDS, np.float32)
    if screen.min_departure:
        corners = _suspect_windows(screened.departures.greatest, near.y, near.bottom, screen.min_departure * least)
        windows = [Box.between(*sides) for sides in corners.tolist()]
    return screened.odds(screen.gate, screen.network, screen.novelty, windows)


def _objects(
    screened: Screened, parameters: DetectorParameters, window: Box, odds: Map, strengths: Map, least: float, core: Box
) -> tuple[Map, list[Detection]]:
    """The map of the objects in a window of tiles, and those of them that reach into `core`."""
    roi, usual, screen = RoiMaps.of(screened, window), screened.departures.usual, parameters.screen
    plain, fired = strengths[0][window.slices].copy(), strengths[1][window.slices].copy()
    if (network := parameters.pixel_classifier) and screen and fired.any():
        prior = PRIOR_SHARE * odds[window.slices].clip(*PRIOR_ODDS) + ODDS_PER_OCTAVE / 2 * max(-math.log2(least), 0)
        excess, basins = taught_objects(network, roi, usual, screened.feature_vectors(window), fired + plain, prior)
        if plain.any():
            part = (
                Box(*cv2.boundingRect((plain > 0).view(np.uint8))).grown(PLAIN_REACH_TILES).intersection(box_of(plain))
            )
            roi = roi.cropped(scaled(part, TILE_BINS))
            evidence, contrast = roi.evidence(usual)
            # Unless a novelty screen has chosen the tiles, a strong object's halo is plain too, so the seed rises.
            seed = least if screen.novelty else min(max(float(evidence.max()) / 2, least), 3 * least)
            labels = np.asarray(cv2.connectedComponents(basins)[1], np.int32)
            untaught = index_objects(evidence, contrast, roi.levelled, seed)
            _add_plain_objects(excess, basins, labels, untaught, (part.x, part.y), plain)
        return excess, detections_in(excess, basins, strengths, window, core)
    evidence, contrast = roi.evidence(usual)
    excess = index_objects(evidence, contrast, roi.levelled, least)
    if screen is None or not fired.any() or excess.max() > 0:
        return excess, detections_in(excess, _within_gap(excess), strengths, window, core)
    excess = index_objects(evidence, contrast, roi.levelled, FAINT_SEED * least)
    objects = detections_in(excess, _within_gap(excess), strengths, window, core)
    return excess, [one._replace(faint=screen.tentative) for one in objects if one.screened]


def _within_gap(excess: Map) -> Mask:
    return np.asarray(cv2.dilate((excess > 0).view(np.uint8), _GAP))


def _without_outline(fired: Map, clear: NDArray[np.bool_], outlined: Mask, sure: float, texture: bool) -> Map:
    """The strengths of the `clear` tiles of the areas that reach `sure` and hold no object.

    Where they may be a `texture`, it is enough that much of one lies far from any object.
    """
    count, areas = cv2.connectedComponents((fired >= sure).view(np.uint8))
    kept = np.bincount(areas[outlined > 0], minlength=count) == 0
    if texture:
        far = cv2.dilate(outlined, np.ones((2 * REACH_TILES + 1,) * 2, np.uint8)) == 0
        kept |= np.bincount(areas[clear & far], minlength=count) >= REGION_TILES
    kept[0] = False
    return fired * (kept[areas] & clear)


def _regions(tiles: Map, plane: int, core: Box) -> list[Detection]:
    """The areas of tiles that have a strength, as detections. It is their departure (`plane` 0) or the screen's (1)."""
    if not tiles.any():
        return []
    inside, strengths = (tiles > 0).view(np.uint8), np.zeros((2, *tiles.shape), np.float32)
    strengths[plane], excess = tiles, np.where(inside, np.float32(0.01), np.float32(-0.01))
    return [
        region._replace(kind=DefectKind.TEXTURE) if region.salience >= REGION_TILES * TILE_PX**2 else region
        for region in detections_in(excess, inside, strengths, box_of(tiles), core)
    ]


def _is_part_of(found: Detection, texture: Box) -> bool:
    return found.peak < PLAIN_IN_TEXTURE and texture.intersection(found.box) == found.box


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
    """Four maps of strengths in the rows of `near`, and the corners of windows round what reaches `least`.

    They give each tile's departure where that is plain, the peak of the area that fires round it, its own strength
    from the screen, and its novelty. The first plane of `odds` is pooled, in place.
    """
    plain, summed, flaws = strongest(departures, limits), pooled(odds[0]), pooled_novelty(odds[1])
    (rows, columns), maps = plain.shape, np.zeros((4, *plain.shape), np.float32)
    tiles, strong, clear = maps[2], np.zeros_like(plain), False
    for y in range(rows):
        for x in range(columns):
            odds[0, y, x], maps[3, y, x] = summed[y, x], flaws[y, x] / np.float32(thresholds[1])
            plain[y, x] = max(plain[y, x], maps[3, y, x]) * (near[1] <= y < near[1] + near[3])
            maps[0, y, x] = plain[y, x] * (plain[y, x] >= least)
            if summed[y, x] > NO_ODDS:
                tiles[y, x] = strength_of(summed[y, x], thresholds[0])
                if company and tiles[y, x] >= COMPANY_GAIN * least:
                    strong[y, x], clear = tiles[y, x], True
    if clear:  # beside a clear defect, less is enough
        slide(strong, plain_int(COMPANY_TILES), plain_int(REACH_TILES), MAXIMUM, strong)
        for y in range(rows):
            for x in range(columns):
                tiles[y, x] = max(tiles[y, x], min(strong[y, x], tiles[y, x] * np.float32(COMPANY_GAIN)))
    fill_mirrored(_areas(tiles, least, FIRED_TRAIL * least), plain_int(0), plain_int(0), maps[1])
    return maps, _window_corners(_areas(plain, least, PLAIN_TRAIL * least), maps[1])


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


@kernel
def _explain(excess: Map, outlined: Mask, window: tuple[int, ...]) -> None:
    """Mark the tiles that hold a part of an object."""
    side = excess.shape[1] // window[2]
    for y in range(excess.shape[0]):
        marks = outlined[window[1] + y // side][window[0] :]
        for tile in range(window[2]):
            for x in range(side * tile, side * (tile + (not marks[tile]))):
                marks[tile] |= excess[y, x] > 0


@kernel
def _add_plain_objects(
    taught: Map, basins: Mask, labels: NDArray[np.int32], untaught: Map, corner: tuple[int, int], plain: Map
) -> None:
    """Add the objects on `plain` tiles that the taught ones miss, or break up: one unlike all taught is still a defect.

    `labels` numbers the `basins`. `untaught` is a map of bins from the tile `corner` on, and the others are of blocks.
    """
    excess = np.full_like(taught, -1)
    for y in range(untaught.shape[0]):
        row = excess[TILE_BLOCKS * corner[1] + y // 2][TILE_BLOCKS * corner[0] :]
        for x in range(untaught.shape[1]):
            row[x // 2] = max(row[x // 2], untaught[y, x])
    near, area = np.empty_like(excess), np.empty((excess.size, 2), np.int32)
    # The second round reaches across gaps, and joins the pieces of thin lines.
    for reach in (0, _GAP_BLOCKS):
        slide(excess, reach, reach, MAXIMUM, near)
        reached = np.zeros_like(basins)
        for y in range(len(excess)):
            for x in range(excess.shape[1]):
                if excess[y, x] <= 0 or reached[y, x] or plain[y // TILE_BLOCKS, x // TILE_BLOCKS] <= 0:
                    continue
                count, size, known, last, parted = flood(near, reached, area, y, x, 0.0), 0, 0, 0, False
                for v, u in area[:count]:
                    size += excess[v, u] > 0
                    if excess[v, u] > 0 and labels[v, u]:
                        parted |= known > 0 and labels[v, u] != last
                        known, last = known + (taught[v, u] > 0), labels[v, u]
                if reach:
                    whole = parted and size >= LINE_BLOCKS and count > THIN_RATIO * size
                else:
                    whole = known < KNOWN_FRACTION * size or (parted and size >= PATCH_BLOCKS)
                for v, u in area[: count if whole else 0]:
                    taught[v, u], basins[v, u] = max(taught[v, u], min(excess[v, u], np.float32(1))), 1
