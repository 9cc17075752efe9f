import json

import numpy as np
import pytest

from orsis.knowledge.base import FitSettings, KnowledgeBase
from orsis.model.classes import Severity
from orsis.model.errors import OrsisError
from orsis.model.geometry import Box, Outline, Scale
from orsis.model.image import Picture
from orsis.model.sample import LabelKind
from orsis.teaching.export import export_coco
from orsis.teaching.importing import read_labelled
from orsis.teaching.samples import make_sample
from tests.knowledge.examples import noise_sample


def picture(seed, name="a.png"):
    levels = np.random.default_rng(seed).integers(200, size=(30, 900), dtype=np.uint16)
    return Picture(levels, 10, Scale(0.5, 0.25), name, seed)


def outline(*points):
    return Outline.through(np.array(points))


BASE = (
    KnowledgeBase(
        ("not taught yet",),
        (
            make_sample(picture(0), Outline.of_box(Box(400, 5, 9, 9)), LabelKind.BOX, "задир", 0.7),
            make_sample(picture(1, "a_mask.png"), None, LabelKind.IMAGE, "sound", 0.5),
            make_sample(picture(0), outline([500, 2], [550, 9], [510, 20]), LabelKind.LOCATED, "good"),
            make_sample(picture(0), outline([5, 2], [9, 2]), LabelKind.OUTLINE, "sound", synthetic=True),
            make_sample(picture(2, "../x"), None, LabelKind.IMAGE, "tear"),
            make_sample(picture(3), Outline.of_box(Box(0, 0, 1, 1)), LabelKind.BOX, "tear", fully_labelled=True),
        ),
        (noise_sample(4, "tear"),),
    )
    .with_severity("tear", Severity.MINOR)
    .with_class_sensitivity("задир", 2)
    .with_sensitivity(0.5)
    .with_settings(FitSettings(64, 0.1))
)


def test_an_export_teaches_back_to_the_same_knowledge(tmp_path):
    export_coco(BASE, tmp_path)
    labelled = read_labelled([tmp_path])
    back = labelled.added_to(KnowledgeBase())
    assert (labelled.failures, labelled.notes, back.revision) == ((), (), BASE.revision)
    for old, new in zip(BASE.all_samples, back.all_samples, strict=True):
        np.testing.assert_equal(vars(new.picture), vars(old.picture))
        assert (new.origin, new.taught_at, new.fully_labelled) == (old.origin, old.taught_at, old.fully_labelled)
    assert labelled.added_to(BASE).revision == BASE.revision


def test_without_what_orsis_adds_an_export_is_plain_coco(tmp_path):
    export_coco(KnowledgeBase(samples=BASE.samples[:3]), tmp_path)
    labels = tmp_path / "annotations.json"
    plain = json.loads(labels.read_bytes(), object_hook=lambda fields: {k: fields[k] for k in fields if k != "orsis"})
    assert [one["bbox"] for one in plain["annotations"]] == [
        [256, 5, 9, 9],
        [356, 2, 51, 19],
        [156, 5, 9, 9],
        [256, 2, 51, 19],
    ]
    labels.write_text(json.dumps(plain))
    assert read_labelled([tmp_path]).summary.images == 3


def test_an_export_overwrites_nothing(tmp_path):
    (tmp_path / "annotations.json").touch()
    with pytest.raises(OrsisError, match="not empty"):
        export_coco(BASE, tmp_path)
