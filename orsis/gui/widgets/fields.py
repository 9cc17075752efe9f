"""Fields for numbers and classes."""

from collections.abc import Callable

from PySide6.QtCore import QLocale
from PySide6.QtGui import QValidator
from PySide6.QtWidgets import QComboBox, QDoubleSpinBox, QMenu

from orsis.gui import dialogs
from orsis.gui.context import AppContext
from orsis.gui.widgets.parts import literal, swatch
from orsis.knowledge.base import check_class_name
from orsis.model.classes import SOUND

NOT_A_DEFECT = "Not a defect"
KEYED_CLASSES = 9
"""The keys 1 to 9 are the first classes, and 0 is `sound`."""


def class_title(name: str) -> str:
    return f"{NOT_A_DEFECT} ({SOUND})" if name == SOUND else name


class DecimalField(QDoubleSpinBox):
    """Takes a decimal point or a decimal comma, whatever the desktop's language."""

    def __init__(self, name: str, value: float, most: float, step: float, decimals: int) -> None:
        super().__init__()
        self.setAccessibleName(name)
        self.setLocale(QLocale.c())
        self.setDecimals(decimals)
        self.setRange(0, most)
        self.setSingleStep(step)
        self.setValue(value)

    def validate(self, text: str, position: int) -> tuple[QValidator.State, str, int]:
        return super().validate(text.replace(",", "."), position)

    def valueFromText(self, text: str) -> float:
        return super().valueFromText(text.replace(",", "."))


class Chooser(QComboBox):
    """A drop-down list whose long entries do not widen the view."""

    def __init__(self, name: str) -> None:
        super().__init__(maxVisibleItems=16, minimumContentsLength=14)
        self.setAccessibleName(name)
        self.setSizeAdjustPolicy(QComboBox.SizeAdjustPolicy.AdjustToMinimumContentsLengthWithIcon)


def ask_new_class(desk: AppContext, chosen: Callable[[str], object], hint: str = "") -> None:
    """Ask for a name. If the knowledge base has that class already, `chosen` gets its spelling."""

    def named(text: str) -> None:
        name = check_class_name(text)
        chosen(desk.knowledge.base.find_class(name) or name)

    text = "Name it as your mill does. About 20 examples teach a class."
    dialogs.NamePrompt(desk.front, "New class", text, "Add class", named, hint).open()


class ClassMenu(QMenu):
    """The classes as they are when it opens, `Not a defect` and `New class`."""

    def __init__(self, desk: AppContext, chosen: Callable[[str], object], hint: Callable[[], str] = str) -> None:
        super().__init__(desk.window)
        self._desk, self._chosen, self._hint = desk, chosen, hint
        self.aboutToShow.connect(self._fill)

    def _fill(self) -> None:
        self.clear()
        knowledge = self._desk.knowledge
        for name in (*knowledge.base.defect_classes, SOUND):
            action = self.addAction(swatch(knowledge.colour(name)), literal(class_title(name)))
            action.triggered.connect(lambda _=False, name=name: self._chosen(name))
        self.addSeparator()
        self.addAction("New class…").triggered.connect(lambda: ask_new_class(self._desk, self._chosen, self._hint()))
