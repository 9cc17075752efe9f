from dataclasses import replace

import pytest

from orsis.knowledge import base as base_module
from orsis.knowledge.base import KnowledgeBase
from orsis.knowledge.merging import merge_edits
from orsis.model.errors import OrsisError
from orsis.model.geometry import Scale
from tests.knowledge.examples import base_of, labels, noise_sample

BASE = base_of("tear", "scale", "scale")
TEAR, SCALE, _ = (sample.id for sample in BASE.samples)


def test_a_class_keeps_its_first_spelling_and_its_place():
    base = base_of("Rolled_in scale", "tear", "rolled in  SCALE ", "Sound")
    assert base.counts == {"Rolled_in scale": 2, "tear": 1, "sound": 1}
    assert base.defect_classes == ("Rolled_in scale", "tear")
    assert len(base.samples_of("ROLLED IN SCALE")) == 2


def test_teaching_a_sample_again_replaces_it_in_place():
    base = BASE.with_samples([noise_sample(0, "scale")])
    assert list(labels(base).items()) == [(0, "scale"), (1, "scale"), (2, "scale")]
    assert base.samples[1] is BASE.samples[1]
    assert labels(BASE)[0] == "tear"


def test_edits():
    assert BASE.renamed("TEAR", "rip").classes == ("rip", "scale")
    assert BASE.renamed("tear", "Tear").samples[0].class_name == "Tear"
    assert BASE.merged_classes("tear", "scale").counts == {"scale": 3}
    assert BASE.without_class("scale").counts == {"tear": 1}
    assert BASE.without_samples([TEAR]).counts == {"tear": 0, "scale": 2}
    assert BASE.relabelled([SCALE], "pit").counts == {"tear": 1, "scale": 1, "pit": 1}
    assert BASE.relabelled([TEAR], probability=1).sample(TEAR).probability == 1
    assert BASE.with_class("pit").with_class("PIT").classes == ("tear", "scale", "pit")
    assert labels(BASE.merged_with(base_of("pit", "Scale", "Scale", "Tear"))) == dict(
        enumerate(["pit", "scale", "scale", "tear"])
    )


@pytest.mark.parametrize(
    ("edit", "cause"),
    [
        (lambda: BASE.with_class("Unknown"), "cannot be taught"),
        (lambda: BASE.with_class(" _ "), "needs a name"),
        (lambda: BASE.with_class("a\0b"), "cannot be printed"),
        (lambda: BASE.with_class("a" * 101), "at most 100"),
        (lambda: BASE.renamed("tear", "Scale"), "already a class"),
        (lambda: BASE.without_class("pit"), "the classes are: tear, scale"),
        (lambda: BASE.without_samples(["f00"]), "no sample 'f00'"),
        (lambda: BASE.relabelled([TEAR], probability=0), "above 0"),
        (lambda: BASE.relabelled([TEAR], probability=float("nan")), "above 0"),
    ],
)
def test_refusals_name_the_cause(edit, cause):
    with pytest.raises(OrsisError, match=cause):
        edit()


def test_the_limit_on_samples(monkeypatch):
    monkeypatch.setattr(base_module, "MAX_SAMPLES", 3)
    with pytest.raises(OrsisError, match="at most 3 samples"):
        BASE.with_samples([noise_sample(9, "tear")])


def test_the_revision_follows_all_that_a_fit_depends_on():
    first = BASE.samples[0]
    edits = [
        BASE,
        KnowledgeBase(),
        BASE.with_class("pit"),
        BASE.relabelled([TEAR], "scale"),
        BASE.relabelled([TEAR], probability=0.5),
        BASE.with_samples([replace(first, synthetic=True)]),
        BASE.with_samples([replace(first, picture=replace(first.picture, scale=Scale(1, 2)))]),
    ]
    assert len({base.revision for base in edits}) == len(edits)
    assert base_of("tear", "scale", "scale").revision == BASE.revision


def adding(seed, name):
    return BASE.with_samples([noise_sample(seed, name)])


@pytest.mark.parametrize(
    ("one", "other", "expected"),
    [
        (adding(7, "pit"), adding(8, "tear"), {0: "tear", 1: "scale", 2: "scale", 7: "pit", 8: "tear"}),
        (BASE.without_samples([TEAR]), BASE.relabelled([SCALE], "pit"), {1: "pit", 2: "scale"}),
        (BASE.without_samples([SCALE]), BASE.relabelled([SCALE], "pit"), {0: "tear", 1: "pit", 2: "scale"}),
        (BASE.renamed("scale", "oxide"), adding(7, "scale"), {0: "tear", 1: "oxide", 2: "oxide", 7: "oxide"}),
        (BASE.renamed("scale", "SCALE"), adding(7, "scale"), {0: "tear", 1: "SCALE", 2: "SCALE", 7: "SCALE"}),
        (BASE.renamed("scale", "oxide"), BASE.relabelled([SCALE], "tear"), {0: "tear", 1: "tear", 2: "oxide"}),
        (BASE.renamed("scale", "oxide"), BASE.without_samples([SCALE]), {0: "tear", 2: "oxide"}),
        (BASE.merged_classes("scale", "tear"), adding(7, "scale"), dict.fromkeys([0, 1, 2, 7], "tear")),
        (BASE.without_class("scale"), adding(7, "scale"), {0: "tear", 7: "scale"}),
        (BASE.without_class("scale"), BASE, {0: "tear"}),
    ],
)
def test_two_peoples_edits_both_hold_whoever_saves_last(one, other, expected):
    for merged in (merge_edits(BASE, one, other), merge_edits(BASE, other, one)):
        assert labels(merged) == expected
        assert set(merged.classes) <= {*expected.values(), "tear"}


def test_edits_of_one_sample_merge_by_field_and_mine_wins_a_clash():
    merged = merge_edits(BASE, BASE.relabelled([SCALE], "pit"), BASE.relabelled([SCALE], "dent", 0.4))
    assert (merged.sample(SCALE).class_name, merged.sample(SCALE).probability) == ("pit", 0.4)
    assert merge_edits(BASE, BASE.renamed("tear", "rip"), BASE.renamed("tear", "rent")).classes == ("rip", "scale")
