"""A table's heading in which class names slant, so that they can be read over narrow columns."""

import math
from collections.abc import Mapping

from PySide6.QtCore import QRectF, QSize, Qt
from PySide6.QtGui import QColor, QFontMetrics, QPainter, QPaintEvent
from PySide6.QtWidgets import QHeaderView, QTableView

from orsis.gui import theme

_SLANT_DEGREES = 35
_LONGEST_NAME_PX = 150


class Heading(QHeaderView):
    def __init__(self, table: QTableView) -> None:
        super().__init__(Qt.Orientation.Horizontal, table)
        self._slanted: Mapping[int, tuple[str, QColor]] = {}
        self.setMinimumSectionSize(30)

    def slant(self, titles: Mapping[int, tuple[str, QColor]]) -> None:
        self._slanted = titles
        self.updateGeometry()
        self.geometriesChanged.emit()

    def sizeHint(self) -> QSize:
        size = super().sizeHint()
        if self._slanted:
            longest = max(self.fontMetrics().horizontalAdvance(title) for title, _ in self._slanted.values())
            size.setHeight(round(min(longest, _LONGEST_NAME_PX) * math.sin(math.radians(_SLANT_DEGREES))) + 30)
        return size

    def paintEvent(self, event: QPaintEvent) -> None:
        super().paintEvent(event)
        with QPainter(self.viewport()) as painter:
            painter.setRenderHint(QPainter.RenderHint.Antialiasing)
            font = painter.font()
            font.setPixelSize(12)
            painter.setFont(font)
            painter.setPen(QColor(theme.current().muted))
            for section, (title, colour) in self._slanted.items():
                left, width = self.sectionViewportPosition(section), self.sectionSize(section)
                painter.fillRect(QRectF(left + 3, self.height() - 5, width - 6, 3), colour)
                painter.save()
                painter.translate(left + width / 2, self.height() - 11)
                painter.rotate(_SLANT_DEGREES)
                text = QFontMetrics(font).elidedText(title, Qt.TextElideMode.ElideMiddle, _LONGEST_NAME_PX)
                painter.drawText(-QFontMetrics(font).horizontalAdvance(text), 0, text)
                painter.restore()
