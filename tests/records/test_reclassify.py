"""Stored pictures of synthetic defects, judged again and taught from."""

import csv
import sys
from dataclasses import replace
from types import SimpleNamespace

import pytest

from orsis.cli.app import main
from orsis.inspection.inspector import Inspector
from orsis.knowledge.file import read_kdb
from orsis.knowledge.recogniser import Recogniser
from orsis.model.defect import Decision, DefectKind
from orsis.model.errors import OrsisError
from orsis.model.geometry import Outline
from orsis.records.analysis.grading import grade
from orsis.records.analysis.grading_rules import rules_from
from orsis.records.defect_table import DefectFilter
from orsis.records.report.export import write_csv
from orsis.records.types import CoilDefect
from orsis.records.write.pruning import PruneRule, prune_pictures
from orsis.records.write.reclassify import Reclassified, reclassify
from orsis.records.write.review import add_defect, correct, undo
from orsis.simulation.strip import draw_still
from orsis.teaching.session.store import open_recogniser
from tests.records.made import coil_end, coil_start, defect_record, placement, store, stored_coil


@pytest.fixture(scope="module")
def recogniser():
    return open_recogniser(None)


@pytest.fixture(scope="module")
def found(recogniser):
    with Inspector(recogniser) as inspector:
        stills = (draw_still(name, seed=1) for name in ("tear", "file mark", "shrunken leaf", "cleavage crack"))
        return [max(inspector.inspect(still.picture).defects, key=lambda defect: defect.area_px) for still in stills]


@pytest.fixture
def coil(archive, address, found):
    """As an untaught line stores it. The last defect has lost its picture."""
    start = coil_start(scale=found[0].patch.scale)
    unnamed = [
        replace(one, id=id, decision=replace(one.decision, class_name="unknown")) for id, one in enumerate(found, 1)
    ]
    store(
        address,
        [
            start,
            *(
                CoilDefect(start.key, "top", one, placement(one, start.scale), "old", keep_picture=one.id < 4)
                for one in unnamed
            ),
            coil_end(start),
        ],
    )
    return archive.find("C1")


def test_a_stored_picture_gets_the_class_that_the_strip_would(archive, coil, found, recogniser):
    correct(archive, coil, [3], "dent", "me")
    preview = reclassify(archive, coil, recogniser, "me", store=False)
    assert archive.open(coil).defects.counts() == {"unknown": 3, "dent": 1}
    assert reclassify(archive, coil, recogniser, "me") == preview
    assert (preview.judged, preview.kept_reviewed, preview.without_picture) == (2, 1, 1)
    stored = archive.defects(coil, range(1, 5))
    assert [one.class_name for one in stored] == [found[0].class_name, found[1].class_name, "dent", "unknown"]
    assert stored[0].class_name != "unknown"
    assert stored[0].defect.decision.confidence == pytest.approx(found[0].decision.confidence, abs=0.02)
    assert (stored[0].found.class_name, stored[0].kdb_revision, stored[0].reviewed) == ("unknown", "old", False)
    assert archive.corrections(coil, 1)[0].kdb_revision == recogniser.revision


def test_a_correction_made_meanwhile_stands_and_a_cancelled_run_changes_nothing(archive, coil, recogniser):
    def cancel(done, total):
        if done == total:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        reclassify(archive, coil, recogniser, "me", cancel)
    assert archive.open(coil).defects.counts() == {"unknown": 4}
    reclassify(archive, coil, Recogniser.untaught(), "me", lambda *_: correct(archive, coil, [1], "dent", "other"))
    assert archive.defect(coil, 1).class_name == "dent"


@pytest.mark.parametrize("new_class", ["sound", "stain"])
def test_only_a_person_clears_what_alarmed_or_is_serious(archive, address, monkeypatch, new_class):
    long = {"id": 3, "class_name": "tear"}
    defects = [{}, {"kind": DefectKind.CROSS_LINE}, {**long, "continues": True}, {**long, "alarm": "tear", "at_m": 11}]
    coil = stored_coil(archive, address, defects)
    monkeypatch.setattr(Inspector, "judge", lambda *_: SimpleNamespace(decision=Decision(new_class, 1.0)))
    reclassify(archive, coil, Recogniser.untaught(), "me")
    table = archive.open(coil).defects
    assert archive.defect(coil, 1).class_name == new_class
    assert set(table.where(DefectFilter(to_review=True)).number) >= {3, 4}
    assert set(table.where(DefectFilter()).number) >= {2, 3, 4}
    lenient = rules_from([{"name": "G", "hold_near_ties": False, "rule": [{"name": "all", "verdict": "release"}]}])
    assert any(
        3 in reason.numbers
        for reason in grade(archive, archive.open(coil), lenient).reasons
        if reason.verdict == "hold"
    )
    undo(archive, coil, None, "me")
    assert archive.open(coil).defects.counts() == {"scratch": 2, "tear": 1}


def test_what_the_line_took_for_sound_is_judged_again_and_a_weld_is_not(archive, address, monkeypatch):
    start = coil_start()
    water, seam = (
        defect_record(start, 0, class_name="sound"),
        defect_record(start, 0, class_name="weld", kind=DefectKind.HOLE),
    )
    store(address, [start, *(replace(one, dismissed=True) for one in (water, seam)), coil_end(start)])
    coil = archive.find("C1")
    assert grade(archive, archive.open(coil), rules_from([{"name": "G"}])).verdict == "release"
    monkeypatch.setattr(Inspector, "judge", lambda *_: SimpleNamespace(decision=Decision("tear", 1.0)))
    assert reclassify(archive, coil, Recogniser.untaught(), "me") == Reclassified(1, {("sound", "tear"): 1}, 0, 0)
    assert (archive.find("C1").defect_count, archive.find("C1").line_dismissed_count) == (1, 1)


def test_features_that_the_line_left_out_are_measured_on_reading_and_outlive_the_picture(
    archive, coil, found, tmp_path
):
    measured = dict(found[0].features)
    assert len(archive.defects(coil, [1], pictures=False)[0].defect.features) < len(measured)
    assert dict(archive.defect(coil, 1).defect.features) == pytest.approx(measured, nan_ok=True)
    write_csv(archive, [coil], tmp_path / "coil.csv", features=True)
    rows = csv.DictReader((tmp_path / "coil.csv").read_text("utf-8-sig").splitlines())
    row = next(row for row in rows if row["number"] == "1")
    assert float(row["feature lacunarity"]) == pytest.approx(measured["lacunarity"])
    prune_pictures(archive, PruneRule(0, any_verdict=True, keep_alarms=False), apply=True)
    assert archive.defect(coil, 1).picture is None
    assert archive.defect(coil, 1).defect.features == pytest.approx(measured, nan_ok=True)


def test_synthetic_knowledge_does_not_name_real_strip(archive, coil, recogniser):
    with pytest.raises(OrsisError, match="synthetic"):
        reclassify(archive, replace(coil, source="camera"), recogniser, "me")


@pytest.mark.parametrize("address", ["sqlite"], indirect=True)
def test_teaching_from_a_correction(archive, address, coil, tmp_path, monkeypatch, capsys):
    kdb = tmp_path / "mill.kdb"
    for words in (["correct", "C1", "1", "2", "--class", "gouge", "--teach"], ["reclassify", "C1", "--kdb"]):
        monkeypatch.setattr(sys, "argv", ["orsis", "coil", *words, str(kdb), "--db", address])
        with pytest.raises(SystemExit, match="0"):
            main()
    taught = read_kdb(kdb)
    assert (taught.counts, taught.synthetic) == ({"gouge": 2}, True)
    assert "judged 1," in capsys.readouterr().out


@pytest.mark.parametrize("address", ["sqlite"], indirect=True)
def test_a_box_that_a_person_drew_is_taught_as_a_box(archive, address, coil, tmp_path, monkeypatch):
    found, kdb = archive.defect(coil, 1), tmp_path / "mill.kdb"
    boxed = replace(found.defect, outline=Outline.of_box(found.defect.box))
    number = add_defect(archive, coil, replace(found, defect=boxed), "Ann")
    words = ["correct", "C1", "2", str(number), "--class", "gouge", "--teach", str(kdb), "--db", address]
    monkeypatch.setattr(sys, "argv", ["orsis", "coil", *words])
    with pytest.raises(SystemExit, match="0"):
        main()
    assert sorted(sample.kind for sample in read_kdb(kdb).samples) == ["box", "located"]
