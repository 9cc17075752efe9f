"""Commands to the running line service."""

import json
import time
from collections.abc import Iterable
from contextlib import closing, suppress
from multiprocessing import AuthenticationError
from multiprocessing.connection import Client, answer_challenge, deliver_challenge
from pathlib import Path
from typing import Any

from orsis.cameras.profile import LineProfile
from orsis.line.ipc.instance import is_claimed
from orsis.line.ipc.link import NotRunning, codec, read_address
from orsis.line.ipc.messages import DefectPicture, KnowledgeStatus, LiveAlarm, LiveDefect, Status
from orsis.model.errors import OrsisError

ANSWER_TIMEOUT_S = 10.0
SLOW_TIMEOUT_S = 300.0  # for commands that write large files or fit a knowledge base


class Conversation:
    """One connection to the service, for one thread."""

    def __init__(self) -> None:
        address = read_address()
        try:
            self._connection = Client(address.endpoint)
        except OSError:
            raise NotRunning("the line service is not running") from None
        try:
            self._wait(ANSWER_TIMEOUT_S)
            answer_challenge(self._connection, address.key)
            deliver_challenge(self._connection, address.key)
        except (OSError, EOFError, AuthenticationError):
            self.close()
            raise NotRunning("the line service does not answer") from None

    def ask(self, command: str, kind: Any = None, timeout_s: float = ANSWER_TIMEOUT_S, **arguments: Any) -> Any:
        """The answer, as a `kind`."""
        try:
            self._connection.send_bytes(json.dumps([command, arguments]).encode())
            self._wait(timeout_s)
            answer = self._connection.recv_bytes()
        except (OSError, EOFError):
            raise NotRunning("the line service does not answer") from None
        if answer.startswith(b"-"):
            raise OrsisError(answer[1:].decode())
        return codec(kind).validate_json(answer[1:])

    def close(self) -> None:
        self._connection.close()

    def _wait(self, timeout_s: float) -> None:
        if not self._connection.poll(timeout_s):
            raise TimeoutError


def _ask(command: str, kind: Any = None, timeout_s: float = ANSWER_TIMEOUT_S, **arguments: Any) -> Any:
    with closing(Conversation()) as conversation:
        return conversation.ask(command, kind, timeout_s, **arguments)


class LineClient:
    """Each call makes its own connection, so any thread may use it. A call waits for the service's answer."""

    def is_running(self) -> bool:
        try:
            self.status()
        except NotRunning:
            return False
        return True

    def status(self) -> Status:
        return _ask("status", Status)

    def alarms(self) -> tuple[LiveAlarm, ...]:
        """Those that are unacknowledged, oldest first."""
        return _ask("alarms", tuple[LiveAlarm, ...])

    def start(self, coil: str | None = None) -> None:
        """Begin to inspect a coil. Without an ID it gets one from the clock."""
        _ask("start", coil=coil)

    def next_coil(self, coil: str | None = None) -> None:
        """The running coil ends complete, and the next begins at the same line."""
        _ask("next_coil", coil=coil)

    def stop(self) -> None:
        """The running coil ends unfinished. The cameras go on."""
        _ask("stop")

    def acknowledge(self, keys: Iterable[str]) -> None:
        _ask("acknowledge", keys=list(keys))

    def picture(self, defect: LiveDefect) -> DefectPicture:
        return _ask("picture", DefectPicture, serial=defect.serial, coil=defect.coil, side=defect.side, id=defect.id)

    def send_to_teaching(self, defect: LiveDefect) -> None:
        _ask("send_to_teaching", serial=defect.serial, coil=defect.coil, side=defect.side, id=defect.id)

    def save_strip(self, metres: float | None = None, folder: Path | None = None) -> list[Path]:
        """Write the last metres, or all that the ring buffer holds: one TIFF a camera."""
        return _ask("save_strip", list[Path], SLOW_TIMEOUT_S, metres=metres, folder=folder and str(folder.absolute()))

    def profile(self, camera: str) -> LineProfile:
        return _ask("profile", LineProfile, camera=camera)

    def publish(self, kdb: Path) -> KnowledgeStatus:
        return _ask("publish", KnowledgeStatus, SLOW_TIMEOUT_S, kdb=str(kdb.absolute()))

    def roll_back(self) -> KnowledgeStatus:
        return _ask("roll_back", KnowledgeStatus, SLOW_TIMEOUT_S)

    def shut_down(self) -> None:
        """End the service, and wait until it has stored everything and another may start."""
        with suppress(NotRunning):
            _ask("shut_down")
        deadline = time.monotonic() + SLOW_TIMEOUT_S
        while is_claimed():
            if time.monotonic() > deadline:
                raise OrsisError("the line service does not stop")
            time.sleep(0.05)
