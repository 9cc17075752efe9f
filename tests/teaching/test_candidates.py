import numpy as np
import pytest

from orsis.inspection.inspector import Inspector
from orsis.knowledge.base import KnowledgeBase
from orsis.knowledge.recogniser import Recogniser
from orsis.model.defect import Decision
from orsis.model.geometry import Box, Outline
from orsis.teaching.active_learning import OFFERED_PER_IMAGE, least_sure, sureness
from orsis.teaching.candidates import Candidate, taught_as, with_answers
from tests.gui.steel import BLOT, steel, write

PICTURE = steel(width=900, height=700)


def through(*points):
    return Candidate(PICTURE, Outline.through(np.array(points) + 400))


FALLING = through((0, 0), (2, 0), (100, 98), (100, 100))


@pytest.mark.parametrize(
    ("second", "same"),
    [
        (through((1, 0), (3, 0), (101, 98), (101, 100)), True),
        (FALLING.redrawn(Outline.of_box(Box(395, 395, 110, 110)), loosely=True), True),
        (through((100, 0), (98, 0), (0, 98), (0, 100)), False),  # it crosses the first, in the same box
        (through((0, 0), (100, 0), (100, 100), (0, 100)), False),  # a texture round it
        (FALLING.redrawn(None), False),
        (Candidate(steel(seed=1, width=900, height=700), FALLING.outline), False),
    ],
)
def test_an_answer_replaces_an_earlier_one_only_for_the_same_object(second, same):
    base = with_answers(KnowledgeBase(), [FALLING.sample("scratch", 0.9)])
    assert (taught_as(base, second) is not None) == same
    assert with_answers(base, [second.sample("crack", 0.9)]).counts == {"scratch": int(not same), "crack": 1}


def test_unknown_comes_first_and_then_the_nearest_tie():
    tie = Decision("a", 0.5, confidences={"a": 0.5, "b": 0.48, "c": 0.02})
    weak = Decision("a", 0.45, confidences={"a": 0.45, "b": 0.3, "c": 0.25})
    sure, unknown = Decision("a", 1.0, confidences={"a": 1.0}), Decision("unknown", 1.0)
    assert sorted([sure, weak, unknown, tie], key=sureness) == [unknown, tie, weak, sure]


def test_a_folder_gives_a_few_objects_an_image_cut_small_and_never_one_that_is_taught(tmp_path):
    write(tmp_path / "busy.png", steel(*((BLOT, 100 + 200 * n, 100) for n in range(5)), width=1100))
    write(tmp_path / "long.png", steel((BLOT, 400, 1000), width=800, height=2000))
    (tmp_path / "empty.png").touch()
    with Inspector(Recogniser.untaught()) as inspector:
        doubts = least_sure([tmp_path], inspector, KnowledgeBase())
        (cut,) = [each for each in doubts.candidates if each.picture.name == "long.png"]
        again = least_sure([tmp_path / "long.png"], inspector, KnowledgeBase((), (cut.sample(BLOT, 1),)))
    assert (len(doubts.candidates), doubts.images) == (OFFERED_PER_IMAGE + 1, 2)
    assert "empty.png" in doubts.failures[0]
    assert cut.picture.box.height < 600
    assert cut.picture.pixels[cut.outline.box.slices].min() < 90
    assert not again.candidates
