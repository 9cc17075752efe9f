"""Alarms, from being raised until someone acknowledges them."""

import logging
import threading
from collections import deque
from collections.abc import Callable, Hashable, Iterable
from dataclasses import dataclass, replace

from orsis.line.ipc.messages import LiveAlarm
from orsis.records.types import Acknowledgement, AlarmRecord, Record, new_key

log = logging.getLogger(__name__)

MAX_LISTED = 100  # older ones are folded into one entry, and all of them are stored
MAX_FOLDED = 100_000  # beyond it the oldest stay unacknowledged in the database


@dataclass
class _Entry:
    alarm: LiveAlarm
    cause: Hashable | None


class AlarmBoard:
    def __init__(self, record: Callable[[Record], None]) -> None:
        self._record = record
        self._entries: dict[str, _Entry] = {}
        self._folded: deque[str] = deque(maxlen=MAX_FOLDED)
        self._fold: LiveAlarm | None = None
        self._lock = threading.Condition()
        self._raised = 0

    def sound(self, record: AlarmRecord, cause: Hashable | None = None) -> None:
        """Raise an alarm. One whose `cause` is on the board already only adds to that one's count."""
        with self._lock:
            if cause is not None:
                for entry in self._entries.values():
                    if entry.cause == cause:
                        entry.alarm = replace(entry.alarm, count=entry.alarm.count + 1)
                        return
            self._record(record)
            place = (record.coil, record.side, record.defect_id, record.position_m)
            alarm = LiveAlarm(record.key, record.kind, record.message, record.raised_at, *place)
            self._entries[record.key] = _Entry(alarm, cause)
            if len(self._entries) > MAX_LISTED:
                self._fold_oldest()
            self._raised += 1
            self._lock.notify_all()
        log.info("alarm: %s", record.message)

    def wait_for_more(self, raised: int, timeout_s: float) -> int:
        """How many alarms have been raised in all, once that is more than `raised` or the time is up."""
        with self._lock:
            self._lock.wait_for(lambda: self._raised > raised, timeout_s)
            return self._raised

    def acknowledge(self, keys: Iterable[str], who: str) -> None:
        with self._lock:
            for key in keys:
                if self._fold and key == self._fold.key:
                    acknowledged, self._fold = list(self._folded), None
                    self._folded.clear()
                else:
                    acknowledged = [key] if self._entries.pop(key, None) else []
                for each in acknowledged:
                    self._record(Acknowledgement(each, who))

    def unacknowledged(self) -> tuple[LiveAlarm, ...]:
        with self._lock:
            return (*([self._fold] if self._fold else []), *(entry.alarm for entry in self._entries.values()))

    def _fold_oldest(self) -> None:
        oldest = self._entries.pop(next(iter(self._entries))).alarm
        self._folded.append(oldest.key)
        fold = self._fold or LiveAlarm(new_key(), "earlier", "earlier alarms", oldest.raised_at, count=0)
        self._fold = replace(fold, count=fold.count + 1)
