"""The classes to choose from, each with its key."""

from collections.abc import Mapping

from PySide6.QtCore import QRectF, Qt, Signal
from PySide6.QtGui import QColor, QPainter, QPaintEvent
from PySide6.QtWidgets import QAbstractButton, QWidget

from orsis.gui import theme
from orsis.gui.open_knowledge import OpenKnowledge
from orsis.gui.widgets.fields import KEYED_CLASSES, NOT_A_DEFECT
from orsis.gui.widgets.parts import column, plain_tip
from orsis.gui.wording import percent
from orsis.imaging.palette import text_colour
from orsis.model.classes import SOUND
from orsis.model.defect import Decision
from orsis.model.wording import counted


class Choice(QAbstractButton):
    """A key cap in the class's colour, the name, how many samples it has, and how well this object fits it."""

    def __init__(self) -> None:
        super().__init__()
        self.class_name, self.key, self.colour, self.count = "", "", QColor(), 0
        self.confidence: float | None = None
        self.suggested = False
        self.setFixedHeight(36)
        self.setFocusPolicy(Qt.FocusPolicy.TabFocus)
        self.setAttribute(Qt.WidgetAttribute.WA_Hover)

    def paintEvent(self, event: QPaintEvent) -> None:
        colours, area = theme.current(), QRectF(self.rect()).adjusted(0.5, 0.5, -0.5, -0.5)
        ground = colours.hover if self.underMouse() else colours.accent_ground if self.suggested else colours.raised
        with QPainter(self) as painter:
            painter.setRenderHint(QPainter.RenderHint.Antialiasing)
            painter.setOpacity(1 if self.isEnabled() else 0.5)
            painter.setPen(QColor(colours.text if self.hasFocus() else colours.accent if self.suggested else ground))
            painter.setBrush(QColor(ground))
            painter.drawRoundedRect(area, 6, 6)
            cap = QRectF(7, 7, 22, 22)
            painter.setPen(Qt.PenStyle.NoPen)
            painter.setBrush(self.colour)
            painter.drawRoundedRect(cap, 5, 5)
            right = Qt.AlignmentFlag.AlignVCenter | Qt.AlignmentFlag.AlignRight
            painter.setPen(QColor(colours.muted))
            painter.drawText(area.adjusted(0, 0, -10, 0), right, str(self.count))
            painter.setPen(QColor(colours.text))
            if self.confidence is not None and self.confidence >= 0.005:
                painter.drawText(area.adjusted(0, 0, -58, 0), right, percent(self.confidence))
            name = self.fontMetrics().elidedText(
                self.accessibleName(), Qt.TextElideMode.ElideMiddle, self.width() - 140
            )
            painter.drawText(area.adjusted(38, 0, 0, 0), Qt.AlignmentFlag.AlignVCenter, name)
            font = painter.font()
            font.setBold(True)
            painter.setFont(font)
            painter.setPen(QColor(text_colour(self.colour.name())))
            painter.drawText(cap, Qt.AlignmentFlag.AlignCenter, self.key)


class Choices(QWidget):
    chosen = Signal(str)

    def __init__(self, knowledge: OpenKnowledge) -> None:
        super().__init__()
        self._knowledge = knowledge
        self._buttons: list[Choice] = []
        self._column = column(gap=4)
        self.setLayout(self._column)

    def class_with_key(self, key: str) -> str | None:
        return next(
            (each.class_name for each in self._buttons if key and each.key == key and not each.isHidden()), None
        )

    def show_choices(self, suggestion: Decision | None) -> None:
        base = self._knowledge.base
        names = (*base.defect_classes, SOUND)
        confidences: Mapping[str, float] = suggestion.confidences if suggestion else {}
        while len(self._buttons) < len(names):
            button = Choice()
            button.clicked.connect(lambda _=False, button=button: self.chosen.emit(button.class_name))
            self._buttons.append(button)
            self._column.addWidget(button)
        for place, button in enumerate(self._buttons):
            button.setVisible(place < len(names))
            if place < len(names):
                button.class_name = name = names[place]
                button.key = "0" if name == SOUND else str(place + 1) if place < KEYED_CLASSES else ""
                button.colour, button.count = self._knowledge.colour(name), base.counts.get(name, 0)
                button.confidence = confidences.get(name)
                button.suggested = suggestion is not None and suggestion.class_name == name
                button.setAccessibleName(NOT_A_DEFECT if name == SOUND else name)
                button.setToolTip(plain_tip(f"{name}: {counted(button.count, 'sample')} taught"))
                button.update()
