"""Small views that several pages share: named facts, tables of words, and stacked bars."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import pyqtgraph as pg
from numpy.typing import NDArray
from PySide6.QtCore import Qt
from PySide6.QtGui import QBrush, QColor
from PySide6.QtWidgets import QFormLayout, QWidget

from orsis.gui.widgets.parts import ElidedLabel, Label, plain_tip
from orsis.gui.widgets.plot import Plot
from orsis.gui.widgets.table import Column, Table
from orsis.imaging.palette import UNINSPECTED_COLOUR
from orsis.records.analysis.defect_table import Floats, Mask
from orsis.records.report.wording import Listing


class Facts(QWidget):
    def __init__(self) -> None:
        super().__init__()
        self.shown: dict[str, str] = {}
        self._form = QFormLayout(self, horizontalSpacing=12, verticalSpacing=4)
        self._form.setContentsMargins(0, 0, 0, 0)

    def show_facts(self, facts: Sequence[tuple[str, str]]) -> None:
        """One without a text is left out."""
        self.shown = {name: text for name, text in facts if text}
        while self._form.rowCount():
            self._form.removeRow(0)
        for name, text in self.shown.items():
            label = ElidedLabel(text)
            label.setToolTip(plain_tip(text))
            self._form.addRow(Label(name, "muted"), label)


VERDICT_TONES = {"release": "good", "hold": "warning", "reject": "danger"}
_TONES = {**VERDICT_TONES, "NOBODY": "warning", "GROWS": "danger"}
_MEASURED_ROWS = 100
_PADDING_PX = 26


@dataclass(frozen=True, eq=False)
class Entry:
    place: int  # in the listing
    cells: tuple[str, ...]


def _cell(column: int, entry: Entry) -> str:
    return entry.cells[column]


def _tone(column: int, entry: Entry) -> str:
    return _TONES.get(entry.cells[column], "")


class ListingTable(Table):
    """Its rows are `Entry`s. The column titled `widest` takes the room that is left."""

    def __init__(self, name: str, widest: str, hidden: tuple[str, ...] = ()) -> None:
        super().__init__(sortable=False)
        self._widest, self._hidden = widest, hidden
        self.setAccessibleName(name)

    def show_listing(self, listing: Listing, placeholder: str) -> None:
        columns = []
        for place, title in enumerate(listing.header):
            cells = [cells[place] for cells in listing.rows[:_MEASURED_ROWS] + listing.rows[-1:]]
            shown = title[:1].upper() + title[1:]
            width_px = max(map(self.fontMetrics().horizontalAdvance, (shown, *cells))) + _PADDING_PX
            numeric = bool(cells) and all(set(cell) <= set("0123456789,.%-") for cell in cells)
            if title not in self._hidden:
                width = None if title == self._widest else min(width_px, 260)
                columns.append(Column(shown, partial(_cell, place), None, width, numeric, tone=partial(_tone, place)))
        self.show_rows([])
        self.show_columns(columns)
        self.show_rows([Entry(*each) for each in enumerate(listing.rows)], placeholder)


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
