"""How far the strip has moved, for a camera that was not there to count."""

import threading
import time
from collections import deque
from dataclasses import dataclass, field

SPEED_WINDOW_S = 1.0  # long enough to smooth the jitter of frames' arrival
STANDING_AFTER_S = (0.5, 3.0)  # without a frame: three of the last intervals, within these bounds


class SpeedSignal:
    """The plant's word on the strip's speed, and its integral. The first speed holds whenever the plant gives none."""

    def __init__(self, m_s: float | None = None) -> None:
        self._fallback_m_s = m_s
        self._state = (m_s, 0.0, time.monotonic())
        self.expired = False

    @property
    def m_s(self) -> float | None:
        return self._state[0]

    def set(self, m_s: float | None) -> None:
        """None: the plant's speed has expired."""
        now, self.expired = time.monotonic(), m_s is None
        travelled_mm = self.travelled_mm(now) or self._state[1]
        self._state = (self._fallback_m_s if m_s is None else m_s, travelled_mm, now)

    def travelled_mm(self, at: float) -> float | None:
        m_s, travelled_mm, since = self._state
        return None if m_s is None else travelled_mm + m_s * 1000 * (at - since)


@dataclass
class _Track:
    """One camera's count."""

    readings: deque[tuple[float, float]] = field(default_factory=deque)  # time, millimetres
    frame_mm: float = 0.0
    signal_mm: float | None = None  # the speed signal's integral at the last reading
    standing: bool = True
    lost: bool = False

    @property
    def mm_per_s(self) -> float:
        if self.standing or len(self.readings) < 2:
            return 0.0
        (first_at, first_mm), (last_at, last_mm) = self.readings[0], self.readings[-1]
        return (last_mm - first_mm) / max(last_at - first_at, SPEED_WINDOW_S / 10)


class Odometer:
    """It trusts a camera that is still counting, else the speed signal, else the last speed seen."""

    def __init__(self, signal: SpeedSignal) -> None:
        self.signal = signal
        self._tracks: dict[str, _Track] = {}
        self._lock = threading.Lock()

    def moved(self, camera: str, travelled_mm: float, frame_mm: float, at: float) -> None:
        with self._lock:
            track = self._tracks.setdefault(camera, _Track())
            if track.lost or track.standing:
                track.readings.clear()
            track.readings.append((at, travelled_mm))
            while len(track.readings) > 2 and at - track.readings[1][0] > SPEED_WINDOW_S:
                track.readings.popleft()
            track.frame_mm, track.signal_mm = frame_mm, self.signal.travelled_mm(at)
            track.standing = track.lost = False

    def waited(self, camera: str, now: float) -> None:
        """The camera answers, and has no lines."""
        with self._lock:
            if (track := self._tracks.get(camera)) and not track.lost:
                soonest, latest = STANDING_AFTER_S
                interval = track.frame_mm / track.mm_per_s if track.mm_per_s else latest
                track.standing |= now - track.readings[-1][0] > min(max(3 * interval, soonest), latest)

    def lose(self, camera: str) -> None:
        with self._lock:
            if track := self._tracks.get(camera):
                track.lost = True

    def mm_per_s(self, camera: str) -> float:
        with self._lock:
            track = self._tracks.get(camera)
            return track.mm_per_s if track and not track.lost else 0.0

    def is_moving(self, camera: str) -> bool:
        track = self._tracks.get(camera)
        return track is not None and not (track.standing or track.lost)

    def travelled_mm(self, at: float) -> float:
        with self._lock:
            if counting := [track for track in self._tracks.values() if not track.lost]:
                # The next frame has not come, so the strip has moved less than a frame since the last.
                return max(
                    track.readings[-1][1] + min(track.mm_per_s * (at - track.readings[-1][0]), track.frame_mm)
                    for track in counting
                )
            if not self._tracks:
                return 0.0
            track = max(self._tracks.values(), key=lambda track: track.readings[-1][0])
            last_at, last_mm = track.readings[-1]
            if (signal_mm := self.signal.travelled_mm(at)) is not None and track.signal_mm is not None:
                return last_mm + signal_mm - track.signal_mm
            return last_mm + track.mm_per_s * (at - last_at)
