"""Step 3: the objects in a screened stretch, located only where the screen fires."""

import math

import cv2
import numpy as np
from numpy.typing import NDArray

from orsis.imaging.levels import Map
from orsis.imaging.sliding import MAXIMUM, slide
from orsis.kernels import kernel
from orsis.location.areas import FIRED, ODDS_PER_OCTAVE, PLAIN, Areas, find_areas
from orsis.location.departure import CALM_DEPARTURE, PLAIN_MOTTLE
from orsis.location.detection import Detection, detections_in
from orsis.location.grid import BIN_PX, BLOCK_PX, TILE_BINS, TILE_BLOCKS, TILE_PX, Mask, box_of, scaled, touched
from orsis.location.iterative import RoiMaps, flood, index_objects
from orsis.location.parameters import DetectorParameters
from orsis.location.pixel_classifier import taught_objects
from orsis.location.pyramid import MEAN
from orsis.location.screen import REACH_TILES, Screened
from orsis.model.defect import DefectKind
from orsis.model.geometry import Box

FAINT_SEED = 0.65  # the untaught evidence that outlines an object where the screen has fired
SURE_STRENGTH = 5.0  # without a measured threshold, a weaker area that has no outline is no defect
PRIOR_SHARE, PRIOR_ODDS = 0.25, (-6, 2)  # of the screen's log odds, within this range, count towards an outline
# A hole, say, shows in the surroundings of the calm tiles near it, and would be outlined there again.
ECHO_DEPARTURE, ECHO_ODDS = 15.0, -3.0
_REACH = np.ones((2 * REACH_TILES + 1,) * 2, np.uint8)
GAP_PX = 24  # untaught fragments no further apart than this are one defect
_GAP, _GAP_BLOCKS = np.ones((GAP_PX // BIN_PX | 1,) * 2, np.uint8), GAP_PX // BLOCK_PX // 2
PLAIN_REACH_TILES = 4  # among taught objects, an untaught one is followed this far from its plain tiles
KNOWN_FRACTION = 0.3  # of a plain object lies in taught ones, for it to be left to them
LINE_BLOCKS, PATCH_BLOCKS = 60, 800  # a smaller one may be two marks that touch, so taught objects may part it
THIN_RATIO = 4.5  # reaching across the gap makes a thin line this many times as large
REGION_TILES = 16  # an area this large that has no outline is a texture
PLAIN_IN_TEXTURE = 1.5  # evidence above its outline's: an object that stands out this far is no part of a texture


def locate(
    screened: Screened, parameters: DetectorParameters, sensitivity: float, core: Box, membership: Map | None = None
) -> list[Detection]:
    """The objects in the pixels of `core`. A map of bins given as `membership` is made positive inside them."""
    departures, screen, least = screened.departures, parameters.screen, 1 / sensitivity
    # Two rows of tiles beyond the core show which objects go on there.
    near = touched(core, TILE_PX).grown(2).intersection(departures.extent)
    areas, mottle = find_areas(screened, parameters, near, least), departures.mottle / float(parameters.limits[-1])
    if not areas.windows and mottle < least:
        return []

    found, outlined, (_, fired, tiles, novelty) = [], np.zeros(areas.odds.shape, np.uint8), areas.strengths
    for window in areas.windows:
        excess, objects = _objects(screened, parameters, areas, window, least, core)
        found += objects
        _explain(excess, outlined, tuple(window))
        if membership is not None:
            bins = scaled(window, TILE_BINS)
            membership[bins.slices] = cv2.resize(excess, (bins.width, bins.height))

    if screen is not None and fired.any():
        sure = least if screen.calibrated or screen.unmarked else SURE_STRENGTH * least
        bare = _without_outline(fired, tiles >= 0.7 * least, outlined, sure, screen.unmarked)
        found += [region._replace(faint=screen.tentative) for region in _regions(bare, FIRED, core)]
        outlined |= bare > 0
    if novelty.max() >= least:
        found += _regions(_without_outline(novelty, novelty >= least, outlined, least, True), PLAIN, core)
    if mottle >= least:
        shade = cv2.blur(np.abs(screened.pyramid.statistics[MEAN] - departures.light), (7, 7))
        mottled = shade >= 0.5 * PLAIN_MOTTLE * parameters.limits[-1] * least
        covers = _regions(np.float32(mottle) * departures.usable * mottled, PLAIN, core)
        found = covers + [one for one in found if not any(_is_part_of(one, cover.box) for cover in covers)]
    return found


def _objects(
    screened: Screened, parameters: DetectorParameters, areas: Areas, window: Box, least: float, core: Box
) -> tuple[Map, list[Detection]]:
    """The map of the objects in a window of tiles, and those of them that reach into `core`."""
    roi, usual, screen = RoiMaps.of(screened, window), screened.departures.usual, parameters.screen
    odds, strengths, _ = areas
    plain, fired = strengths[PLAIN][window.slices].copy(), strengths[FIRED][window.slices]
    if (network := parameters.pixel_classifier) and screen and fired.any():
        prior = _prior(odds[window.slices], screened.departures.untaught[window.slices], least)
        excess, basins = taught_objects(network, roi, usual, screened.feature_vectors(window), fired + plain, prior)
        if plain.any():
            part = Box(*cv2.boundingRect((plain > 0).view(np.uint8)))
            part = part.grown(PLAIN_REACH_TILES).intersection(box_of(plain))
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


def _prior(odds: Map, departures: Map, least: float) -> Map:
    """What a window's tiles add to the log odds of their blocks: the screen's opinion, and the sensitivity."""
    prior = PRIOR_SHARE * odds.clip(*PRIOR_ODDS) + ODDS_PER_OCTAVE / 2 * max(-math.log2(least), 0)
    if departures.max() > ECHO_DEPARTURE:
        prior[(departures < CALM_DEPARTURE) & (cv2.dilate(departures, _REACH) > ECHO_DEPARTURE)] += ECHO_ODDS
    return prior


def _within_gap(excess: Map) -> Mask:
    return np.asarray(cv2.dilate((excess > 0).view(np.uint8), _GAP))


def _without_outline(fired: Map, clear: NDArray[np.bool_], outlined: Mask, sure: float, texture: bool) -> Map:
    """The strengths of the `clear` tiles of the areas that reach `sure` and hold no object.

    Where they may be a `texture`, it is enough that much of one lies far from any object.
    """
    reached, bare = (fired >= sure).view(np.uint8), np.zeros_like(fired)
    part = Box(*cv2.boundingRect(reached)).grown(REACH_TILES).intersection(box_of(fired)).slices
    (count, areas), outlined, clear = cv2.connectedComponents(reached[part]), outlined[part], clear[part]
    kept = np.bincount(areas[outlined > 0], minlength=count) == 0
    if texture:
        kept |= np.bincount(areas[clear & (cv2.dilate(outlined, _REACH) == 0)], minlength=count) >= REGION_TILES
    kept[0] = False
    if kept.any():
        bare[part] = fired[part] * (kept[areas] & clear)
    return bare


def _regions(tiles: Map, plane: int, core: Box) -> list[Detection]:
    """The areas of tiles that have a strength, as detections. `plane` is `PLAIN` or `FIRED`."""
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
