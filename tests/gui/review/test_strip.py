"""The strip's picture at the review desk: going to a metre, marking what was missed, and taking test stretches."""

from dataclasses import replace

import numpy as np
import pytest
from PySide6.QtCore import QPoint, QPointF
from PySide6.QtGui import QColor
from PySide6.QtTest import QTest

from orsis.gui import dialogs
from orsis.gui.review.parts import parse_number
from orsis.model.errors import OrsisError
from orsis.model.geometry import Mounting
from orsis.model.image import Picture
from orsis.model.sample import LabelKind
from orsis.records.strip.recorder import StripRecorder
from orsis.records.strip.store import StripSettings
from tests.gui.driving import button, click, click_row, dialog, press, settle, type_into, wait_until
from tests.gui.review.working import (
    LEFT,
    answer,
    field,
    fill,
    from_menu,
    gallery_numbers,
    open_coil,
    point,
    turn_wheel,
    visit,
)
from tests.records.made import SCALE, STRIP_EDGES, coil_end, coil_start, defect_record, store

FOUND, DISMISSED, MISSED = (10.0, 600), (10.5, 300), (11.0, 900)  # metres and millimetres of dark squares
SIDE_MM, GAP_M = 40, (16, 18)


def record_coil(operator_first=True, length_m=20):
    """Grey strip, of which 8 to 20 m has a picture but for one gap."""
    start, records = coil_start(sides=("top",), source="replay"), []
    pixels = np.full((40_000, 2700), 150, np.uint8)
    for number, (at_m, across_mm) in enumerate((FOUND, DISMISSED, MISSED), 1):
        in_camera = across_mm if operator_first else 1250 - across_mm - SIDE_MM
        record = defect_record(start, number, at_m, in_camera, "sound" if number == 2 else "scale", SIDE_MM, SIDE_MM)
        pixels[record.defect.box.slices] = 20
        record = replace(record, place=replace(record.place, across_mm=across_mm), camera="one")
        records.append(replace(record, dismissed=number == 2, keep_picture=number == 1))
    store(None, [start, *records[:2], coil_end(start, length_m)])
    camera = Mounting("one", "top", SCALE, 70, operator_first=operator_first)
    with StripRecorder(None, StripSettings(), live=False) as strip:
        for first_m, last_m in ((8, GAP_M[0]), (GAP_M[1], 20)):
            strip.add(start.key, camera, first_m * 2000, Picture(pixels[first_m * 2000 : last_m * 2000]), STRIP_EDGES)


def go_to(page, text):
    type_into(page.map_card.position, text)
    press(page.window(), "Return")
    settle(page.decision.context)


def grey_at(view, along, across):
    return view.grab().toImage().pixelColor(point(view, "top", along, across)).red()


def drag(view, *places):
    QTest.mousePress(view, LEFT, pos=point(view, "top", *places[0]))
    for place in places[1:]:
        QTest.mouseMove(view, point(view, "top", *place))
    QTest.mouseRelease(view, LEFT, pos=point(view, "top", *places[-1]))


@pytest.fixture(params=[True, False], ids=["operator first", "drive first"])
def either_way(request, archive, open_review):
    record_coil(request.param)
    return open_coil(open_review())


@pytest.fixture
def page(archive, open_review):
    record_coil()
    return open_coil(open_review())


def test_a_metre_shows_what_was_found_dismissed_and_missed(either_way):
    page, view = either_way, either_way.map
    go_to(page, "10,5 m")
    assert sum(view.along) / 2 == pytest.approx(10.5) and not page.tabs.isVisible()
    lane = view.lane("top")
    assert lane.along_per_px * 1000 == pytest.approx(lane.across_per_px, rel=0.05)
    for turned in (False, True):
        for at_m, across_mm in (FOUND, DISMISSED, MISSED):
            along = 20 - at_m - 0.02 if turned else at_m + 0.02
            assert grey_at(view, along, across_mm + 20) < 40 < 140 < grey_at(view, along, across_mm + 70)
        labels = {mark.label: mark for mark in view._marks["top"].marks}
        assert labels.keys() == {"scale", "dismissed by the line"}
        middle = point(view, "top", 9.98 if turned else 10.02, 620) - lane.area.topLeft()
        assert np.abs(labels["scale"].outline.contour.mean(axis=0) - middle.toTuple()).max() < 2
        click(page, "From tail")
        settle(page.decision.context)
    QTest.mouseDClick(view, LEFT, pos=point(view, "top", 9.48, 320))
    wait_until(lambda: page.defects.detail.view.raster)  # cut from the strip, as the line kept none
    assert page.defects.detail.title.text() == "dismissed by the line"


def test_the_wheel_goes_from_the_map_down_to_the_strip_and_back(archive, open_review):
    record_coil(length_m=200)
    page = open_coil(open_review())
    view = page.map
    click(page, "Enlarge the map (L)")
    settle(page.decision.context)
    assert not view.shown and not button(page, "Drag a box round a missed defect (B)").isEnabled()
    for _ in range(14):
        turn_wheel(view, point(view, "top", 11.02, 920), 1)
    settle(page.decision.context)
    assert np.ptp(view.across) < 600 and grey_at(view, 11.02, 920) < 40
    click(page, "The whole coil (F)")
    assert not view.shown and view.across == (0, 1250) and not view.zoomed


def test_a_gap_is_striped_and_a_place_beyond_the_coil_is_refused(page):
    go_to(page, "17")
    assert {grey_at(page.map, 17, across) for across in range(200, 600, 7)} == {96, 160}
    go_to(page, "25")
    assert "from 0 to 20.00 m" in dialog(dialogs.Message).text.text()
    click(dialog(), "OK")


def test_a_missed_defect_is_added_where_it_is_drawn_and_taught(either_way, archive):
    page, knowledge = either_way, either_way.decision.context.knowledge
    go_to(page, "11")
    click(page, "Drag a box round a missed defect (B)")
    drag(page.map, (10.99, 890), (11.05, 950))
    form = fill("Add defect")
    assert "needs a name" in form.refusal.text()
    button(form, "Teach it to " + knowledge.document.name).click()
    type_into(field(form, "Class").lineEdit(), "sliver")
    fill("Add defect", Note="claim 17")
    (sample,) = wait_until(lambda: knowledge.base.samples)
    added = archive.defect(archive.find("C1"), 3)
    assert (added.class_name, added.found, archive.find("C1").defect_count) == ("sliver", None, 2)
    assert (added.place.start_m * 1000, added.place.across_mm) == pytest.approx((10990, 890), abs=4)
    assert (sample.class_name, sample.kind, sample.picture.scale) == ("sliver", LabelKind.BOX, SCALE)
    assert (sample.picture.pixels[sample.outline.box.slices] < 80).sum() == pytest.approx(80 * 80, rel=0.05)


def test_a_note_is_put_on_a_place_and_leads_back_to_it(page, archive):
    click(page, "Put a note on a place (N)")
    QTest.mouseClick(page.map, LEFT, pos=point(page.map, "top", 12, 500))
    answer("<b>customer's mark", "Add note")
    notes = visit(page, "Notes")
    (note,) = wait_until(lambda: notes.table.rows and archive.notes(archive.find("C1")))
    assert (note.side, note.position, note.across) == ("top", pytest.approx(12, abs=0.05), pytest.approx(500, abs=10))
    click_row(notes.table, 0, twice=True)
    assert sum(page.map.along) / 2 == pytest.approx(note.position)
    on_sign = point(page.map, "top", note.position, note.across) + QPoint(8, -8)
    assert "<b>customer's mark" in page.map.describe(QPointF(on_sign))
    assert page.map.grab().toImage().pixelColor(on_sign) != QColor(150, 150, 150)


def test_a_stretch_becomes_a_fully_labelled_test_image(page):
    knowledge = page.decision.context.knowledge
    go_to(page, "10")
    click(page, "Send this stretch to the test set")
    type_into(field(dialog(), "From, m"), "9.9")
    type_into(field(dialog(), "To, m"), "10.7")
    fill("Send")
    (test,) = wait_until(lambda: knowledge.base.tests)
    assert (test.class_name, test.fully_labelled, test.picture.pixels.shape) == ("scale", True, (1600, 2700))
    assert test.picture.pixels[test.outline.box.slices].mean() < 30 and not knowledge.base.samples

    go_to(page, "17")
    click(page, "Send this stretch to the test set")
    fill("Send")
    wait_until(lambda: "gap" in dialog(dialogs.Message).text.text())
    click(dialog(), "OK")
    assert len(knowledge.base.tests) == 1


def test_what_the_line_dismissed_is_listed_apart_and_can_be_brought_back(page, archive):
    assert gallery_numbers(page) == [1]
    click_row(page.filters.classes, 1, twice=True)
    wait_until(lambda: gallery_numbers(page) == [2])
    assert page.filters.classes.topLevelItem(1).text(0) == "dismissed by the line"
    click_row(page.defects.gallery, 0)
    from_menu(page, "Correct", "New class")
    answer("dent", "Add class")
    wait_until(lambda: archive.find("C1").defect_count == 2)
    settle(page.decision.context)
    click(page, "On strip")
    settle(page.decision.context)
    assert np.ptp(page.map.across) < 200 and grey_at(page.map, 10.52, 320) < 40


@pytest.mark.parametrize(("text", "number"), [("212,5", 212.5), ("1,234.5", 1234.5), ("1 234", 1234), ("0,125", 0.125)])
def test_numbers_are_read_as_people_type_them(text, number):
    assert parse_number(text) == number


@pytest.mark.parametrize("text", ["1,234", "nan", "", "1.234,5"])
def test_a_doubtful_number_is_refused(text):
    with pytest.raises(OrsisError):
        parse_number(text)
