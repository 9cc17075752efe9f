"""Step 3: the objects in a screened stretch, located only where the screen fires."""

import math
from dataclasses import replace

import cv2
import numpy as np
from numpy.typing import NDArray

from orsis.imaging.levels import Map
from orsis.kernels import kernel
from orsis.location.departure import PLAIN_MOTTLE
from orsis.location.detection import Detection, detections_in
from orsis.location.grid import TILE_BINS, TILE_PX, Mask, box_of, scaled, touched
from orsis.location.iterative import RoiMaps, flood, index_objects
from orsis.location.parameters import DetectorParameters, Screen
from orsis.location.pixel_classifier import taught_objects
from orsis.location.pyramid import MEAN
from orsis.location.screen import REACH_TILES, Screened, pooled
from orsis.model.defect import DefectKind
from orsis.model.geometry import Box

ODDS_PER_OCTAVE = 1.5  # doubling the sensitivity lowers the screen's threshold by this much
FIRED_TRAIL = 0.55  # of the strength that fires: weaker tiles join an area, so that a defect keeps its tails
COMPANY_GAIN = 1.6  # of a tile's strength, within about 500 pixels across and 64 along of a stronger one
_COMPANY = np.ones((2 * REACH_TILES + 1, 65), np.uint8)
PLAIN_TRAIL = 0.75  # the same for untaught departures
FAINT_SEED = 0.65  # the untaught evidence that outlines an object where the screen has fired
MARGIN_TILES = 1  # round an area, for the filters
SURE_STRENGTH = 3.0  # without a measured threshold, a weaker area that has no outline is no defect
GAP_PX = 24  # untaught fragments no further apart than this are one defect
KNOWN_FRACTION = 0.75  # of a plain object lies in taught ones, for it to be left to them
WHOLE_BINS = 200  # a smaller one may be two marks that touch, so they may part it
REGION_TILES = 16  # an area this large that has no outline is a texture
PLAIN_IN_TEXTURE = 1.5  # evidence above its outline's: an object that stands out this far is no part of a texture


def strength_of(odds: Map, screen: Screen) -> Map:
    """A tile fires where its strength times the sensitivity reaches 1."""
    return np.exp2(np.minimum((odds - np.float32(screen.threshold)) / np.float32(ODDS_PER_OCTAVE), np.float32(64)))


def locate(
    screened: Screened, parameters: DetectorParameters, sensitivity: float, core: Box, membership: Map | None = None
) -> list[Detection]:
    """The objects in the pixels of `core`. A map of bins given as `membership` is made positive inside them."""
    departures, screen, least = screened.departures, parameters.screen, 1 / sensitivity
    # Two rows of tiles beyond the core show which objects go on there.
    near = touched(core, TILE_PX).grown(2).intersection(Box(*cv2.boundingRect(departures.usable.astype(np.uint8))))
    plain = departures.strength(parameters.limits)
    plain[: near.y] = plain[near.bottom :] = 0
    departing = _areas(plain, least, PLAIN_TRAIL * least)
    plain *= plain >= least
    tiles = np.zeros_like(plain) if screen is None else _fired_tiles(screened, screen, near, least)
    fired, outlined = _areas(tiles, least, FIRED_TRAIL * least), np.zeros(plain.shape, np.uint8)

    found: list[Detection] = []
    for window in _windows(departing, fired):
        excess, objects = _objects(screened, parameters, window, plain, fired, least, core)
        if screen is not None and screen.calibrated and plain[window.slices].any():
            objects = [replace(one, novel=not fired[touched(one.box, TILE_PX).slices].any()) for one in objects]
        found += objects
        if membership is not None:
            membership[scaled(window, TILE_BINS).slices] = excess
        _explain(excess, outlined, window.x, window.y)

    if screen is not None and (fired > 0).any():
        sure = fired >= (least if screen.calibrated or screen.unmarked else SURE_STRENGTH * least)
        regions = _regions(_without_outline(fired, sure & (tiles >= 0.7 * least), outlined, screen), core)
        found += [replace(region, faint=screen.tentative) for region in regions]
    if (mottle := departures.mottle / parameters.limits[-1]) >= least:
        shade = cv2.blur(np.abs(screened.pyramid.statistics[MEAN] - departures.light), (7, 7))
        mottled = shade >= 0.5 * PLAIN_MOTTLE * parameters.limits[-1] * least
        covers = _regions(np.float32(mottle) * departures.usable * mottled, core)
        found = covers + [one for one in found if not any(_is_part_of(one, cover.box) for cover in covers)]
    return found


def _fired_tiles(screened: Screened, screen: Screen, near: Box, least: float) -> Map:
    """The strength of each tile in the box `near`."""
    windows = [near] if near.area_px else []
    if screen.min_departure:
        seed = screen.min_departure * least
        suspect = _areas(screened.departures.greatest, seed, 0.9 * seed)
        suspect[: near.y] = suspect[near.bottom :] = 0
        windows = _windows(np.zeros_like(suspect), suspect)
    if not windows:
        return np.zeros_like(screened.departures.usable)
    tiles = strength_of(pooled(screened.odds(screen.gate, screen.network, windows)), screen)
    if screen.calibrated and tiles.max() >= COMPANY_GAIN * least:  # beside a clear defect, less is enough
        strong = cv2.dilate(tiles * (tiles >= COMPANY_GAIN * least), _COMPANY)
        tiles = np.maximum(tiles, np.minimum(strong, tiles * np.float32(COMPANY_GAIN)))
    return tiles


def _windows(plain: Map, fired: Map) -> list[Box]:
    """Boxes of tiles, none overlapping another, round all that is above 0 in either map."""
    return [Box.between(*corners) for corners in _window_corners(plain, fired).tolist()]


def _objects(
    screened: Screened, parameters: DetectorParameters, window: Box, plain: Map, fired: Map, least: float, core: Box
) -> tuple[Map, list[Detection]]:
    """The map of the objects in a window of tiles, and those of them that reach into `core`."""
    roi, usual, screen = RoiMaps.of(screened, window), screened.departures.usual, parameters.screen
    plain, fired, corner = plain[window.slices].copy(), fired[window.slices], (window.x * TILE_PX, window.y * TILE_PX)
    strengths, fires = np.maximum(plain, fired), fired.any()
    evidence, contrast = roi.evidence(usual)
    if fires and parameters.pixel_classifier is not None:
        lift = ODDS_PER_OCTAVE / 2 * max(-math.log2(least), 0)
        excess = taught_objects(
            parameters.pixel_classifier, roi, evidence, usual, screened.features(window), strengths, lift
        )
        if plain.any():
            # The halo of a strong object is plain too, so the seed rises with the strongest.
            seed = min(max(float(evidence.max()) / 2, least), 3 * least)
            labels = np.asarray(cv2.connectedComponents((excess > 0).view(np.uint8))[1], np.int32)
            _add_plain_objects(excess, labels, index_objects(evidence, contrast, roi.levelled, seed), plain)
        return excess, detections_in(excess, strengths, corner, core, 0)
    excess = index_objects(evidence, contrast, roi.levelled, least)
    if screen is None or not fires or excess.max() > 0:
        return excess, detections_in(excess, strengths, corner, core, GAP_PX)
    excess = index_objects(evidence, contrast, roi.levelled, FAINT_SEED * least)
    objects = detections_in(excess, fired.copy(), corner, core, GAP_PX)
    return excess, [replace(one, faint=screen.tentative) for one in objects]


def _without_outline(fired: Map, clear: NDArray[np.bool_], outlined: Mask, screen: Screen) -> Map:
    """The strengths of the `clear` tiles of the fired areas that hold no object.

    A class that was taught without marks may be a texture, so then it is enough that much lies far from any object.
    """
    count, areas = cv2.connectedComponents((fired > 0).view(np.uint8))
    kept = np.bincount(areas[outlined > 0], minlength=count) == 0
    if screen.unmarked:
        far = cv2.dilate(outlined, np.ones((2 * REACH_TILES + 1,) * 2, np.uint8)) == 0
        kept |= np.bincount(areas[clear & far], minlength=count) >= REGION_TILES
    return fired * (kept[areas] & clear)


def _regions(strengths: Map, core: Box) -> list[Detection]:
    """The areas of tiles that have a strength, as detections."""
    if not strengths.any():
        return []
    window = Box(*cv2.boundingRect((strengths > 0).view(np.uint8))).grown(1).intersection(box_of(strengths))
    strengths = strengths[window.slices].copy()
    excess = cv2.resize(np.where(strengths > 0, np.float32(0.01), np.float32(-0.01)), None, fx=TILE_BINS, fy=TILE_BINS)
    return [
        replace(region, kind=DefectKind.TEXTURE) if region.salience >= REGION_TILES * TILE_PX**2 else region
        for region in detections_in(
            np.asarray(excess, np.float32), strengths, (window.x * TILE_PX, window.y * TILE_PX), core, 0
        )
    ]


def _is_part_of(found: Detection, texture: Box) -> bool:
    return found.peak < PLAIN_IN_TEXTURE and texture.intersection(found.box) == found.box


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
def _explain(excess: Map, outlined: Mask, x0: int, y0: int) -> None:
    """Mark the tiles that hold a part of an object."""
    for y in range(excess.shape[0]):
        for tile in range(excess.shape[1] // TILE_BINS):
            if not outlined[y0 + y // TILE_BINS, x0 + tile]:
                for x in range(TILE_BINS * tile, TILE_BINS * (tile + 1)):
                    outlined[y0 + y // TILE_BINS, x0 + tile] |= excess[y, x] > 0


@kernel
def _add_plain_objects(taught: Map, labels: NDArray[np.int32], excess: Map, plain: Map) -> None:
    """Add the objects on `plain` tiles that the taught ones miss, or break up: one unlike all taught is still a defect.

    `labels` numbers the taught objects.
    """
    rows, columns = excess.shape
    reached, area = np.zeros((rows, columns), np.uint8), np.empty((excess.size, 2), np.int32)
    for y in range(rows):
        for x in range(columns):
            if excess[y, x] <= 0 or reached[y, x] or plain[y // TILE_BINS, x // TILE_BINS] <= 0:
                continue
            size, known, last, parted = flood(excess, reached, area, y, x, 0.0), 0, 0, False
            for i in range(size):
                label = labels[area[i, 0], area[i, 1]]
                if label:
                    parted |= known > 0 and label != last
                    known, last = known + 1, label
            for i in range(size if known < KNOWN_FRACTION * size or (parted and size >= WHOLE_BINS) else 0):
                for v in range(max(area[i, 0] - 1, 0), min(area[i, 0] + 2, rows)):
                    for u in range(max(area[i, 1] - 1, 0), min(area[i, 1] + 2, columns)):
                        taught[v, u] = max(taught[v, u], excess[v, u])
