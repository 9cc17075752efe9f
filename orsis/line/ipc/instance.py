"""One service a user, with its log."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from logging.handlers import RotatingFileHandler

from filelock import BaseFileLock, FileLock, Timeout

from orsis.line.ipc.link import service_folder
from orsis.model.errors import OrsisError

LOG_BYTES = 5 << 20
LOGS_KEPT = 10
CLAIM_WAIT_S = 0.5  # outlasts another process's `is_claimed`


def _lock() -> BaseFileLock:
    return FileLock(service_folder() / "service.lock", thread_local=False)


def is_claimed() -> bool:
    """Whether a service is starting, running or stopping. The system frees the claim of one that is killed."""
    try:
        with _lock().acquire(timeout=0):
            return False
    except Timeout:
        return True


@contextmanager
def claimed() -> Iterator[None]:
    """Be this user's service, and write `line.log`."""
    lock = _lock()
    try:
        lock.acquire(timeout=CLAIM_WAIT_S)
    except Timeout:
        raise OrsisError("a line service is already running; `orsis control shut-down` ends it") from None
    handler = RotatingFileHandler(service_folder() / "line.log", "a", LOG_BYTES, LOGS_KEPT, "utf-8", delay=True)
    handler.setFormatter(logging.Formatter("%(asctime)s %(levelname)s %(message)s"))
    logger = logging.getLogger("orsis")
    level = logger.level
    logger.setLevel(logging.INFO)
    logger.addHandler(handler)
    try:
        yield
    finally:
        logger.removeHandler(handler)
        logger.setLevel(level)
        handler.close()
        lock.release()
