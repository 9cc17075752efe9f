"""What windows have yet to be told, or may ask for again. It is bounded; the database holds everything."""

import itertools
import threading
from collections import deque
from collections.abc import Callable

from orsis.line.ipc.messages import LiveDefect, LiveGap
from orsis.records.types import CoilDefect

FINDINGS_KEPT = 20_000  # about 25 MB, and more marks than a coil map can tell apart
PICTURE_BYTES = 16 << 20  # older pictures come from the database
RECORD_OVERHEAD_BYTES = 16 << 10  # features and outline

Entry = LiveDefect | LiveGap


def _size(record: CoilDefect) -> int:
    return int(record.defect.patch.pixels.nbytes) + RECORD_OVERHEAD_BYTES


class Journal:
    def __init__(self) -> None:
        self._entries: deque[Entry] = deque(maxlen=FINDINGS_KEPT)
        self._records: dict[int, CoilDefect] = {}
        self._record_bytes = 0
        self._lock = threading.Lock()
        self.next_serial = 0
        self.coil_serial = 0  # where the latest coil begins

    def begin_coil(self) -> None:
        self.coil_serial = self.next_serial

    def add(self, numbered: Callable[[int], Entry], record: CoilDefect | None = None) -> None:
        with self._lock:
            self._entries.append(numbered(self.next_serial))
            if record:
                self._records[self.next_serial] = record
                self._record_bytes += _size(record)
                while self._record_bytes > PICTURE_BYTES and len(self._records) > 1:
                    self._record_bytes -= _size(self._records.pop(next(iter(self._records))))
            self.next_serial += 1

    def since(self, serial: int, most: int) -> list[Entry]:
        """From that serial, or from the oldest that is still held."""
        with self._lock:
            newer = list(itertools.islice(reversed(self._entries), max(self.next_serial - serial, 0)))
        return newer[: -most - 1 : -1]

    def record(self, serial: int) -> CoilDefect | None:
        with self._lock:
            return self._records.get(serial)
