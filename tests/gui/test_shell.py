import itertools
import threading

import numpy as np
import pytest
from PySide6.QtCore import QRectF
from PySide6.QtGui import QColor

from orsis.gui import theme
from orsis.gui.icons import application_icon
from orsis.gui.widgets.raster import Raster
from orsis.model.errors import OrsisError
from tests.gui.driving import PATIENCE_S, answer, click, open_dialogs, settle
from tests.gui.steel import BLOT


def contrast(first, second):
    """The ratio of WCAG 2."""

    def luminance(colour):
        channels = [c / 12.92 if c <= 0.04045 else ((c + 0.055) / 1.055) ** 2.4 for c in QColor(colour).getRgbF()[:3]]
        return np.dot(channels, (0.2126, 0.7152, 0.0722)) + 0.05

    darker, lighter = sorted(map(luminance, (first, second)))
    return lighter / darker


@pytest.mark.parametrize("colours", [theme.DARK, theme.LIGHT], ids=lambda colours: colours.name)
def test_all_text_can_be_read_on_its_ground(colours):
    tones = ("accent", "good", "warning", "danger")
    pairs = [*itertools.product(("text", "muted", *tones), ("window", "panel", "raised"))]
    pairs += [(ink, f"{tone}_ground") for tone in tones for ink in (tone, "text")] + [("on_accent", "accent")]
    assert not [pair for pair in pairs if contrast(*(getattr(colours, name) for name in pair)) < 4.5]


def test_the_theme_is_swapped_and_remembered(window):
    before = theme.current()
    click(window, "Light or dark")
    assert theme.current() is not before
    assert window.grab().toImage().pixelColor(5, 500).name() == theme.current().panel
    assert window.context.preferences.text("theme") == theme.current().name


def test_every_view_fits_a_small_screen_with_long_names(open_window, kdb, image):
    window = open_window([image], kdb)
    knowledge = window.context.knowledge
    knowledge.edit("Rename", knowledge.base.renamed(BLOT, "Wide " * 20))
    for page in ("Search", "Knowledge", "Memberships", "Accuracy", "To teach"):
        click(window, page)
        settle(window.context)
        assert window.minimumSizeHint().width() <= 1366
        assert window.minimumSizeHint().height() <= 690  # 768, less a task bar and a title bar


def test_the_window_has_an_icon():
    assert not application_icon().pixmap(32).isNull()


def test_a_task_supersedes_those_with_its_key_and_starts_after_them(context):
    go_on, events = threading.Event(), []

    def slow(progress):
        go_on.wait(PATIENCE_S)
        events.append("first ran")

    context.tasks.run(slow, lambda _: events.append("first delivered"), key="same")
    context.tasks.run(lambda _: events.append("second ran"), events.append, key="same")
    context.tasks.run(lambda _: threading.current_thread(), lambda thread: events.append(thread), key="same")
    go_on.set()
    settle(context)
    assert events[:-1] == ["first ran"]
    assert events[-1] is not threading.current_thread()


@pytest.mark.parametrize(
    ("error", "words"), [(OrsisError("a.tif: is empty"), "a.tif: is empty."), (KeyError("slip"), "Traceback")]
)
def test_a_failed_task_opens_a_dialog_with_the_cause(context, error, words):
    def fail(progress):
        raise error

    context.tasks.run(fail, print, title="Reading")
    assert words in answer("OK")


def test_a_view_of_a_long_strip_reads_no_more_pixels_than_the_screen_has():
    raster = Raster.of(np.tile(np.array([[0, 4095]], np.uint16), (20_000, 256)), white=4095)
    image, place = raster.part(QRectF(0, 0, 512, 20_000), zoom=0.03, stretched=False)
    assert image.height() <= 2 * 0.03 * 20_000
    assert place == QRectF(0, 0, 512, 20_000)
    assert image.pixelColor(3, 3).red() in (127, 128)  # averaged, so a fine line fades and never vanishes
    image, place = raster.part(QRectF(10, 9_000, 2, 2), zoom=8, stretched=False)
    assert [image.pixelColor(x, 0).red() for x in (0, 1)] == [0, 255]


def test_a_recurring_fault_opens_one_dialog(context):
    for _ in range(3):
        context.show_error("Cannot draw", "the same cause")
    answer("OK")
    assert not open_dialogs()
