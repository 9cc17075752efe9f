"""Taking one camera's lines as they come: correct them, number them, queue them. It never waits for inspection."""

import logging
import threading
import time
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from orsis.cameras.genicam import GenICamSource
from orsis.cameras.source import CAMERA_LOST, CameraLost, EndOfStrip
from orsis.line.acquire.buffers import Ring, Stretch, StretchQueue
from orsis.line.acquire.odometer import Odometer
from orsis.line.acquire.pitch import Pitch, resampled
from orsis.line.assembly import Camera
from orsis.model.errors import OrsisError
from orsis.model.image import Frame, Gap, Picture

log = logging.getLogger(__name__)

RECONNECT_S = 1.0
ONLY_GAPS_S = 1.0  # a camera that has sent nothing whole for this long is blind
TOO_FAST = "strip too fast for the line rate"
NO_SPEED = "there is no speed signal, so lengths and positions are wrong"


def estimated(reason: str) -> str:
    return f"{reason} (length estimated)"


class Grabber:
    """`on_problem(camera, words)` is told when the camera is lost, or cannot place its lines."""

    def __init__(
        self,
        camera: Camera,
        odometer: Odometer,
        queue_bytes: int,
        ring_bytes: int,
        on_problem: Callable[[str, str], None],
    ) -> None:
        self.camera, self.mounting = camera, camera.mounting
        self.queue, self.ring = StretchQueue(queue_bytes, camera.source.live), Ring(ring_bytes)
        self.next_line = 0
        self.frame_mm = 0.0  # of the longest frame so far
        self._caught_up_mm = 0.0
        self.lost = ""  # why, while it is
        self.failing = ""  # the reason, while only gaps come
        self.ended = False
        self._odometer, self._on_problem = odometer, on_problem
        self._pitch = Pitch(camera.line_rate_hz, self.mounting.scale.along_mm) if camera.line_rate_hz else None
        self._unmeasured = ""  # the reason for a gap that only the odometer can measure
        self._last_frame_at = time.monotonic()
        self._told_no_speed = False

    @property
    def is_moving(self) -> bool:
        return not self.ended and self._odometer.is_moving(self.mounting.name)

    @property
    def adrift(self) -> bool:
        """Its count of lines has fallen behind the strip."""
        return bool(self.lost or self._unmeasured)

    @property
    def travelled_mm(self) -> float:
        return self.travelled_at(self.next_line)

    def travelled_at(self, line: int) -> float:
        """On the odometer, which all cameras share."""
        return line * self.mounting.scale.along_mm + self._caught_up_mm

    def catch_up(self, lag_mm: float) -> None:
        self._caught_up_mm += lag_mm
        self.mounting = replace(self.mounting, offset_along_mm=self.mounting.offset_along_mm - lag_mm)

    def open(self) -> None:
        try:
            self.camera.source.open()
        except OrsisError as error:
            if isinstance(error, CameraLost) or not isinstance(self.camera.source, GenICamSource):
                raise
            raise OrsisError(f"camera {self.mounting.name}: {error}") from None
        if flat_field := self.camera.flat_field:  # its kernels are compiled now, and not while frames wait
            for kind in (np.uint8, np.uint16):
                flat_field.corrected(Picture(np.zeros((1, len(flat_field.gain)), kind)))

    def lose(self, error: OrsisError) -> None:
        self._odometer.lose(self.mounting.name)
        self._unmeasured = CAMERA_LOST
        was_lost, self.lost = self.lost, str(error)
        if not was_lost:
            self._on_problem(self.mounting.name, f"lost: {error}")
        self.camera.source.close()

    def run(self, stopping: threading.Event) -> None:
        """The source is open and started, unless `lose` was called."""
        source, connected = self.camera.source, not self.lost
        try:
            while not stopping.is_set():
                try:
                    if not connected:
                        source.open()
                        source.start()
                        connected = True
                    self._take(source.read())
                except OrsisError as error:
                    if not source.live:
                        raise
                    connected = False
                    if not stopping.is_set():
                        self.lose(error)
                    stopping.wait(RECONNECT_S)
        except EndOfStrip:
            self.ended = True
        finally:
            self.queue.close()
            source.close()

    def _take(self, item: Frame | Gap | None) -> None:
        if isinstance(item, Frame):
            self._take_frame(item)
        elif item is None:
            self._odometer.waited(self.mounting.name, time.monotonic())
        elif item.lines is None:
            self._odometer.lose(self.mounting.name)
            self._unmeasured = item.reason
        else:
            if item.reason == CAMERA_LOST:  # the encoder has measured the outage
                self._unmeasured = ""
            self._put_gap(self._even_lines(item.lines), item.reason)
        if self.lost:
            log.info("camera %s is back", self.mounting.name)
            self.lost = ""

    def _take_frame(self, frame: Frame) -> None:
        picture = self.camera.flat_field.corrected(frame.picture) if self.camera.flat_field else frame.picture
        lines, along_mm = self._even_lines(frame.lines), self.mounting.scale.along_mm
        if not lines:
            self._odometer.waited(self.mounting.name, frame.taken_at)
            return
        if self._unmeasured:
            missing = round((self._odometer.travelled_mm(frame.taken_at) - self.travelled_mm) / along_mm) - lines
            # Strip may have moved unseen even if nothing says so, and a coil must not look whole.
            self._put_gap(max(missing, 1), estimated(self._unmeasured))
            self._unmeasured = ""
        if self._pitch and self._pitch.is_too_fast(self._odometer.signal.m_s or 0):
            self._put_gap(lines, TOO_FAST)
        else:
            self._last_frame_at, self.failing = time.monotonic(), ""
            stretch = Stretch(self.next_line, lines, resampled(picture, lines))
            self.next_line += lines
            self.ring.add(stretch)
            self.queue.put(stretch)
        self.frame_mm = max(self.frame_mm, lines * along_mm)
        self._odometer.moved(self.mounting.name, self.travelled_mm, lines * along_mm, frame.taken_at)

    def _put_gap(self, lines: int, reason: str) -> None:
        if lines:
            self.next_line += lines
            self.queue.put(Stretch(self.next_line - lines, lines, reason=reason))
            if time.monotonic() - self._last_frame_at > ONLY_GAPS_S:
                self.failing = reason

    def _even_lines(self, camera_lines: int) -> int:
        """Until a speed is known, lines are inspected as they come: a tear must alarm even if it cannot be placed."""
        if self._pitch is None:
            return camera_lines
        if (speed_m_s := self._odometer.signal.m_s) is not None:
            return self._pitch.lines(camera_lines, speed_m_s)
        if not self._told_no_speed:
            self._told_no_speed = True
            self._on_problem(self.mounting.name, NO_SPEED)
        return camera_lines
