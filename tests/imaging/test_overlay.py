import numpy as np

from orsis.imaging.fonts import can_draw
from orsis.imaging.overlay import draw_overlay
from orsis.imaging.palette import ALARM_COLOUR, CLASS_COLOURS, UNINSPECTED_COLOUR, class_colour, rgb
from orsis.model.defect import Decision, Defect, DefectKind, Inspection, Uninspected
from orsis.model.geometry import Box, Outline
from orsis.model.image import Picture

PICTURE = Picture(np.full((120, 160), 2048, np.uint16), 12)
MIDDLE = Box(40, 50, 30, 20)


def drawn(name, alarm=None, uninspected=(), box=MIDDLE):
    outline = Outline.of_box(box)
    defect = Defect(
        1, DefectKind.OBJECT, outline, outline.contour, 600, Decision(name, 0.9), {}, PICTURE, (0, 0), (0, 160), alarm
    )
    return draw_overlay(
        PICTURE, Inspection("a", 0, 160, 120, None, name, (defect,), uninspected, False, (), False), [name]
    )


def has(part, colour):
    return (part == rgb(colour)).all(axis=-1).any()


def test_the_outline_has_its_class_colour_and_hides_nothing_inside():
    overlay = drawn("tear")
    assert tuple(overlay[60, 40]) == rgb(CLASS_COLOURS[0])
    assert (overlay[51:69, 41:69] == 128).all()
    assert not has(overlay, ALARM_COLOUR)


def test_alarms_and_uninspected_parts_stand_out():
    overlay = drawn("tear", "tears", (Uninspected(Box(0, 90, 160, 30), "black"),), Box(0, 0, 30, 20))
    assert has(overlay[:30], ALARM_COLOUR)
    assert has(overlay[105:], UNINSPECTED_COLOUR)


def test_names_in_other_scripts_are_drawn_in_their_own_letters():
    assert can_draw("задир ρωγμή")
    assert not np.array_equal(drawn("задир"), drawn("плена"))


def test_a_name_that_no_font_has_is_drawn_as_its_number():
    np.testing.assert_array_equal(drawn("\U0010fffd"), drawn("class 1"))


def test_colours_follow_the_class_whatever_its_spelling_and_sound_takes_no_place():
    assert class_colour("File_mark", ["sound", "tear", "file mark"]) == CLASS_COLOURS[1]
    assert class_colour("unknown") not in CLASS_COLOURS
