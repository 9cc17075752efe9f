"""Strip that comes in frames."""

import gc
import weakref
from dataclasses import replace

import numpy as np
import pytest

from orsis.inspection.tracks import SEGMENT_LINES
from orsis.knowledge.recogniser import Recogniser
from orsis.model.defect import Alarm, Defect, DefectKind, Reason, Uninspected
from orsis.model.errors import OrsisError
from orsis.model.geometry import Box, Scale
from orsis.simulation.plan import Plan, ScaleCover
from orsis.simulation.strip import Strip
from orsis.simulation.surface import Surface
from orsis.simulation.truth import false_boxes, share_found
from orsis.teaching.session.store import open_recogniser
from tests.inspection.steel import inspect, inspector, near, of_kind, picture, steel, streamed, taught_as_real


def summary(defects):
    return sorted((d.id, d.box, d.class_name, d.decision.confidence, d.outline.contour.tobytes()) for d in defects)


@pytest.fixture(scope="module")
def busy():
    strip = Strip(Surface(width=1024), Plan(defects_per_mpx=5), seed=3)
    return strip, strip.picture(5000)


@pytest.mark.parametrize(("frame_lines", "threads"), [(1, 1), (37, 2), (512, 1), (640, 3), (5000, 2)])
def test_frames_and_threads_do_not_change_what_is_found(busy, frame_lines, threads):
    taught = taught_as_real()
    whole = inspect(busy[1], taught).defects
    with inspector(taught, threads=threads) as it:
        assert summary(of_kind(streamed(it, busy[1].pixels, frame_lines))) == summary(whole)
    boxes, truth = [defect.box for defect in whole], busy[0].truth(0, 5000)
    assert share_found([true for true in truth if true.box.bottom <= 5000], boxes) >= 0.95
    assert not false_boxes(truth, boxes)


@pytest.mark.parametrize("top", [470, 500, 511, 512, 1010])
def test_a_defect_across_two_bands_is_one(top):
    levels = steel(1700)
    levels[top : top + 50, 200:230] -= 50
    levels[top + 60 : top + 80, 200:230] -= 50
    (defect,) = inspect(levels).defects
    assert near(defect.box, (200, top, 30, 80))


def test_two_arms_that_meet_later_are_one_defect():
    levels = steel(2200)
    arms = np.zeros(levels.shape, bool)
    arms[100:1600, 100:110] = arms[1100:1600, 300:310] = arms[1590:1600, 100:310] = True
    levels[arms] -= 50
    (defect,) = inspect(levels).defects
    assert near(defect.box, (100, 100, 210, 1500))


def test_an_endless_scratch_alarms_while_running_and_comes_in_segments_in_bounded_memory():
    levels = steel(1000, 256)
    levels[:, 100:103] -= 50
    stream, frames, found, alarmed_at = inspector().stream(256), [], [], None
    for index in range(30):
        frame = picture(levels).pixels
        frames.append(weakref.ref(frame))
        found += stream.feed(frame)
        alarmed_at = alarmed_at or (index if of_kind(found, Alarm) else None)
    gc.collect()
    assert sum(frame() is not None for frame in frames) <= SEGMENT_LINES // 1000 + 3
    segments = of_kind(found + stream.finish())
    assert alarmed_at <= 2
    assert [alarm.defect_id for alarm in of_kind(found, Alarm)] == [1]
    assert [(s.id, s.continues) for s in segments] == [(1, True), (1, True), (1, True), (1, False)]
    assert [s.box.y for s in segments[1:]] == [s.box.bottom for s in segments[:-1]]
    assert max(s.box.height for s in segments) <= SEGMENT_LINES
    assert segments[-1].box.bottom == 30_000


def test_positions_stay_right_after_lines_that_never_came():
    levels = steel(700)
    levels[300:330, 200:230] -= 50
    stream, pixels = inspector().stream(640), picture(levels).pixels
    later = picture(levels + steel(700, level=0, noise=1, seed=1)).pixels
    found = stream.feed(pixels) + stream.skip(1234, Reason.DROPPED) + stream.feed(later) + stream.finish()
    first, second = of_kind(found)
    assert of_kind(found, Uninspected) == [Uninspected(Box(0, 700, 640, 1234), Reason.DROPPED)]
    assert (second.id, second.box) == (2, first.box.shifted(0, 1934))
    assert second.patch_origin == (first.patch_origin[0], first.patch_origin[1] + 1934)
    assert stream.lines_done == 2634


def test_knowledge_changes_while_the_strip_runs(busy):
    stream, pixels = inspector().stream(1024), busy[1].pixels
    before = stream.feed(pixels[:2500])
    stream.use(inspector(open_recogniser(None)))
    after = stream.feed(pixels[2500:]) + stream.finish()
    assert {defect.class_name for defect in of_kind(before)} == {"unknown"}
    assert len({defect.class_name for defect in of_kind(after)}) > 2
    whole = [true for true in busy[0].truth(0, 5000) if true.box.bottom <= 5000]
    assert share_found(whole, [defect.box for defect in of_kind(before + after)]) >= 0.95


def test_a_part_of_the_lamp_that_fails_is_not_taken_for_a_narrower_strip():
    levels = steel(4000, 1024)
    levels[1500:, :400] = 4
    result = inspect(levels)
    covered = np.zeros(levels.shape, bool)
    for box in [area.box for area in result.uninspected]:
        covered[box.slices] = True
    assert covered[1500:, :400].mean() > 0.98
    assert not covered[:, 450:].any()


@pytest.mark.parametrize("taught", [False, True])
@pytest.mark.parametrize("build_up_lines", [0, 20_000])
def test_scale_that_covers_the_strip_never_becomes_normal(taught, build_up_lines):
    strip = Strip(Surface(width=640), Plan(0, scale_cover=ScaleCover(build_up_lines=build_up_lines)), seed=2)
    defects = inspect(strip.picture(build_up_lines + 3000), open_recogniser(None) if taught else None).defects
    last = max(defects, key=lambda defect: (defect.box.bottom, defect.area_px))
    assert (last.kind, last.class_name) == (DefectKind.TEXTURE, "scale" if taught else "unknown")
    assert last.box.bottom == build_up_lines + 3000
    assert last.box.width > 450


@pytest.mark.parametrize("scale", [Scale(0.5, 0.5), Scale(0.125, 0.25), Scale(0.4, 0.15)])
def test_another_scale_is_resampled_and_answered_in_its_own_pixels(scale):
    recogniser = replace(Recogniser.untaught(), scale=Scale(0.25, 0.25))
    levels = steel(1500)
    levels[900:960, 300:340] -= 50
    (defect,) = inspect(picture(levels, scale=scale), recogniser).defects
    assert near(defect.box, (300, 900, 40, 60), 5)
    assert defect.features["length_px"] == pytest.approx(60 * scale.along_mm / 0.25, abs=5)
    assert defect.patch.box.shifted(*defect.patch_origin).intersection(defect.box) == defect.box
    framed = streamed(inspector(recogniser), picture(levels).pixels, 99, scale)
    assert summary(of_kind(framed, Defect)) == summary([defect])


def test_bad_lines_and_absurd_scales_are_refused():
    with pytest.raises(OrsisError, match="lines of 640 pixels"):
        inspector().stream(640).feed(np.zeros((5, 600), np.uint8))
    with pytest.raises(OrsisError, match="beyond the 8 bits"):
        inspector().stream(640).feed(np.full((5, 640), 2000, np.uint16))
    with pytest.raises(OrsisError, match="differs more than 8 times"):
        inspector(replace(Recogniser.untaught(), scale=Scale(0.25, 0.25))).stream(640, 8, Scale(25, 0.25))


def test_a_large_hole_in_scale_is_still_a_hole():
    pixels = Strip(Surface(width=1024), Plan(0, scale_cover=ScaleCover()), seed=2).lines(0, 1500)
    pixels[600:850, 400:650] = 5
    assert "hole" in [defect.alarm for defect in inspect(pixels, taught_as_real()).defects]
