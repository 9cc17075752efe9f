import csv
import json
import re
import sys
from pathlib import Path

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

    def run(words, status=0, group="coil"):
        monkeypatch.setattr(sys, "argv", ["orsis", group, *words.split()])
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


def test_a_coil_is_held_without_rules_and_a_misspelt_class_grades_nothing(orsis, archive, address, tmp_path):
    stored_coil(archive, address, [{"class_name": "tear"}])
    assert "C1: HOLD" in orsis("hold c1")
    assert "give the grading file" in orsis("grade C1", 2)
    assert "no grading rules; to release" in orsis("grade C1 --verdict release", 1)
    orsis("example grading rules.toml")
    (tmp_path / "rules.toml").write_text((tmp_path / "rules.toml").read_text().replace('"tear"', '"tears"'))
    assert "no class 'tears'; is 'tear' meant?" in orsis("grade C1 --rules rules.toml", 1)
    assert "no class 'tears'" in orsis("rules rules.toml --kdb default", 1)
    assert [one.verdict for one in archive.decisions(archive.find("C1"))] == ["hold"]


def test_dismissals_and_an_overruled_release_show_in_the_list(orsis, archive, address):
    stored_coil(archive, address, [{}, {}, {}])
    assert "with --note" in orsis("correct C1 1 2 --class sound", 1)
    orsis("correct C1 1 2 --class sound --note water --who Ann")
    orsis("note C1 claimed --at 212 --side top")
    orsis("grade C1 --verdict release --note agreed")
    assert orsis("list").split()[-4:] == ["1", "2", "release", "(overruled)"]
    assert all(words in orsis("show C1") for words in ("2 on review", "water", "claimed"))
    assert len(orsis("defects C1 --dismissed --json").splitlines()) == 2
    assert json.loads(orsis("period --json"))["total"]["overruled"] == 1
    assert "undid dismiss of 2 defects, by Ann" in orsis("undo C1")
    assert json.loads(orsis("list --json")).items() >= {"defect_count": 3, "overruled": False}.items()
    assert re.search("00:00–12:00|12:00–00:00", orsis("period --shift 0 --shift 12:00"))
    orsis("period --pdf all.pdf --csv all.csv")
    assert Path("all.pdf").read_bytes().startswith(b"%PDF") and "class,scratch" in Path("all.csv").read_text("utf-8")


def test_scripts_sign_in_once_there_is_an_account(orsis, archive, address, monkeypatch):
    stored_coil(archive, address, [{}], gaps=[(1, 2)])
    monkeypatch.setenv("ORSIS_NEW_PASSWORD", "first password")
    assert "quality, admin" in orsis("add Ann --role quality", group="account")
    for words in ("correct C1 1 --class sound", "accept C1 --all", "grade C1 --verdict release --note x", "undo C1"):
        assert "sign in with the role" in orsis(f"{words} --who Ann", 1)
    assert "sign in" in orsis("prune --older-than 0 --delete", 1) + orsis("add Bo --role admin", 1, group="account")
    orsis("hold C1 --who Ann")
    monkeypatch.setenv("ORSIS_PASSWORD", "wrong password")
    assert "is wrong" in orsis("accept C1 --all --user Ann", 1)
    monkeypatch.setenv("ORSIS_PASSWORD", "first password")
    orsis("add Bo --role operator --user ann", group="account")
    assert "Bo may not release" in orsis("accept C1 --all --user Bo", 1)
    orsis("roles Bo --role quality --user Ann", group="account")
    orsis("accept C1 --all --user Bo")
    monkeypatch.setenv("ORSIS_NEW_PASSWORD", "second password")
    orsis("password Bo", group="account")
    orsis("remove Bo --user Ann", group="account")
    assert json.loads(orsis("list --json", group="account")) == {"name": "Ann", "roles": ["quality", "admin"]}
    log = [json.loads(line) for line in orsis("log --json", group="account").splitlines()]
    assert [(one["kind"], one["who"]) for one in log if one["coil"]] == [
        ("accept", "Bo"),
        ("decide", "Ann (not signed in)"),
    ]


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
