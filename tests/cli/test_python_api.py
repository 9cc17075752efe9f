import json

import numpy as np
import pytest
from PIL import Image

import orsis


def test_a_path_an_array_and_the_command_agree(run, mill):
    path, kdb = mill / "test/tear/50.png", str(mill / "mill.kdb")
    (printed,) = run("inspect", "--json", "--kdb", kdb, "--mm-per-pixel", "0.5x1", path).records
    assert orsis.to_json(orsis.inspect(str(path), kdb, mm_per_pixel=(0.5, 1)), str(path)) == printed
    with orsis.open_inspector(kdb) as inspector:
        result = orsis.inspect(np.array(Image.open(path).convert("RGB")), inspector, mm_per_pixel=(0.5, 1))
    assert orsis.to_json(result, str(path)) == printed


def test_bad_files_raise_after_the_others_are_done(mill):
    verdicts = []
    with pytest.raises(orsis.OrsisError, match=r"absent\.png"):
        for result in orsis.inspect_files(mill / "absent.png", mill / "test/tear", kdb=mill / "mill.kdb"):
            verdicts.append(result.verdict)
    assert verdicts == ["tear", "tear"]


def test_results_and_overlays_are_written(mill, tmp_path):
    path = mill / "test/Задир/50.png"
    result = orsis.inspect(path, mill / "mill.kdb")
    orsis.write_results(tmp_path / "a.json", [result])
    orsis.write_results(tmp_path / "a.csv", [result])
    orsis.write_overlay(tmp_path / "a.jpg", path, result)
    assert json.loads((tmp_path / "a.json").read_text())["verdict"] == "Задир"
    assert "Задир" in (tmp_path / "a.csv").read_text(encoding="utf-8-sig")
    with Image.open(tmp_path / "a.jpg") as overlay:
        assert (overlay.format, overlay.size) == ("JPEG", (320, 256))


def test_cross_validation(mill):
    assert orsis.cross_validate(mill / "mill.kdb", folds=3).confusion.sum() == 18


def test_a_stated_bit_depth_reads_8_bit_levels_in_a_16_bit_file(mill, tmp_path):
    original, kdb = mill / "test/tear/50.png", mill / "mill.kdb"
    levels, path = np.minimum(np.array(Image.open(original)), 254).astype(np.uint16), tmp_path / "words.png"
    Image.fromarray(levels).save(path)
    wanted = orsis.to_json(orsis.inspect(levels.astype(np.uint8), kdb))["defects"]
    results = [orsis.inspect(image, kdb, bit_depth=8) for image in (path, levels)]
    results += orsis.inspect_files(path, kdb=kdb, bit_depth=8)
    assert [orsis.to_json(result)["defects"] for result in results] == [wanted] * 3
    assert orsis.to_json(orsis.inspect(path, kdb))["defects"] != wanted
    (sample,) = orsis.teach(tmp_path / "new.kdb", path, class_name="tear", bit_depth=8).samples
    assert sample.picture.white == 255
    orsis.write_overlay(tmp_path / "drawn.png", path, results[0], bit_depth=8)
    assert np.median(Image.open(tmp_path / "drawn.png")) == pytest.approx(np.median(levels), abs=3)


@pytest.mark.parametrize(
    ("name", "value"),
    [("mm_per_pixel", (1, 2, 3)), ("mm_per_pixel", "wide"), ("mm_per_pixel", ()), ("bit_depth", 0), ("bit_depth", "8")],
)
def test_a_bad_argument_is_named(name, value):
    with pytest.raises(orsis.OrsisError, match=f"{name} is .* not"):
        orsis.inspect(np.zeros((8, 8), np.uint8), **{name: value})
