"""A process for each camera, and the link to it.

harvesters holds the GIL while it waits, allows one scan of devices a process, and loads vendors' drivers, which can
crash or hang. In a process of its own a camera slows nothing, and reconnects without disturbing the others.
"""

import json
import multiprocessing
import os
import select
import signal
import socket
import struct
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np

from orsis.cameras.settings import DeviceSettings
from orsis.cameras.source import CameraLost
from orsis.model.errors import OrsisError
from orsis.model.image import Pixels

EXIT_WAIT_S = 3.0  # for a driver to release its camera before the process is killed
_LENGTH = struct.Struct("<I")

Report = dict[str, Any]


class CameraProcess:
    """Runs `work(link, argument)` in a new process, and receives its reports: JSON, each with pixels or none."""

    def __init__(self, work: Callable[[socket.socket, str], None], argument: str) -> None:
        self._link, far_end = socket.socketpair()
        with far_end:
            context = multiprocessing.get_context("spawn")
            self._process = context.Process(target=_run, args=(work, far_end, argument), daemon=True)
            self._process.start()

    def tell_to_start(self) -> None:
        with suppress(OSError):  # the next `receive` reports a process that has gone
            self._link.sendall(b"s")

    def receive(self, timeout_s: float) -> tuple[Report, Pixels | None]:
        """The next report. An error in the process is raised here."""
        if not select.select([self._link], [], [], timeout_s)[0]:
            raise CameraLost(f"the camera's driver has not answered for {timeout_s:g} s")
        (length,) = _LENGTH.unpack(self._filled(bytearray(_LENGTH.size)))
        report = json.loads(self._filled(bytearray(length)))
        if "error" in report:
            raise (CameraLost if report["lost"] else OrsisError)(report["error"])
        pixels = self._filled(np.empty(report["shape"], report["dtype"])) if "shape" in report else None
        return report, pixels

    def close(self) -> None:
        self._link.close()
        self._process.join(EXIT_WAIT_S)
        self._process.kill()
        self._process.join()

    def _filled(self, target: Any) -> Any:
        rest = memoryview(target).cast("B")
        while rest:
            try:
                count = self._link.recv_into(rest, 0, socket.MSG_WAITALL)  # a whole frame for one release of the GIL
            except OSError:
                count = 0
            if not count:
                raise CameraLost("the camera's driver has crashed")
            rest = rest[count:]
        return target


def _send(link: socket.socket, report: Report, pixels: Pixels | None = None) -> None:
    if pixels is not None:
        report |= {"shape": pixels.shape, "dtype": pixels.dtype.name}
    text = json.dumps(report).encode()
    link.sendall(_LENGTH.pack(len(text)) + text)
    if pixels is not None:
        link.sendall(pixels.data)


def _run(work: Callable[[socket.socket, str], None], link: socket.socket, argument: str) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl+C reaches the whole group; the parent decides when to stop
    with suppress(OSError):
        os.dup2(2, 1)  # drivers print, and standard output is for results
    with link, suppress(ConnectionError):  # the parent closes the link to stop the work
        try:
            work(link, argument)
        except ImportError as error:
            _send(link, {"error": f"GenICam cameras are not supported on this computer: {error}", "lost": False})
        except OrsisError as error:
            _send(link, {"error": str(error), "lost": isinstance(error, CameraLost)})


def acquire(link: socket.socket, settings_json: str) -> None:
    """Report once when the camera is open and then, from the word to start, after every fetch."""
    from orsis.cameras.acquisition import opened

    with opened(DeviceSettings.model_validate_json(settings_json)) as camera:
        _send(link, {})
        if not link.recv(1):
            return
        camera.start()
        while True:
            fetched = camera.fetch()
            if fetched is None:
                _send(link, {})
            else:
                _send(link, {"delivery": asdict(fetched[0]), "at": time.monotonic()}, fetched[1])


def scan(link: socket.socket, producer: str) -> None:
    """Report the devices of one producer."""
    from orsis.cameras.acquisition import devices_of, scanned

    with scanned([Path(producer)]) as harvester:
        devices = devices_of(harvester)
    _send(link, {"devices": [asdict(device) for device in devices]})
