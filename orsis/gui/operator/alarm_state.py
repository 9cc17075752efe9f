"""What the operator must be told, and what they have acknowledged."""

import time
from dataclasses import dataclass
from datetime import datetime

from orsis.gui.operator.horn import Call
from orsis.line.ipc.messages import CameraState, LiveAlarm, Status
from orsis.line.ipc.watch import View
from orsis.records.types import now

NOTICED_S = 0.5
"""An alarm that came less than this before a click on Acknowledge cannot have been read, and stays."""

_STOPPED = "stopped"
_SILENT_SERVICE = "service"


@dataclass(frozen=True)
class Standing:
    inspecting: bool = False
    why_not: str = ""
    alarms: tuple[LiveAlarm, ...] = ()  # unacknowledged, newest first
    call: Call | None = None  # for the horn


class AlarmState:
    """The service keeps its own alarms. This adds what it cannot: that it has stopped answering."""

    def __init__(self) -> None:
        self.standing = Standing()
        self._alive = self._was_shut_down = False
        self._coil = ""
        # An outage, and the alarms that waited then. They stay even if a new service, which lacks them, answers.
        self._held: dict[str, LiveAlarm] = {}
        self._causes: frozenset[str] = frozenset()  # for which the line is not inspecting
        self._known: set[str] = set()  # causes that the operator has acknowledged, or brought about
        self._shown_at: dict[str, float] = {}
        self._set_aside: set[str] = set()  # alarms acknowledged while the service could not be told
        self.shutting_down = self.stopping = False  # on this operator's command

    def follow(self, view: View) -> Standing:
        if view.alive:
            self._set_aside.clear()
            self._was_shut_down = False
        elif self._alive and not self.shutting_down:
            self._held |= {alarm.key: alarm for alarm in (*view.alarms, _outage(now()))}
        if self._alive and not view.alive and self.shutting_down:
            self._known.add(_SILENT_SERVICE)
            self._set_aside.update(alarm.key for alarm in view.alarms)
            self.shutting_down, self._was_shut_down = False, True
        self._alive = view.alive
        self._causes = _causes(view.status, view.alive)
        coil = view.status.coil.key if view.status and view.status.coil else ""
        if self.stopping and coil != self._coil:
            self._known.add(_STOPPED)
            self.stopping = False
        self._coil = coil
        self._known &= self._causes
        waiting = self._held | {alarm.key: alarm for alarm in view.alarms}
        alarms = tuple(alarm for key, alarm in reversed(waiting.items()) if key not in self._set_aside)
        self._shown_at = {alarm.key: self._shown_at.get(alarm.key, time.monotonic()) for alarm in alarms}
        # Between two coils the strip stands, and nothing passes uninspected.
        harmless = {_STOPPED} if view.status and not view.status.speed_m_s else set()
        unheeded = self._causes - self._known - harmless and not self.shutting_down
        call = Call.NOT_INSPECTING if unheeded else Call.ALARM if alarms else None
        why_not = "the line service has been shut down" if self._was_shut_down else view.why_not
        self.standing = Standing(view.inspecting, why_not, alarms, call)
        return self.standing

    def acknowledge(self) -> list[str]:
        """Take note of all that is shown. Returns the keys for the service."""
        noticed = [key for key, shown_at in self._shown_at.items() if time.monotonic() - shown_at >= NOTICED_S]
        keys = noticed or list(self._shown_at)
        self._known |= self._causes
        self._held = {key: alarm for key, alarm in self._held.items() if key not in keys}
        if not self._alive:
            self._set_aside.update(keys)
        return keys if self._alive else []


def _outage(moment: datetime) -> LiveAlarm:
    return LiveAlarm(_SILENT_SERVICE, _SILENT_SERVICE, "the line service stopped answering", moment)


def _causes(status: Status | None, alive: bool) -> frozenset[str]:
    """Not the service's words for them, which may change while the fault stays the same."""
    if status is None:
        return frozenset()
    if not alive:
        return frozenset([_SILENT_SERVICE])
    if status.coil is None:
        return frozenset([_STOPPED])
    faulty = (CameraState.LOST, CameraState.BLIND)
    cameras = {f"{camera.name} {camera.state}" for camera in status.cameras if camera.state in faulty}
    return frozenset(() if status.inspecting else cameras or [status.why_not])
