"""The column of workspace buttons at the window's left."""

from collections.abc import Mapping

from PySide6.QtCore import QRectF, QSize, Qt, Signal
from PySide6.QtGui import QColor, QPainter, QPaintEvent
from PySide6.QtWidgets import QFrame, QToolButton

from orsis.gui import theme
from orsis.gui.icons import icon
from orsis.gui.widgets.parts import STRETCH, Button, column


class SidebarButton(QToolButton):
    def __init__(self, name: str, icon_name: str) -> None:
        super().__init__()
        self.badge, self._tone, self._icon_name = "", "accent", icon_name
        self.setText(name)
        self.setProperty("role", "rail")
        self.setToolButtonStyle(Qt.ToolButtonStyle.ToolButtonTextUnderIcon)
        self.setIconSize(QSize(24, 24))
        self.setFixedSize(72, 60)
        self.setCheckable(True)
        self.setAutoExclusive(True)
        self.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        self.restyle()

    def restyle(self) -> None:
        self.setIcon(icon(self._icon_name, theme.current().muted))

    def set_badge(self, text: str, tone: str) -> None:
        self.badge, self._tone = text, tone
        self.update()

    def paintEvent(self, event: QPaintEvent) -> None:
        super().paintEvent(event)
        if not self.badge:
            return
        with QPainter(self) as painter:
            font = painter.font()
            font.setPixelSize(10)
            font.setBold(True)
            painter.setFont(font)
            width = max(painter.fontMetrics().horizontalAdvance(self.badge) + 8, 16)
            place = QRectF(min(44, self.width() - width - 1), 3, width, 16)
            painter.setRenderHint(QPainter.RenderHint.Antialiasing)
            painter.setPen(Qt.PenStyle.NoPen)
            painter.setBrush(QColor(getattr(theme.current(), self._tone)))
            painter.drawRoundedRect(place, 8, 8)
            painter.setPen(QColor(theme.current().on_accent))
            painter.drawText(place, Qt.AlignmentFlag.AlignCenter, self.badge)


class Sidebar(QFrame):
    chosen = Signal(str)

    def __init__(self, icons: Mapping[str, str], foot: Button) -> None:
        super().__init__()
        self.setProperty("role", "rail")
        self.buttons = {name: SidebarButton(name, icon_name) for name, icon_name in icons.items()}
        for name, button in self.buttons.items():
            button.clicked.connect(lambda _=False, name=name: self.chosen.emit(name))
        self.setLayout(column(2, *self.buttons.values(), STRETCH, foot, gap=4, margin=5))
