"""Both decision rules, on clouds of feature vectors."""

import numpy as np
import pytest

from orsis.features.moments import MOMENT_FEATURES, moments
from orsis.features.vector import FEATURE_NAMES
from orsis.knowledge.classifier import fit_classifier
from orsis.knowledge.examples import Examples, turned
from orsis.knowledge.rules import MAX_RULES
from orsis.model.defect import DecisionRule

SIZE = len(FEATURE_NAMES)
TELLING = slice(30, 60)
CENTRES = np.zeros((3, SIZE), np.float32)
CENTRES[:, TELLING] = np.random.default_rng(0).normal(0, 1, (3, 30))
LOOKS, WAYS = np.split(np.random.default_rng(1).normal(0, 1, (11, SIZE)).astype(np.float32), [3])


def cloud(labels, seed, spread=0.3):
    return CENTRES[labels] + np.random.default_rng(seed).normal(0, spread, (len(labels), SIZE)).astype(np.float32)


def mottled(labels, seed):
    """As with real features, all tell something, and they vary together."""
    random = np.random.default_rng(seed)
    varied = random.normal(0, 0.3, (len(labels), 8)) @ WAYS + random.normal(0, 0.1, (len(labels), SIZE))
    return (LOOKS[labels] + varied).astype(np.float32)


def fitted(labels, values=None, weights=0.95):
    count = len(labels)
    examples = Examples(
        cloud(labels, 1) if values is None else values,
        np.array(labels, np.intp),
        np.full(count, weights, np.float32),
        np.array([f"sample {index}" for index in range(count)]),
        np.arange(count),
        np.ones(count, bool),
        np.zeros((len(labels), 0), np.float32),
    )
    return fit_classifier(examples, ("a", "b", "c")[: max(labels) + 1])


@pytest.fixture(scope="module")
def classifier():
    return fitted([0, 1, 2] * 20)


@pytest.mark.parametrize("rule", DecisionRule)
def test_fresh_objects_are_named_and_strange_ones_are_unknown(classifier, rule):
    decisions = classifier.decide(cloud([0, 1, 2] * 5, 2), rule)
    assert [decision.class_name for decision in decisions] == list("abc" * 5)
    assert all(d.confidence > 0.6 and d.rule is rule for d in decisions)
    assert sum(decisions[0].confidences.values()) == pytest.approx(1)
    assert classifier.decide(CENTRES[:1] + 5, rule)[0].class_name == "unknown"


def test_an_untaught_class_that_lies_among_the_taught_is_unknown():
    """It is no further from the samples than they are from one another, but no class bears it out."""
    labels = np.arange(120) % 3
    mislabelled = np.where(np.arange(120) % 25, labels, (labels + 1) % 3)
    classifier = fitted(mislabelled.tolist(), mottled(labels, 1))
    between = mottled(labels[:30], 2) - LOOKS[labels[:30]] + LOOKS.mean(axis=0)
    assert max(vote.novelty for vote in classifier.rules.votes(between)) < classifier.rules_calibration.max_novelty
    novel, known = (
        [one.class_name for one in classifier.decide(group, DecisionRule.RULES)]
        for group in (between, mottled(labels[:30], 3))
    )
    assert novel.count("unknown") >= 24
    assert known.count("unknown") <= 2


def test_turning_a_patch_exchanges_its_moments():
    levels = np.random.default_rng(0).normal(0, 0.1, (64, 96)).cumsum(axis=0).astype(np.float32)[:57, :89]
    vectors = np.zeros((2, SIZE), np.float32)
    for vector, patch in zip(vectors, (levels.copy(), levels.T.copy()), strict=True):
        vector[-len(MOMENT_FEATURES) :] = moments(patch, np.ones_like(patch))
    assert vectors[0] != pytest.approx(vectors[1], abs=0.1)
    assert turned(vectors[0]) == pytest.approx(vectors[1], abs=1e-3)


def test_a_class_with_few_samples_is_also_known_turned():
    labels = [0, 1, 2] * 5
    classifier = fitted(labels, mottled(labels, 1))
    decisions = classifier.decide(turned(mottled(labels, 2)), DecisionRule.RULES)
    assert [decision.class_name for decision in decisions] == list("abc" * 5)


def test_the_explanation_is_the_nearest_taught_samples(classifier):
    most_like = classifier.decide(cloud([0, 1, 2] * 20, 1), DecisionRule.RULES)[7].most_like
    assert most_like[0] == "sample 7"
    assert [int(name.split()[1]) % 3 for name in most_like] == [1, 1, 1]


@pytest.mark.parametrize("rule", DecisionRule)
def test_a_near_tie_keeps_its_best_class_and_is_marked(rule):
    values = cloud([0] * 20, 1)
    decision = fitted([0] * 20 + [1] * 20, np.r_[values, values]).decide(CENTRES[:1], rule)[0]
    assert decision.class_name in "ab"
    assert decision.review
    assert decision.confidence == pytest.approx(0.5, abs=0.05)


@pytest.mark.parametrize("rule", DecisionRule)
def test_the_surer_expert_wins(rule):
    values = cloud([0] * 20, 1)
    classifier = fitted([0] * 20 + [1] * 20, np.r_[values, values], np.repeat([0.3, 1.0], 20))
    assert classifier.decide(CENTRES[:1], rule)[0].class_name == "b"
    assert classifier.memberships.curves.max(axis=(1, 2)) == pytest.approx([0.3, 1.0])


def test_useless_features_have_no_weight(classifier):
    weights = classifier.memberships.weights
    assert weights[:, TELLING].sum(axis=1) == pytest.approx(1)
    assert not np.delete(weights, TELLING, axis=1).any()


def test_confidence_means_what_it_says():
    labels = np.arange(900) % 3
    classifier = fitted(labels.tolist(), cloud(labels, 1, spread=2.2))
    decisions = classifier.decide(cloud(labels, 2, spread=2.2), DecisionRule.RULES)
    right = np.mean([decision.class_name == "abc"[label] for decision, label in zip(decisions, labels, strict=True)])
    assert 0.6 < right < 0.95
    assert np.mean([decision.confidence for decision in decisions]) == pytest.approx(right, abs=0.05)


def test_thousands_of_samples_make_a_bounded_number_of_rules():
    classifier = fitted([0, 1] * 1000 + [2] * 15)
    assert len(classifier.rules.centres) <= MAX_RULES
    assert [one.class_name for one in classifier.decide(cloud([0, 1, 2], 3), DecisionRule.RULES)] == list("abc")
