import shutil
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from orsis.files.paths import default_kdb
from orsis.inspection.inspector import Inspector
from orsis.knowledge.base import FitSettings
from orsis.knowledge.file import Cache, read_kdb, write_kdb
from orsis.model.classes import Severity
from orsis.model.errors import OrsisError
from orsis.teaching.fit.learner import Learner
from orsis.teaching.session import store
from orsis.teaching.session.document import Document
from tests.knowledge.examples import base_of, labels, noise_sample

BASE = base_of("tear", "scale", "scale").with_settings(FitSettings(patch_px=64))
RELEASED = sorted((Path(__file__).parents[1] / "knowledge" / "released").glob("*.kdb"))


@pytest.fixture
def path(tmp_path):
    store.save(tmp_path / "a.kdb", BASE, None)
    return tmp_path / "a.kdb"


def test_a_saved_file_opens_without_a_fit(path, monkeypatch):
    monkeypatch.delattr(Learner, "fit")
    assert store.open_recogniser(path).revision == BASE.revision


def test_a_severity_is_saved_without_a_fit(path, monkeypatch):
    monkeypatch.delattr(Learner, "fit")
    saved = store.update(path, lambda base: base.with_severity("scale", Severity.CRITICAL))
    stored = store.open_recogniser(path)
    assert (stored.severities["scale"], stored.revision) == ("critical", saved.base.revision)


def test_the_first_save_fixes_the_patch_and_keeps_the_undo_history(tmp_path):
    document = Document().edited("Teach", base_of("tear", "scale"))
    saved = store.save(tmp_path / "a.kdb", document.base, None)
    assert read_kdb(tmp_path / "a.kdb").settings.patch_px == saved.recogniser.patch_px
    document = document.after_save(tmp_path / "a.kdb", document.base, saved.base)
    assert (document.unsaved, len(document.past)) == (False, 1)


def test_a_stale_fit_is_made_again_once_and_the_file_is_left_alone(tmp_path, monkeypatch):
    write_kdb(path := tmp_path / "a.kdb", BASE, Cache("the code of long ago", {}))
    before = path.read_bytes()
    assert store.open_recogniser(path).revision == BASE.revision
    write_kdb(other := tmp_path / "b.kdb", base_of("pit", "dent"))
    assert store.open_recogniser(other).classes == ("pit", "dent")
    monkeypatch.delattr(Learner, "fit")
    assert store.open_recogniser(path).revision == BASE.revision
    assert path.read_bytes() == before


def test_the_second_to_save_takes_in_the_first_ones_work(path):
    first = store.save(path, BASE.with_samples([noise_sample(7, "pit")]), BASE)
    second = store.save(path, BASE.renamed("scale", "oxide"), BASE)
    assert (first.merged, second.merged) == (False, True)
    assert labels(read_kdb(path)) == {0: "tear", 1: "oxide", 2: "oxide", 7: "pit"}
    assert second.recogniser.revision == second.base.revision == store.open_recogniser(path).revision


def test_updates_at_the_same_time_all_count(path):
    def teach(seed):
        store.update(path, lambda base: base.with_samples([noise_sample(seed, "pit")]))

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(teach, range(10, 14)))
    assert read_kdb(path).counts["pit"] == 4


def test_a_file_that_is_no_knowledge_base_is_not_taught_over(tmp_path):
    (path := tmp_path / "strip.png").write_text("precious")
    with pytest.raises(OrsisError, match="not a knowledge base"):
        store.update(path, lambda base: BASE, create=True)
    assert path.read_text() == "precious"


def test_the_shipped_file_is_never_changed():
    with pytest.raises(OrsisError, match="never changed"):
        store.save(default_kdb(), BASE, None)


@pytest.mark.parametrize("released", RELEASED, ids=lambda path: path.stem)
def test_a_file_of_every_release_still_recognises_what_it_was_taught(released, tmp_path):
    path = shutil.copy(released, tmp_path)
    base = store.open_base(Path(path))
    assert base.counts == {"scale": 4, "tear": 4, "задир": 4, "sound": 1}
    assert base.synthetic
    with Inspector(store.open_recogniser(Path(path))) as inspector:
        for sample in (sample for sample in base.samples if sample.outline):
            assert inspector.judge(sample.picture, sample.outline).class_name == sample.class_name
