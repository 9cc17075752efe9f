"""From the cameras' findings to the coil's records, the operator's alarms and the windows' journal."""

import logging
import math
import threading
import time
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np

from orsis.cameras.source import CAMERA_LOST
from orsis.line.acquire.mounting import Mounting
from orsis.line.alarms import AlarmBoard
from orsis.line.assembly import Line
from orsis.line.coils.overlap import BLACK, OverlapMerger, Sighting
from orsis.line.coils.record_sink import UnknownsFeed, queued
from orsis.line.coils.schedule import CoilRun
from orsis.line.ipc.journal import Journal
from orsis.line.ipc.messages import LiveDefect, LiveUninspected
from orsis.model.classes import UNKNOWN
from orsis.model.defect import Alarm, Defect, Finding, Uninspected
from orsis.records.types import AlarmRecord, CoilEnd, DefectRecord, Record, UninspectedRecord

log = logging.getLogger(__name__)

STOPPED = "inspection stopped"
BLINDING = (BLACK, "saturated")
FLOOD_DEFECTS_PER_S = 200  # four times a badly marked strip's at 100 Mpx/s
FLOOD_MEMORY_S = 3.0  # a flood is shown for this long after it has ebbed
JOINING_S = 1.0  # uninspected parts that follow each other are stored as one for this long
OUTLINE_POINTS = 32
SURELY_SOUND = 0.9  # confidence; water and oil are common, and would crowd the unknown defects out of the queue


class Progress(NamedTuple):
    """How far one camera has come with a coil."""

    width_px: int
    lines_done: int
    strip_edges: tuple[int, int] | None
    finished: bool


@dataclass
class _Coil:
    sides: dict[str, OverlapMerger]
    unfinished: set[str]  # cameras
    lines: int = 0
    running_ids: set[tuple[str, int]] = field(default_factory=set)  # of long defects that are counted already
    joining: dict[tuple[str, str], tuple[Sighting, float]] = field(default_factory=dict)  # by camera and reason
    gap_ends: dict[tuple[str, str], int] = field(default_factory=dict)


class Reporter:
    """Every camera's thread calls it."""

    def __init__(
        self, line: Line, record: Callable[[Record], None], alarms: AlarmBoard, unknowns: UnknownsFeed
    ) -> None:
        self._line, self._record, self._alarms, self._unknowns = line, record, alarms, unknowns
        self._coils: dict[CoilRun, _Coil] = {}
        self._lock = threading.Lock()
        self._second, self._defects_this_second, self._flooded_at = 0, 0, -math.inf
        self.journal = Journal()
        self.lines_uninspected: Counter[str] = Counter()  # by camera
        self.blind: dict[str, str] = {}  # why, for each camera whose latest lines are black or saturated
        self.reasons: set[str] = set()  # for which any strip was not inspected

    @property
    def flood(self) -> bool:
        return time.monotonic() - self._flooded_at < FLOOD_MEMORY_S

    def begin(self, run: CoilRun) -> None:
        mountings = [camera.mounting for camera in self._line.cameras]
        sides = {
            side: OverlapMerger([each.name for each in mountings if each.side == side]) for side in run.start.sides
        }
        with self._lock:
            self._record(run.start)
            self._coils[run] = _Coil(sides, {mounting.name for mounting in mountings})
            self.journal.begin_coil()
        log.info("coil %s begins", run.start.name)

    def report(
        self, run: CoilRun, mounting: Mounting, findings: list[Finding], progress: Progress, revision: str
    ) -> bool:
        """Returns whether every camera has now finished the coil."""
        head_line, width = run.head.line(mounting.name), progress.width_px
        sightings = [Sighting.of(finding, mounting, head_line, width, revision) for finding in findings]
        with self._lock:
            coil = self._coils[run]
            side = coil.sides[mounting.side]
            dark = any(isinstance(finding, Uninspected) and finding.reason == BLACK for finding in findings)
            side.advance(
                mounting.name,
                mounting.across(0, width, width) if width else None,
                math.inf if progress.finished else mounting.track_mm(head_line + progress.lines_done),
                mounting.across(*progress.strip_edges, width) if progress.strip_edges and not dark else None,
            )
            run.strip_width_mm = side.strip_width_mm or run.strip_width_mm
            for sighting in sightings:
                if isinstance(sighting.finding, Alarm) and side.is_new_alarm(sighting, sighting.finding):
                    self._sound_defect(run, sighting, sighting.finding)
            self._pass_on(run, side, [sighting for sighting in sightings if not isinstance(sighting.finding, Alarm)])
            self._note_blindness(coil, mounting.name, progress.lines_done)
            if progress.finished:
                coil.unfinished.remove(mounting.name)
                coil.lines = max(coil.lines, progress.lines_done)
            if ended := not coil.unfinished:
                self._end(run, coil)
        return ended

    def note_dismissed(self, run: CoilRun, mounting: Mounting, count: int, latest: list[Defect]) -> None:
        """Count what matched the class `sound`, and queue the doubtful ones for the metallurgist to review."""
        with self._lock:
            run.dismissed += count
            for defect in latest:
                if defect.decision.confidence < SURELY_SOUND and self._unknowns.has_room():
                    record = DefectRecord(run.start.key, mounting.side, defect, None, "", mounting.name)
                    self._unknowns.add(queued(record, run.start.name, self._line.synthetic), defect.patch)

    def tick(self, lost_cameras: set[str]) -> None:
        """Let go of what has waited long enough, or waits for a camera that is lost."""
        with self._lock:
            for run, coil in self._coils.items():
                for side in coil.sides.values():
                    for camera in self._line.cameras:
                        side.set_away(camera.mounting.name, camera.mounting.name in lost_cameras)
                    self._pass_on(run, side, [])
                for key, (_, since) in list(coil.joining.items()):
                    if self._line.live and time.monotonic() - since > JOINING_S:
                        self._store_uninspected(run, coil.joining.pop(key)[0])

    def _pass_on(self, run: CoilRun, side: OverlapMerger, sightings: list[Sighting]) -> None:
        for sighting in side.settle(sightings):
            if isinstance(sighting.finding, Defect):
                self._store_defect(run, side, sighting, sighting.finding)
            elif isinstance(sighting.finding, Uninspected):
                self._join_uninspected(run, sighting, sighting.finding)

    def _end(self, run: CoilRun, coil: _Coil) -> None:
        for sighting, _ in coil.joining.values():
            self._store_uninspected(run, sighting)
        length_m = ((run.tail or run.head).track_mm - run.head.track_mm) / 1000
        self._record(CoilEnd(run.start.key, coil.lines, length_m if self._line.scaled else None, run.complete))
        del self._coils[run]
        how = "" if run.complete else " unfinished"
        log.info("coil %s ends%s: %d defects, %d dismissed", run.start.name, how, run.counts.total(), run.dismissed)

    def _store_defect(self, run: CoilRun, side: OverlapMerger, sighting: Sighting, defect: Defect) -> None:
        mounting, running_ids = sighting.mounting, self._coils[run].running_ids
        place = side.placement(sighting, defect, run.head.track_mm)
        ordinary = not self._counts_as_flood(run)
        record = DefectRecord(
            run.start.key,
            mounting.side,
            defect,
            place if self._line.scaled else None,
            sighting.revision,
            mounting.name,
            keep_picture=ordinary or bool(defect.alarm),
        )
        self._record(record)
        if (identity := (mounting.side, defect.id)) not in running_ids:
            run.counts[defect.class_name] += 1
            if defect.class_name == UNKNOWN and ordinary and self._unknowns.has_room():
                self._unknowns.add(queued(record, run.start.name, self._line.synthetic), defect.patch)
        (running_ids.add if defect.continues else running_ids.discard)(identity)
        if self._line.live:
            contour = defect.outline.contour
            points = contour[np.linspace(0, len(contour), min(len(contour), OUTLINE_POINTS), endpoint=False, dtype=int)]
            outline = mounting.on_line(points, sighting.head_line, sighting.width_px)
            where = (run.start.key, mounting.side, mounting.name, defect.id)
            what = (defect.class_name, defect.decision.confidence, defect.kind, defect.alarm)
            self.journal.add(lambda serial: LiveDefect(serial, *where, *what, place, outline), record)

    def _counts_as_flood(self, run: CoilRun) -> bool:
        """Count a defect. Past the limit for this second it is stored without its picture, unless it alarms."""
        if not self._line.live:
            return False
        now = time.monotonic()
        if int(now) != self._second:
            self._second, self._defects_this_second = int(now), 0
        self._defects_this_second += 1
        if self._defects_this_second <= FLOOD_DEFECTS_PER_S:
            return False
        if not self.flood:
            message = f"flood: over {FLOOD_DEFECTS_PER_S} defects a second; only those that alarm keep their pictures"
            self._alarms.sound(AlarmRecord(run.start.key, "flood", message), "flood")
        self._flooded_at = now
        return True

    def _position(self, run: CoilRun, sighting: Sighting) -> tuple[float | None, str]:
        """Metres from the head, and the place in words."""
        if not self._line.scaled:
            return None, f"line {sighting.finding.box.y:,}"
        metres = sighting.finding.box.y * sighting.mounting.scale.along_mm / 1000
        return metres, f"{metres:,.2f} m"

    def _sound_defect(self, run: CoilRun, sighting: Sighting, alarm: Alarm) -> None:
        side = sighting.mounting.side
        metres, place = self._position(run, sighting)
        what = alarm.rule if alarm.rule == alarm.class_name else f"{alarm.rule} ({alarm.class_name})"
        message = f"{what} on the {side} side at {place} of coil {run.start.name}"
        self._alarms.sound(AlarmRecord(run.start.key, "defect", message, side, alarm.defect_id, metres))

    def _join_uninspected(self, run: CoilRun, sighting: Sighting, part: Uninspected) -> None:
        coil, mounting = self._coils[run], sighting.mounting
        key = (mounting.name, part.reason)
        end = coil.gap_ends.get(key, -1)
        new_lines = max(part.box.bottom - max(part.box.y, end), 0)
        coil.gap_ends[key] = max(end, part.box.bottom)
        self.lines_uninspected[mounting.name] += new_lines
        self.reasons.add(part.reason)
        run.uninspected_mm += new_lines * mounting.scale.along_mm
        # A fault that goes on is one alarm, a lost camera has had its own, and a stop is the operator's doing.
        if part.box.y > end and part.reason != STOPPED and not part.reason.startswith(CAMERA_LOST):
            metres, place = self._position(run, sighting)
            message = f"not inspected from {place} of coil {run.start.name}, camera {mounting.name}: {part.reason}"
            alarm = AlarmRecord(run.start.key, "uninspected", message, mounting.side, position_m=metres)
            self._alarms.sound(alarm, (run.start.key, *key))
        earlier, since = coil.joining.get(key, (None, 0.0))
        if earlier and earlier.finding.box.bottom == part.box.y and earlier.across == sighting.across:
            joined = replace(part, box=part.box.union(earlier.finding.box))
            coil.joining[key] = (replace(sighting, finding=joined, along=sighting.along.union(earlier.along)), since)
            return
        if earlier:
            self._store_uninspected(run, earlier)
        coil.joining[key] = (sighting, time.monotonic())

    def _store_uninspected(self, run: CoilRun, sighting: Sighting) -> None:
        part, mounting = sighting.finding, sighting.mounting
        assert isinstance(part, Uninspected)
        start_m, end_m = (line * mounting.scale.along_mm / 1000 for line in (part.box.y, part.box.bottom))
        metres: tuple[float | None, float | None] = (start_m, end_m) if self._line.scaled else (None, None)
        self._record(UninspectedRecord(run.start.key, mounting.side, part.box, part.reason, *metres, mounting.name))
        where = (run.start.key, mounting.side, mounting.name, part.reason)
        track_m = (sighting.along.start / 1000, sighting.along.end / 1000)
        self.journal.add(lambda serial: LiveUninspected(serial, *where, start_m, end_m, *track_m))

    def _note_blindness(self, coil: _Coil, camera: str, lines_done: int) -> None:
        ends = ((reason, coil.gap_ends.get((camera, reason), -1)) for reason in BLINDING)
        self.blind[camera] = next((reason for reason, end in ends if end >= lines_done), "")
