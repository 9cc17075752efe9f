"""A first look at a taught scene, with untaught location: what the tuning of location is fitted to."""

from dataclasses import dataclass

import cv2
import numpy as np

from orsis.imaging.levels import Map
from orsis.location.closeup import Closeup, close_up
from orsis.location.cues import place_cues, surface_cues
from orsis.location.evidence import cell_evidence, place_evidence
from orsis.location.grid import CELL_PLACES, CELL_PX, scaled
from orsis.location.screen import Screened, screen
from orsis.location.texture import blocks, mottle, signatures
from orsis.model.geometry import Box
from orsis.teaching.place_rules import Places
from orsis.teaching.scenes import Scene

PLACES_A_SCENE = 2000
MOSTLY = 0.5  # of a block is marked, for it to stand for the mark's texture
QUIET_EVIDENCE = 0.8  # cells below it, clear of all above, are the surface round a defect


@dataclass(frozen=True, eq=False)
class Survey:
    mottle: float
    peak: float  # the strongest untaught evidence anywhere
    stray_peak: float  # and clear of the marked defects
    mark_peaks: dict[str, float]  # by sample: the strongest evidence of the screen within its mark
    whole: Map  # the signatures of all blocks
    marked: dict[str, Map]  # by sample: of the blocks that hold much of its mark
    quiet: Map  # of blocks, less the cells that are marked or suspect
    places: Places | None


def survey(scene: Scene, block_px: int, with_places: bool) -> Survey:
    screened = screen(scene.picture.pixels, scene.picture.white)
    cells, everywhere = cell_evidence(screened), screened.cells
    closeup = close_up(screened, everywhere)
    evidence = place_evidence(closeup)
    inside = _on_places(scene.defect_mask(), screened)
    near = cv2.dilate((inside > 0).view(np.uint8), np.ones((9, 9), np.uint8))
    where = blocks(screened, block_px)
    whole = signatures(screened, where)
    mark_peaks, marked = {}, {}
    for mark in scene.outlined:
        if mark.own and not mark.sound and mark.outline is not None:
            box = _on_cells(mark.outline.box).intersection(everywhere)
            mark_peaks[mark.sample] = float(cells[box.slices].max(initial=0))
            shares = [box.intersection(block).area_px / min(block.area_px, 2 * box.area_px + 1) for block in where]
            marked[mark.sample] = whole[np.array(shares) >= 0.5 * MOSTLY]

    busy = (cells > QUIET_EVIDENCE).view(np.uint8) | near[::CELL_PLACES, ::CELL_PLACES]
    calm = screened.usable * (cv2.dilate(busy, np.ones((3, 3), np.uint8)) == 0)
    return Survey(
        float(mottle(screened.sound)),
        float(evidence.max()),
        float(evidence[near == 0].max(initial=0)),
        mark_peaks,
        whole,
        marked,
        signatures(screened, [block for block in where if calm[block.slices].mean() >= MOSTLY], calm),
        _drawn_places(closeup, inside, evidence) if with_places else None,
    )


def _drawn_places(closeup: Closeup, inside: Map, evidence: Map) -> Places:
    """Draw more from where mistakes are likely: defects, however small, their rims, and suspect sound surface."""
    marked = (inside > 0).astype(np.float32)
    rim = cv2.blur(marked, (9, 9)) > 0
    suspect = np.where(rim, 0, np.minimum(evidence, 1.5) ** 4)
    chances = 1 / inside.size + 0.12 * marked / (marked.sum() + 1) + 0.15 * rim / (rim.sum() + 1)
    chances = np.cumsum((chances + 0.2 * suspect / (suspect.sum() + 20)) * (closeup.say > 0))
    picks = np.searchsorted(chances, (np.arange(PLACES_A_SCENE) + 0.5) * chances[-1] / PLACES_A_SCENE)
    cues = place_cues(closeup)
    shared = np.tile(surface_cues(closeup), (PLACES_A_SCENE, 1))
    return Places(np.c_[cues.reshape(len(cues), -1)[:, picks].T, shared], inside.ravel()[picks])


def _on_places(mask: np.ndarray, screened: Screened) -> Map:
    frame = scaled(screened.cells, CELL_PX)
    padded = np.pad(mask, ((0, frame.height - mask.shape[0]), (0, frame.width - mask.shape[1])), "symmetric")
    return cv2.resize(padded.astype(np.float32), screened.binned.shape[::-1], interpolation=cv2.INTER_AREA)


def _on_cells(box: Box) -> Box:
    return Box.between(box.x // CELL_PX, box.y // CELL_PX, -(-box.right // CELL_PX), -(-box.bottom // CELL_PX))
