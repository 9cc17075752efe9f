"""`orsis line` and `orsis control`, as scripts call them."""

import json
import signal
import subprocess
import sys

import cv2
import numpy as np
import psutil
import pytest

from orsis.line.events import event_object
from orsis.line.ipc.client import LineClient, start_service
from orsis.line.ipc.link import address_path, service_folder
from orsis.model.errors import OrsisError
from orsis.records.db.archive import Archive
from orsis.simulation.plan import Plan, Scratch
from orsis.simulation.strip import Strip
from orsis.simulation.surface import Surface
from tests.cameras.calling import orsis
from tests.cameras.mill import wait_until
from tests.records.made import coil_start, defect_record

STRIP = Strip(Surface(640), Plan(4, scratches=(Scratch(300, 700, 1500),)), seed=5)


def objects(output):
    return [json.loads(text) for text in output.splitlines()]


def defects(output):
    return sorted((each for each in objects(output) if "box" in each), key=lambda each: each["id"])


@pytest.fixture(scope="module")
def image(tmp_path_factory):
    path = tmp_path_factory.mktemp("strip") / "strip.png"
    cv2.imwrite(str(path), STRIP.lines(0, 3001))
    return path


@pytest.mark.parametrize("frame_lines", [1, 333, 100_000])
def test_a_replay_gives_the_defects_of_inspect(image, kdb, frame_lines):
    (still,) = objects(orsis("inspect", image, "--json", "--kdb", kdb).out)
    replay = orsis("line", "--replay", image, "--json", "--kdb", kdb, "--frame-lines", frame_lines, "--coil", "=1")
    live = defects(replay.out)
    assert len(still["defects"]) > 4 and (replay.status, replay.err) == (0, "")
    assert [{key: each[key] for key in still["defects"][0]} for each in live] == still["defects"]
    assert all((each["side"], each["y"]) == ("top", each["box"][1]) for each in live)
    assert all(("event" in each) != ("box" in each) for each in objects(replay.out))
    with Archive() as archive:
        coil = archive.find("=1")
    assert (coil.defect_count, coil.lines, coil.finished, coil.length_m) == (len(live), 3001, True, None)


def test_a_folder_is_one_strip_and_an_unreadable_frame_is_uninspected(image, kdb, tmp_path):
    whole = defects(orsis("line", "--replay", image, "--json", "--kdb", kdb).out)
    for number, frame in enumerate(np.array_split(STRIP.lines(0, 3001), 11), 1):
        cv2.imwrite(str(tmp_path / f"{number}.png"), frame)
    (tmp_path / "12.png").write_bytes(b"half a file")
    cv2.imwrite(str(tmp_path / "13.png"), Strip(Surface(320), Plan(0)).lines(0, 100))
    replay = orsis("line", "--replay", tmp_path, "--json", "--kdb", kdb)
    assert [each["box"] for each in defects(replay.out)] == [each["box"] for each in whole]
    (gap,) = [each for each in objects(replay.out) if each.get("event") == "uninspected"]
    assert (gap["y"], gap["lines"], gap["reason"]) == (3001, 273, "unreadable image")
    assert replay.status == 1 and "12.png" in replay.err and objects(replay.out)[-1]["lines"] == 3374


def test_a_replay_at_a_line_speed_gives_millimetres(image, kdb):
    replay = orsis("line", "--replay", image, "--kdb", kdb, "--speed", 5, "--mm-per-pixel", 0.5)
    assert replay.status == 0 and "mm from the edge" in replay.out and "ends after 1.50 m" in replay.out


def test_a_place_is_given_from_both_edges():
    coil = coil_start()
    place = event_object(defect_record(coil, 1, across_mm=100, width_mm=30), coil)["place"]
    assert (place["across_mm"], place["from_drive_mm"], place["strip_width_mm"]) == (100, 1120, 1250)


def test_a_black_image_is_a_failed_input_and_a_missing_one_begins_no_coil(kdb, tmp_path):
    cv2.imwrite(str(tmp_path / "black.png"), np.zeros((600, 300), np.uint8))
    black = orsis("line", "--replay", tmp_path / "black.png", "--kdb", kdb)
    assert black.status == 1 and "NOT INSPECTED, lines 0 to 600: black" in black.out
    missing = orsis("line", "--replay", tmp_path / "missing.png", "--kdb", kdb)
    assert (missing.status, missing.out) == (1, "") and "missing.png" in missing.err
    with Archive() as archive:
        assert len(archive.search()) == 1


@pytest.mark.parametrize(
    "words",
    [
        "",
        "--simulate --replay a.tif",
        "--simulate --frame-lines 0",
        "--simulate --frame-lines 99999",
        "--simulate --speed nan",
        "--replay a.tif --speed 2",
        "--replay a.tif --length 2",
    ],
)
def test_wrong_usage(words):
    assert orsis("line", *words.split()).status == 2


@pytest.mark.skipif(sys.platform == "win32", reason="Windows has no such signals")
@pytest.mark.parametrize("stop", ["SIGTERM", "SIGKILL"])
def test_what_was_printed_is_stored_and_a_signal_ends_the_coil_unfinished(kdb, stop):
    words = ["line", "--simulate", "--json", "--kdb", kdb, "--coil", "S"]
    with subprocess.Popen([sys.executable, "-m", "orsis", *words], stdout=subprocess.PIPE, text=True) as process:
        try:
            first = next(each for each in map(json.loads, process.stdout) if "box" in each)
        finally:
            process.send_signal(getattr(signal, stop))
        rest = objects(process.stdout.read())
    with Archive() as archive:
        coil = archive.find("S")
        assert not coil.finished and archive.number_of(coil, first["side"], first["id"]) is not None
    assert not LineClient().is_running()
    if stop == "SIGTERM":
        assert process.returncode == 0 and "coil end" in [each.get("event") for each in rest]


def test_a_detached_service_obeys_the_control_commands(kdb, mill_kdb, tmp_path):
    with pytest.raises(OrsisError, match=r"absent\.toml: cannot be read"):
        start_service(tmp_path / "absent.toml")
    start_service(kdb=kdb)
    process = psutil.Process(json.loads(address_path().read_bytes())["pid"])
    try:
        with pytest.raises(OrsisError, match="already running"):
            start_service()
        wait_until(lambda: LineClient().status().saveable_m)
        assert orsis("control", "next-coil", "B 7").status == 0
        assert json.loads(orsis("control", "status", "--json").out)["coil"]["name"] == "B 7"
        assert orsis("control", "stop").status == 0
        stopped = orsis("control", "status")
        assert stopped.status == 1 and "NOT INSPECTING: inspection is stopped" in stopped.out
        assert orsis("control", "save", 0.05, "--folder", tmp_path).out.count(".tif") >= 1
        published = orsis("control", "publish", mill_kdb, "--yes").out
        assert "recall after" in published and "knowledge: mill.kdb" in published
        assert "knowledge: synthetic.kdb" in orsis("control", "roll-back").out
        assert orsis("control", "acknowledge").status == orsis("control", "shut-down").status == 0
    finally:
        if LineClient().is_running():
            process.kill()
    assert "not running" in orsis("control", "start").err
    assert "rolled back to synthetic.kdb" in (service_folder() / "line.log").read_text("utf-8")
