"""Working the window as a person does: by the words on its buttons, with the mouse and the keys."""

import time

from PySide6.QtCore import QCoreApplication, QEvent, QPoint, QPointF, Qt
from PySide6.QtGui import QKeySequence
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QAbstractButton, QApplication, QDialog, QFileDialog, QLineEdit, QPlainTextEdit

from orsis.gui.dialogs import Message, NamePrompt

PATIENCE_S = 200  # the first run compiles the kernels, perhaps on a loaded machine


def wait_until(condition):
    """Run the event loop until `condition()` is true, and give its value."""
    deadline = time.monotonic() + PATIENCE_S
    while True:
        QApplication.processEvents()
        QCoreApplication.sendPostedEvents(None, QEvent.Type.DeferredDelete)
        if value := condition():
            return value
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(0.002)


def settle(context):
    """Wait until no task is running, and none has been started by what the last ones showed."""
    idle_rounds = 0

    def at_rest():
        nonlocal idle_rounds
        idle_rounds = idle_rounds + 1 if context.tasks.idle else 0
        return idle_rounds > 4  # a result is shown, painted, and asks for its pictures in rounds of its own

    wait_until(at_rest)


def button(parent, name):
    """The visible button with this text or, without text, this accessible name."""
    found = [
        each
        for each in parent.findChildren(QAbstractButton)
        if each.isVisible() and name in (each.text().strip(), each.accessibleName())
    ]
    assert found, f"no button {name!r}"
    return found[0]


def click(parent, name):
    target = button(parent, name)
    assert target.isEnabled(), f"{name!r} is disabled"
    QTest.mouseClick(target, Qt.MouseButton.LeftButton)


def click_row(view, row, column=0, modifier=Qt.KeyboardModifier.NoModifier, twice=False):
    """Click an item of a table, a list or a gallery."""
    index = view.model().index(row, column)
    view.scrollTo(index)
    place = wait_until(lambda: not view.visualRect(index).isEmpty() and view.visualRect(index)).center()
    QTest.mouseClick(view.viewport(), Qt.MouseButton.LeftButton, modifier, place)
    if twice:
        QTest.mouseDClick(view.viewport(), Qt.MouseButton.LeftButton, modifier, place)


def click_tab(tabs, title):
    bar = tabs.tabBar()
    (index,) = [index for index in range(bar.count()) if bar.tabText(index).startswith(title)]
    QTest.mouseClick(bar, Qt.MouseButton.LeftButton, pos=bar.tabRect(index).center())


def press(window, keys):
    """Press keys such as `Ctrl+S` in a window; they reach whatever has the focus there."""
    window.activateWindow()
    wait_until(lambda: QApplication.activeWindow() is window)
    combination = QKeySequence(keys)[0]
    QTest.keyClick(window.focusWidget() or window, combination.key(), combination.keyboardModifiers())


def choose_in_menu(menu, title):
    menu.popup(QPoint(100, 100))
    (action,) = [each for each in menu.actions() if each.text().replace("&", "").rstrip("…") == title]
    assert action.isEnabled(), f"{title!r} is disabled"
    QTest.mouseClick(menu, Qt.MouseButton.LeftButton, pos=menu.actionGeometry(action).center())


def drag(view, *points):
    """Drag through these image pixels in an `ImageView`."""
    places = [view.to_screen().map(QPointF(x + 0.5, y + 0.5)).toPoint() for x, y in points]
    QTest.mousePress(view, Qt.MouseButton.LeftButton, pos=places[0])
    for place in places[1:]:
        QTest.mouseMove(view, place)
    QTest.mouseRelease(view, Qt.MouseButton.LeftButton, pos=places[-1])


def open_dialogs(kind=QDialog):
    return [widget for widget in QApplication.topLevelWidgets() if isinstance(widget, kind) and widget.isVisible()]


def dialog(kind=QDialog):
    """Wait for a dialog of this kind."""
    return wait_until(lambda: open_dialogs(kind))[-1]


def choose_path(path):
    """Answer the file chooser that is opening."""
    chooser = dialog(QFileDialog)
    field = chooser.findChild(QLineEdit, "fileNameEdit")
    field.setFocus()
    field.setText(str(path))
    QTest.keyClick(field, Qt.Key.Key_Return)
    wait_until(lambda: not open_dialogs(QFileDialog))


def answer(name):
    """Press a button of the message that is opening. Gives all its words."""
    message = dialog(Message)
    words = " ".join(
        [
            message.title.text(),
            message.text.text(),
            *(box.toPlainText() for box in message.findChildren(QPlainTextEdit)),
        ]
    )
    click(message, name)
    return words


def type_into(field, text):
    field.setFocus()
    field.selectAll()
    QTest.keyClicks(field, text)


def give_name(name):
    prompt = dialog(NamePrompt)
    prompt.field.setText(name)
    press(prompt, "Return")


def click_pixel(view, x, y):
    QTest.mouseClick(view, Qt.MouseButton.LeftButton, pos=view.to_screen().map(QPointF(x, y)).toPoint())
