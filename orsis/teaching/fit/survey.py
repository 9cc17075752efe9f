"""A first look at a taught scene, with untaught location: what the tuning of location is fitted to."""

from dataclasses import dataclass, replace

import cv2
import numpy as np

from orsis.imaging.levels import Map
from orsis.location.closeup import close_up
from orsis.location.cues import window_cues
from orsis.location.grid import CELL_PLACES, cells_under
from orsis.location.screen import screen
from orsis.location.texture import blocks, mottle, signatures
from orsis.teaching.fit.augment import random_for, resized
from orsis.teaching.fit.places import Places, marked_places, place_targets, unmarked_places
from orsis.teaching.fit.scenes import Scene

QUIET_EVIDENCE = 0.9  # cells below it, clear of all above, are the surface round a defect
SPREAD_TILE_PLACES = 16


@dataclass(frozen=True, eq=False)
class Survey:
    mottle: float
    peak: float  # the strongest untaught evidence anywhere
    cell_peak: float  # and that of the screen
    spread: float  # the share of the picture in which the evidence reaches half of its peak
    stray_peak: float  # the strongest clear of the marked defects
    mark_peaks: dict[str, float]  # by sample: the strongest evidence of the screen within its mark
    whole: Map  # the signatures of all blocks
    marked: dict[str, Map]  # by sample: of the blocks that hold much of its mark
    quiet: Map  # of blocks, less the cells that are marked or suspect
    places: Places | None


def survey(scene: Scene, block_px: int, with_places: bool) -> Survey:
    seen = _survey(scene, block_px, with_places)
    if seen.places is None or (scene.label and not scene.label.sound):
        return seen
    copy = _survey(resized(scene, random_for(scene)), block_px, with_places).places
    return replace(seen, places=seen.places.with_copy(copy)) if copy else seen


def _survey(scene: Scene, block_px: int, with_places: bool) -> Survey:
    screened = screen(scene.picture.pixels, scene.picture.white)
    closeup = close_up(screened, screened.cells)
    cells, evidence = screened.evidence, closeup.evidence
    targets, parts = place_targets(scene, evidence.shape)
    near = cv2.dilate((targets > 0).view(np.uint8), np.ones((9, 9), np.uint8))
    where = blocks(screened, block_px)
    whole = signatures(screened, where)
    mark_peaks, marked = {}, {}
    for mark in scene.marks:
        if mark.own and not mark.sound and mark.outline is not None:
            box = cells_under(mark.outline.box).intersection(screened.cells)
            mark_peaks[mark.sample] = float(cells[box.slices].max(initial=0))
            holds = [2 * box.intersection(block).area_px >= min(block.area_px, box.area_px) for block in where]
            marked[mark.sample] = whole[np.flatnonzero(holds)]

    busy = ((cells > QUIET_EVIDENCE) | (near[::CELL_PLACES, ::CELL_PLACES] > 0)).view(np.uint8)
    calm = screened.usable * (cv2.dilate(busy, np.ones((3, 3), np.uint8)) == 0)
    places = None
    if with_places:
        cues = window_cues(screened, screened.cells, closeup)
        if scene.label is None or scene.label.sound:
            places = marked_places(cues, targets, parts, np.where(near, 0, evidence), closeup.say > 0)
        else:
            places = unmarked_places(cues, calm)
    side = SPREAD_TILE_PLACES
    tiles = cv2.dilate(evidence, np.ones((side, side), np.uint8))[side // 4 :: side // 2, side // 4 :: side // 2]
    return Survey(
        float(mottle(screened.sound)),
        float(evidence.max()),
        float(cells.max()),
        float(np.mean(2 * tiles >= evidence.max())) if tiles.size else 1.0,
        float(evidence[near == 0].max(initial=0)),
        mark_peaks,
        whole,
        marked,
        signatures(screened, [block for block in where if calm[block.slices].mean() >= 0.5], calm),
        places,
    )
