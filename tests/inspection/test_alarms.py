"""What alarms, and that nothing silences a hole: no teaching, no rule, no scale and no failure."""

from dataclasses import replace
from itertools import count

import cv2
import numpy as np
import pytest

from orsis.inspection import stream as stream_module
from orsis.inspection.export import inspection_object
from orsis.knowledge.recogniser import Recogniser
from orsis.model.classes import Severity
from orsis.model.defect import Alarm, Decision, DefectKind, Reason, Uninspected, merge_uninspected
from orsis.model.errors import OrsisError
from orsis.model.geometry import Box, Scale
from orsis.model.settings import AlarmRule
from orsis.simulation.plan import Plan, ScaleCover, Scratch
from orsis.simulation.steel import DARK_LEVEL
from orsis.simulation.strip import Strip
from orsis.simulation.surface import Surface
from orsis.teaching.session.store import open_recogniser
from tests.inspection.steel import inspect, inspector, near, of_kind, picture, steel, streamed


def deciding(*decisions, **choices):
    """A recogniser that gives these decisions in turn, and then the last one for ever."""
    left = list(decisions)

    class Told(Recogniser):
        def decide_all(self, objects, rule, network=False):
            return [left.pop(0) if len(left) > 1 else left[0] for _ in objects]

    return Told(classes=("tear", "scale", "stain", "sound"), **choices)


def sure(name):
    return Decision(name, 0.99, confidences={name: 0.99})


def marked(length):
    levels = steel()
    levels[100 : 100 + length, 100:120] -= 40
    return levels


def holed(levels, x=300, y=200, radius=12):
    through = cv2.circle(np.zeros(levels.shape, np.uint8), (x, y), radius, 1, -1) > 0
    return np.where(through, steel(*levels.shape, 6, 1, 5), levels)


@pytest.mark.parametrize(
    ("name", "severity", "small", "large"),
    [
        ("scale", None, None, "large scale"),
        ("unknown", None, None, "large unknown"),
        ("tear", None, "tear", "tear"),
        ("scale", Severity.CRITICAL, "scale", "scale"),
        ("tear", Severity.MINOR, None, None),
    ],
)
def test_severity_decides_what_alarms(name, severity, small, large):
    recogniser = deciding(sure(name), severities={name: severity} if severity else {})
    assert [inspect(marked(length), recogniser).defects[0].alarm for length in (30, 200)] == [small, large]


def test_large_is_in_millimetres_where_the_scale_is_known():
    fine, coarse = (picture(marked(60), scale=Scale(size, size)) for size in (0.25, 0.5))
    assert (inspect(fine).alarm, inspect(coarse).alarm, inspect(fine, large_mm=10.0).alarm) == (False, True, True)


@pytest.mark.parametrize(
    ("decision", "name", "alarm"),
    [
        (Decision("scale", 0.55, confidences={"scale": 0.55, "tear": 0.45}, review=True), "scale", "tear"),
        (Decision("sound", 0.55, confidences={"sound": 0.55, "tear": 0.45}, review=True), "tear", "tear"),
        (Decision("scale", 0.8, confidences={"scale": 0.8, "tear": 0.2}), "scale", None),
        (Decision("unknown", 0.6, confidences={"scale": 0.2, "tear": 0.8}), "unknown", "tear"),
        (Decision("unknown", 0.6, confidences={"scale": 0.7, "tear": 0.3}), "unknown", None),
    ],
)
def test_a_defect_alarms_if_a_class_that_it_may_be_of_would(decision, name, alarm):
    (defect,) = inspect(marked(30), deciding(decision)).defects
    assert (defect.class_name, defect.alarm) == (name, alarm)


@pytest.mark.parametrize(("name", "kept"), [("stain", "stain"), ("sound", "unknown")])
def test_a_hole_is_one_defect_that_alarms_whatever_it_is_called(name, kept):
    rules = (AlarmRule("scale", classes=("scale",)),)
    recogniser = deciding(sure(name), severities={"stain": Severity.MINOR}, sensitivity=0.25)
    result = inspect(holed(steel()), recogniser, alarms=rules)
    (hole,) = result.defects
    assert (hole.class_name, hole.kind, hole.alarm, hole.severity) == (kept, "hole", "hole", Severity.CRITICAL)
    assert inspection_object(result)["defects"][0]["strength"] is None


def test_own_rules_add_alarms_and_must_be_possible():
    rules = (AlarmRule("any", classes=("Unknown ",), min_length_px=20),)
    assert inspect(marked(30), alarms=rules).defects[0].alarm == "any"
    with pytest.raises(OrsisError, match="names the class 'sliver'"):
        inspector(alarms=(AlarmRule("slivers", classes=("sliver",)),))
    long = (AlarmRule("long", min_length_mm=500),)
    with pytest.raises(OrsisError, match="size of a pixel is not known"):
        inspect(marked(30), alarms=long)
    assert not inspect(picture(marked(30), scale=Scale(0.25, 0.25)), alarms=long).alarm


def test_a_coarse_knowledge_base_does_not_hide_a_small_hole():
    coarse = replace(Recogniser.untaught(), scale=Scale(1, 1))
    (hole,) = inspect(picture(holed(steel(3000), 301, 2050, 4), scale=Scale(0.25, 0.25)), coarse).defects
    assert hole.alarm == "hole" and hole.box == (297, 2046, 9, 9)
    assert hole.patch.box.shifted(*hole.patch_origin).intersection(hole.box) == hole.box


def test_a_hole_is_not_joined_to_the_scratch_that_it_lies_on():
    levels = steel(1500)
    levels[100:1400, 298:302] -= 45
    defects = inspect(holed(levels, y=512)).defects
    (hole,) = (defect for defect in defects if defect.kind is DefectKind.HOLE)
    assert near(hole.box, (288, 500, 25, 25), 1) and len(defects) > 1


def test_a_line_across_is_one_defect_and_joins_no_others():
    levels = steel(width=1024)
    levels[200:206] -= 40
    levels[120:200, 100:110] -= 40
    levels[206:300, 800:810] -= 40
    defects = inspect(levels).defects
    assert sorted((defect.kind, defect.box.width > 900) for defect in defects) == [
        (DefectKind.CROSS_LINE, True),
        *[(DefectKind.OBJECT, False)] * 2,
    ]


def assert_alarms_have_defects(findings):
    alarms, alarming = of_kind(findings, Alarm), {defect.id for defect in of_kind(findings) if defect.alarm}
    assert sorted(alarm.defect_id for alarm in alarms) == sorted(alarming)


def test_long_defects_that_meet_leave_no_alarm_without_a_defect():
    levels = steel(3200)
    levels[100:2600, 100:106] = levels[700:2600, 300:306] = levels[2594:2600, 100:306] = 80
    found = streamed(inspector(), picture(levels + steel(3200, level=0, seed=1)).pixels, 256)
    assert len(of_kind(found, Alarm)) == 2
    assert_alarms_have_defects(found)


def test_a_defect_that_has_alarmed_is_not_dismissed_at_its_end():
    levels = steel(3000)
    levels[100:2600, 100:104] -= 45
    found = streamed(inspector(deciding(sure("tear"), sure("sound"))), picture(levels).pixels, 256)
    assert [(defect.class_name, defect.alarm) for defect in of_kind(found)] == [("tear", "tear")]


def test_a_failure_leaves_a_gap_from_the_oldest_open_defect(monkeypatch):
    levels = holed(steel(6000), y=5000)
    levels[700:3000, 100:104] -= 45
    judge, pixels, found = stream_module.judge_parts, picture(levels).pixels, []

    def failing(parts, *arguments, **options):
        if parts[-1].detection.box.bottom > 12_900:
            monkeypatch.setattr(stream_module, "judge_parts", judge)
            raise ZeroDivisionError
        return judge(parts, *arguments, **options)

    monkeypatch.setattr(stream_module, "judge_parts", failing)
    stream = inspector().stream(640, origin=10_000, ids=count(7, 10))
    for top in range(0, 6000, 250):
        try:
            found += stream.feed(pixels[top : top + 250])
        except ZeroDivisionError:
            found += stream.abandon()
    found += stream.finish()
    (gap,) = of_kind(found, Uninspected)
    assert gap.reason is Reason.FAILED and 10_690 < gap.box.y <= 10_702 and gap.box.bottom >= 13_000
    assert [(defect.id, defect.box.y // 100) for defect in of_kind(found)] == [(7, gap.box.y // 100), (17, 149)]
    assert_alarms_have_defects(found)


def test_neighbouring_uninspected_parts_are_merged():
    parts = [Uninspected(Box(0, top, 9, 5), Reason.BLACK) for top in (5, 0, 8, 20)]
    other = Uninspected(Box(0, 5, 9, 5), Reason.DIM)
    assert [part.box for part in merge_uninspected([*parts, other])] == [(0, 0, 9, 13), other.box, (0, 20, 9, 5)]


@pytest.mark.parametrize("seed", range(24))
def test_any_hole_alarms_every_alarm_has_its_defect_and_every_line_is_accounted_for(seed):
    random, lines = np.random.default_rng(seed), 3000

    def any_of(*options):
        return options[random.integers(len(options))]

    surface = Surface(any_of(384, 640, 1001), any_of(8, 12), any_of(False, True), any_of(False, True, True))
    scratches = any_of((), (Scratch(surface.width // 2, 300),))
    strip = Strip(surface, Plan(any_of(0, 8), scratches=scratches, scale_cover=any_of(None, None, ScaleCover())), seed)
    pixels, holes = strip.lines(0, lines), []
    for y in range(250, lines, 500):
        y += int(random.integers(-200, 200))
        x, radius = int(random.integers(*strip.edges(y))), int(random.integers(9, 40))
        through = cv2.circle(np.zeros(pixels.shape, np.uint8), (x, y), radius, 1, -1) > 0
        pixels[through] = np.maximum(random.normal(DARK_LEVEL, 0.004, through.sum()), 0) * surface.white
        holes.append(Box(x, y, 1, 1).grown(radius))
    taught_scale = Scale(*(surface.scale.along_mm * 2.0 ** random.integers(-1, 3, 2)))
    recogniser = any_of(open_recogniser(None), Recogniser.untaught(), deciding(sure("sound")), deciding(sure("stain")))
    recogniser = replace(recogniser, scale=any_of(None, taught_scale), severities={"stain": Severity.MINOR})

    found, top = [], 0
    with inspector(recogniser, threads=any_of(1, 2)) as it:
        stream = it.stream(surface.width, surface.bit_depth, surface.scale)
        while top < lines:
            frame = pixels[top : top + int(random.integers(1, 700))]
            found += stream.skip(len(frame), Reason.DROPPED) if random.random() < 0.1 else stream.feed(frame)
            top += len(frame)
        found += stream.finish()

    assert_alarms_have_defects(found)
    gaps = [part.box for part in of_kind(found, Uninspected)]
    assert {part.reason for part in of_kind(found, Uninspected)} <= {Reason.DROPPED}
    open_strip = [defect.box for defect in of_kind(found) if defect.kind.missing_metal and defect.alarm]
    for hole in holes:
        assert any(hole.intersection(box).area_px for box in open_strip + gaps)
    accounted = np.zeros(lines, int)
    for box in (*gaps, *stream.strips):
        accounted[box.y : box.bottom] += 1
    assert (accounted == 1).all() and stream.lines_done == lines
