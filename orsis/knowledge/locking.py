"""One writer at a time for a `.kdb` file. The system frees the lock of a process that dies."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock, Timeout

from orsis.model.errors import OrsisError
from orsis.model.progress import Progress, no_progress

LOCK_WAIT_S = 600
"""Longer than another person's fit and save of the largest knowledge base."""

POLL_S = 0.25
"""How often a waiting save reports progress, which is its chance to be cancelled."""


@contextmanager
def locked(path: Path, progress: Progress = no_progress) -> Iterator[None]:
    """Hold the file's lock. The thread that holds it may take it again."""
    target = path.resolve()
    # Everybody who may save the file must be able to open its lock.
    lock = FileLock(target.with_name(f".{target.name}.lock"), mode=0o666, is_singleton=True)
    for _ in range(round(LOCK_WAIT_S / POLL_S)):
        try:
            lock.acquire(timeout=POLL_S)
            break
        except Timeout:
            progress(0, 1)
        except OSError as error:
            raise OrsisError(f"{path}: cannot be written: {error.strerror or error}") from error
    else:
        raise OrsisError(f"{path}: somebody else has been saving it for {LOCK_WAIT_S // 60} minutes; try again later")
    try:
        yield
    finally:
        lock.release()
