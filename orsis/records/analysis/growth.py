"""Whether a repeating or running defect grows, in size or in structure: step 4 of the paper's Section VI."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import timedelta

import numpy as np

from orsis.records.analysis.repeats import MAX_MARK_LENGTH_MM, Repeat, find_repeats
from orsis.records.coil_map import CoilMap
from orsis.records.db.archive import Archive, CoilQuery
from orsis.records.defect_table import DefectTable, Floats
from orsis.records.types import Coil

STRUCTURE = {
    "structure": "structure γ",
    "spectral_dimension": "fractal dimension",
    "boundary_dimension": "boundary dimension",
    "lacunarity": "lacunarity",
}
"""The features that describe a defect's structure, and their titles."""

SIGNIFICANCE = 0.01
"""Of Kendall's test for a trend. Five coils in a rising row just reach it."""

MIN_CHANGE = 0.1
"""A surer but smaller change, as a share of the typical value, is not worth a roll change."""

SAME_PLACE_MM, SAME_PERIOD_FRACTION = 25.0, 0.03
"""From coil to coil the strip runs off centre by a little, and its reduction differs."""

MAX_MARKS = 200
"""Of a long sequence, this many evenly chosen marks tell the trend."""

MAX_RUNNING = 20


@dataclass(frozen=True)
class Running:
    """A defect that runs along the strip, in one segment or many."""

    side: str
    class_name: str
    across: float
    from_centre: float
    start: float
    end: float
    numbers: tuple[int, ...]


@dataclass(frozen=True)
class Series:
    values: Floats  # NaN where it was not measured
    unit: str
    first: float  # the ends of a robust line through the values
    last: float
    grows: bool


@dataclass(frozen=True)
class Growth:
    subject: Repeat | Running
    title: str
    side: str
    across: float
    along: Floats  # positions on the map or, over coils, places in `coils`
    series: Mapping[str, Series]  # size first
    coils: tuple[Coil, ...] = ()  # oldest first

    @property
    def grows(self) -> bool:
        return any(series.grows for series in self.series.values())


def find_running(coil_map: CoilMap) -> list[Running]:
    """The longest first."""
    table = coil_map.undismissed
    whole = table.whole()
    long = whole.take(whole.length > MAX_MARK_LENGTH_MM)
    return [
        Running(
            long.side_at(row),
            long.class_at(row),
            float(long.centre[row]),
            float(long.centre[row] - long.strip_width[row] / 2),
            float(long.start[row]),
            float(long.end[row]),
            tuple(table.number[table.identity == long.identity[row]].tolist()),
        )
        for row in np.argsort(-long.length, kind="stable")[:MAX_RUNNING]
    ]


def growth_along(archive: Archive, coil_map: CoilMap, repeats: Sequence[Repeat]) -> list[Growth]:
    """Of each of `repeats`, and of the running defects that have several segments. Growth is from head to tail."""
    growths = []
    subjects: list[Repeat | Running] = [*repeats, *(one for one in find_running(coil_map) if len(one.numbers) > 1)]
    for subject in subjects:
        marks, measures = _measure(archive, coil_map, subject)
        time = -marks.middle if coil_map.from_tail else marks.middle
        series = {name: _series(time, values, unit) for name, (values, unit) in measures.items()}
        growths.append(
            Growth(subject, _title(subject, coil_map.across_unit), subject.side, subject.across, marks.middle, series)
        )
    return growths


def growth_over_coils(archive: Archive, subjects: Sequence[Repeat | Running], last: Coil, limit: int) -> list[Growth]:
    """Through that coil and those before it on its line: the median of each measure, where they have the same defect.

    Pixels are not compared with millimetres, so the coils all have a scale or all lack one.
    """
    latest = archive.search(CoilQuery(until=last.started_at + timedelta(microseconds=1), line=last.line, limit=limit))
    ordered = tuple(coil for coil in reversed(latest) if bool(coil.scale) == bool(last.scale))
    unit = "mm" if last.scale else "px"
    medians: list[dict[tuple[str, str], Floats]] = [{} for _ in subjects]
    for place, coil in enumerate(ordered):
        coil_map = archive.open(coil)
        present: list[Repeat | Running] = [*find_repeats(coil_map), *find_running(coil_map)]
        for subject, found in zip(subjects, medians, strict=True):
            if alike := [other for other in present if _is_same(subject, other)]:
                same = min(alike, key=lambda other: abs(other.from_centre - subject.from_centre))
                for name, (values, its_unit) in _measure(archive, coil_map, same)[1].items():
                    found.setdefault((name, its_unit), np.full(len(ordered), np.nan))[place] = np.nanmedian(values)
    places = np.arange(len(ordered), dtype=float)
    return [
        Growth(
            subject,
            _title(subject, unit),
            subject.side,
            subject.across,
            places,
            {name: _series(places, values, its_unit) for (name, its_unit), values in found.items()},
            ordered,
        )
        for subject, found in zip(subjects, medians, strict=True)
    ]


def _title(subject: Repeat | Running, unit: str) -> str:
    how = f"every {subject.period:.0f} {unit}" if isinstance(subject, Repeat) else "running"
    return f"{subject.class_name}, {how}, {subject.side}, {subject.across:.0f} {unit} from the operator edge"


def _is_same(subject: Repeat | Running, other: Repeat | Running) -> bool:
    if subject.side != other.side or abs(subject.from_centre - other.from_centre) > SAME_PLACE_MM:
        return False
    if isinstance(subject, Repeat) and isinstance(other, Repeat):
        return abs(subject.period - other.period) <= SAME_PERIOD_FRACTION * subject.period
    return type(subject) is type(other)


def _measure(
    archive: Archive, coil_map: CoilMap, subject: Repeat | Running
) -> tuple[DefectTable, dict[str, tuple[Floats, str]]]:
    table, unit = coil_map.defects, coil_map.across_unit
    rows = np.flatnonzero(np.isin(table.number, subject.numbers))
    marks = table.take(rows[np.linspace(0, len(rows) - 1, min(len(rows), MAX_MARKS)).astype(int)])
    if isinstance(subject, Repeat):
        measures = {"area": (marks.area, f"{unit}²"), "length": (marks.length, unit), "width": (marks.width, unit)}
    else:  # a segment's length says only where it was cut
        measures = {"mean width": (marks.area / marks.length, unit)}
    stored = archive.defects(coil_map.coil, marks.number)
    for name, title in STRUCTURE.items():
        values = np.array([one.defect.features.get(name, np.nan) for one in stored])
        if np.nan_to_num(values).any():  # a line that skips a feature leaves it out, or at zero
            measures[title] = (values, "")
    return marks, measures


def _series(time: Floats, values: Floats, unit: str) -> Series:
    from scipy import stats

    known = np.isfinite(values)
    time, measured = time[known], values[known]
    typical = float(np.median(measured)) if len(measured) else np.nan
    if len(np.unique(time)) < 2 or not np.ptp(measured):
        return Series(values, unit, typical, typical, grows=False)
    apart = np.subtract.outer(time, time)
    slope = np.median(np.subtract.outer(measured, measured)[apart > 0] / apart[apart > 0])  # Theil and Sen's
    intercept = np.median(measured - slope * time)
    first, last = float(intercept + slope * time.min()), float(intercept + slope * time.max())
    rises = last - first > MIN_CHANGE * abs(typical)
    grows = rises and len(time) > 2 and stats.kendalltau(time, measured, alternative="greater").pvalue < SIGNIFICANCE
    return Series(values, unit, first, last, bool(grows))
