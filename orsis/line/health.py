"""The line's status, as its parts stand now."""

import os
import time
from collections.abc import Sequence

from orsis.line.acquire.buffers import OVERLOAD
from orsis.line.acquire.odometer import Odometer
from orsis.line.coils.camera_worker import CameraWorker
from orsis.line.coils.reporter import Reporter
from orsis.line.coils.schedule import CoilRun
from orsis.line.ipc.messages import CameraState, CameraStatus, CoilStatus

STALLED_S = 3.0  # a camera's inspection that has not moved for this long is as good as dead
LOAD_WINDOW_S = 1.0
_CAUSES = {"black": "the picture is black: check the lamp", "saturated": "the sensor is saturated"}


class Load:
    """This process's share of the processor."""

    def __init__(self) -> None:
        self._at, self._used_s = time.monotonic(), time.process_time()
        self.share = 0.0

    def measure(self) -> None:
        at, used_s = time.monotonic(), time.process_time()
        if at - self._at >= LOAD_WINDOW_S:
            self.share = min((used_s - self._used_s) / (at - self._at) / (os.cpu_count() or 1), 1.0)
            self._at, self._used_s = at, used_s


def camera_status(lane: CameraWorker, odometer: Odometer, reporter: Reporter) -> CameraStatus:
    intake, mounting = lane.intake, lane.intake.mounting
    blind = (
        (OVERLOAD if intake.queue.shedding else "")
        or intake.failing
        or ("inspection has stalled" if time.monotonic() - lane.active_at > STALLED_S else "")
        or _CAUSES.get(reporter.blind.get(mounting.name, ""), "")
    )
    state = CameraState.RUNNING if intake.is_moving else CameraState.STANDING
    return CameraStatus(
        mounting.name,
        mounting.side,
        CameraState.LOST if intake.lost else CameraState.BLIND if blind else state,
        intake.lost or blind,
        odometer.mm_per_s(mounting.name) / mounting.scale.along_mm,
        intake.queue.fill,
        intake.next_line,
        reporter.lines_uninspected[mounting.name],
    )


def coil_status(run: CoilRun, track_mm: float) -> CoilStatus:
    position_m = max(track_mm - run.head.track_mm, 0) / 1000
    measures = (run.head.track_mm / 1000, position_m, run.strip_width_mm, dict(run.counts), run.uninspected_mm / 1000)
    return CoilStatus(run.start.key, run.start.name, *measures, run.dismissed)


def why_not_inspecting(run: CoilRun | None, cameras: Sequence[CameraStatus]) -> str:
    if run is None:
        return "inspection is stopped"
    return "; ".join(
        f"camera {camera.name} is {camera.state}: {camera.problem}" for camera in cameras if camera.problem
    )
