"""A pyqtgraph plot in the theme's colours."""

import html

import pyqtgraph as pg
from PySide6.QtCore import QSize
from PySide6.QtGui import QFont

from orsis.gui import theme


class Plot(pg.PlotWidget):
    """It stays still under the mouse unless `movable`. Whoever draws in it redraws when the theme changes."""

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
