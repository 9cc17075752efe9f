"""Shares from 0 to 1, as labelled bars; and the key to a colour scale."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray
from PySide6.QtCore import QRectF, Qt
from PySide6.QtGui import QColor, QPainter, QPaintEvent
from PySide6.QtWidgets import QWidget

from orsis.gui import theme
from orsis.gui.widgets.raster import to_image
from orsis.gui.wording import percent

_ROW_PX = 23


class Bar(NamedTuple):
    title: str
    share: float
    colour: QColor


class Bars(QWidget):
    def __init__(self) -> None:
        super().__init__()
        self.show_bars(())

    def show_bars(self, bars: Sequence[Bar]) -> None:
        self.bars = bars
        self.setAccessibleDescription(", ".join(f"{bar.title} {percent(bar.share)}" for bar in bars))
        self.setFixedHeight(_ROW_PX * len(bars))
        self.update()

    def paintEvent(self, event: QPaintEvent) -> None:
        colours, metrics = theme.current(), self.fontMetrics()
        widest = max((metrics.horizontalAdvance(bar.title) for bar in self.bars), default=0)
        name_px = min(widest + 4, self.width() * 11 // 20)
        with QPainter(self) as painter:
            painter.setRenderHint(QPainter.RenderHint.Antialiasing)
            for place, bar in enumerate(self.bars):
                line = QRectF(0, place * _ROW_PX, self.width(), _ROW_PX)
                track = QRectF(name_px + 26, line.center().y() - 3, self.width() - name_px - 74, 6)
                painter.setPen(Qt.PenStyle.NoPen)
                painter.setBrush(QColor(colours.border))
                painter.drawRoundedRect(track, 3, 3)
                painter.setBrush(bar.colour)
                painter.drawEllipse(QRectF(1, line.center().y() - 4.5, 9, 9))
                track.setWidth(track.width() * min(max(bar.share, 0), 1))
                painter.drawRoundedRect(track, 3, 3)
                painter.setPen(QColor(colours.text))
                title = metrics.elidedText(bar.title, Qt.TextElideMode.ElideMiddle, name_px)
                painter.drawText(line.adjusted(17, 0, 0, 0), Qt.AlignmentFlag.AlignVCenter, title)
                painter.drawText(line, Qt.AlignmentFlag.AlignVCenter | Qt.AlignmentFlag.AlignRight, percent(bar.share))


def in_colour(shares: NDArray[Any]) -> NDArray[np.uint8]:
    """Values from 0 to 1, `[row, column]`, as RGB on a scale that is ordered in lightness and colour-blind-safe."""
    levels = np.clip(shares * 255, 0, 255).astype(np.uint8)
    return np.ascontiguousarray(cv2.applyColorMap(levels, cv2.COLORMAP_VIRIDIS)[..., ::-1], np.uint8)


class ColourScale(QWidget):
    """The colours of `in_colour`, from 0 on the left to 1 on the right."""

    def __init__(self) -> None:
        super().__init__()
        self._ramp = to_image(in_colour(np.linspace(0, 1, 64)[np.newaxis]))
        self.setFixedSize(110, 8)

    def paintEvent(self, event: QPaintEvent) -> None:
        with QPainter(self) as painter:
            painter.drawImage(self.rect(), self._ramp)
