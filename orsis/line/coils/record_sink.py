"""The line's way to the records: the recorder, the alarms that go on record, and what follows from stored defects."""

from collections.abc import Callable, Sequence
from contextlib import ExitStack
from typing import Self

from orsis.line.alarms import AlarmBoard
from orsis.line.assembly import Line
from orsis.records.analysis.coil_monitor import CoilMonitor
from orsis.records.types import AlarmRecord, CoilDecision, Record
from orsis.records.write.recorder import Recorder, Storage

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
