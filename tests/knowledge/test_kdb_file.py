import json
import zipfile
from dataclasses import astuple, replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from orsis.knowledge import file as kdb_file
from orsis.knowledge.base import KnowledgeBase
from orsis.knowledge.file import Cache, read_cache, read_kdb, write_kdb
from orsis.model.errors import OrsisError
from orsis.model.geometry import Box, Outline, Scale
from orsis.model.image import Picture
from orsis.model.sample import LabelKind
from orsis.teaching.samples import make_sample
from tests.knowledge.examples import base_of

BASE = base_of("tear", "окалина")
CACHE = Cache("code-1", {"weights": np.eye(2, dtype=np.float32), "names/of": np.array(["a", "б"])})


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    path = tmp_path_factory.mktemp("saved") / "a.kdb"
    write_kdb(path, BASE, CACHE)
    return path


def rewritten(source, path, member, edit):
    with zipfile.ZipFile(source) as old, zipfile.ZipFile(path, "w") as new:
        for name in old.namelist():
            content = old.read(name)
            if name == member:
                edit(record := json.loads(content))
                content = json.dumps(record)
            new.writestr(name, content)
    return path


def test_every_field_comes_back_and_a_picture_is_stored_once(tmp_path):
    deep = Picture(np.random.default_rng(0).integers(4096, size=(30, 700), dtype=np.uint16), 12, Scale(0.5, 1), "б", 2)
    base = BASE.with_class("no samples yet").with_samples(
        [
            make_sample(deep, Outline.through(np.array([[600, 2], [650, 9], [610, 20]])), LabelKind.OUTLINE, "tear", 1),
            make_sample(deep, None, LabelKind.IMAGE, "sound", 0.5, synthetic=True),
            make_sample(BASE.samples[0].picture, Outline.of_box(Box(0, 0, 1, 1)), LabelKind.LOCATED, "tear"),
        ]
    )
    write_kdb(tmp_path / "a.kdb", base)
    loaded = read_kdb(tmp_path / "a.kdb")
    assert (loaded.classes, loaded.revision) == (base.classes, base.revision)
    for old, new in zip(base.samples, loaded.samples, strict=True):
        np.testing.assert_equal(astuple(new.picture), astuple(old.picture))
        np.testing.assert_equal(new.outline and vars(new.outline), old.outline and vars(old.outline))
        assert vars(replace(new, picture=None, outline=None)) == vars(replace(old, picture=None, outline=None))
    with zipfile.ZipFile(tmp_path / "a.kdb") as archive:
        assert sum(name.endswith(".png") for name in archive.namelist()) == 4


def test_the_same_knowledge_gives_the_same_bytes(saved, tmp_path):
    write_kdb(tmp_path / "b.kdb", base_of("pit"))
    write_kdb(tmp_path / "b.kdb", read_kdb(saved), read_cache(saved))
    assert (tmp_path / "b.kdb").read_bytes() == saved.read_bytes()


def test_the_cache_is_dropped_when_the_samples_change_under_it(saved, tmp_path):
    np.testing.assert_equal(vars(read_cache(saved)), vars(CACHE))
    edited = rewritten(saved, tmp_path / "b.kdb", "manifest.json", lambda manifest: manifest["samples"].pop())
    assert read_cache(edited) is None
    assert len(read_kdb(edited).samples) == 1


def test_a_newer_file_is_refused_and_never_overwritten(saved, tmp_path):
    path = rewritten(
        saved, tmp_path / "b.kdb", "header.json", lambda header: header.update(version=kdb_file.VERSION + 1)
    )
    before = path.read_bytes()
    for use in (read_kdb, read_cache, lambda path: write_kdb(path, KnowledgeBase())):
        with pytest.raises(OrsisError, match="newer ORSIS"):
            use(path)
    assert path.read_bytes() == before


def test_a_cancelled_save_leaves_the_old_file(tmp_path):
    def cancel(done, total):
        raise KeyboardInterrupt

    write_kdb(tmp_path / "a.kdb", BASE)
    with pytest.raises(KeyboardInterrupt):
        write_kdb(tmp_path / "a.kdb", base_of("pit"), progress=cancel)
    assert read_kdb(tmp_path / "a.kdb").revision == BASE.revision


def test_limits_are_checked_before_anything_is_decoded(saved, tmp_path, monkeypatch):
    def enlarge(manifest):
        next(iter(manifest["pictures"].values())).update(width=20_000, height=20_000)

    with pytest.raises(OrsisError, match="more than the limit"):
        read_kdb(rewritten(saved, tmp_path / "b.kdb", "manifest.json", enlarge))
    monkeypatch.setattr(kdb_file, "MAX_MANIFEST_BYTES", 100)
    with pytest.raises(OrsisError, match="larger than the limit"):
        read_kdb(saved)


def opens_or_is_named(path):
    try:
        read_cache(path)
        return read_kdb(path)
    except OrsisError as error:
        assert path.name in str(error)
        return None


@given(st.randoms(use_true_random=True))
def test_damaged_bytes_give_the_same_knowledge_or_a_named_error(saved, random):
    path = saved.with_name("damaged.kdb")
    for _ in range(8):
        data = bytearray(saved.read_bytes())
        start = random.randrange(len(data))
        data[start : start + random.choice([1, 1, 1, 4, len(data)])] = random.randbytes(random.choice([0, 1, 1, 4]))
        path.write_bytes(data)
        loaded = opens_or_is_named(path)
        assert loaded is None or loaded.revision == BASE.revision


ODD_VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=5),
    lambda inner: st.lists(inner),
    max_leaves=4,
)


@given(st.sampled_from(["header.json", "manifest.json"]), st.randoms(use_true_random=True), ODD_VALUES)
def test_any_value_in_any_field_opens_or_gives_a_named_error(saved, member, random, value):
    def edit(node):
        key = random.choice(list(node) if isinstance(node, dict) else range(len(node)))
        if node[key] and isinstance(node[key], dict | list) and random.random() < 0.8:
            edit(node[key])
        else:
            node[key] = value

    for _ in range(5):
        loaded = opens_or_is_named(rewritten(saved, saved.with_name("odd.kdb"), member, edit))
        assert loaded is None or all(0 < sample.probability <= 1 for sample in loaded.samples)
