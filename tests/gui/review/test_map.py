"""The coil map, its filters and its gallery."""

from dataclasses import replace

import numpy as np
import pytest
from PySide6.QtCore import QPoint, QPointF, QRect, Qt
from PySide6.QtGui import QColor
from PySide6.QtTest import QTest

from orsis.gui import theme
from orsis.gui.review.chart import Chart, Lane, ticks
from orsis.gui.review.map_view import MapView
from orsis.gui.widgets.parts import column
from orsis.imaging.palette import ALARM_COLOUR
from orsis.model.defect import Alarm
from tests.gui.driving import button, click, click_row, settle, wait_until
from tests.gui.review.working import LEFT, cells, gallery_numbers, open_coil, pick, point, turn_wheel, visit
from tests.records.laid_out import clutter, lay_out
from tests.records.made import coil_end, coil_start, defect_record, store, stored_coil

DEFECTS = [
    {"at_m": 100, "across_mm": 300, "class_name": "scale", "confidence": 0.6},
    {"at_m": 400, "across_mm": 900, "class_name": "tear", "length_mm": 40, "alarm": "tear"},
    {"at_m": 401, "across_mm": 500, "class_name": "unknown", "side": "bottom"},
    {"at_m": 850, "across_mm": 700, "class_name": "scale", "side": "bottom"},
]


def colour_at(view, place):
    return view.grab().toImage().pixelColor(place)


def is_hatched(view, place):
    colour = colour_at(view, place)
    return colour.red() > colour.blue() + 25


@pytest.fixture
def review(archive, open_review):
    stored_coil(archive, None, DEFECTS, gaps=[(700, 700.01)])
    review = open_review()
    open_coil(review)
    return review


def test_defects_lie_where_they_were_found_and_a_click_opens_one(review):
    page, view = review.page, review.page.map
    assert colour_at(view, point(view, "bottom", 850, 701)) == review.coil.colours["scale"]
    assert colour_at(view, point(view, "top", 850, 701)) == QColor(theme.current().canvas)
    visit(page, "Trends")
    QTest.mouseClick(view, LEFT, pos=point(view, "top", 400, 900) + QPoint(3, -3))
    settle(review.context)
    detail = page.defects.detail
    assert detail.isVisible() and detail.view.raster and detail.title.text() == "tear"
    assert (detail.facts.shown["Place"], detail.facts.shown["Size"]) == ("top, 400.00 m", "3 × 40 mm")
    assert (detail.facts.shown["Operator edge"], detail.facts.shown["Drive edge"]) == ("900 mm", "347 mm")
    assert [key[1] for key in page.defects.gallery.selected_keys] == [2]


def test_the_wheel_zooms_about_the_pointer_and_the_gallery_follows(review):
    page, view = review.page, review.page.map
    place = point(view, "top", 400, 600)
    under = view.lane("top").place(place.x(), place.y())
    turn_wheel(view, place, 8)
    assert view.lane("top").place(place.x(), place.y()) == pytest.approx(under)
    assert np.ptp(view.along) == pytest.approx(1000 / 1.5**8)
    wait_until(lambda: gallery_numbers(page) == [2, 3])
    turn_wheel(view, point(view, "top", 400, 900), 3, Qt.KeyboardModifier.ControlModifier)
    wait_until(lambda: gallery_numbers(page) == [2])

    start = view.along[0]
    QTest.mousePress(view, LEFT, pos=place)
    QTest.mouseMove(view, place - QPoint(100, 0))
    QTest.mouseRelease(view, LEFT, pos=place - QPoint(100, 0))
    assert view.along[0] - start == pytest.approx(100 * view.lane("top").along_per_px)
    assert not review.coil.numbers
    click(page, "The whole coil (F)")
    wait_until(lambda: gallery_numbers(page) == [1, 2, 3, 4])


def test_a_centimetre_that_was_not_inspected_shows_under_any_filter_and_zoom(review):
    page, view = review.page, review.page.map
    pick(page.filters.side, "Bottom")
    pick(page.filters.shown, "Alarms")
    assert not len(review.coil.shown)
    assert is_hatched(view, point(view, "top", 700, 600) + QPoint(2, 0))
    assert view.describe(QPointF(point(view, "top", 700, 600))) == "Not inspected: lamp"
    turn_wheel(view, point(view, "top", 50, 600), 10)
    on_overview = QPoint(round(view.overview.x(700)) + 2, view.overview.area.center().y())
    assert is_hatched(view, on_overview)
    assert "Not inspected" in page.map_card.doubts.text() and "0.01 m" in page.map_card.doubts.text()
    QTest.mouseClick(view, LEFT, pos=on_overview)
    assert view.along[0] < 700 < view.along[1]


def test_each_filter_narrows_the_gallery_and_the_trend(review):
    page, filters = review.page, review.page.filters

    def shows(*numbers):
        wait_until(lambda: gallery_numbers(page) == list(numbers))
        click(filters, "Reset")
        wait_until(lambda: len(gallery_numbers(page)) == 4)

    scale = filters.classes.visualItemRect(filters.classes.topLevelItem(0))
    QTest.mouseClick(filters.classes.viewport(), LEFT, pos=QPoint(scale.x() + 10, scale.center().y()))
    assert visit(page, "Trends").trend.counts.keys() == {"tear", "unknown"}
    visit(page, "Defects")
    shows(2, 3)
    click_row(filters.classes, 0, twice=True)
    shows(1, 4)
    for chooser, text, numbers in (
        (filters.side, "Top", (1, 2)),
        (filters.shown, "Alarms", [2]),
        (filters.shown, "To", [3]),
    ):
        pick(chooser, text)
        shows(*numbers)
    for field, text, numbers in ((filters.min_size, "10,5", [2]), (filters.min_confidence, "70", (2, 3, 4))):
        field.selectAll()
        QTest.keyClicks(field, text)
        shows(*numbers)
    pick(page.defects.order, "Largest")
    wait_until(lambda: gallery_numbers(page)[0] == 2)


def test_positions_read_from_the_tail(review):
    page = review.page
    click_row(page.defects.gallery, 0)
    page.map.look((50, 150))
    click(page, "From tail")
    settle(review.context)
    assert page.defects.detail.facts.shown["Place"] == "top, 900.00 m"
    assert page.map.along == pytest.approx((850, 950))
    assert cells(visit(page, "Uninspected").table)[0][2:4] == ("299.99", "300.00")


def test_an_unfinished_run_and_an_unseen_side_are_not_shown_as_good(archive, open_review):
    coil = coil_start(sides=("top",))
    alarm = Alarm(coil.key, "defect", "a tear", "top", 7, 50.0)
    store(None, [coil, defect_record(coil, 7, 50), alarm, coil_end(coil, 100, complete=False)])
    review = open_review()
    page = open_coil(review)
    assert "beyond where the run stopped" in page.map_card.doubts.text() and not button(page, "From tail").isEnabled()
    assert is_hatched(page.map, point(page.map, "top", 103, 100))
    assert (
        "the bottom side" in page.map_card.doubts.text()
        and page.map.lane("top").area.height() > page.map.height() * 0.7
    )

    click_row(visit(page, "Alarms").table, 0, twice=True)
    assert review.coil.numbers == [1] and page.defects.isVisible()


@pytest.mark.parametrize("settings", [{"scale": None, "defects": DEFECTS}, {"length_m": 0}], ids=["unscaled", "empty"])
def test_every_tab_opens_on_an_odd_coil(archive, open_review, settings):
    stored_coil(archive, None, **settings)
    review = open_review()
    page = open_coil(review)
    for index in range(page.tabs.count()):
        visit(page, page.tabs.tabText(index))
        assert not page.grab().isNull()
    assert page.facts.facts.shown["Length"] == ("0.00 m" if "length_m" in settings else "2,000,000 px")


def test_a_click_on_the_map_turns_the_gallery_to_its_page(archive, open_review, monkeypatch):
    monkeypatch.setattr("orsis.gui.review.defects_tab.PAGE", 3)
    stored_coil(archive, None, DEFECTS)
    page = open_coil(open_review())
    assert page.defects.caption.text() == "1 to 3 of 4"
    QTest.mouseClick(page.map, LEFT, pos=point(page.map, "bottom", 850, 700))
    assert gallery_numbers(page) == [4]
    click(page, "Previous page")
    assert gallery_numbers(page) == [1, 2, 3]


def test_a_rare_class_and_a_long_scratch_show_among_a_crowd(context):
    at_m, across_mm = clutter(np.random.default_rng(0), 50_000, 1000)
    at_m[:2], across_mm[:2] = (500, 100), (600, 1000)
    names, lengths = ["rare", "scratch", *["common"] * 49_998], [4, 800_000, *[4] * 49_998]
    view = MapView()
    context.window.setLayout(column(view))
    wait_until(view.isVisible)
    table = lay_out(at_m, across_mm, class_name=names, length=lengths).defects
    view.show_chart(Chart(table, [QColor("blue"), QColor("lime"), QColor("red")], [], 1000, 1250))
    image = view.grab().toImage()
    assert view.density["top"].cells[5:-5, 5:-5].mean() == pytest.approx(40, rel=0.1)
    rare = point(view, "top", 500, 601)
    assert QColor("lime") in [image.pixelColor(rare + QPoint(dx, dy)) for dx in (-1, 0) for dy in (-1, 0)]
    for along in (*range(110, 490, 7), *range(510, 900, 7)):  # its dot lies between
        assert QColor("red") in [image.pixelColor(point(view, "top", along, 1000) + QPoint(0, dy)) for dy in (-1, 0, 1)]


@pytest.mark.parametrize(("at_m", "across_mm"), [(0, 0), (999.99, 0), (999.99, 1247)])
def test_a_defect_in_a_corner_of_the_map_is_drawn_whole(context, at_m, across_mm):
    view = MapView()
    context.window.setLayout(column(view))
    wait_until(view.isVisible)

    def coloured_px(*place):
        table = lay_out(*([each] for each in place)).defects
        view.show_chart(Chart(replace(table, alarm=np.ones(1, bool)), [QColor("lime")], [], 1000, 1250))
        image = view.grab().toImage()
        pixels = np.frombuffer(image.constBits(), np.uint32)
        return [int((pixels == QColor(colour).rgb()).sum()) for colour in ("lime", ALARM_COLOUR)]

    in_the_middle = coloured_px(510, 600)
    assert all(in_the_middle) and coloured_px(at_m, across_mm) == in_the_middle


def test_bands_and_ticks():
    lane = Lane(QRect(10, 0, 100, 20), (0, 100), (0, 1))
    spans = np.array([[-5, 3], [2, 20], [50, 50], [99.9, 300], [400, 500]], float)
    assert [(band.left(), band.right()) for band in lane.bands(spans)] == [(10, 30), (60, 65), (105, 110)]
    assert [text for _, text in ticks((1234.04, 1234.31), 4)] == ["1,234.1", "1,234.2", "1,234.3"]
