"""Every class's membership function for one feature: the paper's Figures 5 to 7."""

import math

import numpy as np
import pyqtgraph as pg
from PySide6.QtCore import Qt
from PySide6.QtGui import QColor

from orsis.features.names import describe
from orsis.gui import theme
from orsis.gui.open_knowledge import OpenKnowledge
from orsis.gui.widgets.bars import Bar
from orsis.gui.widgets.plot import Plot

# A curve's tails below this share of its peak are left out of the view.
_VISIBLE_HEIGHT = 0.01


class MembershipPlot(Plot):
    def show_feature(
        self, knowledge: OpenKnowledge, feature: str | None, value: float | None = None, stressed: str = ""
    ) -> list[Bar]:
        """Draw the curves, and `value` across them. Gives each class's membership at `value`, or else its peak."""
        self.clear()
        if feature is None:
            self.name_axes("", "")
            return []
        recogniser, info = knowledge.recogniser, describe(feature)
        self.name_axes(f"Value ({info.unit})" if info.unit else "Value", "Membership")
        value = value if value is not None and math.isfinite(value) else None
        bars, span = [], [] if value is None else [value]
        for name in recogniser.classes:
            values, heights = recogniser.membership_curve(name, feature)
            colour = knowledge.colour(name)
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
            dots = [{"pos": (value, bar.share), "brush": bar.colour} for bar in bars if bar.share > 0]
            self.addItem(pg.ScatterPlotItem(dots, size=8, pen=pg.mkPen(ink)))
        self.setYRange(0, 1.04, padding=0)
        if span:
            self.setXRange(min(span), max(span), padding=0.06)
        return bars
