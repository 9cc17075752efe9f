from dataclasses import replace

import numpy as np
import pytest

from orsis.knowledge.base import KnowledgeBase
from orsis.model.geometry import Box, Outline
from orsis.teaching.candidates import Candidate, taught_as, with_answers
from tests.gui.steel import steel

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


def test_a_correction_keeps_an_image_fully_labelled_and_a_test_image_a_test():
    first = replace(FALLING.sample("scratch", 0.9), fully_labelled=True)
    moved = through((1, 0), (3, 0), (101, 98), (101, 100)).sample("crack", 0.9)
    (taught,) = with_answers(KnowledgeBase((), (first,)), [moved]).samples
    (tested,) = with_answers(KnowledgeBase().with_tests([first]), [moved]).tests
    assert [(each.class_name, each.fully_labelled) for each in (taught, tested)] == [("crack", True)] * 2


def test_a_defect_marked_on_a_sound_frame_takes_back_that_the_rest_is_sound():
    base = KnowledgeBase((), (Candidate(PICTURE, None).sample("sound", 0.9),))
    (sample,) = with_answers(base, [FALLING.sample("scratch", 0.9)]).samples
    assert (sample.class_name, sample.fully_labelled) == ("scratch", False)
