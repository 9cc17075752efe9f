"""What a marked scene teaches location."""

import numpy as np
import pytest

from orsis.model.geometry import Box, Outline
from orsis.model.sample import LabelKind
from orsis.teaching.fit.augment import resized
from orsis.teaching.fit.scenes import Mark, Scene
from orsis.teaching.fit.survey import survey
from tests.inspection.steel import near, picture, steel


def scene(*boxes):
    levels = steel(256, 256)
    for box in boxes:
        levels[box.slices] -= 60
    marks = (Mark(f"mark {box.x}", LabelKind.BOX, Outline.of_box(box), False, True) for box in boxes)
    return Scene(picture(levels), tuple(marks))


@pytest.mark.parametrize("seed", range(4))
def test_a_resized_copy_keeps_its_mark_on_its_defect(seed):
    copy = resized(scene(Box(150, 170, 40, 60)), np.random.default_rng(seed))
    assert copy.picture.pixels.shape != (256, 256)
    assert near(copy.marks[0].outline.box, Box.around(np.argwhere(copy.picture.pixels.T < 92)), 2)


def test_the_gap_between_close_marks_is_taught_as_sound():
    def sound_share(gap_px):
        places = survey(scene(Box(40, 90, 40, 60), Box(80 + gap_px, 90, 40, 60)), 128, True).places
        beside_a_defect = places.cues[:, 10] < 0.5 * places.cues[:, 10].min()
        return np.mean(places.inside[beside_a_defect] == 0)

    assert sound_share(4) > sound_share(80) + 0.2
