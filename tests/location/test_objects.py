"""The steps from evidence to outlines, on maps that can be checked by hand."""

import math

import numpy as np
import pytest

from orsis.location.basins import basin_excess
from orsis.location.cells import Stat
from orsis.location.cues import CELL_CUES, PLACE_CUES, Cues
from orsis.location.indexing import CUT_FRACTION, index_objects
from orsis.location.joining import joined_outline
from orsis.location.odds import log_odds
from orsis.location.pieces import group_pieces
from orsis.location.screen import screen
from orsis.location.suspects import suspect_windows
from orsis.location.tuning import PlaceRules
from orsis.model.geometry import Box


def test_an_object_is_cut_at_the_min_max_level_and_a_weaker_one_in_the_next_round():
    evidence = np.zeros((20, 60), np.float32)
    evidence[5:15, 5:55] = 0.65
    evidence[5:15, 5:15] = 9.4
    evidence[5:15, 40:50] = 1.4
    excess, found = index_objects(evidence, evidence, -evidence, 0.6, 1.0)
    assert found
    assert excess[10, 10] == pytest.approx(9.4 - CUT_FRACTION * (0.6 + 9.4) / 2)
    assert excess[10, 45] == pytest.approx(1.4 - CUT_FRACTION * (0.6 + 1.4) / 2)
    assert ((excess > 0) == (evidence > 1)).all()


def test_evidence_that_never_reaches_the_seed_gives_nothing():
    evidence = np.full((20, 20), 0.95, np.float32)
    excess, found = index_objects(evidence, evidence, evidence, 0.6, 1.0)
    assert not found
    assert (excess < 0).all()


@pytest.mark.parametrize(("parting", "count"), [(1.0, 2), (2.5, 1), (math.inf, 1)])
def test_two_peaks_part_when_the_dip_between_them_is_deep(parting, count):
    odds = np.tile(np.array([-3, 1, 4, 2, 1, 1.5, 3, 1, -3, -3, 0.2, -3, 5, -3], np.float32), (3, 1))
    supported = np.ones(odds.shape, np.uint8)
    supported[:, 12] = 0
    inside = basin_excess(odds, supported, 0.0, 0.5, 0.0, parting)[1] > 0
    assert np.count_nonzero(np.diff(inside.astype(int)) == 1) == count
    assert not inside[8:].any()


def test_suspect_windows_hold_seeds_and_their_trails_and_never_touch():
    evidence = np.zeros((40, 100), np.float32)
    evidence[10, 10], evidence[11:20, 10], evidence[12, 16] = 1.2, 0.8, 1.2
    evidence[30, 50] = 0.9
    evidence[39, 99] = 3
    assert suspect_windows(evidence, 1.0, [Box(60, 0, 8, 8)]) == [(7, 7, 13, 16), (60, 0, 8, 8), (96, 36, 4, 4)]


def test_the_rules_fire_as_plain_arithmetic_says():
    random = np.random.default_rng(0)
    places, cell, place_weights, cell_weights, offsets, consequents = (
        random.normal(size=shape).astype(np.float32)
        for shape in ((PLACE_CUES, 100, 40), CELL_CUES, (6, PLACE_CUES), (6, CELL_CUES), 6, 6)
    )
    cues = Cues(places, np.tile(cell[:, None, None], (1, 27, 12)), (1, 1))
    sums = np.einsum("rc,cyx->yxr", place_weights, places) + cell_weights @ cell + offsets
    odds = log_odds(PlaceRules(place_weights, cell_weights, offsets, consequents, 0.5), cues)
    assert odds == pytest.approx(np.maximum(sums, 0) @ consequents + 0.5, abs=1e-3)


def test_fragments_within_the_gap_share_one_outline():
    excess = np.full((40, 40), -1, np.float32)
    excess[5:10, 5:10] = excess[5:10, 14:19] = excess[30:35, 5:10] = 1
    pair, lone = group_pieces(excess, (100, 200), Box(0, 0, 999, 999), gap_px=16)
    assert (pair.box, lone.box) == ((110, 210, 28, 10), (110, 260, 10, 10))
    assert Box.around(joined_outline([pair]).contour) == pair.box
    assert Box.around(joined_outline([pair, lone]).contour) == (110, 210, 28, 60)


def test_cell_statistics_are_log_ratios():
    pixels = np.full((128, 128), 100, np.uint8)
    pixels[64:72, 64:72] = 80
    pixels[:, 20:22] = 110
    pixels[100, 100] = 255
    stats = screen(pixels, 255).stats
    dark, bright = (math.log((level + 7.65) / 107.65) for level in (80, 110))
    assert stats[[Stat.PEAK, Stat.SHADE], 8, 8] == pytest.approx([-dark, dark], abs=0.01)
    assert stats[[Stat.LINE, Stat.ACROSS, Stat.ALONG], 15, 2] == pytest.approx([bright, bright / 2, 0], abs=0.008)
    assert stats[Stat.PEAK, 12, 12] < 0.01
