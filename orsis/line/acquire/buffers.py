"""Numbered lines of one camera, and the two bounded places that hold them."""

import threading
import time
from collections import deque
from dataclasses import dataclass, field, replace

from orsis.model.image import Picture

OVERLOAD = "overload"

STALEST_S = 10.0  # in a flood a full queue can take minutes to inspect, and by then an alarm is of no use
FRAME_OVERHEAD_BYTES = 1024  # Python's own, which counts when frames are a line each


@dataclass(frozen=True, eq=False)
class Stretch:
    """Consecutive lines: their picture, or the reason why there is none."""

    first_line: int
    lines: int
    picture: Picture | None = None
    reason: str = ""
    made_at: float = field(default_factory=time.monotonic)

    @property
    def end_line(self) -> int:
        return self.first_line + self.lines

    @property
    def size_bytes(self) -> int:
        return FRAME_OVERHEAD_BYTES + (self.picture.pixels.nbytes if self.picture else 0)

    def between(self, first_line: int, end_line: int) -> "Stretch":
        if (first_line, end_line) == (self.first_line, self.end_line):
            return self
        rows = slice(first_line - self.first_line, end_line - self.first_line)
        picture = self.picture and replace(self.picture, pixels=self.picture.pixels[rows])
        return Stretch(first_line, end_line - first_line, picture, self.reason)


class StretchQueue:
    """From a camera to its inspection. A live camera's lines may lose their pixels here, never their place."""

    def __init__(self, limit_bytes: int, live: bool) -> None:
        self._limit_bytes, self._live = limit_bytes, live
        self._stretches: deque[Stretch] = deque()
        self._bytes = 0
        self._changed = threading.Condition()
        self._closed = False
        self.shedding = False

    @property
    def fill(self) -> float:
        return min(self._bytes / self._limit_bytes, 1.0)

    def put(self, stretch: Stretch) -> None:
        with self._changed:
            if not self._live:
                self._changed.wait_for(lambda: self._bytes < self._limit_bytes or self._closed)
            elif stretch.picture:
                # Shedding until half is free leaves long lengths inspected, and not scraps too short to judge.
                self.shedding = self._bytes >= (self._limit_bytes / 2 if self.shedding else self._limit_bytes)
                if self.shedding:
                    stretch = Stretch(stretch.first_line, stretch.lines, reason=OVERLOAD)
            last = self._stretches[-1] if self._stretches else None
            if last and not last.picture and not stretch.picture and last.reason == stretch.reason:
                self._stretches[-1] = replace(last, lines=last.lines + stretch.lines)
            else:
                self._stretches.append(stretch)
                self._bytes += stretch.size_bytes
            self._changed.notify_all()

    def get(self, timeout_s: float) -> Stretch | None:
        with self._changed:
            self._changed.wait_for(lambda: self._stretches or self._closed, timeout_s)
            if not self._stretches:
                self.shedding = False
                return None
            stretch, now = self._popped(), time.monotonic()
            if self._live and stretch.picture and now - stretch.made_at > STALEST_S:
                end_line = stretch.end_line
                while (
                    self._stretches and self._stretches[0].picture and now - self._stretches[0].made_at > STALEST_S / 2
                ):
                    end_line = self._popped().end_line
                stretch = Stretch(stretch.first_line, end_line - stretch.first_line, reason=OVERLOAD)
            self._changed.notify_all()
            return stretch

    def _popped(self) -> Stretch:
        self._bytes -= self._stretches[0].size_bytes
        return self._stretches.popleft()

    def close(self) -> None:
        """Nothing more will be put, and nobody need wait."""
        with self._changed:
            self._closed = True
            self._changed.notify_all()

    @property
    def exhausted(self) -> bool:
        with self._changed:
            return self._closed and not self._stretches


class Ring:
    """The latest lines, whether or not they were inspected. It shares their pixels with the queue."""

    def __init__(self, limit_bytes: int) -> None:
        self._limit_bytes = limit_bytes
        self._stretches: deque[Stretch] = deque()
        self._bytes = 0
        self._lock = threading.Lock()

    def add(self, stretch: Stretch) -> None:
        with self._lock:
            self._stretches.append(stretch)
            self._bytes += stretch.size_bytes
            while self._bytes > self._limit_bytes and len(self._stretches) > 1:
                self._bytes -= self._stretches.popleft().size_bytes

    @property
    def lines(self) -> int:
        with self._lock:
            return self._stretches[-1].end_line - self._stretches[0].first_line if self._stretches else 0

    def latest(self, lines: int, since_line: int = 0) -> list[Stretch]:
        """Those that touch the last `lines` lines and end after `since_line`, in order."""
        found: list[Stretch] = []
        with self._lock:
            for stretch in reversed(self._stretches):
                if stretch.end_line <= max(since_line, self._stretches[-1].end_line - lines):
                    break
                found.append(stretch)
        return found[::-1]
