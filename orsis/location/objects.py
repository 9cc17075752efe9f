"""Object location in a screened stretch: suspect windows, their evidence, and the objects indexed in it."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace

import cv2
import numpy as np
from numpy.typing import NDArray

from orsis.imaging.levels import Map
from orsis.kernels import kernel
from orsis.location.areas import flood
from orsis.location.basins import basin_excess
from orsis.location.closeup import close_up
from orsis.location.cues import Cues, window_cues
from orsis.location.grid import CELL_PX
from orsis.location.indexing import index_objects
from orsis.location.odds import log_odds
from orsis.location.pieces import Detection, group_pieces
from orsis.location.screen import Screened
from orsis.location.suspects import suspect_windows
from orsis.location.tuning import PlaceRules, Tuning
from orsis.model.geometry import Box

BACKGROUND_FRACTION = 0.6  # `L_bgr`, as a share of the seed: sound surface seldom reaches it
ODDS_PER_OCTAVE = 2.0  # doubling the sensitivity lowers the log odds that an object needs by this much
SUPPORT = 0.85  # of the suspect seed: the untaught evidence that a taught object must hold, as neighbours make none
OFF_STRIP_ODDS = -20.0
KNOWN_FRACTION = 0.7  # of a plain object lies in taught ones, for it to be left to them


def locate(
    screened: Screened, tuning: Tuning, sensitivity: float, core: Box, also: Sequence[Box] = ()
) -> list[Detection]:
    """The objects in the pixels of `core`. The blocks of cells in `also` are searched whether suspect or not."""
    return [
        replace(piece, faint=True) if faint else piece
        for window, excess, faint in window_excesses(screened, tuning, sensitivity, also)
        for piece in group_pieces(excess, (window.x * CELL_PX, window.y * CELL_PX), core, tuning.gap_px)
    ]


def window_excesses(
    screened: Screened, tuning: Tuning, sensitivity: float, also: Sequence[Box] = ()
) -> Iterator[tuple[Box, Map, bool]]:
    """Each suspect window of cells, a map of its places that is positive inside objects, and whether they are faint."""
    suspect_seed = tuning.suspect_seed / sensitivity
    for window in suspect_windows(screened.evidence, suspect_seed, also):
        closeup = close_up(screened, window)
        evidence = closeup.evidence
        seed = tuning.plain_seed / sensitivity
        excess, found = index_objects(evidence, closeup.contrast, closeup.levelled, BACKGROUND_FRACTION * seed, seed)
        if tuning.rules is not None and (supported := evidence > SUPPORT * suspect_seed).any():
            cues = window_cues(screened, window, closeup)
            taught = _taught_excess(tuning.rules, cues, supported, closeup.say, sensitivity)
            _add_plain_objects(taught, excess)
            excess, found = taught, found or taught.max() > 0
        if found:
            yield window, excess, False
        elif tuning.faint_seed:
            seed = tuning.faint_seed / sensitivity
            yield (
                window,
                index_objects(evidence, closeup.contrast, closeup.levelled, BACKGROUND_FRACTION * seed, seed)[0],
                True,
            )


def _taught_excess(rules: PlaceRules, cues: Cues, supported: NDArray[np.bool_], say: Map, sensitivity: float) -> Map:
    odds = log_odds(rules, cues)
    if rules.blur_places:
        cv2.GaussianBlur(odds, (0, 0), rules.blur_places, dst=odds)
    odds[say == 0] = OFF_STRIP_ODDS
    seed = rules.seed - ODDS_PER_OCTAVE * math.log2(sensitivity)
    return basin_excess(
        odds, supported.view(np.uint8), min(rules.background, seed - 0.2), seed, rules.rise, rules.parting
    )


@kernel
def _add_plain_objects(taught: Map, plain: Map) -> None:
    """Add the plain objects that the taught rules pass over: a defect unlike all that was taught is still one."""
    rows, columns = plain.shape
    reached, area = np.zeros((rows, columns), np.uint8), np.empty((plain.size, 2), np.int32)
    for y in range(rows):
        for x in range(columns):
            if plain[y, x] <= 0 or reached[y, x]:
                continue
            size, known = flood(plain, reached, area, y, x, 0.0), 0
            for i in range(size):
                known += taught[area[i, 0], area[i, 1]] > 0
            for i in range(size if known < KNOWN_FRACTION * size else 0):
                for v in range(max(area[i, 0] - 1, 0), min(area[i, 0] + 2, rows)):
                    for u in range(max(area[i, 1] - 1, 0), min(area[i, 1] + 2, columns)):
                        taught[v, u] = max(taught[v, u], plain[v, u])
