"""Defects by class along one coil and from coil to coil, and a period's yield and rates."""

import statistics
from bisect import bisect_right
from collections import Counter, defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from datetime import date, datetime, time

import numpy as np

from orsis.model.classes import class_key
from orsis.model.errors import OrsisError
from orsis.records.coil_map import CoilMap
from orsis.records.db.archive import Archive, CoilQuery
from orsis.records.defect_table import DefectTable, Floats, Indices
from orsis.records.types import Action, ActionKind, Coil, Verdict, name_key

SHIFTS = (time(6), time(14), time(22))
"""When each begins, in the computer's zone."""

NO_PRODUCT = "(none)"


@dataclass(frozen=True)
class Trend:
    edges: Floats  # of the bins, in the map's unit
    counts: Mapping[str, Indices]  # a long defect counts in the bin where it starts


@dataclass(frozen=True)
class CoilTrend:
    coils: tuple[Coil, ...]  # oldest first
    counts: Mapping[str, Indices]
    per_km: Mapping[str, Floats]  # NaN for a coil whose length is unknown


def trend_along(coil_map: CoilMap, table: DefectTable | None = None, bins: int = 100) -> Trend:
    """Of `table`, a filtered part of the map's defects; by default, of all that are not dismissed."""
    whole = (coil_map.undismissed if table is None else table).whole()
    edges = np.linspace(0, coil_map.length or 1, bins + 1)
    starts = np.clip(whole.start, edges[0], edges[-1])
    return Trend(edges, {name: np.histogram(starts[whole.of_classes([name])], edges)[0] for name in whole.counts()})


def trend_over_coils(archive: Archive, coils: Sequence[Coil]) -> CoilTrend:
    ordered = tuple(sorted(coils, key=lambda coil: (coil.started_at, coil.id)))
    places = {coil.id: place for place, coil in enumerate(ordered)}
    names: dict[str, str] = {}
    counts: dict[str, Indices] = {}
    for coil_id, name, count in archive.class_counts(ordered):
        if (name := names.setdefault(class_key(name), name)) not in counts:
            counts[name] = np.zeros(len(ordered), np.int64)
        counts[name][places[coil_id]] += count
    counts = dict(sorted(counts.items(), key=lambda item: (-item[1].sum(), item[0])))
    kilometres = np.array([coil.length_m or np.nan for coil in ordered]) / 1000
    return CoilTrend(ordered, counts, {name: values / kilometres for name, values in counts.items()})


@dataclass(frozen=True)
class Tally:
    """Of some coils. Each run counts as a coil, in the day and shift in which it began."""

    name: str
    coils: int
    released: int
    held: int
    rejected: int
    undecided: int
    overruled: int  # of the released
    area_km2: float  # of surface: each side that was inspected counts
    defects: int
    dismissed: int
    yield_fraction: float | None  # released of all coils; None when none is decided
    per_km2: float | None  # of the coils whose area is known


@dataclass(frozen=True)
class Period:
    since: datetime | None
    until: datetime | None
    text: str  # the words that chose the coils
    total: Tally
    by_day: list[Tally]  # named as 2027-01-31; a day without coils is left out
    by_shift: list[Tally]
    by_product: list[Tally]
    pareto: Mapping[str, int]  # defects by class, most first
    publishes: list[Action]  # oldest first
    synthetic: int  # coils from the simulator

    def commonest(self, limit: int) -> list[tuple[str, int]]:
        """The Pareto chart's bars: classes beyond the `limit` share one."""
        ranked = list(self.pareto.items())
        if len(rest := ranked[limit:]) < 2:
            return ranked
        return [*ranked[:limit], (f"{len(rest)} other classes", sum(count for _, count in rest))]

    def publishes_on(self, day: str) -> list[Action]:
        return [one for one in self.publishes if one.at.astimezone().date() == date.fromisoformat(day)]


def period_report(
    archive: Archive,
    since: datetime | None = None,
    until: datetime | None = None,
    text: str = "",
    shifts: Sequence[time] = SHIFTS,
) -> Period:
    if since and until and since.astimezone() >= until.astimezone():
        raise OrsisError("the period must end after it begins")
    coils = archive.search(CoilQuery(text, since, until, limit=None))[::-1]
    # Release 0.1.0 kept no width for a coil without defects. Leaving such coils out would overstate the rate.
    usual_width_mm = statistics.median([coil.width_mm for coil in coils if coil.width_mm] or [0.0])
    starts = sorted(set(shifts))
    shift_names = [f"{start:%H:%M}–{end:%H:%M}" for start, end in zip(starts, [*starts[1:], starts[0]], strict=True)]
    products = {name_key(coil.product): coil.product for coil in coils[::-1]}

    def tallies(name_of: Callable[[Coil], str]) -> list[Tally]:
        groups = defaultdict(list)
        for coil in coils:
            groups[name_of(coil)].append(coil)
        return [_tally(name, group, usual_width_mm) for name, group in sorted(groups.items())]

    return Period(
        since,
        until,
        text,
        _tally("all", coils, usual_width_mm),
        tallies(lambda coil: coil.started_at.astimezone().date().isoformat()),
        tallies(lambda coil: shift_names[bisect_right(starts, coil.started_at.astimezone().time()) - 1]),
        tallies(lambda coil: products[name_key(coil.product)].strip() or NO_PRODUCT),
        {name: int(counts.sum()) for name, counts in trend_over_coils(archive, coils).counts.items()},
        archive.actions(kind=ActionKind.PUBLISH, since=since, until=until)[::-1],
        sum(coil.simulated for coil in coils),
    )


def _tally(name: str, coils: Sequence[Coil], usual_width_mm: float) -> Tally:
    verdicts = Counter(None if coil.outdated else coil.verdict for coil in coils)
    areas = [(coil.length_m or 0) * (coil.width_mm or usual_width_mm) * len(coil.sides) / 1e9 for coil in coils]
    measured = sum(coil.defect_count for coil, area in zip(coils, areas, strict=True) if area)
    return Tally(
        name,
        len(coils),
        released=verdicts[Verdict.RELEASE],
        held=verdicts[Verdict.HOLD],
        rejected=verdicts[Verdict.REJECT],
        undecided=verdicts[None],
        overruled=sum(coil.overruled for coil in coils),
        area_km2=sum(areas),
        defects=sum(coil.defect_count for coil in coils),
        dismissed=sum(coil.dismissed_count for coil in coils),
        yield_fraction=verdicts[Verdict.RELEASE] / len(coils) if verdicts[None] < len(coils) else None,
        per_km2=measured / sum(areas) if any(areas) else None,
    )
