"""The line's way to the records: the recorder, the alarms that go on record, and what follows from stored defects."""

import logging
import queue
import threading
import time
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from typing import Self

from orsis.line.alarms import AlarmBoard
from orsis.line.assembly import Line
from orsis.model.errors import OrsisError
from orsis.model.image import Picture
from orsis.records.analysis.coil_monitor import CoilMonitor
from orsis.records.types import AlarmRecord, CoilDecision, DefectRecord, Record
from orsis.records.write.recorder import Recorder, Storage
from orsis.teaching.queue import QueuedDefect, TeachingQueue

log = logging.getLogger(__name__)

UNASKED_BURST = 20
UNASKED_PER_S = 1.0  # on a line that is not taught yet, every defect is `unknown`
PAUSE_LOAD = 0.4  # of the recorder's memory: a source that can wait does so well before pictures are dropped
LAST_FLUSH_S = 10.0


class RecordSink:
    """A context manager. On leaving, the last coil is searched for repeats, stored and graded."""

    def __init__(
        self, line: Line, on_stored: Callable[[Sequence[Record]], None], on_decision: Callable[[CoilDecision], None]
    ) -> None:
        self._line, self._on_stored = line, on_stored
        with ExitStack() as opening:
            self._follower = opening.enter_context(CoilMonitor(line.database, line.quality, self._sound, on_decision))
            self.recorder = Recorder(line.database, self._stored)
            opening.pop_all()
        self.alarms = AlarmBoard(self.recorder.record)
        self._told = self.recorder.status

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.recorder.flush(LAST_FLUSH_S)
        self._follower.search()
        self.watch()
        self.recorder.close()
        self._follower.close()

    def has_room(self) -> bool:
        """A live line never waits for the database."""
        if self._line.live:
            return True
        status = self.recorder.status
        return status.load <= PAUSE_LOAD or status.storage is Storage.FAILING

    def watch(self) -> None:
        """Raise an alarm for whatever has been lost since the last call. Spooling loses nothing."""
        before, now = self._told, self.recorder.status
        self._told = now
        if now.storage is Storage.FAILING and before.storage is not Storage.FAILING:
            self._warn(f"records cannot be stored: {now.problem}")
        if now.records_dropped > before.records_dropped:
            self._warn("defects are not being recorded, and that strip counts as uninspected")
        if now.pictures_dropped > before.pictures_dropped:
            self._warn("the database is behind: only defects that alarm keep their pictures")

    def _warn(self, message: str) -> None:
        self.alarms.sound(AlarmRecord(None, "records", message), cause=message)

    def _stored(self, records: Sequence[Record]) -> None:
        self._follower.stored(records)
        self._on_stored(records)

    def _sound(self, alarm: AlarmRecord) -> None:
        self.alarms.sound(alarm)


def queued(record: DefectRecord, coil_name: str, synthetic: bool) -> QueuedDefect:
    """The entry that goes with `record.defect.patch`."""
    defect, position_m = record.defect, record.place.start_m if record.place else None
    contour = tuple((x, y) for x, y in (defect.outline.contour - defect.patch_origin).tolist())
    confidence = float(defect.decision.confidence)
    return QueuedDefect(coil_name, record.side, position_m, defect.class_name, confidence, contour, synthetic=synthetic)


class UnknownsFeed:
    """Takes `unknown` defects to the queue on a thread of its own, at a rate that costs the line nothing."""

    def __init__(self, teaching_queue: TeachingQueue) -> None:
        self._queue = teaching_queue
        self._waiting: queue.Queue[tuple[QueuedDefect, Picture] | None] = queue.Queue()
        self._allowance, self._allowed_at = float(UNASKED_BURST), time.monotonic()
        self._thread = threading.Thread(target=self._write, name="teaching queue", daemon=True)

    def __enter__(self) -> Self:
        self._thread.start()
        return self

    def __exit__(self, *exception: object) -> None:
        self._waiting.put(None)
        self._thread.join(UNASKED_BURST / UNASKED_PER_S)  # a shared folder may have gone away

    def has_room(self) -> bool:
        moment = time.monotonic()
        self._allowance = min(self._allowance + (moment - self._allowed_at) * UNASKED_PER_S, UNASKED_BURST)
        self._allowed_at = moment
        return self._allowance >= 1 and self._waiting.qsize() < UNASKED_BURST

    def add(self, entry: QueuedDefect, picture: Picture) -> None:
        self._allowance -= 1
        self._waiting.put((entry, picture))

    def _write(self) -> None:
        while item := self._waiting.get():
            try:
                self._queue.add(*item)
            except (OrsisError, OSError) as error:
                log.warning("an unknown defect did not reach the teaching queue: %s", error)
