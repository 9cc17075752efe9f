import doctest
from concurrent.futures import ThreadPoolExecutor
from itertools import pairwise

import cv2
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from orsis.model.errors import OrsisError
from orsis.model.geometry import Box, Scale
from orsis.simulation import strip as strip_module
from orsis.simulation.plan import DRAWABLE, SOUND_STRIP, Placed, Plan, RollMarks, ScaleCover, Scratch
from orsis.simulation.strip import Strip, draw_still
from orsis.simulation.surface import Surface
from orsis.simulation.truth import CLASSES, EDGE_BREAK, HOLE, ROLL_MARK, SCRATCH, TrueDefect, false_boxes, share_found

EVERYTHING = Plan(
    8, DRAWABLE, (Placed("tear", 300, 2040),), (Scratch(200, 700),), (RollMarks(400, 333),), ScaleCover(2500, 900)
)
LINES = 4200


@pytest.fixture(scope="module")
def whole():
    return Strip(Surface(641), EVERYTHING, 5).lines(0, LINES)


@settings(max_examples=8)
@given(st.lists(st.integers(0, LINES), max_size=12))
def test_the_strip_is_the_same_however_it_is_cut_and_on_any_thread(whole, cuts):
    strip = Strip(Surface(641), EVERYTHING, 5)
    spans = list(pairwise(sorted([0, *cuts, LINES])))
    with ThreadPoolExecutor(2) as pool:
        parts = list(pool.map(lambda span: strip.lines(span[0], span[1] - span[0]), reversed(spans)))
    assert np.array_equal(np.vstack(parts[::-1]), whole)


def test_frames_follow_one_another(whole):
    strip = Strip(Surface(641), EVERYTHING, 5)
    assert np.array_equal(np.vstack([strip.lines(top, 100) for top in (30, 130, 230)]), whole[30:330])


def test_another_seed_is_another_strip(whole):
    assert (Strip(Surface(641), EVERYTHING, 6).lines(0, 100) != whole[:100]).mean() > 0.5


def test_no_stretch_of_grain_comes_again():
    strip = Strip(Surface(256, rough=True, edges=False), SOUND_STRIP)
    pixels = strip.lines(0, 12_000)
    likeness = cv2.matchTemplate(pixels[400:], pixels[32:96, 64:192], cv2.TM_CCOEFF_NORMED)
    assert likeness.max() < 0.75


def test_the_grain_keeps_its_strength_to_the_end_of_a_long_coil():
    strip = Strip(Surface(512, rough=True, edges=False), SOUND_STRIP)
    pixels = np.vstack([strip.lines(first, 2048) for first in (0, 10**7, 3 * 10**9)]).astype(float)
    strengths = (np.diff(pixels, axis=1).reshape(-1, 32 * 511).std(axis=1)) / pixels.reshape(-1, 32 * 512).mean(axis=1)
    assert strengths.max() < 1.15 * strengths.min()


@pytest.mark.parametrize("bit_depth", [12, 16])
def test_more_bits_show_the_same_scene(whole, bit_depth):
    picture = Strip(Surface(641, bit_depth), EVERYTHING, 5).picture(LINES)
    assert picture.pixels.dtype == np.uint16
    assert picture.pixels.max() <= picture.white
    assert np.abs(picture.pixels * (255 / picture.white) - whole).max() < 3
    assert len(np.unique(picture.pixels)) > 1000


def test_rough_strip_is_rougher():
    smooth, rough = (draw_still(None, rough=rough).picture.pixels.astype(float) for rough in (False, True))
    assert np.diff(rough).std() > 2 * np.diff(smooth).std()


def test_the_edges_wander_and_beyond_them_is_dark():
    strip = Strip(Surface(1024), SOUND_STRIP)
    for line in range(0, 60_000, 5_000):
        steel = np.flatnonzero(strip.lines(line, 1)[0] > 55)
        assert (steel[0], steel[-1] + 1) == pytest.approx(strip.edges(line), abs=1)
    assert np.ptp([strip.edges(line)[0] for line in range(0, 60_000, 5_000)]) > 20
    assert Strip(Surface(1024, edges=False)).edges(0) == (0, 1024)


def test_the_truth_is_where_the_pixels_changed():
    surface = Surface(1024)
    strip = Strip(surface, Plan(10, DRAWABLE), 2)
    sound = Strip(surface, SOUND_STRIP, 2).lines(0, 8156).astype(float)
    changed = np.abs(strip.lines(0, 8156) - sound) > 0.13 * sound + 6
    marked = np.zeros_like(changed)
    truth = strip.truth(0, 8156)
    for defect in truth:
        assert changed[defect.box.slices][defect.mask > 0].mean() > 0.1
        assert cv2.boundingRect(defect.mask) == (0, 0, defect.box.width, defect.box.height)
        marked[defect.box.slices] |= defect.mask > 0
    assert (changed & ~marked).sum() < 0.005 * changed.sum()
    assert {defect.class_name for defect in truth} == set(DRAWABLE)
    assert len(truth) == pytest.approx(10 * 1.024 * 8.156, rel=0.3)


@pytest.mark.parametrize("class_name", CLASSES)
def test_a_still_holds_one_whole_defect_of_varying_size(class_name):
    stills = [draw_still(class_name, seed, 320, 320) for seed in range(6)]
    for still in stills:
        (defect,) = still.defects
        assert defect.class_name == class_name
        assert defect.box.grown(5).intersection(still.picture.box) == defect.box.grown(5)
    lengths = [still.defects[0].length_px for still in stills]
    assert max(lengths) > 1.2 * min(lengths)


def test_a_hole_and_an_edge_break_are_as_dark_as_beyond_the_edge():
    strip = Strip(Surface(640), Plan(0, placed=(Placed(HOLE, 300, 100, 40), Placed(EDGE_BREAK, 600, 300))))
    pixels, (hole, notch) = strip.lines(0, 400), strip.truth(0, 400)
    assert hole.length_px == pytest.approx(40, abs=10)
    assert notch.box.right == pytest.approx(strip.edges(300)[1], abs=1)
    assert max(pixels[100, 300], pixels[300, notch.box.right - 5], pixels[300, -1]) < 12


def test_a_finer_scale_makes_defects_larger_in_pixels():
    def box(scale):
        return Strip(Surface(640, scale=scale), Plan(0, placed=(Placed("scale", 320, 300),))).truth(0, 600)[0].box

    usual, stretched = box(Scale(0.25, 0.25)), box(Scale(along_mm=0.125, across_mm=0.5))
    assert (stretched.height / usual.height, stretched.width / usual.width) == pytest.approx((2, 0.5), rel=0.2)


def test_scratches_and_roll_marks_begin_and_end_as_planned():
    plan = Plan(0, scratches=(Scratch(200, 100, 2000), Scratch(300, 9000)), roll_marks=(RollMarks(400, 500, 1000, 3),))
    strip = Strip(Surface(640), plan)
    truth = strip.truth(0, 5000)
    assert [(d.box.y, d.box.height) for d in truth if d.class_name == SCRATCH] == [(100, 2000)]
    middles = [d.box.y + d.box.height / 2 for d in truth if d.class_name == ROLL_MARK]
    assert middles == pytest.approx([1250, 1750, 2250], abs=5)
    assert [(d.class_name, d.box.height) for d in strip.truth(10**8, 64)] == [(SCRATCH, 64)]


def test_scale_builds_up_and_ends():
    surface = Surface(256, edges=False)
    strip = Strip(surface, Plan(0, scale_cover=ScaleCover(1000, 2000, 4000)))
    kept = (strip.lines(0, 6000) / Strip(surface, SOUND_STRIP).lines(0, 6000)).reshape(6, -1).mean(axis=1)
    assert kept[0] == kept[5] == 1 > kept[1] > kept[2] > kept[3] == pytest.approx(kept[4], abs=0.02)
    assert [(d.class_name, d.box) for d in strip.truth(0, 6000)] == [("scale", Box(0, 1000, 256, 4000))]


def test_findings_are_scored_against_the_truth():
    truth = [TrueDefect("tear", Box(x, 0, 100, 20), np.ones((20, 100), np.uint8)) for x in (0, 200, 400, 600)]
    pieces, graze, stray = [Box(0, 0, 9, 20), Box(90, 0, 9, 20)], Box(295, 15, 9, 9), Box(0, 500, 9, 9)
    boxes = [*pieces, graze, Box(398, 0, 104, 22), stray]
    assert share_found(truth, boxes) == 0.5
    assert false_boxes(truth, boxes) == [stray]


@pytest.mark.parametrize(
    ("make", "cause"),
    [
        (lambda: Surface(width=0), "pixels wide"),
        (lambda: Surface(bit_depth=32), "bits"),
        (lambda: Plan(float("nan")), "a megapixel"),
        (lambda: Plan(classes=("rust",)), "'rust'"),
        (lambda: Plan(classes=()), "one class"),
        (lambda: RollMarks(0, 0), "period"),
        (lambda: Strip(seed=-1), "seed"),
        (lambda: Strip(Surface(64)).lines(-1, 5), "line -1"),
    ],
)
def test_an_impossible_strip_is_refused(make, cause):
    with pytest.raises(OrsisError, match=cause):
        make()


def test_the_example_holds():
    assert doctest.testmod(strip_module) == (0, 2)
