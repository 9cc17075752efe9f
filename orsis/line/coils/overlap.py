"""One side of one coil, as its cameras see it together: the strip's edges, and defects where their views overlap."""

import math
from collections import deque
from dataclasses import dataclass, field, replace

from orsis.line.acquire.mounting import Mounting, Span
from orsis.model.defect import Alarm, Defect, Uninspected
from orsis.model.geometry import Box
from orsis.records.types import Placement

ACROSS_TOLERANCE_MM = 3.0  # what a tape measure leaves of the error in `offset_across_mm`
ALONG_TOLERANCE_MM = 30.0  # cameras start a few milliseconds apart
TWIN_WAIT_LINES = 1024  # a neighbour reports a defect some lines after its end
MAX_HELD = 256  # findings that wait for a neighbour; beyond it the oldest goes without waiting
EDGES_KEPT = 512  # readings: more than lie between two cameras' progress
BLACK = "black"


@dataclass(frozen=True, eq=False)
class Sighting:
    """A finding, with its box in frame and track millimetres."""

    finding: Defect | Uninspected | Alarm
    mounting: Mounting
    head_line: int
    width_px: int
    revision: str
    across: Span
    along: Span

    @classmethod
    def of(
        cls, finding: Defect | Uninspected | Alarm, mounting: Mounting, head_line: int, width_px: int, revision: str
    ) -> "Sighting":
        box: Box = finding.box
        across = mounting.across(box.x, box.right, width_px)
        along = mounting.along(head_line + box.y, head_line + box.bottom)
        return cls(finding, mounting, head_line, width_px, revision, across, along)

    def touches(self, other: "Sighting", along_share: float = 0.0) -> bool:
        """Whether another camera's sighting lies at this place, sharing that much of the shorter one's length."""
        needed_mm = along_share * min(self.along.length, other.along.length) - ALONG_TOLERANCE_MM
        return (
            other.mounting.name != self.mounting.name
            and self.across.shared(other.across) >= -ACROSS_TOLERANCE_MM
            and self.along.shared(other.along) >= needed_mm
        )


@dataclass
class _View:
    across: Span | None = None  # None until its first frame
    done_mm: float = -math.inf
    away: bool = False  # lost: nobody waits for it
    edges: deque[tuple[float, Span]] = field(default_factory=lambda: deque(maxlen=EDGES_KEPT))  # by track mm

    def edges_at(self, track_mm: float) -> Span | None:
        return min(self.edges, key=lambda reading: abs(reading[0] - track_mm))[1] if self.edges else None


class OverlapMerger:
    def __init__(self, cameras: list[str]) -> None:
        self._views = {name: _View() for name in cameras}
        self._held: list[Sighting] = []
        self._alarms: deque[Sighting] = deque(maxlen=MAX_HELD)
        self._same_as: dict[int, int] = {}  # the id of a twin, and the id that is reported

    def advance(self, camera: str, across: Span | None, done_mm: float, edges: Span | None) -> None:
        view = self._views[camera]
        if edges and edges.length > 0 and view.done_mm < done_mm < math.inf:
            view.edges.append((done_mm, edges))
        view.across, view.done_mm = across or view.across, done_mm

    def set_away(self, camera: str, away: bool) -> None:
        if view := self._views.get(camera):
            view.away = away

    @property
    def strip_width_mm(self) -> float:
        edges = [view.edges[-1][1] for view in self._views.values() if view.edges]
        return max(edge.end for edge in edges) - min(edge.start for edge in edges) if edges else 0.0

    def strip_at(self, sighting: Sighting, own_edges: Span) -> Span:
        """The strip's edges there: the outermost that any camera sees."""
        for view in self._neighbours(sighting):
            own_edges = own_edges.union(view.edges_at(sighting.along.start) or own_edges)
        return own_edges

    def placement(self, sighting: Sighting, defect: Defect, head_mm: float) -> Placement:
        mounting = sighting.mounting
        strip = self.strip_at(sighting, mounting.across(*defect.strip_edges, sighting.width_px))
        place = Placement.of(defect, mounting.scale, mounting.operator_first)
        if len(self._views) == 1:
            return place
        return replace(
            place,
            start_m=max(sighting.along.start - head_mm, 0) / 1000,
            length_mm=sighting.along.length,
            across_mm=sighting.across.start - strip.start,
            width_mm=sighting.across.length,
            strip_width_mm=strip.length,
        )

    def is_new_alarm(self, sighting: Sighting, alarm: Alarm) -> bool:
        """An alarm never waits for a neighbour: the first camera to see the defect raises it."""
        for earlier in self._alarms:
            if isinstance(earlier.finding, Alarm) and earlier.finding.rule == alarm.rule and sighting.touches(earlier):
                self._same_as[alarm.defect_id] = earlier.finding.defect_id
                return False
        if len(self._views) > 1:
            self._alarms.append(sighting)
        return True

    def settle(self, sightings: list[Sighting]) -> list[Sighting]:
        """Take new defects and uninspected parts, and give back all that no neighbour can still change."""
        self._held += sightings
        settled = []
        for sighting in list(self._held):
            if sighting in self._held and (len(self._held) > MAX_HELD or not self._awaits_neighbour(sighting)):
                self._held.remove(sighting)
                if isinstance(sighting.finding, Defect):
                    settled.append(self._with_twins(sighting))
                elif not self._is_beyond_strip(sighting):
                    settled.append(sighting)
        return settled

    def _neighbours(self, sighting: Sighting) -> list[_View]:
        return [view for name, view in self._views.items() if name != sighting.mounting.name]

    def _awaits_neighbour(self, sighting: Sighting) -> bool:
        """A defect needs the neighbours' edges, and any twin. Only darkness needs them among uninspected parts."""
        finding = sighting.finding
        if isinstance(finding, Uninspected) and finding.reason != BLACK:
            return False
        for view in self._neighbours(sighting):
            seen_too = isinstance(finding, Defect) and (
                view.across is None or view.across.shared(sighting.across) >= -ACROSS_TOLERANCE_MM
            )
            wait_mm = ALONG_TOLERANCE_MM + TWIN_WAIT_LINES * sighting.mounting.scale.along_mm
            if not view.away and view.done_mm < (
                sighting.along.end + wait_mm if seen_too else sighting.along.start + 1
            ):
                return True
        return False

    def _with_twins(self, sighting: Sighting) -> Sighting:
        """One report for what two cameras saw: the graver or larger view of it, over the extent of both."""
        twins = [held for held in self._held if isinstance(held.finding, Defect) and sighting.touches(held, 0.5)]
        nearest = {twin.mounting.name: twin for twin in sorted(twins, key=lambda twin: _likeness(twin, sighting))}
        group = [sighting, *nearest.values()]
        self._held = [held for held in self._held if held not in group]
        views = [(seen.finding, seen) for seen in group if isinstance(seen.finding, Defect)]
        defect, best = max(views, key=lambda view: (bool(view[0].alarm), view[1].across.length * view[1].along.length))
        known = [self._same_as[seen.id] for seen, _ in views if seen.id in self._same_as]
        reported_id = known[0] if known else defect.id
        for seen, twin in views:
            if seen.continues and twins:
                self._same_as[seen.id] = reported_id
            best = replace(best, across=best.across.union(twin.across), along=best.along.union(twin.along))
        return replace(best, finding=replace(defect, id=reported_id)) if twins else sighting

    def _is_beyond_strip(self, sighting: Sighting) -> bool:
        """An outer camera sees only darkness beside a narrow strip, whose edge its neighbour has in view."""
        if not (isinstance(sighting.finding, Uninspected) and sighting.finding.reason == BLACK):
            return False
        own = sighting.mounting.across(0, sighting.width_px, sighting.width_px)
        for view in self._neighbours(sighting):
            if (edges := view.edges_at(sighting.along.start)) and view.across and not view.away:
                margin = ACROSS_TOLERANCE_MM
                if edges.end < min(view.across.end, own.start) - margin:
                    return True
                if edges.start > max(view.across.start, own.end) + margin:
                    return True
        return False


def _likeness(first: Sighting, second: Sighting) -> float:
    return first.across.shared(second.across) + first.along.shared(second.along)
