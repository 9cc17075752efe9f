import json
from pathlib import Path

import cv2
import pytest

from orsis.cameras.replay import skipped_numbers
from orsis.simulation.plan import Placed, Plan
from orsis.simulation.strip import Strip
from orsis.simulation.surface import Surface
from orsis.simulation.truth import HOLE
from tests.cameras.calling import orsis


@pytest.mark.parametrize(
    ("names", "skipped"),
    [
        ("f_0001 f_0003 f_0004", {"f_0003": 1}),
        ("1 3", {"3": 1}),
        ("8 9 10 14 15", {"14": 3}),
        ("1 5 20", {"5": 3, "20": 14}),
        ("a7 a8 a9", {}),
        ("Frame1 frame3 FRAME4", {"frame3": 1}),
        ("coil7_f1_cam2 coil7_f2_cam2 coil7_f4_cam2", {"coil7_f4_cam2": 1}),
        ("c1_1 c1_2 c1_3 c5_1 c5_3", {"c5_3": 1}),
        ("a/1 a/2 b/7 b/9 b/10", {"b/9": 1}),
        ("line0 line256 line768 line1024", {"line768": 1}),
        ("0 256 512", {}),
        ("4100001 4100002 4100004", {"4100004": 1}),
        ("000001 000004 000009", {"000004": 2, "000009": 4}),
        ("120003113 120003127 120003138", {}),
        ("120003113_1 120003127_2 120003138_4", {"120003138_4": 1}),
        ("0a1f 3c07 12b4 90b7 ffe2", {}),
        ("head middle tail", {}),
    ],
)
def test_skipped_numbers(names, skipped):
    found = skipped_numbers([Path(f"{name}.png") for name in names.split()])
    assert found == {Path(f"{name}.png"): count for name, count in skipped.items()}


def test_a_skipped_number_is_uninspected_and_later_positions_hold(tmp_path):
    strip = Strip(Surface(320), Plan(0, placed=(Placed(HOLE, 160, 700, 30),)))
    for number in (1, 4, 5, 6):
        cv2.imwrite(str(tmp_path / f"frame_{number:04}.png"), strip.lines(160 * (number - 1), 160))
    replay = orsis("line", "--replay", tmp_path, "--json")
    events = [json.loads(line) for line in replay.out.splitlines()]
    gaps = [(each["y"], each["lines"], each["reason"]) for each in events if each.get("event") == "uninspected"]
    assert gaps == [(160, 320, "missing image")]
    assert [each["y"] for each in events if each.get("kind") == "hole"] == [pytest.approx(685, abs=6)]
    assert replay.status == 1 and "2 images are missing after frame_0001.png" in replay.err
