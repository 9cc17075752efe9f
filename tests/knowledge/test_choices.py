"""Severities, the operating point, settings, test images and full labelling: through edits, merges and storage."""

import json
import zipfile
from dataclasses import replace
from datetime import timedelta
from pathlib import Path

import numpy as np
import pytest

from orsis.knowledge.base import FitSettings, KnowledgeBase
from orsis.knowledge.file import read_kdb, write_kdb
from orsis.knowledge.merging import merge_edits
from orsis.model.classes import Severity
from orsis.model.errors import OrsisError
from orsis.model.geometry import Box, Outline
from orsis.model.image import Picture
from orsis.model.sample import LabelKind
from orsis.teaching import samples as sampling
from orsis.teaching.samples import make_sample, sound_samples
from orsis.teaching.session.document import Document
from orsis.teaching.session.recovery import CrashJournal
from tests.knowledge.examples import TAUGHT_AT, base_of, noise_sample
from tests.knowledge.test_kdb_file import rewritten

FRAME = Picture(np.random.default_rng(9).integers(90, 140, (40, 900), np.uint8), name="frame.png")


def box(x, name="pit", **more):
    return make_sample(FRAME, Outline.of_box(Box(x, 5, 8, 8)), LabelKind.BOX, name, **more)


BASE = base_of("Tear", "scale", "pit").with_samples([box(0), box(20), box(40, "sound")])
FIRST, PIT = BASE.samples[0].id, BASE.samples[3].id
EDITS = {
    "severity": lambda base: base.with_severity("scale", Severity.MINOR),
    "sensitivity": lambda base: base.with_sensitivity(1.5),
    "class sensitivity": lambda base: base.with_class_sensitivity("pit", 2),
    "new test": lambda base: base.with_tests([noise_sample(7, "pit")]),
    "settings": lambda base: base.with_settings(FitSettings(96, 0.1)),
    "set aside": lambda base: base.set_aside([FIRST]),
    "fully labelled": lambda base: base.with_fully_labelled([PIT]),
}


def test_tears_and_cleavage_cracks_start_critical():
    assert base_of("Tear", "cleavage_crack", "pit").severities == {
        "Tear": "critical",
        "cleavage_crack": "critical",
        "pit": "major",
    }


def test_severity_and_sensitivity_follow_renames_and_a_merge_keeps_the_graver():
    base = BASE.with_severity("scale", Severity.MINOR).with_class_sensitivity("scale", 2).renamed("tear", "rip")
    assert base.severities["rip"] == "critical"
    assert base.renamed("scale", "tear").severities["tear"] == "minor"
    assert base.renamed("pit", "tear").severities["tear"] == "critical"
    assert base.renamed("scale", "SCALE").class_sensitivities == {"SCALE": 2}
    assert base.merged_classes("rip", "scale").severities["scale"] == "critical"
    assert base.merged_classes("scale", "pit").class_sensitivities == {"pit": 2}
    assert base.without_class("scale").class_sensitivities == {}
    assert base.merged_with(base_of("Scale")).severities["scale"] == "major"
    assert KnowledgeBase().merged_with(base.with_sensitivity(3)).revision == base.with_sensitivity(3).revision


@pytest.mark.parametrize("name", EDITS)
def test_an_edit_is_saved_journalled_and_merged(name, tmp_path):
    edited = EDITS[name](BASE)
    assert edited.revision != BASE.revision
    assert (edited.fit_revision != BASE.fit_revision) == (name in ("settings", "set aside", "fully labelled"))
    write_kdb(tmp_path / "edited.kdb", edited)
    assert read_kdb(tmp_path / "edited.kdb").revision == edited.revision

    write_kdb(tmp_path / "mill.kdb", BASE)
    journal = CrashJournal()
    journal.keep(Document(tmp_path / "mill.kdb", BASE, edited))
    assert journal.recover().base.revision == edited.revision
    journal.discard()

    def other(base):
        return base.renamed("scale", "oxide").renamed("pit", "dent").with_samples([noise_sample(8, "dent")])

    assert merge_edits(BASE, edited, other(BASE)).revision == other(edited).revision
    assert merge_edits(BASE, other(BASE), edited).revision == other(edited).revision
    assert merge_edits(edited, edited, BASE).counts == BASE.counts


def test_an_image_is_taught_or_tested_and_never_both():
    base = BASE.set_aside([PIT]).with_samples([box(60)])
    assert (len(base.samples), len(base.tests)) == (3, 4)
    assert len(BASE.with_tests([box(60)]).tests) == len(BASE.merged_with(base).tests) == 4
    assert {sample.class_name for sample in base.renamed("pit", "dent").tests} == {"dent", "sound"}
    assert len(base.with_tests_taught([PIT]).samples) == 7
    assert len(base.without_tests([PIT]).all_samples) == 3


def test_an_image_that_loses_the_mark_of_a_defect_is_no_longer_fully_labelled():
    def flags(base):
        return {sample.fully_labelled for sample in base.samples if sample.scene == box(0).scene}

    base = BASE.with_fully_labelled([PIT]).with_samples([box(60, "scale")])
    assert (flags(BASE), flags(base)) == ({False}, {True})
    assert flags(base.without_samples([box(40).id])) == {True}
    assert flags(base.without_samples([PIT])) == flags(base.without_class("scale")) == {False}
    sound = KnowledgeBase(samples=tuple(sound_samples(FRAME)))
    assert (flags(sound), flags(sound.relabelled([sound.samples[0].id], "pit"))) == ({True}, {False})


def test_sound_fully_labelled_and_test_images_are_kept_whole_and_stored_once(tmp_path):
    assert not box(0).whole
    assert box(0, test=True).whole
    write_kdb(tmp_path / "a.kdb", KnowledgeBase(samples=tuple(box(x, fully_labelled=True) for x in (0, 800))))
    one, other = read_kdb(tmp_path / "a.kdb").samples
    assert one.whole
    assert one.picture is other.picture


def test_a_long_sound_image_is_kept_in_parts(monkeypatch):
    monkeypatch.setattr(sampling, "WHOLE_FRAME_PX", 900 * 15)
    parts = KnowledgeBase(samples=tuple(sound_samples(FRAME))).samples
    assert [part.origin for part in parts] == [(0, 0), (0, 13), (0, 26)]
    np.testing.assert_array_equal(np.vstack([part.picture.pixels for part in parts]), FRAME.pixels)


@pytest.mark.parametrize(("pause_s", "imported"), [(0, True), (1, True), (15, False)])
def test_in_version_1_only_marks_taught_in_one_run_count_as_imported(pause_s, imported, tmp_path):
    def as_version_1(manifest):
        for key in ("tests", "severities", "sensitivity", "class_sensitivities", "settings"):
            del manifest[key]
        for sample in manifest["samples"]:
            del sample["fully_labelled"]

    samples = [replace(noise_sample(n, "tear"), taught_at=TAUGHT_AT + timedelta(0, n * pause_s)) for n in range(4)]
    write_kdb(tmp_path / "a.kdb", KnowledgeBase(samples=tuple(samples)))
    base = read_kdb(rewritten(tmp_path / "a.kdb", tmp_path / "old.kdb", "manifest.json", as_version_1))
    assert [sample.fully_labelled for sample in base.samples] == [imported] * 4
    assert base.severities == {"tear": "critical"}


def test_the_released_file_opens_with_every_sample():
    path = Path(__file__).parent / "released/0.1.0.kdb"
    with zipfile.ZipFile(path) as archive:
        stored = json.loads(archive.read("manifest.json"))["samples"]
    assert [(s.id, s.class_name) for s in read_kdb(path).samples] == [(s["id"], s["class_name"]) for s in stored]


@pytest.mark.parametrize(
    "edit",
    [
        lambda: BASE.with_sensitivity(float("nan")),
        lambda: BASE.with_class_sensitivity("pit", 9),
        lambda: BASE.with_severity("sound", Severity.MINOR),
        lambda: FitSettings(false_alarm_rate=3),
        lambda: FitSettings(patch_px=4),
    ],
)
def test_choices_out_of_range_are_refused(edit):
    with pytest.raises(OrsisError):
        edit()
