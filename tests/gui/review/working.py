"""Steps that many tests of the review desk take."""

from PySide6.QtCore import QPoint, QPointF, Qt
from PySide6.QtGui import QWheelEvent
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QApplication, QWidget

from orsis.gui import dialogs
from tests.gui.driving import (
    button,
    choose_in_menu,
    click,
    click_row,
    click_tab,
    dialog,
    open_dialogs,
    settle,
    type_into,
    wait_until,
)

LEFT, PLAIN = Qt.MouseButton.LeftButton, Qt.KeyboardModifier.NoModifier


def open_coil(review, name="C1"):
    table = review.search.table
    click_row(table, [coil.name for coil in table.rows].index(name))
    click(review, "Open coil")
    wait_until(review.page.isVisible)
    settle(review.context)
    return review.page


def visit(page, title):
    click_tab(page.tabs, title)
    settle(page.decision.context)
    return page.tabs.currentWidget()


def point(view, side, along, across):
    lane = view.lane(side)
    return QPointF(lane.x(along), lane.y(across)).toPoint()


def turn_wheel(view, place, steps, modifier=PLAIN):
    turn = (QPointF(place), QPointF(), QPoint(), QPoint(0, 120 * steps), Qt.MouseButton.NoButton)
    QApplication.sendEvent(view, QWheelEvent(*turn, modifier, Qt.ScrollPhase.NoScrollPhase, False))


def pick(chooser, text):
    """From a drop-down list."""
    QTest.mouseClick(chooser, LEFT)
    index = chooser.model().index(chooser.findText(text, Qt.MatchFlag.MatchStartsWith), 0)
    chooser.view().setCurrentIndex(index)
    QTest.keyClick(chooser.view(), Qt.Key.Key_Return)
    assert chooser.currentText().startswith(text)


def from_menu(parent, name, title):
    menu = button(parent, name).menu()
    menu.popup(parent.mapToGlobal(QPoint()))
    choose_in_menu(menu, title)


def answer(text, verb):
    prompt = dialog(dialogs.NamePrompt)
    QTest.keyClicks(prompt.field, text)
    click(prompt, verb)
    return prompt


def field(parent, name):
    return next(each for each in parent.findChildren(QWidget) if each.accessibleName() == name and each.isVisible())


def fill(verb, **texts):
    """Answer the form that is opening. An underscore in a field's name stands for a space."""
    form = wait_until(lambda: [each for each in open_dialogs(dialogs.Form) if each.buttons[-1].text() == verb])[0]
    for name, text in texts.items():
        type_into(field(form, name.replace("_", " ")), text)
    click(form, verb)
    return form


def cells(table):
    return [entry.cells for entry in table.rows]


def gallery_numbers(page):
    return [tile.key[1] for tile in page.defects.gallery.tiles]
