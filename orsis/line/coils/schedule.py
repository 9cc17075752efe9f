"""Where coils begin and end on the track. Cameras reach those places at different times."""

import threading
from collections import Counter, deque
from collections.abc import Callable
from dataclasses import asdict, dataclass, field
from datetime import datetime

from orsis.line.acquire.alignment import Alignment, Mark
from orsis.line.assembly import Line
from orsis.line.knowledge import KnowledgeRegistry
from orsis.model.errors import OrsisError
from orsis.records.types import SIDES, CoilStart

LONGEST_COIL_LINES = 1 << 30  # 268 km at 0.25 mm; outlines hold their line numbers in 32 bits
NAMES_KEPT = 100  # of recent coils, whose defects may still be on a screen


@dataclass(eq=False)
class CoilRun:
    start: CoilStart
    number: int  # runs count from 0
    head: Mark
    tail: Mark | None = None
    complete: bool = True  # it ends at its tail, and not because inspection was stopped
    counts: Counter[str] = field(default_factory=Counter)
    dismissed: int = 0  # objects that matched the class `sound`
    uninspected_mm: float = 0.0
    strip_width_mm: float = 0.0


class Schedule:
    def __init__(
        self, line: Line, publications: KnowledgeRegistry, alignment: Alignment, on_begin: Callable[[CoilRun], None]
    ) -> None:
        self._line, self._publications = line, publications
        self._alignment, self._on_begin = alignment, on_begin
        self._runs: deque[CoilRun] = deque()  # that some camera has yet to finish
        self._names: dict[str, str] = {}
        self._begun = 0
        self._lock = threading.RLock()
        self._closed = False
        self.running: CoilRun | None = None

    def begin(
        self, name: str | None, customer: str = "", product: str = "", *, replacing: bool, complete: bool = True
    ) -> None:
        """With `replacing`, a running coil ends, `complete` or not, where this one begins."""
        line, mountings = self._line, [camera.mounting for camera in self._line.cameras]
        start = CoilStart(
            f"{datetime.now():%Y%m%d-%H%M%S}" if name is None else name,
            sides=tuple(side for side in SIDES if any(mounting.side == side for mounting in mountings)),
            scale=mountings[0].scale if line.scaled else None,
            settings={**line.recorded_settings, "inspection": asdict(line.inspection)},
            kdb_revision=self._publications.current.revision,
            source=line.source,
            customer=customer,
            product=product,
            line=line.name,
        )
        with self._lock:
            if self._closed:
                raise OrsisError("the line service is shutting down")
            if self.running and not replacing:
                raise OrsisError(f"coil {self.running.start.name} is being inspected already")
            ended = self.end(complete=complete)
            run = CoilRun(start, self._begun, ended.tail if ended and ended.tail else self._alignment.mark())
            self._on_begin(run)
            self._begun += 1
            self._runs.append(run)
            self._names = dict([*self._names.items(), (start.key, start.name)][-NAMES_KEPT:])
            self.running = run

    def end(self, *, complete: bool) -> CoilRun | None:
        with self._lock:
            run, self.running = self.running, None
            if run:
                run.complete, run.tail = complete, self._alignment.mark()
            return run

    def change_if_due(self) -> None:
        """Go on to another coil at the line's coil length, or when nobody has ended this one for far too long."""
        with self._lock:
            if self.running is None:
                return
            length_mm = self._alignment.reached_mm() - self.running.head.track_mm
            if length_mm >= LONGEST_COIL_LINES * min(camera.mounting.scale.along_mm for camera in self._line.cameras):
                self.begin(None, replacing=True, complete=False)
            elif self._line.coil_length_m and length_mm >= self._line.coil_length_m * 1000:
                self.begin(None, replacing=True)

    def close(self, *, complete: bool) -> None:
        with self._lock:
            self.end(complete=complete)
            self._closed = True

    @property
    def closed(self) -> bool:
        return self._closed

    def numbered(self, number: int) -> tuple[CoilRun | None, Mark | None]:
        """That run, if it has begun, and its tail. A tail that is set later lies beyond all lines queued so far."""
        with self._lock:
            run = next((run for run in self._runs if run.number == number), None)
            return run, run.tail if run else None

    def name_of(self, key: str) -> str:
        return self._names.get(key, "")

    def forget(self, run: CoilRun) -> None:
        with self._lock:
            self._runs.remove(run)
