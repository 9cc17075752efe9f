import numpy as np
import pytest

from orsis.model.errors import OrsisError
from orsis.model.geometry import Box, Outline
from orsis.model.image import Picture
from orsis.model.sample import LabelKind
from orsis.teaching.samples import WHOLE_PICTURE_PX, make_sample


def steel(rows, columns):
    return np.random.default_rng(0).integers(116, 125, (rows, columns), np.uint8)


def test_a_mark_keeps_its_surroundings_and_its_place():
    picture = Picture(steel(900, 700))
    sample = make_sample(picture, Outline.of_box(Box(20, 400, 30, 10)), LabelKind.BOX, "tear")
    assert (sample.origin, sample.outline.box) == ((0, 144), Box(20, 256, 30, 10))
    np.testing.assert_array_equal(sample.picture.pixels, picture.pixels[144:666, :306])


def test_identity_comes_from_the_pixels_and_the_mark_alone():
    def identity(name, box, class_name):
        return make_sample(Picture(steel(50, 50), name=name), Outline.of_box(box), LabelKind.BOX, class_name).id

    assert identity("a", Box(1, 1, 9, 9), "tear") == identity("b", Box(1, 1, 9, 9), "pit")
    assert identity("a", Box(1, 1, 9, 9), "tear") != identity("a", Box(2, 1, 9, 9), "tear")


def test_a_mark_is_clipped_to_the_picture_or_refused():
    picture = Picture(steel(50, 50))
    assert make_sample(picture, Outline.of_box(Box(-5, 40, 20, 20)), LabelKind.BOX, "a").outline.box == (0, 40, 15, 10)
    with pytest.raises(OrsisError, match="outside"):
        make_sample(picture, Outline.of_box(Box(60, 0, 5, 5)), LabelKind.BOX, "a")


def test_a_large_picture_keeps_the_surroundings_of_its_dominant_defect():
    pixels = steel(2400, 1200)
    pixels[300:308, 200:208] = pixels[1900:1960, 800:830] = 40
    sample = make_sample(Picture(pixels), None, LabelKind.IMAGE, "tear")
    kept = sample.picture.box.shifted(*sample.origin)
    assert sample.outline is None
    assert kept.overlap(Box(800, 1900, 30, 60).grown(256)) > 0.9


def test_a_large_picture_with_no_object_keeps_steel_and_not_the_dark_beside_it():
    pixels = steel(1200, 4000)
    pixels[:, :1300] = pixels[:, 3300:] = 3
    kept = make_sample(Picture(pixels), None, LabelKind.IMAGE, "crazing").picture.pixels
    assert WHOLE_PICTURE_PX * 0.9 < kept.size <= WHOLE_PICTURE_PX
    assert kept.min() > 100
