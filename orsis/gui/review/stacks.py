"""Counts by class as stacked bars."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pyqtgraph as pg
from numpy.typing import NDArray
from PySide6.QtCore import Qt
from PySide6.QtGui import QBrush, QColor

from orsis.gui.widgets.plot import Plot
from orsis.imaging.palette import UNINSPECTED_COLOUR
from orsis.records.analysis.defect_table import Floats, Mask

_FILL = 0.84  # of a bin's width


def draw_stacks(
    plot: Plot, edges: Floats, counts: Mapping[str, NDArray[Any]], colours: Mapping[str, QColor], unsure: Mask
) -> None:
    """Replace what is in `plot`, and hatch the `unsure` bins: a low bar there says nothing."""
    plot.clear()
    middles, below = (edges[1:] + edges[:-1]) / 2, np.zeros(len(edges) - 1)
    for name, values in counts.items():
        heights = np.nan_to_num(values)
        if (some := heights > 0).any():
            bars = {
                "x": middles[some],
                "y0": below[some],
                "height": heights[some],
                "width": _FILL * np.diff(edges)[some],
            }
            plot.addItem(pg.BarGraphItem(**bars, brush=colours[name], pen=pg.mkPen(None)))
        below = below + heights
    top = max(float(below.max(initial=0)) * 1.05, 5)
    plot.setRange(xRange=(edges[0], edges[-1]), yRange=(0, top), padding=0)
    if unsure.any():
        look = {"brush": QBrush(QColor(UNINSPECTED_COLOUR), Qt.BrushStyle.BDiagPattern), "pen": pg.mkPen(None)}
        plot.addItem(pg.BarGraphItem(x0=edges[:-1][unsure], x1=edges[1:][unsure], height=top, **look))
