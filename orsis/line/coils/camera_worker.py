"""Inspecting one camera's lines, coil after coil. Every line of a coil is either inspected or reported as not."""

import time
from collections.abc import Callable

from orsis.cameras.source import CAMERA_LOST
from orsis.inspection.inspector import Inspector
from orsis.line.acquire.buffers import Stretch
from orsis.line.acquire.grabber import Grabber, estimated
from orsis.line.acquire.odometer import Odometer
from orsis.line.assembly import Line
from orsis.line.coils.coil_stream import CoilStream
from orsis.line.coils.reporter import STOPPED, Progress, Reporter
from orsis.line.coils.schedule import CoilRun, Schedule
from orsis.line.knowledge import KnowledgeRegistry
from orsis.model.defect import Finding

IDLE_S = 0.03  # without a frame, work in flight is collected after this, so that no alarm waits for the next frame
NOT_SEEN = "not seen by this camera"


class CameraWorker:
    def __init__(
        self,
        line: Line,
        intake: Grabber,
        schedule: Schedule,
        odometer: Odometer,
        reporter: Reporter,
        publications: KnowledgeRegistry,
        has_room: Callable[[], bool],
    ) -> None:
        self.intake, self._mounting = intake, intake.mounting
        self._schedule, self._odometer, self._reporter = schedule, odometer, reporter
        self._publications, self._knowledge, self._has_room = publications, publications.current, has_room
        self._scale = self._mounting.scale if line.scaled else None
        neighbours = [camera.mounting.name for camera in line.cameras if camera.mounting.side == self._mounting.side]
        self._rank = (neighbours.index(self._mounting.name), len(neighbours))
        self._has_neighbours = len(neighbours) > 1
        self._position = 0  # the camera's first line that is not yet accounted for
        self._number = 0  # of the first coil that this camera has not finished
        self._open: tuple[CoilRun, CoilStream] | None = None
        self.active_at = time.monotonic()
        self.saw_strip = False

    @property
    def inspector(self) -> Inspector:
        return self._knowledge.inspector

    def run(self) -> None:
        """Until the schedule is closed, and all of its coils are finished."""
        queue = self.intake.queue
        while not (queue.exhausted and self._schedule.closed and self._schedule.numbered(self._number)[0] is None):
            while not self._has_room():
                time.sleep(IDLE_S)
            stretch = queue.get(IDLE_S)
            self._take_up_knowledge()
            if stretch:
                self._take(stretch)
            else:
                self._idle()
                if queue.exhausted:
                    time.sleep(IDLE_S / 10)
            self.active_at = time.monotonic()

    def _take(self, stretch: Stretch) -> None:
        """Share the stretch among the coils that it touches. Lines that an estimate has covered are left out."""
        while True:
            run, tail_mark = self._schedule.numbered(self._number)
            head = run.head.line(self._mounting.name) if run else None
            if run is None or head is None or head > stretch.end_line:
                self._position = max(self._position, stretch.end_line)
                return
            tail = None if tail_mark is None else tail_mark.line(self._mounting.name)
            if self._open is None:
                self._open = (run, CoilStream(self.inspector, self._scale, *self._rank))
            stream = self._open[1]
            first, end = head + stream.lines, stretch.end_line if tail is None else min(stretch.end_line, tail)
            if end > first:
                part = stretch.between(first, end)
                findings = stream.feed(part.picture) if part.picture else stream.skip(part.lines, part.reason)
                # Neighbours wait on this camera's progress, which must not run ahead of its findings.
                self._report(findings + stream.drain() if self._has_neighbours else findings)
            self._position = max(self._position, end)
            if tail is None or head + stream.lines < tail:
                return
            self._report(stream.finish(), finished=True)
            self.saw_strip |= stream.saw_strip
            self._open, self._number = None, self._number + 1

    def _idle(self) -> None:
        if self._open:
            self._report(self._open[1].drain())
        run, tail_mark = self._schedule.numbered(self._number)
        if run is None or tail_mark is None:
            return
        tail = tail_mark.line(self._mounting.name)
        reason = self._why_tail_never_comes(run, tail)
        if reason or tail <= self._position:
            self._take(Stretch(self._position, max(tail - self._position, 0), reason=reason))

    def _why_tail_never_comes(self, run: CoilRun, tail: int) -> str:
        intake = self.intake
        if not intake.queue.exhausted and intake.next_line > self._position:
            return ""  # more is on its way
        last_chance = intake.queue.exhausted or not (run.complete or intake.is_moving)
        if intake.adrift:
            passed = self._odometer.travelled_mm(time.monotonic()) >= intake.travelled_at(tail - 1)
            return estimated(CAMERA_LOST) if passed or last_chance else ""
        return "" if not last_chance else NOT_SEEN if run.complete else STOPPED

    def _take_up_knowledge(self) -> None:
        if (knowledge := self._publications.current) is not self._knowledge:
            if self._open:
                self._report(self._open[1].drain())  # so that each defect is stored with the revision that decided
                self._open[1].use(knowledge.inspector)
            self._knowledge = knowledge

    def _report(self, findings: list[Finding], finished: bool = False) -> None:
        if self._open:
            run, stream = self._open
            self._reporter.note_dismissed(run, self._mounting, *stream.take_dismissed())
            progress = Progress(stream.width, stream.lines_done, stream.strip_edges, finished)
            if self._reporter.report(
                run, run.head.mountings[self._mounting.name], findings, progress, self._knowledge.revision
            ):
                self._schedule.forget(run)
