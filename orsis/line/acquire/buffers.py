"""Numbered lines of one camera, and the two bounded places that hold them."""

import threading
import time
from collections import deque
from dataclasses import dataclass, field, replace

from orsis.model.defect import Reason
from orsis.model.image import Picture

MAX_AGE_S = 10.0  # in a flood a full queue can take minutes to inspect, and by then an alarm is of no use
FRAME_OVERHEAD_BYTES = 1024  # Python's own, which counts when frames are a line each


@dataclass(frozen=True, eq=False)
class LineBlock:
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

    def between(self, first_line: int, end_line: int) -> "LineBlock":
        if (first_line, end_line) == (self.first_line, self.end_line):
            return self
        rows = slice(first_line - self.first_line, end_line - self.first_line)
        picture = self.picture and replace(self.picture, pixels=self.picture.pixels[rows])
        return LineBlock(first_line, end_line - first_line, picture, self.reason)


class BlockQueue:
    """From a camera to its inspection. A live camera's lines may lose their pixels here, never their place."""

    def __init__(self, limit_bytes: int, live: bool) -> None:
        self._limit_bytes, self._live = limit_bytes, live
        self._blocks: deque[LineBlock] = deque()
        self._bytes = 0
        self._changed = threading.Condition()
        self._closed = False
        self.shedding = False

    @property
    def fill(self) -> float:
        return min(self._bytes / self._limit_bytes, 1.0)

    def put(self, block: LineBlock) -> None:
        with self._changed:
            if not self._live:
                self._changed.wait_for(lambda: self._bytes < self._limit_bytes or self._closed)
            elif block.picture:
                # Shedding until half is free leaves long lengths inspected, and not scraps too short to judge.
                self.shedding = self._bytes >= (self._limit_bytes / 2 if self.shedding else self._limit_bytes)
                if self.shedding:
                    block = LineBlock(block.first_line, block.lines, reason=Reason.OVERLOAD)
            last = self._blocks[-1] if self._blocks else None
            if last and not last.picture and not block.picture and last.reason == block.reason:
                self._blocks[-1] = replace(last, lines=last.lines + block.lines)
            else:
                self._blocks.append(block)
                self._bytes += block.size_bytes
            self._changed.notify_all()

    def get(self, timeout_s: float) -> LineBlock | None:
        with self._changed:
            self._changed.wait_for(lambda: self._blocks or self._closed, timeout_s)
            if not self._blocks:
                self.shedding = False
                return None
            block, now = self._popped(), time.monotonic()
            if self._live and block.picture and now - block.made_at > MAX_AGE_S:
                end_line = block.end_line
                while self._blocks and self._blocks[0].picture and now - self._blocks[0].made_at > MAX_AGE_S / 2:
                    end_line = self._popped().end_line
                block = LineBlock(block.first_line, end_line - block.first_line, reason=Reason.OVERLOAD)
            self._changed.notify_all()
            return block

    def _popped(self) -> LineBlock:
        self._bytes -= self._blocks[0].size_bytes
        return self._blocks.popleft()

    def close(self) -> None:
        """Nothing more will be put, and nobody need wait."""
        with self._changed:
            self._closed = True
            self._changed.notify_all()

    @property
    def exhausted(self) -> bool:
        with self._changed:
            return self._closed and not self._blocks


class RingBuffer:
    """The latest lines, whether or not they were inspected. It shares their pixels with the queue."""

    def __init__(self, limit_bytes: int) -> None:
        self._limit_bytes = limit_bytes
        self._blocks: deque[LineBlock] = deque()
        self._bytes = 0
        self._lock = threading.Lock()

    def add(self, block: LineBlock) -> None:
        with self._lock:
            self._blocks.append(block)
            self._bytes += block.size_bytes
            while self._bytes > self._limit_bytes and len(self._blocks) > 1:
                self._bytes -= self._blocks.popleft().size_bytes

    @property
    def lines(self) -> int:
        with self._lock:
            return self._blocks[-1].end_line - self._blocks[0].first_line if self._blocks else 0

    def latest(self, lines: int, since_line: int = 0) -> list[LineBlock]:
        """Those that touch the last `lines` lines and end after `since_line`, in order."""
        found: list[LineBlock] = []
        with self._lock:
            for block in reversed(self._blocks):
                if block.end_line <= max(since_line, self._blocks[-1].end_line - lines):
                    break
                found.append(block)
        return found[::-1]
