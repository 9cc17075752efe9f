import json
import subprocess
import sys

import numpy as np
import pytest

from orsis.knowledge.file import read_kdb, write_kdb
from orsis.model.errors import OrsisError
from orsis.teaching.session.document import Document
from orsis.teaching.session.recovery import CrashJournal, abandoned_journals
from tests.gui.steel import BLOT, STREAK, sample_of, taught

KILLED_WHILE_TEACHING = """
import sys
from orsis.teaching.session.document import Document
from orsis.teaching.session.recovery import CrashJournal
from tests.gui.steel import taught
journal = CrashJournal()
journal.keep(Document().edited("Teach", taught(1)))
print("kept", flush=True)
sys.stdin.read()
"""


@pytest.fixture
def document(tmp_path):
    write_kdb(tmp_path / "mill.kdb", taught(2))
    base = read_kdb(tmp_path / "mill.kdb")
    return Document(tmp_path / "mill.kdb", base, base)


def left_behind(*documents):
    journal = CrashJournal()
    for document in documents:
        journal.keep(document)
    journal.release()
    return next(abandoned_journals())


def test_a_journal_is_offered_only_once_its_process_is_dead(pytestconfig):
    command = [sys.executable, "-c", KILLED_WHILE_TEACHING]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, cwd=pytestconfig.rootpath) as window:
        assert window.stdout.readline().strip() == b"kept"
        assert not list(abandoned_journals())
        window.kill()
    (journal,) = abandoned_journals()
    recovered = journal.recover()
    assert (recovered.path, recovered.unsaved, recovered.base.revision) == (None, True, taught(1).revision)
    assert np.array_equal(recovered.base.samples[0].picture.pixels, taught(1).samples[0].picture.pixels)


def test_every_kind_of_edit_comes_back_and_each_new_sample_is_written_once(document):
    first, second = (sample.id for sample in document.base.samples[:2])
    steps = [document]
    for edit in (
        lambda base: base.with_samples([sample_of(BLOT, 1)]),
        lambda base: base.relabelled([first], STREAK, 0.5),
        lambda base: base.without_samples([second]),
        lambda base: base.renamed(BLOT, "пятно").with_class("pit"),
        lambda base: base.with_samples([sample_of(STREAK, 2)]),
    ):
        steps.append(steps[-1].edited("Edit", edit(steps[-1].base)))
    journal = left_behind(*steps)
    recovered, expected = journal.recover().base, steps[-1].base
    assert set(recovered.classes) == set(expected.classes)
    labels = [{(s.id, s.class_name, s.probability) for s in base.samples} for base in (recovered, expected)]
    assert labels[0] == labels[1]
    assert [len(read_kdb(part).samples) for part in journal.folder.glob("*.kdb")] == [1, 1]


def test_what_somebody_saved_after_the_crash_is_kept(document):
    mine, theirs = sample_of(BLOT, 1), sample_of(STREAK, 2)
    journal = left_behind(document.edited("Teach", document.base.with_samples([mine])))
    write_kdb(document.path, document.base.with_samples([theirs]))
    assert journal.recover().base.counts == {BLOT: 3, STREAK: 3}


def test_new_samples_outlive_the_file_that_they_were_meant_for(document):
    mine = sample_of(BLOT, 1)
    journal = left_behind(document.edited("Teach", document.base.with_samples([mine])))
    document.path.unlink()
    recovered = journal.recover()
    assert (recovered.path, [sample.id for sample in recovered.base.samples]) == (None, [mine.id])


def test_undoing_to_what_is_saved_removes_the_journal(document):
    journal, edited = CrashJournal(), document.edited("Teach", document.base.with_samples([sample_of(BLOT, 1)]))
    journal.keep(edited)
    journal.keep(edited.undone())
    assert not list(journal.folder.parent.iterdir())


def test_a_journal_of_version_1_is_recovered(document):
    edited = document.base.renamed(BLOT, "tear").with_samples([sample_of(STREAK, 77)])
    journal = left_behind(document.edited("Teach", edited))
    state = json.loads((journal.folder / "state.json").read_bytes()) | {"version": 1}
    for side in ("saved", "edited"):
        state[side] = {key: state[side][key] for key in ("classes", "samples")}
    (journal.folder / "state.json").write_text(json.dumps(state))
    recovered = journal.recover().base
    assert (recovered.counts, recovered.severities["tear"]) == (edited.counts, "critical")


@pytest.mark.parametrize("damage", [lambda text: text[:40], lambda text: text.replace('"version":2', '"version":3')])
def test_a_damaged_or_newer_journal_is_refused_and_left_alone(document, damage):
    journal = left_behind(document.edited("Add", document.base.with_class("pit")))
    state = journal.folder / "state.json"
    state.write_text(damage(state.read_text(encoding="utf-8")), encoding="utf-8")
    with pytest.raises(OrsisError, match="damaged, or is from a newer"):
        journal.recover()
    assert state.exists()
