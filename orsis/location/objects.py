"""Object location in a screened stretch: suspect windows, their evidence, and the objects indexed in it."""

from collections.abc import Iterable, Iterator
from dataclasses import replace

import cv2
import numpy as np

from orsis.imaging.levels import Map
from orsis.location.closeup import Closeup, close_up
from orsis.location.cues import place_cues, surface_cues
from orsis.location.evidence import cell_evidence, place_evidence
from orsis.location.grid import CELL_PX, PLACE_PX
from orsis.location.indexing import index_objects
from orsis.location.odds import log_odds
from orsis.location.pieces import Piece, group_pieces
from orsis.location.screen import Screened
from orsis.location.suspects import suspect_windows
from orsis.location.tuning import PlaceRules, Tuning
from orsis.model.geometry import Box

BACKGROUND_SHARE = 0.6  # `L_bgr`, as a share of the seed: sound surface seldom reaches it
SUSPECT_SHARE = 0.9  # the screen sees cells, not places, so it passes a little less than the seed
ODDS_AN_OCTAVE = 2.5  # doubling the sensitivity lowers the log odds that an object needs by this much
OFF_STRIP_ODDS = -20.0
FLECK_PLACES = 5  # a bright object of no more places than this is a light fleck
SPECK_PLACES = 1  # and a dark one, dust or a dead pixel


def locate(screened: Screened, tuning: Tuning, sensitivity: float, core: Box, also: Iterable[Box] = ()) -> list[Piece]:
    """The objects in the pixels of `core`. The blocks of cells in `also` are searched whether suspect or not."""
    return [
        replace(piece, faint=True) if faint else piece
        for window, excess, faint in window_excesses(screened, tuning, sensitivity, also)
        for piece in group_pieces(excess, (window.x * CELL_PX, window.y * CELL_PX), core, tuning.gap_px)
    ]


def window_excesses(
    screened: Screened, tuning: Tuning, sensitivity: float, also: Iterable[Box] = ()
) -> Iterator[tuple[Box, Map, bool]]:
    """Each suspect window of cells, a map of its places that is positive inside objects, and whether they are faint."""
    evidence = cell_evidence(screened)
    seed = tuning.plain_seed / sensitivity
    for window in suspect_windows(evidence, SUSPECT_SHARE * tuning.suspect_seed / sensitivity, also):
        closeup = close_up(screened, window)
        excess = places = None
        if tuning.faint_seed or evidence[window.slices].max() >= SUSPECT_SHARE * seed:
            places = place_evidence(closeup)
            excess = plain_excess(places, closeup, seed)
        if tuning.rules is not None:
            odds = taught_odds(tuning.rules, closeup)
            excess = with_plain_objects(taught_excess(odds, tuning, sensitivity), excess)
        if excess is not None and excess.max() > 0:
            yield window, excess, False
        elif places is not None and 0 < tuning.faint_seed < tuning.plain_seed:
            yield window, plain_excess(places, closeup, tuning.faint_seed / sensitivity), True


def plain_excess(evidence: Map, closeup: Closeup, seed: float) -> Map:
    """The objects that the untaught evidence of a window shows, less flecks and specks."""
    excess = index_objects(evidence, BACKGROUND_SHARE * seed, seed)
    count, labels, stats, centres = cv2.connectedComponentsWithStats((excess > 0).view(np.uint8))
    xs, ys = (centres[1:] + 0.5).astype(np.intp).T
    most = np.where(closeup.levelled[ys, xs] > 0, FLECK_PLACES, SPECK_PLACES)
    return _without(excess, labels, np.r_[False, stats[1:count, cv2.CC_STAT_AREA] <= most])


def taught_odds(rules: PlaceRules, closeup: Closeup) -> Map:
    odds = log_odds(rules, place_cues(closeup), surface_cues(closeup))
    odds[closeup.say == 0] = OFF_STRIP_ODDS
    return odds


def taught_excess(odds: Map, tuning: Tuning, sensitivity: float = 1.0) -> Map:
    """The areas of `odds` above the outline's level that reach the seed and are large enough."""
    seed = tuning.rules_seed - ODDS_AN_OCTAVE * float(np.log2(sensitivity))
    excess = odds - np.float32(min(tuning.rules_level, seed))
    count, labels, stats, _ = cv2.connectedComponentsWithStats((excess > 0).view(np.uint8))
    unseeded = np.bincount(labels[odds > seed], minlength=count) == 0
    dropped = unseeded | (stats[:, cv2.CC_STAT_AREA] * PLACE_PX**2 * sensitivity < tuning.rules_least_area_px)
    dropped[0] = False
    return _without(excess, labels, dropped)


def with_plain_objects(taught: Map, plain: Map | None) -> Map:
    """Add the plain objects that the taught rules pass over: a defect unlike all that was taught is still one."""
    if plain is None:
        return taught
    count, labels = cv2.connectedComponents((plain > 0).view(np.uint8))
    known = np.bincount(labels[taught > 0], minlength=count) * 10 >= np.bincount(labels.ravel(), minlength=count)
    known[0] = True
    if known.all():
        return taught
    added = cv2.dilate((~known)[labels].view(np.uint8), np.ones((3, 3), np.uint8))
    return np.where(added, np.maximum(taught, plain), taught)


def _without(excess: Map, labels: np.ndarray, dropped: np.ndarray) -> Map:
    return np.where(dropped[labels], np.float32(-0.01), excess) if dropped.any() else excess
