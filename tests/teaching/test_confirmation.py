"""The second look at what the screen passes."""

from dataclasses import replace

import numpy as np
import pytest

from orsis.features.vector import FEATURE_NAMES
from orsis.knowledge.base import FitSettings, KnowledgeBase
from orsis.knowledge.confirmation import Confirmation
from orsis.knowledge.examples import Examples
from orsis.knowledge.false_alarms import FalseAlarms
from orsis.knowledge.recogniser import Recogniser
from orsis.model.sample import LabelKind
from orsis.teaching.fit.confirmation import Suspects, fit_confirmation
from orsis.teaching.fit.learner import Learner
from orsis.teaching.fit.screen import ScreenFit
from orsis.teaching.samples import make_sample
from tests.gui.steel import BLOT, steel, taught
from tests.inspection.steel import inspect
from tests.teaching.test_screen import boxed, flagged, frame, sound

RATE = 0.1


def cloud(random, count, centre):
    return random.normal(centre, 1, (count, len(FEATURE_NAMES))).astype(np.float32)


def sound_frames(random, count):
    """The widened screen finds two stains on each."""
    return [Suspects(cloud(random, 2, 0), np.exp2(random.exponential(0.7, 2), dtype=np.float32)) for _ in range(count)]


def fit(frames):
    random, rows = np.random.default_rng(0), np.arange(60)
    defects = Examples(
        cloud(random, 60, 1), rows * 0 + 1, np.ones(60), rows.astype(str), rows, rows >= 0, np.zeros((60, 0))
    )
    suspects = {str(number): frame for number, frame in enumerate(frames)}
    screen = ScreenFit({}, held_out=dict.fromkeys(suspects, (None, 0.0)))
    return fit_confirmation(defects, suspects, screen, FalseAlarms(RATE, np.zeros(len(frames), np.float32), 1.0))


def test_fresh_sound_frames_are_flagged_at_most_as_stated_and_defects_pass_at_a_strength_that_stains_do_not():
    random = np.random.default_rng(1)
    confirmation, stated = fit(sound_frames(random, 150))
    alarms = [confirmation.strengths(f.strengths, f.values).max() >= 1 for f in sound_frames(random, 400)]
    assert stated.rate <= 1.3 * RATE and np.mean(alarms) == pytest.approx(stated.rate, abs=0.05)
    stains, defects = (confirmation.strengths(3, cloud(random, 50, at)) >= 1 for at in (0, 1))
    assert np.mean(stains) < 0.1 and np.mean(defects) > 0.9


def test_on_dirty_strip_it_keeps_the_rate_and_a_quick_fit_learns_a_correction():
    suspect = [make_sample(frame("cusping", 20 + seed).picture, None, LabelKind.IMAGE, "sound") for seed in range(18)]
    samples = (*(boxed(name, seed) for name in ("tear", "cusping") for seed in range(6)), *suspect, *sound(range(20)))
    base, learner = KnowledgeBase((), samples, settings=FitSettings(false_alarm_rate=0.3)), Learner()
    first = learner.fit(base, rough=True)
    assert first.confirmation and flagged(first, count=20) <= 0.3
    second, drawn = learner.fit(base.with_samples([boxed("file mark", 3)]), quick=True), frame("file mark", 3)
    assert second.confirmation.threshold == first.confirmation.threshold
    assert any(one.box.overlap(drawn.defects[0].box) > 0.3 for one in inspect(drawn.picture, second).defects)


def test_a_few_sound_frames_give_no_confirmation():
    assert fit(sound_frames(np.random.default_rng(1), 5))[0] is None


def test_what_departs_plainly_is_reported_whatever_the_confirmation_says():
    fitted = Learner().fit(taught())
    refusing = Confirmation(fit(sound_frames(np.random.default_rng(1), 20))[0].rules, threshold=100.0)
    stored = Recogniser.from_cache(replace(fitted, confirmation=refusing).to_cache())
    assert [one.class_name for one in inspect(steel((BLOT, 160, 140), seed=60), stored).defects] == [BLOT]
