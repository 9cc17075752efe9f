"""Repeating and running defects, the rolls that fit them, and whether they grow."""

from collections.abc import Sequence

import numpy as np
import pyqtgraph as pg
from PySide6.QtCore import Qt

from orsis.gui import dialogs, theme
from orsis.gui.review.files import ROLLS, FileButton
from orsis.gui.review.open_coil import Focus, OpenCoil
from orsis.gui.review.parts import stretched
from orsis.gui.review.record_tabs import CoilTab
from orsis.gui.widgets.fields import Chooser
from orsis.gui.widgets.parts import STRETCH, Button, ElidedLabel, Label, Segments, column, holding, row, set_tone
from orsis.gui.widgets.plot import Plot
from orsis.gui.widgets.table import Column, Table
from orsis.gui.wording import percent
from orsis.model.errors import OrsisError
from orsis.model.progress import Progress
from orsis.records.analysis.growth import Growth, growth_along, growth_over_coils
from orsis.records.analysis.repeats import Repeat, find_repeats, rolls_text
from orsis.records.analysis.rolls import read_rolls
from orsis.records.report import wording

EARLIER_COILS = 12  # with this one; about a shift, and more than a work roll's campaign
_OVER_COILS = "growth over coils"


def _period(growth: Growth) -> float:
    return growth.subject.period if isinstance(growth.subject, Repeat) else 0


class RepeatsTab(CoilTab):
    def __init__(self, coil: OpenCoil) -> None:
        super().__init__(coil)
        self.growth: Growth | None = None  # the one that is drawn
        self._rolls_known = False
        self.table, self.plot = Table(sortable=False), Plot()
        self.rolls, self.fits = FileButton(coil.context, ROLLS, self.outdate), Label(wrap=True)
        self._marks = Button("Show its marks", self._show_marks, icon="image")
        self.span, self.measure = Segments(Button("This coil"), Button("Over coils")), Chooser("Measure")
        self.change = ElidedLabel()
        left = column(self.table, self.fits, row(self.rolls, STRETCH, self._marks), grow=self.table)
        self._right = holding(
            column(row(self.span, self.measure, grow=self.measure), self.plot, self.change, gap=2, grow=self.plot)
        )
        self.setLayout(stretched(row(left, self._right, gap=16), 6, 5))
        self.table.chosen.connect(self._choose)
        self.table.opened.connect(self._show_marks)
        self.span.chosen.connect(self._choose)
        self.measure.activated.connect(self._draw)

    def refresh(self) -> None:
        archive, coil_map = self.coil.archive, self.coil.map
        path = self.rolls.path_for(coil_map.coil)

        def find(progress: Progress) -> tuple[list[Growth], str]:
            try:
                rolls, problem = read_rolls(path) if path else (), ""
            except OrsisError as error:  # the repeats are worth seeing without their rolls
                rolls, problem = (), dialogs.sentence(str(error))
            return growth_along(archive, coil_map, find_repeats(coil_map, rolls)), problem

        def show(found: tuple[list[Growth], str]) -> None:
            growths, self._problem = found
            self._rolls_known = path is not None and coil_map.coil.scale is not None
            self._list(growths, "No repeating or running defect on this coil.")

        self._problem = ""
        self._list([], "Searching…")
        self.context.tasks.run(find, show, key="repeats")

    def _list(self, growths: Sequence[Growth], placeholder: str) -> None:
        unit, colours = self.coil.map.across_unit, self.coil.colours
        self.table.show_rows([])
        self.table.show_columns(
            [
                Column(
                    "Class", lambda one: one.subject.class_name, colour=lambda one: colours.get(one.subject.class_name)
                ),
                Column("Side", lambda one: one.side, width_px=66),
                Column(
                    "Every", _period, lambda one: f"{_period(one):,.0f} {unit}" if _period(one) else "running", 92, True
                ),
                Column("Across", lambda one: one.across, lambda one: f"{one.across:,.0f} {unit}", 88, True),
                Column("Marks", lambda one: f"{len(one.subject.numbers):,}" if _period(one) else "", None, 62, True),
                Column("", lambda one: "Grows" if one.grows else "", width_px=62, tone=lambda one: "danger"),
            ]
        )
        self.table.show_rows(growths, placeholder)
        self.table.select(next(iter(growths), None))
        self._choose()

    def _choose(self) -> None:
        growth: Growth | None = self.table.selected
        self.context.tasks.cancel(_OVER_COILS)
        self._marks.setEnabled(growth is not None)
        self._right.setVisible(growth is not None)
        self.fits.setText(self._problem or (self._about(growth) if growth else ""))
        set_tone(self.fits, "danger" if self._problem else "")
        if growth is None or self.span.index == 0:
            self._show_growth(growth)
            return
        archive, coil = self.coil.archive, self.coil.map.coil

        def follow(progress: Progress) -> Growth:
            return growth_over_coils(archive, [growth.subject], coil, EARLIER_COILS)[0]

        self._show_growth(None)
        self.change.setText("Reading the earlier coils…")
        self.context.tasks.run(follow, self._show_growth, title="Reading the earlier coils", key=_OVER_COILS)

    def _about(self, growth: Growth) -> str:
        coil_map, subject = self.coil.map, growth.subject
        span = f"From {subject.start:,.0f} to {subject.end:,.0f} {coil_map.along_unit}"
        if not isinstance(subject, Repeat):
            return f"{span}."
        fits = f"Rolls that fit: {rolls_text(subject.rolls) or 'none of those listed'}."
        lacking = (
            "Choose the list of rolls to see which fit."
            if coil_map.coil.scale
            else "Without a scale, no roll can be named."
        )
        seen = f"seen on {percent(min(subject.found_share, 1))} of the turns"
        return f"{span}, {seen}.\n{fits if self._rolls_known else lacking}"

    def _show_growth(self, growth: Growth | None) -> None:
        self.growth, chosen = growth, self.measure.currentData()
        if growth:
            self.measure.clear()
            for name, series in growth.series.items():
                self.measure.addItem(name[:1].upper() + name[1:] + (": grows" if series.grows else ""), name)
            self.measure.setCurrentIndex(max(self.measure.findData(chosen), 0))
        self._draw()

    def _draw(self) -> None:
        self.plot.clear()
        self.change.setText("")
        growth, coil_map, colours = self.growth, self.coil.map, theme.current()
        if growth is None or (series := growth.series.get(self.measure.currentData())) is None:
            return
        known = np.isfinite(series.values)
        along, colour = growth.along[known], self.coil.colours.get(growth.subject.class_name, colours.accent)
        self.plot.plot(
            along, series.values[known], pen=None, symbol="o", symbolSize=6, symbolBrush=colour, symbolPen=None
        )
        if len(along) > 1:
            ends = sorted((along.min(), along.max()), reverse=coil_map.from_tail and not growth.coils)
            pen = pg.mkPen(colours.danger if series.grows else colours.muted, width=2, style=Qt.PenStyle.DashLine)
            self.plot.plot(ends, [series.first, series.last], pen=pen)
        names = [(place, coil.name[-15:]) for place, coil in enumerate(growth.coils) if known[place]]
        self.plot.getAxis("bottom").setTicks([names[:1] + names[1:][-1:]] if names else None)
        self.plot.name_axes("" if names else f"{coil_map.along_unit} from the {coil_map.origin}", series.unit)
        self.plot.autoRange(padding=0.2 if names else 0.04)
        span = f"over {len(along)} of {len(growth.coils)} coils" if names else "from head to tail"
        self.change.setText(f"{'Grows' if series.grows else 'No growth'} {span}: {wording.change(series)}")
        set_tone(self.change, "danger" if series.grows else "")

    def _show_marks(self) -> None:
        growth = self.table.selected
        self.coil.focus_on(Focus(growth.title, growth.subject.numbers))
