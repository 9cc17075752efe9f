import numpy as np
import pytest
from typer.testing import CliRunner

from orsis.cli.app import build_app
from orsis.files.images.reading import read_picture
from orsis.files.paths import default_kdb, shipped
from orsis.inspection.inspector import Inspector
from orsis.knowledge.base import KnowledgeBase
from orsis.knowledge.file import read_kdb, write_kdb
from orsis.model.errors import OrsisError
from orsis.model.image import picture_digest
from orsis.model.sample import LabelKind
from orsis.simulation.samples import sample_stills, write_samples
from orsis.simulation.strip import draw_still
from orsis.simulation.truth import CLASSES, false_boxes, share_found
from orsis.teaching.samples import make_sample
from orsis.teaching.session.store import open_recogniser
from orsis.teaching.synthetic import SAMPLES_PER_CLASS, write_synthetic_kdb


@pytest.fixture(scope="module")
def stills():
    return dict(sample_stills())


def test_the_command_draws_the_shipped_samples_and_can_be_run_again(tmp_path):
    for _ in range(2):
        assert CliRunner().invoke(build_app(), ["samples", str(tmp_path), "--no-kdb"]).exit_code == 0
    drawn = sorted((tmp_path / "sample_images").iterdir())
    assert [path.name for path in drawn] == sorted(path.name for path in shipped("sample_images").iterdir())
    for path in drawn:
        pixels = read_picture(path).pixels.astype(int)
        assert pixels.shape[0] >= 480 and pixels.shape[1] >= 640
        # Another processor may round a few pixels the other way.
        assert np.abs(pixels - read_picture(shipped("sample_images", path.name)).pixels).mean() < 0.1


def test_the_default_knowledge_is_synthetic_and_was_not_taught_on_the_samples(stills):
    base = read_kdb(default_kdb())
    assert base.classes == CLASSES
    assert min(base.counts.values()) >= SAMPLES_PER_CLASS
    assert all(sample.synthetic for sample in base.samples)
    assert not {picture_digest(still.picture) for still in stills.values()} & {s.scene for s in base.samples}


def test_the_default_knowledge_finds_and_names_what_is_in_the_samples(stills):
    with Inspector(open_recogniser(None)) as inspector:
        for name, still in stills.items():
            defects = inspector.inspect(read_picture(shipped("sample_images", name))).defects
            assert not false_boxes(still.defects, [defect.box for defect in defects]), name
            for true in still.defects:
                boxes = [defect.box for defect in defects if true.class_name in (defect.class_name, defect.kind)]
                assert share_found([true], boxes) == 1, f"{true.class_name} in {name}"


def test_teaching_the_default_knowledge_again_gives_the_same_file(tmp_path):
    path = tmp_path / "def.kdb"
    write_synthetic_kdb(path, samples_a_class=2)
    first = read_kdb(path).revision
    write_synthetic_kdb(path, samples_a_class=2)
    assert read_kdb(path).revision == first
    assert open_recogniser(path).synthetic


def test_a_users_own_files_are_left_alone(tmp_path):
    (tmp_path / "tear.tif").write_bytes(b"a real tear")
    with pytest.raises(OrsisError, match=r"tear\.tif"):
        write_samples(tmp_path)
    assert [path.read_bytes() for path in tmp_path.iterdir()] == [b"a real tear"]

    real = make_sample(draw_still("tear", 0, 200, 200).picture, None, LabelKind.IMAGE, "tear")
    write_kdb(tmp_path / "def.kdb", KnowledgeBase(samples=(real,)))
    with pytest.raises(OrsisError, match="real steel"):
        write_synthetic_kdb(tmp_path / "def.kdb")
    assert len(read_kdb(tmp_path / "def.kdb").samples) == 1
