"""The line's way into the database: it never waits, and what it reports as stored survives a crash.

One thread packs records into numbered batches and another commits them in order. A batch that the database does not
take in time goes to the spool instead, and is committed from there.
"""

import logging
import threading
import time
from collections import deque
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from enum import StrEnum
from typing import Self

from orsis.model.errors import OrsisError
from orsis.records.db.database import Database, DatabaseAway, DatabaseRefusal
from orsis.records.types import CoilDefect, CoilEnd, CoilStart, Record, UninspectedLength, new_key
from orsis.records.write.backlog import Backlog
from orsis.records.write.batch import Batch, Batcher
from orsis.records.write.delivery import deliver
from orsis.records.write.spool import Spool, catch_up, spool_folder

log = logging.getLogger(__name__)

MEMORY_BYTES = 192 << 20
"""Records held in memory: over a second of the worst flood, and minutes of an ordinary coil."""

BATCH_BYTES = 12 << 20
"""Enough to share one wait for the disk among 150 defects."""

GATHER_S = 0.02
"""Records that come this close together share a commit."""

PATIENCE_S = 2.0
"""A database that has not taken a batch by then is treated as away."""

RETRY_S = 0.5


class Storage(StrEnum):
    STORING = "storing"  # records reach the database
    SPOOLING = "spooling"  # they are safe on the local disk, and wait for the database
    FAILING = "failing"  # neither takes them


@dataclass(frozen=True)
class RecorderStatus:
    storage: Storage
    problem: str  # empty when there is none; never holds a password
    waiting: int  # records that are only in memory
    spooled: int  # batches that are only on the local disk
    pictures_dropped: int
    records_dropped: int  # defects among them have become uninspected length
    load: float  # the share of the memory limit in use


@dataclass(frozen=True)
class _Pending:
    batch: Batch
    records: list[Record]
    malformed: list[Record]
    made_at: float


class Recorder:
    """Stores records in the order given. `on_stored` gets them, in that order, once they are durable.

    It is called on the recorder's threads, one call at a time, and must not wait for the recorder.
    """

    def __init__(
        self,
        address: str | None = None,
        on_stored: Callable[[Sequence[Record]], None] = lambda records: None,
        memory_bytes: int = MEMORY_BYTES,
    ) -> None:
        self._database = Database(address)
        self.name = self._database.name
        self._database_problem = self._spool_problem = self._loss = ""
        self._changed = threading.Condition()
        self._open_database()
        key = new_key()
        self._batcher = Batcher(key)
        self._spool = Spool(spool_folder(self._database) / f"{time.time_ns():020}-{key}")
        self._on_stored = on_stored
        self._backlog = Backlog(memory_bytes)
        self._pending: deque[_Pending] = deque()
        self._open_coils: set[str] = set()
        self._durable = self._delivered = 0  # batch numbers; those between the two are in the spool
        self._refused = 0  # the batch that must go through the spool, to be set aside there
        self._closing = self._stopped = False
        self._reporting = threading.Lock()
        self._packer = threading.Thread(target=self._pack, name="record packer", daemon=True)
        self._sender = threading.Thread(target=self._send, name="record sender", daemon=True)
        self._packer.start()
        self._sender.start()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def record(self, record: Record) -> None:
        """Queue `record` and return at once. Any thread may call this."""
        with self._changed:
            if self._closing:
                raise OrsisError("the recorder is closed")
            if isinstance(record, CoilStart):
                self._open_coils.add(record.key)
            elif isinstance(record, CoilDefect | UninspectedLength | CoilEnd):
                if record.coil not in self._open_coils:
                    raise OrsisError("a record must come between its coil's start and end")
                if isinstance(record, CoilEnd):
                    self._open_coils.remove(record.coil)
            was_empty = not self._backlog
            self._backlog.add(record)
            if was_empty:
                self._changed.notify_all()

    @property
    def status(self) -> RecorderStatus:
        with self._changed:
            backlog, spooled = self._backlog, self._durable - self._delivered
            storage = Storage.SPOOLING if spooled or self._database_problem else Storage.STORING
            return RecorderStatus(
                Storage.FAILING if self._spool_problem else storage,
                "; ".join(filter(None, (self._database_problem, self._spool_problem, self._loss))),
                backlog.held,
                spooled,
                backlog.pictures_dropped,
                backlog.records_dropped,
                backlog.held_bytes / backlog.limit_bytes,
            )

    def flush(self, timeout_s: float | None = None, delivered: bool = False) -> bool:
        """Wait until all is durable, or with `delivered` until it is in the database itself."""
        with self._changed:
            return self._changed.wait_for(
                lambda: not self._backlog.held and (not delivered or self._delivered == self._durable), timeout_s
            )

    def close(self, timeout_s: float = 30.0) -> RecorderStatus:
        """Store what is waiting, and stop. The next to open this database on this PC delivers what stays spooled."""
        with self._changed:
            self._closing = True
            self._changed.wait_for(lambda: self._stopped or self._settled(), timeout_s)
            self._stopped = True
            self._changed.notify_all()
        self._packer.join()
        self._sender.join(PATIENCE_S)  # it may be waiting for a silent server
        self._spool.close()
        self._database.close()
        return self.status

    def _settled(self) -> bool:
        return not self._backlog.held and (self._delivered == self._durable or bool(self._database_problem))

    def _open_database(self) -> None:
        """A server may be away when the line starts. A file that cannot be opened is a mistake."""
        try:
            self._database.migrate()
        except OrsisError as error:
            self._database.close()
            if self._database.file or not isinstance(error, DatabaseAway):
                raise
            self._note_database(str(error))

    def _pack(self) -> None:
        while not self._stopped:
            with self._changed:
                if not (self._backlog or self._overdue() or self._stopped):
                    self._changed.wait(RETRY_S if self._pending else None)
                few = bool(self._backlog) and self._backlog.held_bytes < BATCH_BYTES
            if few:
                time.sleep(GATHER_S)
            self._pack_batch()
            while (overdue := self._overdue()) and not self._stopped and self._spool_batch(overdue):
                pass

    def _pack_batch(self) -> None:
        with self._changed:
            records = self._backlog.take(BATCH_BYTES)
        if not records:
            return
        batch, malformed = self._batcher.make(records)
        for record, error in malformed:
            self._loss = f"a malformed {type(record).__name__} was not stored: {error!r}"
            log.error("%s", self._loss)
        with self._changed:
            self._backlog.records_dropped += len(malformed)
            self._pending.append(_Pending(batch, records, [record for record, _ in malformed], time.monotonic()))
            self._changed.notify_all()

    def _overdue(self) -> _Pending | None:
        """The oldest batch in memory, if it should wait for the database no longer."""
        with self._changed:
            if not self._pending:
                return None
            oldest = self._pending[0]
            late = time.monotonic() - oldest.made_at > PATIENCE_S
            crowded = len(self._pending) > 2 and self._backlog.held_bytes > self._backlog.limit_bytes / 2
            return oldest if late or crowded or self._database_problem or oldest.batch.number == self._refused else None

    def _spool_batch(self, pending: _Pending) -> bool:
        try:
            self._spool.write(pending.batch)
            if not self._settle(pending, delivered=False):
                self._spool.discard(pending.batch.number)
        except (OSError, OrsisError) as error:
            problem = f"cannot spool: {error}"
            with self._changed:
                if self._pending and problem != self._spool_problem:
                    self._spool_problem = problem
                    log.error("%s", problem)
            time.sleep(RETRY_S)
            return False
        return True

    def _send(self) -> None:
        caught_up = False
        while not self._stopped:
            try:
                if not caught_up:
                    self._database.migrate()
                    catch_up(self._database, self._spool.folder.parent, lambda: self._stopped)
                    caught_up = True
                    self._note_database("")
                self._send_next()
            except Exception as error:  # whatever goes wrong, the records stay safe and are tried again
                self._note_database(str(error) if isinstance(error, OrsisError) else repr(error))
                with self._changed:
                    self._changed.wait_for(lambda: self._stopped, RETRY_S)

    def _send_next(self) -> None:
        with self._changed:
            self._changed.wait_for(
                lambda: (
                    self._stopped
                    or self._delivered < self._durable
                    or (self._pending and self._pending[0].batch.number != self._refused)
                )
            )
            if self._stopped:
                return
            number = self._delivered + 1
            pending = self._pending[0] if number > self._durable else None
        if pending is None:
            if loss := self._spool.deliver(self._database, number):
                self._loss = loss
                self._backlog.records_dropped += 1
        else:
            try:
                deliver(self._database, pending.batch)
            except DatabaseRefusal:
                with self._changed:
                    self._refused = number
                    self._changed.notify_all()
                return
            if not self._settle(pending, delivered=True):
                self._spool.discard(number)
        with self._changed:
            self._delivered = number
            self._changed.notify_all()
        self._note_database("")

    def _settle(self, pending: _Pending, delivered: bool) -> bool:
        """Report a batch as durable, unless the other thread has just done so."""
        with self._reporting:
            with self._changed:
                if pending.batch.number <= self._durable:
                    return False
                self._pending.popleft()
                self._durable = pending.batch.number
                if delivered:
                    self._delivered = self._durable
                self._spool_problem = ""
            try:
                self._on_stored([record for record in pending.records if record not in pending.malformed])
            except Exception:
                log.exception("the listener for stored records failed")
            with self._changed:
                self._backlog.release(pending.records)
                self._changed.notify_all()
        return True

    def _note_database(self, problem: str) -> None:
        if problem and not self._database_problem:
            log.warning("spooling records: %s", problem)
        elif self._database_problem and not problem:
            log.info("database %s is back", self.name)
        if problem != self._database_problem:
            with self._changed:
                self._database_problem = problem
                self._changed.notify_all()
