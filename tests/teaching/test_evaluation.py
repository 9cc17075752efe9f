import pytest

from orsis.model.defect import Decision
from orsis.teaching.evaluate import Evaluation, evaluate, needing_examples
from tests.knowledge.examples import base_of

BASE = base_of("tear", "tear", "tear", "pit", "pit", "dent")
ANSWERS = [("tear", 0.95), ("tear", 0.95), ("pit", 0.95), ("pit", 0.55), ("unknown", 0.9), ("pit", 0.95)]
RESULT = evaluate(BASE, {s.id: Decision(*answer) for s, answer in zip(BASE.samples, ANSWERS, strict=True)})


def test_the_figures_of_a_matrix_worked_by_hand():
    assert RESULT.answers == ("tear", "pit", "dent", "unknown")
    assert RESULT.confusion.tolist() == [[2, 1, 0, 0], [0, 1, 0, 1], [0, 1, 0, 0]]
    assert [RESULT.recall(name) for name in RESULT.classes] == [2 / 3, 1 / 2, 0]
    assert [RESULT.precision(name) for name in RESULT.classes] == [1, 1 / 3, None]
    assert RESULT.accuracy == 0.5
    assert RESULT.balanced_accuracy == pytest.approx(7 / 18)
    assert RESULT.calibration_error == pytest.approx((4 * 0.45 + 0.45) / 5)


def test_a_sure_wrong_answer_is_doubted_unless_its_class_has_no_other_sample():
    assert tuple(o.id for o in RESULT.probably_mislabelled) == (BASE.samples[2].id,)


def test_nothing_evaluated_gives_an_empty_matrix():
    assert Evaluation(()).confusion.shape == (0, 0)


def test_classes_that_are_small_or_often_missed_need_examples():
    base = base_of(*["tear"] * 20, *["pit"] * 20, "dent", "sound")
    assert list(needing_examples(base)) == ["dent"]
    all_tears = evaluate(base, {sample.id: Decision("tear", 1) for sample in base.samples})
    assert needing_examples(base, all_tears)["pit"] == "only 0% of its examples are recognised"
