"""The period report: in words, as a PDF and as a spreadsheet."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import asdict, fields
from datetime import date, datetime, time
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from orsis.files.csv import write_csv
from orsis.model.wording import counted
from orsis.records.analysis.trends import Period, Tally
from orsis.records.report.wording import Listing, moment

if TYPE_CHECKING:  # reportlab is slow to load, and only the PDF needs it
    from reportlab.platypus import Flowable

PARETO_BARS = 10

CSV_HEADER = ("group", *(part.name for part in fields(Tally)), "fraction", "cumulative_fraction", "time", "who")


def span(period: Period) -> str:
    days = [day.name for day in period.by_day] or [""]
    since = moment(period.since)[:-3].removesuffix(" 00:00") if period.since else days[0]
    until = f"before {moment(period.until)[:-3].removesuffix(' 00:00')}" if period.until else days[-1]
    return (" to ".join(filter(None, (since, until))) or "All coils") + (
        period.text and f", coils with “{period.text}”"
    )


def listings(period: Period) -> dict[str, Listing]:
    """The report's tables, by their titles."""
    classes = [
        (name, f"{count:,}", f"{share:.1%}", f"{so_far:.1%}")
        for name, count, share, so_far in _pareto(period.pareto.items())
    ]
    marked = [day.name + " ▼" * bool(period.publishes_on(day.name)) for day in period.by_day]
    days = _tallies("day", period.by_day)
    return {
        "All coils": _tallies("", [period.total]),
        "Defects by class": Listing(("class", "defects", "share", "running total"), classes),
        "By day": Listing(days.header, [(name, *row[1:]) for name, row in zip(marked, days.rows, strict=True)]),
        "By shift": _tallies("shift", period.by_shift),
        "By product": _tallies("product", period.by_product),
        "Knowledge bases published (▼)": Listing(
            ("time", "by", "knowledge base"), [(moment(one.at), one.who, one.what) for one in period.publishes]
        ),
    }


def write_period_csv(period: Period, path: Path) -> None:
    groups = {"all": [period.total], "day": period.by_day, "shift": period.by_shift, "product": period.by_product}
    rows = [{"group": group, **asdict(tally)} for group, tallies in groups.items() for tally in tallies]
    rows += [
        {"group": "class", "name": name, "defects": count, "fraction": share, "cumulative_fraction": so_far}
        for name, count, share, so_far in _pareto(period.pareto.items())
    ]
    rows += [
        {"group": "publish", "name": one.what, "time": one.at.isoformat(timespec="seconds"), "who": one.who}
        for one in period.publishes
    ]
    cells = (map(row.get, CSV_HEADER) for row in rows)
    write_csv(
        path, CSV_HEADER, ([round(cell, 6) if isinstance(cell, float) else cell for cell in row] for row in cells)
    )


def write_period_pdf(period: Period, path: Path, template: Path | None = None) -> None:
    """The template gives the company, logo, footer and paper."""
    from reportlab.platypus import CondPageBreak

    from orsis.records.report import drawings
    from orsis.records.report.document import read_template, write_pdf
    from orsis.records.report.text import facts, heading, paragraph, remark, table

    layout, total = read_template(template), period.total
    width, tables = layout.width, listings(period)
    summary = {
        "Coils": f"{total.coils:,}" + (f", of which {period.synthetic:,} synthetic" if period.synthetic else ""),
        "Yield": _percent(total.yield_fraction),
        "Released": f"{total.released:,}" + (f", of which {total.overruled:,} overruled" * bool(total.overruled)),
        "Not released": f"{total.held:,} held, {total.rejected:,} rejected, {total.undecided:,} undecided",
        "Surface": f"{_area(total)} km²",
        "Defects": f"{total.defects:,}",
        "Defects a km²": _rate(total),
        "Dismissed": f"{total.dismissed:,}",
    }
    first = [heading("Summary"), facts(list(summary.items()), width)]
    first.append(remark("Yield is the released share of all coils. Surface counts each side that was inspected."))
    if ranked := list(_pareto(period.commonest(PARETO_BARS))):
        rows = [(name, count, f"{count:,} ({share:.0%}; in all {so_far:.0%})") for name, count, share, so_far in ranked]
        first += [heading("Defects by class"), drawings.bars(rows, width, running_total=True)]
        first.append(remark("The pale bars are the running total."))
    if total.coils:
        first += [heading("By day"), *_day_charts(period, width)]
        first += [heading("Defects a km² by shift"), drawings.bars(_rates(period.by_shift), width)]
        busiest = sorted(period.by_product, key=lambda tally: -tally.coils)[:6]
        first += [heading("Defects a km² of the main products"), drawings.bars(_rates(busiest), width)]
    else:
        first.append(paragraph("No coil was inspected in this period."))
    del tables["All coils"]
    rest_pages = [
        part
        for title, listing in tables.items()
        if listing.rows
        for part in (CondPageBreak(70), heading(title), *table(listing, width))
    ]
    write_pdf(path, layout, "Surface quality over a period", span(period), first, rest_pages)


def _day_charts(period: Period, width: float) -> Iterator["Flowable"]:
    from orsis.records.report.drawings import BAR_COLOUR, DARK, Axes, legend

    first = date.fromisoformat(period.by_day[0].name)
    places = [(date.fromisoformat(day.name) - first).days for day in period.by_day]
    days, midnight = places[-1] + 1, datetime.combine(first, time()).astimezone()
    published = [(one.at - midnight).total_seconds() / 86_400 for one in period.publishes]
    rates, yields = ([getattr(day, name) or 0.0 for day in period.by_day] for name in ("per_km2", "yield_fraction"))
    for title, values, top in (
        ("Defects a km²", rates, 1.1 * max(rates)),
        ("Yield, %", [100 * one for one in yields], 100),
    ):
        plot = Axes(width, 92, (0, days), (0, top), title)
        for place, value in zip(places, values, strict=True):
            plot.box((place + 0.1, place + 0.9), (0, value), BAR_COLOUR)
        for place in range(0, days, -(-days // 8)):
            x, y = plot.point(place + 0.5, 0)
            plot.text(x, y - 8, date.fromordinal(first.toordinal() + place).isoformat(), "middle")
        for day in published:
            if 0 <= day <= days:
                plot.mark_above(day)
        yield plot.drawing
    if published:
        yield legend([("▼", DARK, "a knowledge base was published")])


def _pareto(counts: Collection[tuple[str, int]]) -> Iterator[tuple[str, int, float, float]]:
    """Each class, its count, its share, and the share of all up to it."""
    total, so_far = sum(count for _, count in counts), 0
    for name, count in counts:
        so_far += count
        yield name, count, count / total, so_far / total


def _tallies(title: str, tallies: Sequence[Tally]) -> Listing:
    rows = [
        (
            one.name,
            *(f"{count:,}" for count in (one.coils, one.released, one.held, one.rejected, one.undecided)),
            _percent(one.yield_fraction),
            _area(one),
            f"{one.defects:,}",
            _rate(one),
        )
        for one in tallies
    ]
    return Listing(
        (title, "coils", "released", "held", "rejected", "undecided", "yield", "surface km²", "defects", "per km²"),
        rows,
    )


def _rates(tallies: Sequence[Tally]) -> list[tuple[str, float, str]]:
    return [(one.name, one.per_km2 or 0.0, f"{_rate(one)} ({counted(one.coils, 'coil')})") for one in tallies]


def _area(tally: Tally) -> str:
    return np.format_float_positional(tally.area_km2, 4, fractional=False, trim="-")


def _rate(tally: Tally) -> str:
    return "-" if tally.per_km2 is None else f"{tally.per_km2:,.0f}"


def _percent(fraction: float | None) -> str:
    return "-" if fraction is None else f"{fraction:.1%}"
