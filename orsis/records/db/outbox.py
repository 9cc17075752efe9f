"""The outbox: an SQLite file on this PC, in which batches wait for their database.

Any process may forward them, and several may at once: each takes the oldest, and a database takes a batch only once.
"""

import hashlib
import logging
import os
import shutil
import sqlite3
import time
import zlib
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import Any

import msgpack

from orsis.files.paths import user_folder
from orsis.model.errors import OrsisError
from orsis.records.db.batch import Batch
from orsis.records.db.database import LOCK_TIMEOUT_S, Database, DatabaseRefusal, prepare_sqlite
from orsis.records.db.delivery import deliver

log = logging.getLogger(__name__)

SHRINK_BYTES = 256 << 20
"""An outbox that an outage has grown beyond this gives its space back once it is empty."""

_MAGIC = b"ORSIS spool "
_HEADER = _MAGIC + b"1\n"
_TABLE = "CREATE TABLE IF NOT EXISTS batches (id INTEGER PRIMARY KEY AUTOINCREMENT, data BLOB NOT NULL)"


def spool_folder(database: Database) -> Path:
    """Each database has its own, so that records never reach another than the one they were meant for."""
    return user_folder() / "spool" / hashlib.sha256(os.fsencode(database.name)).hexdigest()[:16]


def catch_up(database: Database) -> int:
    """Deliver what waits on this PC, and return the number of batches."""
    with closing(Outbox(database)) as outbox:
        return sum(not loss for _, loss in outbox.forward())


class Outbox:
    """One thread's connection to it. Raises `OrsisError` when the file cannot be used."""

    def __init__(self, database: Database) -> None:
        self._database, self._folder = database, spool_folder(database)
        self._path = self._folder / "outbox.db"
        self._connection: sqlite3.Connection | None = None

    def close(self) -> None:
        if self._connection:
            self._connection.close()
            self._connection = None

    def put(self, batch: Batch) -> int:
        """Returns the batch's place in the outbox, once it is on disk."""
        body = msgpack.packb([batch.recorder, batch.number, batch.rows], datetime=True)
        with self._opened() as outbox:
            added = outbox.execute("INSERT INTO batches (data) VALUES (?)", [_HEADER + _checksum(body) + body])
            return added.lastrowid or 0

    def forward(self) -> Iterator[tuple[int, str]]:
        """Deliver all that waits now, oldest first. Yields each place, and why its batch was set aside if it was."""
        for folder in sorted(self._folder.glob("*/")):  # release 0.1.0 spooled each batch as a file
            for path in sorted(folder.glob("*.batch")):
                with suppress(FileNotFoundError):
                    yield 0, self._deliver(path.read_bytes())
                    path.unlink()
            shutil.rmtree(folder, ignore_errors=True)
            folder.with_suffix(".lock").unlink(missing_ok=True)
        if not self._path.is_file():
            return
        ((last,),) = self._execute("SELECT MAX(id) FROM batches")
        while oldest := self._execute("SELECT id, data FROM batches WHERE id <= ? ORDER BY id LIMIT 1", last):
            ((place, data),) = oldest
            loss = self._deliver(data)
            self._execute("DELETE FROM batches WHERE id = ?", place)
            yield place, loss
        if self._path.stat().st_size > SHRINK_BYTES and not self._execute("SELECT id FROM batches LIMIT 1"):
            self._execute("VACUUM")

    def _deliver(self, data: bytes) -> str:
        try:
            batch = _unpacked(data)
            try:
                deliver(self._database, batch)
            except DatabaseRefusal:  # it can be a clash with another attempt, which a second try finds committed
                deliver(self._database, batch)
        except DatabaseRefusal as error:
            aside = self._folder / f"{time.time_ns()}.refused"
            aside.touch(0o600)
            aside.write_bytes(data)
            loss = f"some records could not be stored, and are set aside in {aside}: {error}"
            log.error("%s", loss)
            return loss
        return ""

    def _execute(self, statement: str, *values: object) -> list[Any]:
        with self._opened() as outbox:
            return outbox.execute(statement, values).fetchall()

    @contextmanager
    def _opened(self) -> Iterator[sqlite3.Connection]:
        try:
            if self._connection is None:
                self._folder.mkdir(0o700, parents=True, exist_ok=True)
                if not self._path.exists():
                    self._path.touch(0o600)
                self._connection = sqlite3.connect(self._path, LOCK_TIMEOUT_S, isolation_level=None)
                prepare_sqlite(self._connection)
                self._connection.execute(_TABLE)
            yield self._connection
        except (OSError, sqlite3.Error) as error:
            self.close()
            problem = f"{self._path}: {error}"
            if getattr(error, "sqlite_errorcode", 0) & 0xFF in (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB):
                with suppress(OSError):  # its coils stay unfinished, and so are held
                    aside = self._path.replace(self._folder / f"{time.time_ns()}.refused")
                    problem += f"; it is set aside as {aside.name}, and a new one is begun"
            raise OrsisError(problem) from None


def _checksum(body: bytes | memoryview) -> bytes:
    return zlib.crc32(body).to_bytes(4, "little")


def _unpacked(data: bytes) -> Batch:
    header, checksum, body = (
        data[: len(_HEADER)],
        data[len(_HEADER) : len(_HEADER) + 4],
        memoryview(data)[len(_HEADER) + 4 :],
    )
    if header != _HEADER and header.startswith(_MAGIC) and len(header) == len(_HEADER):
        raise OrsisError("a newer ORSIS has spooled records on this PC, and must deliver them")
    if header != _HEADER or _checksum(body) != checksum:
        raise DatabaseRefusal("the spooled batch is damaged")
    return Batch(*msgpack.unpackb(body, timestamp=3))
