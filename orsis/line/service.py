"""The line service: cameras to inspection to records, with or without anyone watching.

Each camera has a `Grabber` thread that takes its lines, and a `CameraWorker` thread that inspects them. The
`Schedule` says which coil a line belongs to, and the `Reporter` turns findings into records and alarms.
"""

import logging
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from functools import partial
from typing import Self

from orsis.cameras.source import CameraLost
from orsis.line import health
from orsis.line.acquire.alignment import Alignment
from orsis.line.acquire.grabber import Grabber
from orsis.line.acquire.odometer import Odometer, SpeedSignal
from orsis.line.assembly import Line
from orsis.line.coils.camera_worker import CameraWorker
from orsis.line.coils.coil_stream import FAILED
from orsis.line.coils.record_sink import RecordSink, UnknownsFeed
from orsis.line.coils.reporter import Reporter
from orsis.line.coils.schedule import Schedule
from orsis.line.ipc.instance import claimed
from orsis.line.ipc.link import service_folder
from orsis.line.ipc.messages import Status
from orsis.line.ipc.server import Server
from orsis.line.knowledge import KnowledgeRegistry
from orsis.line.plant.controller import ControllerCommands, plant_state
from orsis.line.plant.server import PlantLink
from orsis.model.errors import OrsisError
from orsis.records.types import AlarmRecord, CoilDecision, Record, checked_name
from orsis.teaching.queue import TeachingQueue

log = logging.getLogger(__name__)

HEARTBEAT_S = 0.1
QUEUE_BYTES = 128 << 20  # shared among the cameras: with their own buffers, two seconds at 100 MB/s
WAITING_QUEUE_BYTES = 8 << 20  # for a source that waits, and so needs no reserve


class LineService:
    """A context manager: entering starts the cameras and the first coil, and leaving stores all that was seen.

    `on_stored` gets the records once they are durable. With `serve`, this is the user's one service, which windows
    can reach.
    """

    def __init__(
        self,
        line: Line,
        coil: str | None = None,
        serve: bool = False,
        on_stored: Callable[[Sequence[Record]], None] = lambda records: None,
    ) -> None:
        self.line, self._serve, self._on_stored = line, serve, on_stored
        self._first_coil = None if coil is None else checked_name(coil, "the coil ID")
        self.teaching_queue = TeachingQueue(line.teaching_queue)
        self.plant: PlantLink | None = None
        self.failures: list[str] = []  # complete once it has stopped
        self._stopping, self._wake, self._finished = threading.Event(), threading.Event(), threading.Event()
        self._odometer = Odometer(SpeedSignal(line.speed_m_s))
        self._load = health.Load()
        self._resources = ExitStack()
        queue_bytes, ring_bytes = (QUEUE_BYTES, line.ring_buffer_mb << 20) if line.live else (WAITING_QUEUE_BYTES, 0)
        shares = (queue_bytes // len(line.cameras), ring_bytes // len(line.cameras))
        self.intakes = [Grabber(camera, self._odometer, *shares, self._camera_problem) for camera in line.cameras]
        self._alignment = Alignment(self.intakes, self._odometer)

    def __enter__(self) -> Self:
        """Parts are closed in the reverse of this order, so that nothing is found that cannot be stored."""
        line = self.line
        with ExitStack() as resources:
            if self._serve:
                resources.enter_context(claimed())
            folder = service_folder() / f"published-{line.source}" if self._serve else None
            self.publications = KnowledgeRegistry(line, folder)
            resources.callback(self.publications.close)
            absent = self._open_sources(resources)
            plant_link = resources.enter_context(ExitStack())  # it outlasts the grading of the last coil
            self.storing = resources.enter_context(RecordSink(line, self._on_stored, self._decided))
            unknowns = resources.enter_context(UnknownsFeed(self.teaching_queue))
            self.reporter = Reporter(line, self.storing.recorder.record, self.storing.alarms, unknowns)
            self.schedule = Schedule(line, self.publications, self._alignment, self.reporter.begin)
            parts = (self.schedule, self._odometer, self.reporter, self.publications, self.storing.has_room)
            self._lanes = [CameraWorker(line, intake, *parts) for intake in self.intakes]
            if line.plant:
                commands = ControllerCommands(self.schedule, self._odometer.signal)
                self.plant = plant_link.enter_context(PlantLink(line.plant, commands))
            self._start(resources, absent)
            if self._serve:
                from orsis.line.ipc.session import Session

                resources.enter_context(Server(partial(Session, self)))
            self._resources = resources.pop_all()
        return self

    def __exit__(self, *exception: object) -> None:
        self._resources.close()
        status = self.storing.recorder.status
        if lost := status.waiting + status.records_dropped:
            self.failures.append(f"{lost} records could not be stored: {status.problem or 'they came too fast'}")

    def wait(self, timeout_s: float | None = None) -> bool:
        """Whether the strip has ended, or a stop was asked for."""
        return self._finished.wait(timeout_s)

    def request_stop(self) -> None:
        self._stopping.set()
        self._wake.set()

    def status(self) -> Status:
        run, track_mm, recorder = self.schedule.running, self._alignment.reached_mm(), self.storing.recorder
        cameras = tuple(health.camera_status(lane, self._odometer, self.reporter) for lane in self._lanes)
        why_not, storage = health.why_not_inspecting(run, cameras), recorder.status
        return Status(
            line=self.line.name,
            source=self.line.source,
            inspecting=not why_not,
            why_not=why_not,
            coil=health.coil_status(run, track_mm) if run else None,
            track_m=track_mm / 1000,
            speed_m_s=max(self._odometer.mm_per_s(camera.name) for camera in cameras) / 1000,
            load=max(self._load.share, *(camera.backlog for camera in cameras)),
            flood=self.reporter.flood,
            cameras=cameras,
            knowledge=self.publications.current.status,
            database=recorder.name,
            storage=storage.storage,
            storage_problem=storage.problem,
            teaching_queue=str(self.teaching_queue.folder),
            saveable_m=max(intake.ring.lines * intake.mounting.scale.along_mm for intake in self.intakes) / 1000,
        )

    def _open_sources(self, resources: ExitStack) -> dict[Grabber, CameraLost]:
        """The cameras that are absent. The line runs without them, unless that is all of them."""
        for intake in self.intakes:
            resources.callback(intake.camera.source.close)
        with ThreadPoolExecutor(len(self.intakes)) as pool:
            openings = {intake: pool.submit(intake.open) for intake in self.intakes}
        absent = {}
        for intake, opening in openings.items():
            try:
                opening.result()
            except CameraLost as error:
                absent[intake] = error
        if len(absent) == len(self.intakes):
            raise OrsisError("; ".join(f"camera {intake.mounting.name}: {error}" for intake, error in absent.items()))
        return absent

    def _start(self, resources: ExitStack, absent: dict[Grabber, CameraLost]) -> None:
        if self.schedule.running is None:  # the plant may have been quicker
            self.schedule.begin(self._first_coil, replacing=True)
        for intake in self.intakes:  # together, since every camera's first line is the coil's head
            if intake not in absent:
                intake.camera.source.start()
        for intake, error in absent.items():
            intake.lose(error)
        takers = [self._thread(partial(intake.run, self._stopping), "a camera") for intake in self.intakes]
        lanes = [self._thread(lane.run, "inspection") for lane in self._lanes]
        resources.callback(self._stop, [self._thread(self._beat, "the heartbeat"), *takers], lanes)
        log.info("started on %s, with %s", self.storing.recorder.name, self.publications.current.status.name)

    def _thread(self, work: Callable[[], None], name: str) -> threading.Thread:
        def run() -> None:
            try:
                work()
            except Exception as error:  # a line that is half alive would pass for one that is inspecting
                log.exception("%s failed", name)
                self.failures.append(f"{name} failed: {error if isinstance(error, OrsisError) else repr(error)}")
                self._stopping.set()
                self._finished.set()
                for intake in self.intakes:
                    intake.queue.close()
            self._wake.set()

        thread = threading.Thread(target=run, name=name, daemon=True)
        thread.start()
        return thread

    def _beat(self) -> None:
        while not self._stopping.is_set() and not all(intake.ended for intake in self.intakes):
            self._wake.wait(HEARTBEAT_S)
            self._wake.clear()
            self._load.measure()
            self._alignment.compare()
            self.reporter.tick({intake.mounting.name for intake in self.intakes if intake.lost})
            self.publications.release_retired([lane.inspector for lane in self._lanes])
            self.storing.watch()
            self.schedule.change_if_due()
            self._tell_plant()
        self._finished.set()

    def _stop(self, takers: list[threading.Thread], lanes: list[threading.Thread]) -> None:
        self.request_stop()
        for thread in takers:
            thread.join()
        complete = all(intake.ended for intake in self.intakes)
        self.schedule.close(complete=complete)
        for thread in lanes:
            thread.join()
        self._tell_plant()
        self.failures += [failure for camera in self.line.cameras for failure in camera.source.failures]
        if FAILED in self.reporter.reasons:
            self.failures.append("inspection failed on part of the strip, which is recorded as uninspected")
        if not self.line.live and not complete:
            self.failures.append("stopped before the end of the strip")
        elif not self.line.live and not any(lane.saw_strip for lane in self._lanes):
            self.failures.append(f"none of the strip could be inspected: {', '.join(sorted(self.reporter.reasons))}")
        log.info("stopped")

    def _camera_problem(self, camera: str, words: str) -> None:
        run, message = self.schedule.running, f"camera {camera}: {words}"
        self.storing.alarms.sound(AlarmRecord(run.start.key if run else None, "camera", message), cause=message)

    def _tell_plant(self) -> None:
        if self.plant:
            self.plant.publish(plant_state(self.status(), self.storing.alarms.unacknowledged()))

    def _decided(self, decision: CoilDecision) -> None:
        log.info("coil %s: %s", decision.coil_name, decision.verdict)
        if self.plant:
            self.plant.decide(decision)
