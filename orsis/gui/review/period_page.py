"""The period report: yield, the commonest defects, and defects a km² by day, shift and product."""

import re
from collections.abc import Callable, Sequence
from datetime import date, time
from functools import partial
from pathlib import Path

import numpy as np
import pyqtgraph as pg
from PySide6.QtCore import Qt, QTimer

from orsis.gui import dialogs, theme
from orsis.gui.context import AppContext
from orsis.gui.review.files import save_as
from orsis.gui.review.open_coil import class_colours
from orsis.gui.review.parts import TYPING_MS, PeriodChooser, TextField, stretched
from orsis.gui.widgets.image_view import keyed
from orsis.gui.widgets.parts import STRETCH, Banner, Button, Label, Page, Segments, card, column, row
from orsis.gui.widgets.plot import Plot
from orsis.gui.widgets.table import Column, Table
from orsis.gui.wording import figure, percent
from orsis.model.errors import OrsisError
from orsis.model.progress import Progress
from orsis.model.wording import counted
from orsis.records.analysis.trends import SHIFTS, Period, Tally, period_report
from orsis.records.db.archive import Archive
from orsis.records.report import wording
from orsis.records.report.period import write_period_csv, write_period_pdf

PARETO_CLASSES = 10  # the rest share one bar
_AXIS_LABELS = 7
_GROUPS = ("Day", "Shift", "Product")
_FIGURES = ("Coils", "Yield", "Held", "Rejected", "Undecided", "Released against the rules", "Defects a km²")


def _rate(tally: Tally) -> str:
    return "–" if tally.per_km2 is None else figure(tally.per_km2)


def _starts(text: str) -> Sequence[time]:
    found = [re.fullmatch(r"([01]?\d|2[0-3])(?:[:.]([0-5]\d))?", word) for word in re.findall(r"[^\s,;]+", text)]
    if not all(found):
        raise OrsisError(f"{text!r} is no list of times; write them as 06:00, 14:00, 22:00")
    return [time(int(start[1]), int(start[2] or 0)) for start in found if start] or SHIFTS


def _count(title: str, count: Callable[[Tally], int]) -> Column[Tally]:
    return Column(title, count, lambda tally: f"{count(tally):,}", 88, True)


class PeriodPage(Page):
    def __init__(self, context: AppContext, archive: Callable[[], Archive | None], back: Callable[[], object]) -> None:
        super().__init__()
        self._context, self._archive = context, archive
        self.period: Period | None = None
        self.when, self.banner = PeriodChooser("Last 30 days"), Banner()
        self.text = TextField("Only", "Only this customer, product or line")
        self.shifts = TextField("Shifts begin")
        self.shifts.setText(context.preferences.text("shifts", ", ".join(f"{start:%H:%M}" for start in SHIFTS)))
        self.shifts.setFixedWidth(170)
        self.figures = {title: Label("–", "figure") for title in _FIGURES}
        self.pareto, self.rates, self.table = Plot(), Plot(), Table()
        self.group = Segments(*map(Button, _GROUPS))
        self._exports = (
            Button("CSV", partial(self._export, "csv"), icon="export"),
            Button("PDF report", partial(self._export, "pdf"), icon="report"),
        )
        back_button = keyed(Button("", back, icon="back", role="flat", tip="All coils (Alt+←)"), "Alt+Left")
        bar = row(
            back_button,
            Label("Period report", "title"),
            12,
            self.when,
            self.text,
            Label("Shifts begin", "muted"),
            self.shifts,
            *self._exports,
            grow=self.text,
        )
        tiles = row(*(card(value, Label(title, "muted"), gap=0, margin=10) for title, value in self.figures.items()))
        heading = row(Label("Defects a km² by", "heading"), self.group, STRETCH)
        pareto_title = Label("Defects by class, and their running share", "heading")
        pareto = card(pareto_title, self.pareto, gap=2, grow=self.pareto)
        charts = stretched(row(pareto, card(heading, self.rates, gap=2, grow=self.rates)), 2, 3)
        self.setLayout(stretched(column(bar, self.banner, tiles, charts, card(self.table, margin=8)), 0, 0, 0, 3, 2))

        typing = QTimer(self, singleShot=True, interval=TYPING_MS)
        typing.timeout.connect(self.outdate)
        self.text.textChanged.connect(lambda: typing.start())
        self.shifts.editingFinished.connect(self.outdate)
        self.when.changed.connect(self.outdate)
        self.group.chosen.connect(self._show_groups)

    def refresh(self) -> None:
        if archive := self._archive():
            chosen, shifts = (*self.when.span, self.text.text()), self.shifts.text()
            self._context.preferences.setValue("shifts", shifts)
            for button in self._exports:
                button.setEnabled(False)
            self._context.tasks.run(
                lambda _: period_report(archive, *chosen, _starts(shifts)),
                self._show,
                title="Counting",
                key="period",
                failed=lambda error: self.banner.say(dialogs.sentence(str(error)), "danger"),
            )

    def _show(self, period: Period) -> None:
        self.period, total = period, period.total
        counts = (total.held, total.rejected, total.undecided, total.overruled)
        texts = (f"{total.coils:,}", percent(total.yield_fraction), *(f"{count:,}" for count in counts), _rate(total))
        for label, text in zip(self.figures.values(), texts, strict=True):
            label.setText(text)
        self.banner.say(f"Synthetic strip: {counted(period.synthetic, 'coil')}." if period.synthetic else "")
        for button in self._exports:
            button.setEnabled(total.coils > 0)
        self._draw_pareto(period)
        self._show_groups()

    def _draw_pareto(self, period: Period) -> None:
        ranked, colours = period.commonest(PARETO_CLASSES), theme.current()
        by_class = class_colours(self._context, sorted(period.pareto))
        counts, places = np.array([count for _, count in ranked], float), np.arange(len(ranked))
        shares = np.cumsum(counts) / max(counts.sum(), 1)
        self.pareto.clear()
        self.pareto.invertY(True)
        for place, (name, count) in enumerate(ranked):
            brush = by_class.get(name, colours.muted)
            self.pareto.addItem(
                pg.BarGraphItem(x0=[0], y=[place], width=count, height=0.7, brush=brush, pen=pg.mkPen(None))
            )
            label = pg.TextItem(f"{count:,} · {percent(shares[place])}", colours.text, anchor=(0, 0.5))
            label.setPos(count, place)
            self.pareto.addItem(label)
        self.pareto.getAxis("left").setTicks(
            [[(place, name[:24]) for place, (name, _) in zip(places, ranked, strict=True)]]
        )
        self.pareto.setRange(
            xRange=(0, 1.4 * counts.max(initial=4)), yRange=(-0.6, max(len(ranked), 5) - 0.4), padding=0
        )

    def _show_groups(self) -> None:
        if (period := self.period) is None:
            return
        tallies, by_day = (period.by_day, period.by_shift, period.by_product)[self.group.index], self.group.index == 0

        def published(tally: Tally) -> str:
            return "; ".join(f"{one.what} by {one.who}" for one in period.publishes_on(tally.name)) if by_day else ""

        self.table.show_rows([])
        self.table.show_columns(
            [
                Column(_GROUPS[self.group.index], lambda one: one.name, width_px=160),
                _count("Coils", lambda one: one.coils),
                Column("Yield", lambda one: one.yield_fraction or 0, lambda one: percent(one.yield_fraction), 80, True),
                _count("Held", lambda one: one.held),
                _count("Rejected", lambda one: one.rejected),
                _count("Undecided", lambda one: one.undecided),
                _count("Overruled", lambda one: one.overruled),
                _count("Defects", lambda one: one.defects),
                _count("Dismissed", lambda one: one.dismissed),
                Column("Defects a km²", lambda one: one.per_km2 or 0, _rate, 120, True),
                Column("Published" if by_day else "", published),
            ]
        )
        self.table.show_rows(tallies, "No coil was begun in this period.")
        self._draw_rates(period, tallies, by_day)

    def _draw_rates(self, period: Period, tallies: Sequence[Tally], by_day: bool) -> None:
        """Days lie on a calendar, so that a stop shows as one, and a publish on such a day still has its place."""
        colours = theme.current()
        places = [date.fromisoformat(one.name).toordinal() if by_day else n for n, one in enumerate(tallies)]
        rates = [one.per_km2 or 0 for one in tallies]
        self.rates.clear()
        if tallies:
            self.rates.addItem(
                pg.BarGraphItem(x=places, height=rates, width=0.7, brush=colours.accent, pen=pg.mkPen(None))
            )
        marks = []
        for publish in period.publishes if by_day else ():
            at = publish.at.astimezone()
            marks.append(at.toordinal() - 0.5 + at.hour / 24)
            line = pg.InfiniteLine(marks[-1], pen=pg.mkPen(colours.warning, width=2, style=Qt.PenStyle.DashLine))
            line.setToolTip(f"Published {wording.moment(publish.at)}")
            self.rates.addItem(line)
        first, last = min(places + marks, default=0), max(places + marks, default=0)
        self.rates.setRange(
            xRange=(first - 0.6, max(last, first + 2) + 0.6), yRange=(0, 1.08 * max(*rates, 1, 1)), padding=0
        )
        every = max(round(last - first) // _AXIS_LABELS + 1, 1)
        names = [(place, one.name[:18]) for place, one in zip(places, tallies, strict=True)]
        if by_day and tallies:
            names = [(day, date.fromordinal(day).isoformat()) for day in range(places[0], places[-1] + 1)]
        self.rates.getAxis("bottom").setTicks([names[::every]])
        self.rates.name_axes("A dashed line is a publish" if marks else "", "")

    def _export(self, suffix: str) -> None:
        period = self.period
        assert period

        def write(path: Path, progress: Progress) -> None:
            (write_period_pdf if suffix == "pdf" else write_period_csv)(period, path)

        days = dict.fromkeys((period.by_day[0].name, period.by_day[-1].name))
        save_as(self._context, f"period_{'_to_'.join(days)}.{suffix}", write)
