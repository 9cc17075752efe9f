"""Batches that wait on the local disk for their database."""

import hashlib
import logging
import os
import zlib
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

import msgpack
from filelock import FileLock, Timeout

from orsis.files.atomic import replacing
from orsis.files.paths import user_folder
from orsis.model.errors import OrsisError
from orsis.records.db.database import Database, DatabaseRefusal
from orsis.records.write.batch import Batch
from orsis.records.write.delivery import deliver

log = logging.getLogger(__name__)

_MAGIC = b"ORSIS spool "
_HEADER = _MAGIC + b"1\n"


def spool_folder(database: Database) -> Path:
    """Each database has its own, so that records never reach another than the one they were meant for."""
    return user_folder() / "spool" / hashlib.sha256(os.fsencode(database.name)).hexdigest()[:16]


class Spool:
    """One recorder's folder of batches. Its lock tells others that the recorder is alive."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._lock = FileLock(folder.with_suffix(".lock"), thread_local=False)

    def write(self, batch: Batch) -> None:
        """Put `batch` on disk whole, or fail and leave nothing."""
        if not self._lock.is_locked:
            self.folder.parent.mkdir(parents=True, exist_ok=True)
            self._lock.acquire()
        self.folder.mkdir(exist_ok=True)
        _write(self._path(batch.number), batch)

    def discard(self, number: int) -> None:
        self._path(number).unlink(missing_ok=True)

    def numbers(self) -> list[int]:
        return sorted(int(path.stem) for path in self.folder.glob("*.batch") if path.stem.isdecimal())

    def deliver(self, database: Database, number: int) -> str | None:
        """Move one batch into the database. One that can never go there is set aside, and the reason is returned."""
        path = self._path(number)
        try:
            _deliver_twice_if_refused(database, _read(path))
        except (DatabaseRefusal, FileNotFoundError) as error:
            aside = self.folder.parent / f"{self.folder.name}-{number}.refused"
            with suppress(FileNotFoundError):
                path.replace(aside)
            problem = f"some records could not be stored, and are set aside in {aside}: {error}"
            log.error("%s", problem)
            return problem
        path.unlink()
        return None

    def adopt(self) -> bool:
        """Take the folder over, unless its recorder is alive."""
        try:
            self._lock.acquire(blocking=False)
        except Timeout:
            return False
        return True

    def close(self) -> None:
        if not self._lock.is_locked:
            return
        with suppress(OSError):  # a folder that still holds batches stays, for the next to adopt
            for draft in self.folder.glob(".*"):
                draft.unlink()
            self.folder.rmdir()
        self._lock.release()
        if not self.folder.exists():
            with suppress(OSError):
                Path(self._lock.lock_file).unlink()

    def _path(self, number: int) -> Path:
        return self.folder / f"{number:012}.batch"


def catch_up(database: Database, folder: Path, stop: Callable[[], bool] = lambda: False) -> int:
    """Deliver what stopped recorders left in `folder`, oldest first, and return the number of batches."""
    delivered = 0
    for spool in (Spool(path) for path in sorted(folder.glob("*")) if path.is_dir()):
        if not spool.adopt():
            continue
        try:
            for number in spool.numbers():
                if stop():
                    return delivered
                delivered += spool.deliver(database, number) is None
        finally:
            spool.close()
    return delivered


def _deliver_twice_if_refused(database: Database, batch: Batch) -> None:
    """A refusal can be a clash with an earlier attempt at the same batch, which the second try finds committed."""
    try:
        deliver(database, batch)
    except DatabaseRefusal:
        deliver(database, batch)


def _write(path: Path, batch: Batch) -> None:
    body = msgpack.packb([batch.recorder, batch.number, batch.rows], datetime=True)
    with replacing(path, locked=True) as file:
        file.write(_HEADER + zlib.crc32(body).to_bytes(4, "little"))
        file.write(body)


def _read(path: Path) -> Batch:
    data = memoryview(path.read_bytes())
    header, checksum, body = bytes(data[: len(_HEADER)]), data[len(_HEADER) :][:4], data[len(_HEADER) + 4 :]
    if header != _HEADER and header.startswith(_MAGIC) and len(header) == len(_HEADER):
        raise OrsisError(f"{path} was spooled by a newer ORSIS, which must deliver it")
    if header != _HEADER or zlib.crc32(body).to_bytes(4, "little") != checksum:
        raise DatabaseRefusal("the spooled file is damaged")
    return Batch(*msgpack.unpackb(body, timestamp=3))
