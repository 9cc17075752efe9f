"""Teaching from synthetic pictures, and what the pipeline then finds in others."""

from dataclasses import replace

import cv2
import numpy as np
import pytest

from orsis.knowledge.base import KnowledgeBase
from orsis.knowledge.recogniser import Recogniser
from orsis.model.defect import DecisionRule, DefectKind
from orsis.model.geometry import Box, Outline, Scale
from orsis.model.image import Picture
from orsis.model.sample import LabelKind
from orsis.simulation.strip import draw_still
from orsis.teaching.fit.learner import Learner
from orsis.teaching.samples import make_sample
from tests.inspection.steel import inspect, near, picture, steel

NAMES = ("tear", "file mark", "scale")


def still(name, seed):
    return draw_still(name, seed, 320, 320, rough=False)


def sample(name, seed, kind=LabelKind.IMAGE, class_name=None):
    drawn = still(name, seed)
    outline = Outline.of_box(drawn.defects[0].box) if kind is LabelKind.BOX else None
    return make_sample(drawn.picture, outline, kind, class_name or name)


def base_of(kind=LabelKind.IMAGE, count=8):
    return KnowledgeBase((), tuple(sample(name, seed, kind) for name in NAMES for seed in range(count)))


@pytest.fixture(scope="module", params=[LabelKind.IMAGE, LabelKind.BOX])
def taught(request):
    base, learner = base_of(request.param), Learner()
    return base, learner, learner.fit(base)


@pytest.mark.parametrize("rule", DecisionRule)
def test_taught_classes_are_recognised_and_sound_strip_is_left_alone(taught, rule):
    right = [
        inspect(still(n, seed).picture, taught[2], rule=rule).verdict == n for n in NAMES for seed in range(50, 55)
    ]
    assert np.mean(right) >= 0.8
    assert all(inspect(draw_still(None, seed).picture, taught[2], rule=rule).defects == () for seed in range(4))


def test_a_defect_unlike_all_that_was_taught_is_found_and_unknown(taught):
    levels = still(None, 3).picture.pixels.astype(float)
    levels[100:180, 100:180] += 60 * (-1) ** np.add.outer(np.arange(80) // 4, np.arange(80) // 4)
    assert inspect(levels, taught[2]).verdict == "unknown"


def test_a_fit_depends_on_the_knowledge_alone_and_survives_its_cache(taught):
    base, _, recogniser = taught
    again = Learner(threads=1).fit(base).to_cache().arrays
    restored = Recogniser.from_cache(recogniser.to_cache())
    assert restored.revision == base.revision
    assert again.keys() == restored.to_cache().arrays.keys()
    assert all(np.array_equal(array, again[name]) for name, array in restored.to_cache().arrays.items())
    assert Recogniser.from_cache(replace(recogniser.to_cache(), key="older")) is None


def test_cross_validation_decides_each_sample_without_it(taught):
    base, learner, _ = taught
    wrong = base.samples[0].id
    decisions = learner.cross_validate(base.relabelled([wrong], "scale"))
    assert decisions.keys() == {sample.id for sample in base.samples}
    assert decisions[wrong].class_name != "scale"
    assert all(sample not in decision.most_like for sample, decision in decisions.items())


def test_membership_curves_and_weights_are_given_in_the_features_units(taught):
    recogniser = taught[2]
    values, heights = recogniser.membership_curve("tear", "area_px")
    area_px = inspect(still("tear", 1).picture, recogniser).defects[0].area_px
    assert np.interp(area_px, values, heights) > 0.3
    assert heights.max() == pytest.approx(0.95)
    assert recogniser.weights.sum(axis=1) == pytest.approx(np.ones(3))


@pytest.mark.parametrize("count", [0, 1, 2])
def test_the_least_knowledge_fits_and_names_its_own_samples(count):
    samples = tuple(sample(name, 0) for name in NAMES[:count])
    recogniser = Learner().fit(KnowledgeBase(("empty",), samples), quick=True)
    assert recogniser.classes == ("empty", *NAMES[:count])
    assert [inspect(taught.picture, recogniser).verdict for taught in samples] == list(NAMES[:count])


def test_what_is_taught_as_sound_is_dismissed_but_never_a_hole():
    def marked(seed, level):
        return picture(cv2.circle(steel(200, 200, seed=seed), (100, 100), 12 + seed % 5, level, -1))

    water = [make_sample(marked(seed, level), None, LabelKind.IMAGE, "sound") for seed in range(5) for level in (80, 8)]
    recogniser = Learner().fit(base_of(count=4).with_samples(water))
    drop, hole = inspect(marked(12, 80), recogniser), inspect(marked(12, 8), recogniser)
    assert (drop.defects, drop.verdict) == ((), None)
    assert [(defect.kind, defect.class_name == "sound", defect.alarm) for defect in hole.defects] == [
        ("hole", False, "hole")
    ]


def test_a_texture_without_an_outline_is_found_once_it_is_taught():
    def grained(seed):
        grain = cv2.GaussianBlur(steel(160, 160, 0, 14, seed), (0, 0), 1.5, sigmaY=0.5)
        return picture(steel(160, 160, seed=seed + 99) + grain)

    assert inspect(grained(20)).defects == ()
    crazing = [make_sample(grained(seed), None, LabelKind.IMAGE, "crazing") for seed in range(8)]
    recogniser = Learner().fit(KnowledgeBase((), tuple(crazing)))
    (defect,) = inspect(grained(20), recogniser).defects
    assert (defect.kind, defect.class_name) == (DefectKind.TEXTURE, "crazing")
    for noise in (1, 3, 6):
        assert inspect(steel(noise=noise), recogniser).defects == ()


@pytest.mark.parametrize("kind", [LabelKind.IMAGE, LabelKind.BOX])
def test_a_box_round_a_missed_defect_takes_effect_at_once(kind):
    levels = steel(320, 320)
    levels[150:180, 100:140] -= 10
    base, learner = base_of(kind), Learner()
    assert inspect(levels, learner.fit(base)).defects == ()
    stain = make_sample(picture(levels), Outline.of_box(Box(96, 146, 48, 38)), LabelKind.BOX, "stain")
    for quick in (True, False):
        recogniser = learner.fit(base.with_samples([stain]), quick=quick)
        (defect,) = inspect(levels, recogniser).defects
        assert defect.class_name == "stain"
        assert near(defect.box, (100, 150, 40, 30), 10)
        assert inspect(still("tear", 51).picture, recogniser).verdict == "tear"


def test_pictures_at_another_scale_are_resampled_to_what_was_taught():
    fine, coarse = Scale(0.25, 0.25), Scale(0.125, 0.125)
    samples = [replace(one, picture=replace(one.picture, scale=fine)) for one in base_of().samples]
    recogniser = Learner().fit(KnowledgeBase((), tuple(samples)))
    for name in NAMES:
        pixels = still(name, 2).picture.pixels.repeat(2, 0).repeat(2, 1)
        assert inspect(Picture(pixels, scale=coarse), recogniser).verdict == name


def test_a_cancelled_fit_leaves_the_learner_usable():
    def cancel(done, total):
        raise InterruptedError

    base, learner = base_of(count=2), Learner()
    with pytest.raises(InterruptedError):
        learner.fit(base, cancel)
    assert learner.fit(base, quick=True).revision == base.revision
