"""The link between the service and its windows: JSON over a local socket or, on Windows, a named pipe.

No network port is opened. The address and a fresh key lie in a folder that only this user can read, and each end
proves that it knows the key before anything else is read. Only bytes are sent, so nothing is ever unpickled.
"""

import json
import logging
import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache
from logging.handlers import RotatingFileHandler
from pathlib import Path
from typing import Any

from filelock import BaseFileLock, FileLock, Timeout
from pydantic import TypeAdapter

from orsis.files.atomic import replacing
from orsis.files.paths import user_folder
from orsis.model.errors import OrsisError

PROTOCOL = 3
LOG_BYTES = 5 << 20
LOGS_KEPT = 10
CLAIM_WAIT_S = 0.5  # outlasts another process's `is_claimed`


class NotRunning(OrsisError):
    """No service answers."""


@dataclass(frozen=True)
class Address:
    endpoint: str
    key: bytes


def service_folder() -> Path:
    """The service's own files. On Windows the user folder is already private."""
    folder = user_folder() / "line"
    folder.mkdir(mode=0o700, exist_ok=True)
    return folder


def address_path() -> Path:
    return service_folder() / "service.json"


def write_address(path: Path, address: Address) -> None:
    path.parent.chmod(0o700)
    announcement = {"protocol": PROTOCOL, "endpoint": address.endpoint, "key": address.key.hex(), "pid": os.getpid()}
    with replacing(path, locked=True) as file:
        file.write(json.dumps(announcement).encode())


def read_address() -> Address:
    try:
        announcement = json.loads(address_path().read_bytes())
    except (OSError, ValueError):
        raise NotRunning("the line service is not running") from None
    if announcement.get("protocol") != PROTOCOL:
        raise NotRunning("the line service is from another release of ORSIS: restart it")
    return Address(announcement["endpoint"], bytes.fromhex(announcement["key"]))


@cache
def codec(kind: Any) -> TypeAdapter[Any]:
    return TypeAdapter(kind)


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
