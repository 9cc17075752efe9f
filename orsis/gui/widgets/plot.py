"""Plots in the theme's colours: curves, bars, colour scales and membership functions."""

import html
import math
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import cv2
import numpy as np
import pyqtgraph as pg
from numpy.typing import NDArray
from PySide6.QtCore import QRectF, QSize, Qt
from PySide6.QtGui import QColor, QFont, QPainter, QPaintEvent
from PySide6.QtWidgets import QWidget

from orsis.features.names import describe
from orsis.gui import theme
from orsis.gui.widgets.raster import to_image
from orsis.gui.wording import percent
from orsis.knowledge.recogniser import Recogniser


class Plot(pg.PlotWidget):
    """A plot in the theme's colours, fixed unless `movable`. Its owner redraws the contents when the theme changes."""

    def __init__(self, movable: bool = False) -> None:
        super().__init__(enableMenu=False)
        self.setMouseEnabled(movable, movable)
        self.hideButtons()
        self.getPlotItem().setContentsMargins(4, 8, 8, 6)
        self.setAntialiasing(True)
        self.setMinimumSize(160, 120)
        self._titles = ("", "")
        font = QFont(self.font())
        font.setPixelSize(11)
        for side in ("left", "bottom"):
            axis = self.getAxis(side)
            axis.setStyle(tickFont=font, maxTickLevel=0, tickLength=4)
            axis.enableAutoSIPrefix(False)
        self.restyle()

    def sizeHint(self) -> QSize:
        return QSize(320, 220)

    def name_axes(self, bottom: str, left: str) -> None:
        self._titles = (bottom, left)
        self.restyle()

    def restyle(self) -> None:
        colours = theme.current()
        self.setBackground(colours.panel)
        for side, title in zip(("bottom", "left"), self._titles, strict=True):
            axis = self.getAxis(side)
            axis.setPen(colours.disabled)
            axis.setTextPen(colours.muted)
            axis.setLabel(html.escape(title) or None, color=colours.muted, **{"font-size": "12px"})


_ROW_PX = 23


class Bar(NamedTuple):
    title: str
    fraction: float
    colour: QColor


class Bars(QWidget):
    def __init__(self) -> None:
        super().__init__()
        self.show_bars(())

    def show_bars(self, bars: Sequence[Bar]) -> None:
        self.bars = bars
        self.setAccessibleDescription(", ".join(f"{bar.title} {percent(bar.fraction)}" for bar in bars))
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
                track.setWidth(track.width() * min(max(bar.fraction, 0), 1))
                painter.drawRoundedRect(track, 3, 3)
                painter.setPen(QColor(colours.text))
                title = metrics.elidedText(bar.title, Qt.TextElideMode.ElideMiddle, name_px)
                painter.drawText(line.adjusted(17, 0, 0, 0), Qt.AlignmentFlag.AlignVCenter, title)
                painter.drawText(
                    line, Qt.AlignmentFlag.AlignVCenter | Qt.AlignmentFlag.AlignRight, percent(bar.fraction)
                )


def to_viridis(fractions: NDArray[Any]) -> NDArray[np.uint8]:
    """Values from 0 to 1, `[row, column]`, as RGB on a scale that is ordered in lightness and colour-blind-safe."""
    levels = np.clip(fractions * 255, 0, 255).astype(np.uint8)
    return np.ascontiguousarray(cv2.applyColorMap(levels, cv2.COLORMAP_VIRIDIS)[..., ::-1], np.uint8)


class ColourScale(QWidget):
    """The colours of `to_viridis`, from 0 on the left to 1 on the right."""

    def __init__(self) -> None:
        super().__init__()
        self._ramp = to_image(to_viridis(np.linspace(0, 1, 64)[np.newaxis]))
        self.setFixedSize(110, 8)

    def paintEvent(self, event: QPaintEvent) -> None:
        with QPainter(self) as painter:
            painter.drawImage(self.rect(), self._ramp)


# A curve's tails below this fraction of its peak are left out of the view.
_VISIBLE_HEIGHT = 0.01


class MembershipPlot(Plot):
    """Every class's membership function for one feature."""

    def __init__(self, class_colour: Callable[[str], QColor]) -> None:
        super().__init__()
        self._class_colour = class_colour

    def show_feature(
        self, recogniser: Recogniser, feature: str | None, value: float | None = None, stressed: str = ""
    ) -> list[Bar]:
        """Draw the curves, and `value` across them. Gives each class's membership at `value`, or else its peak."""
        self.clear()
        if feature is None:
            self.name_axes("", "")
            return []
        info = describe(feature)
        self.name_axes(f"Value ({info.unit})" if info.unit else "Value", "Membership")
        value = value if value is not None and math.isfinite(value) else None
        bars, span = [], [] if value is None else [value]
        for name in recogniser.classes:
            values, heights = recogniser.membership_curve(name, feature)
            colour = self._class_colour(name)
            if not len(values):
                bars.append(Bar(name, 0.0, colour))
                continue
            fill = QColor(colour)
            fill.setAlpha(70 if name == stressed else 22)
            pen = pg.mkPen(theme.line_colour(colour), width=2.5 if name == stressed else 1.5)
            self.addItem(pg.PlotCurveItem(values, heights, pen=pen, fillLevel=0, brush=fill, antialias=True))
            span += values[heights >= _VISIBLE_HEIGHT * heights.max()].tolist()
            height = heights.max() if value is None else np.interp(value, values, heights, left=0, right=0)
            bars.append(Bar(name, float(height), colour))
        if value is not None:
            ink = theme.current().text
            self.addItem(pg.PlotCurveItem([value, value], [0, 1.02], pen=pg.mkPen(ink, style=Qt.PenStyle.DashLine)))
            dots = [{"pos": (value, bar.fraction), "brush": bar.colour} for bar in bars if bar.fraction > 0]
            self.addItem(pg.ScatterPlotItem(dots, size=8, pen=pg.mkPen(ink)))
        self.setYRange(0, 1.04, padding=0)
        if span:
            self.setXRange(min(span), max(span), padding=0.06)
        return bars
