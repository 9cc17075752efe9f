import csv
import json
import sys

import numpy as np
import pytest

from orsis.cli.app import main
from orsis.knowledge.base import KnowledgeBase
from orsis.knowledge.file import read_kdb, write_kdb
from orsis.model.image import Picture
from orsis.model.sample import LabelKind
from orsis.teaching.samples import make_sample
from tests.records.made import coil_start, store, stored_coil


@pytest.fixture
def orsis(address, capsys, monkeypatch, tmp_path):
    """Runs `orsis coil ...` on the test's database, and returns what it prints."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("ORSIS_DB", address)

    def run(words, status=0):
        monkeypatch.setattr(sys, "argv", ["orsis", "coil", *words.split()])
        with pytest.raises(SystemExit) as ended:
            main()
        printed = capsys.readouterr()
        assert ended.value.code == status, printed.err
        return printed.out + printed.err

    return run


def test_a_quality_engineer_releases_a_coil(orsis, archive, address, tmp_path):
    stored_coil(archive, address, [{"class_name": "scale"}, {"class_name": "unknown", "at_m": 40}], gaps=[(5, 6)])
    orsis("example grading rules.toml")
    assert "exists already" in orsis("example grading rules.toml", 1)
    assert "Tears and cracks" in orsis("rules rules.toml")
    assert "undecided" in orsis("list --since 2020-01-01 --class scale")
    assert "C1: HOLD" in orsis("grade C1 --rules rules.toml")
    assert "note" in orsis("grade C1 --rules rules.toml --verdict release", 1)
    assert json.loads(orsis("defects C1 --to-review --from-tail --json"))["end"] == 960
    assert "unknown" not in orsis("defects C1 --between 0 20 --side top")
    orsis("correct C1 2 --class sound")
    orsis("accept C1", 2)
    assert "accepted 1 " in orsis("accept C1 --all --who Inspector")
    assert "undecided (was hold)" in orsis("list")
    assert "not recorded" in orsis("grade C1 --rules rules.toml --dry-run")
    assert json.loads(orsis("grade C1 --rules rules.toml --json --who Inspector"))["verdict"] == "release"
    assert json.loads(orsis("list --verdict release --json"))["name"] == "C1"
    shown = json.loads(orsis("show C1 --json"))
    assert (shown["counts"], [one["verdict"] for one in shown["decisions"]]) == ({"scale": 1}, ["release", "hold"])
    assert "hold (outdated)" in orsis("show C1")
    orsis("report C1 --pdf C1.pdf")
    assert (tmp_path / "C1.pdf").read_bytes().startswith(b"%PDF")
    assert "this deletes 1 picture" in orsis("prune --older-than 0")
    assert "Deleted 1 picture" in orsis("prune --older-than 0 --delete")
    assert "no picture is kept of defect 1" in orsis("correct C1 1 --class scale --teach new.kdb", 1)
    assert "up to date" in orsis("catch-up")


def test_roll_marks_from_coil_to_coil(orsis, archive, address):
    for number in range(1, 6):
        stored_coil(
            archive, address, [{"at_m": 2.1 * turn, "length_mm": 3 + number} for turn in range(12)], f"C{number}"
        )
    orsis("example rolls rolls.toml")
    assert "F7 work roll" in orsis("show C5 --rolls rolls.toml")
    assert json.loads(orsis("show C5 --rolls rolls.toml --json"))["repeats"][0]["period"] == pytest.approx(2100)
    assert "GROWS" in orsis("growth C5")
    assert json.loads(orsis("growth C2 --json"))[0]["series"]["length"]["values"] == [4, 5]
    assert json.loads(orsis("trend --json"))["counts"] == {"scratch": [12] * 5}
    assert len(orsis("trend --limit 2").splitlines()) == 3


def test_export_holds_every_run_of_an_id(orsis, archive, address, tmp_path):
    def exported():
        with (tmp_path / "out.csv").open(encoding="utf-8-sig", newline="") as file:
            return [(row["run"], row["record"]) for row in csv.DictReader(file)]

    stored_coil(archive, address, [{}], gaps=[(1, 2)])
    stored_coil(archive, address, [{}])
    assert "has 2 runs" in orsis("export C1 --csv out.csv")
    assert exported() == [("1", "defect"), ("1", "uninspected"), ("2", "defect")]
    orsis("export C1 --csv out.csv --run 2")
    assert "no coil 'C2'" in orsis("export C2 --csv out.csv", 1)
    assert exported() == [("2", "defect")]


def test_an_output_never_takes_the_place_of_records_or_teaching(orsis, archive, address, tmp_path):
    stored_coil(archive, address, [{}])
    (tmp_path / "mill.kdb").write_text("teaching")
    assert "would overwrite mill.kdb" in orsis("report C1 --pdf mill.kdb", 2)
    store("coils.sqlite", [coil_start()])
    assert "would overwrite coils.sqlite" in orsis("export C1 --db coils.sqlite --csv coils.sqlite", 2)
    assert (tmp_path / "mill.kdb").read_text() == "teaching" and "C1" in orsis("list --db coils.sqlite")


def test_a_misspelt_class_does_not_pass_for_a_coil_without_it(orsis, archive, address):
    stored_coil(archive, address, [{"class_name": "tear"}])
    assert "no defect of the class 'tears'; it has tear" in orsis("defects C1 --class tears")
    assert "no defect" not in orsis("defects C1 --class Tear")


def test_a_correction_spoils_neither_the_default_nor_real_teaching(orsis, archive, address, tmp_path):
    stored_coil(archive, address, [{}])
    assert "never changed" in orsis("correct C1 1 --class tear --teach default", 1)
    real = make_sample(Picture(np.full((64, 64), 99, np.uint8)), None, LabelKind.IMAGE, "scale")
    write_kdb(tmp_path / "mill.kdb", KnowledgeBase(samples=(real,)))
    assert "real steel" in orsis("correct C1 1 --class tear --teach mill.kdb", 1)
    assert not read_kdb(tmp_path / "mill.kdb").synthetic
    assert "tear" not in orsis("defects C1")
