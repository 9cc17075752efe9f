"""The link between the service and its windows: JSON over a local socket or, on Windows, a named pipe.

No network port is opened. The address and a fresh key lie in a folder that only this user can read, and each end
proves that it knows the key before anything else is read. Only bytes are sent, so nothing is ever unpickled.
"""

import json
import os
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

from pydantic import TypeAdapter

from orsis.files.atomic import replacing
from orsis.files.paths import user_folder
from orsis.model.errors import OrsisError

PROTOCOL = 2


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
