"""The pipeline: lines in, findings out. A still image is a short strip."""

from collections import deque
from collections.abc import Iterable, Iterator
from concurrent.futures import Future
from dataclasses import dataclass, field, replace
from itertools import count
from typing import Protocol

from orsis.inspection.bands import Band, search_band
from orsis.inspection.cutting import Cut, Cutter
from orsis.inspection.deciding import judge_sighting, with_alarm
from orsis.inspection.narrowing import Edges
from orsis.inspection.rescaling import Rescaling
from orsis.inspection.tracks import Part, Sighting, Tracks
from orsis.inspection.workers import Workers
from orsis.knowledge.recogniser import Recogniser
from orsis.location.integrity.history import CameraHistory
from orsis.model.classes import SOUND
from orsis.model.defect import Alarm, AlarmKind, Defect, Finding, Reason, Uninspected
from orsis.model.errors import OrsisError
from orsis.model.geometry import Box, Scale
from orsis.model.image import Picture, Pixels
from orsis.model.settings import InspectionSettings

DISMISSED_KEPT = 200
BANDS_PER_THREAD = 2  # in flight; `feed` waits beyond this, which bounds memory and delay
DEFECTS_PER_THREAD = 32


class Judge(Protocol):
    """Who decides, and on which threads: an `Inspector`."""

    recogniser: Recogniser
    settings: InspectionSettings
    workers: Workers


@dataclass(eq=False)
class _Run:
    """Unbroken strip from `first_line` on. Its bands and tracks count lines from there, at the taught scale."""

    first_line: int
    rescaling: Rescaling
    cutter: Cutter
    tracks: Tracks = field(default_factory=Tracks)
    edges: Edges = field(default_factory=Edges)


class StripStream:
    """Inspects the lines of one camera on one coil. Its methods are called from one thread.

    Each returns the findings that have become ready, in an order that does not depend on frames or threads.
    """

    def __init__(
        self,
        judge: Judge,
        width: int,
        bit_depth: int,
        scale: Scale | None,
        dismissed_kept: int | None = DISMISSED_KEPT,
        *,
        origin: int = 0,
        ids: Iterator[int] | None = None,
        history: CameraHistory | None = None,
    ) -> None:
        self.lines_fed = origin
        self.lines_done = origin  # searched, or given up as uninspected
        self.strip_edges = (0, width)
        self.dismissed: deque[Defect] = deque(maxlen=dismissed_kept)
        self.dismissed_count = 0
        self._judge, self._width, self._bit_depth, self._scale = judge, width, bit_depth, scale
        self.saw_strip = False  # whether any surface could be inspected
        self._ids = ids or count(1)
        self._history = history or CameraHistory()
        self._bands: deque[tuple[int, Future[Band]]] = deque()
        self._waiting: deque[Uninspected | tuple[Sighting, Future[Defect | None]]] = deque()
        self._ready: list[Finding] = []
        self._run = self._new_run()

    def feed(self, pixels: Pixels) -> list[Finding]:
        """Take the next lines, which must not be changed afterwards."""
        if pixels.ndim != 2 or pixels.shape[1] != self._width:
            raise OrsisError(f"lines of {self._width} pixels were expected, not an array of shape {pixels.shape}")
        if len(pixels):
            Picture(pixels, self._bit_depth)  # refuses a type that cannot hold this depth
            if pixels.itemsize > 1 and self._bit_depth <= 8 and pixels.max() >> self._bit_depth:
                raise OrsisError(f"these lines hold levels beyond the {self._bit_depth} bits that the stream was given")
            self.lines_fed += len(pixels)
            self._search(self._run.cutter.add(pixels))
        self._collect(wait=False)
        return self._take()

    def skip(self, lines: int, reason: Reason) -> list[Finding]:
        """Account for lines that never came. A defect that was open ends before them."""
        if lines > 0:
            self._end_run()
            self._ready.append(Uninspected(Box(0, self.lines_fed, self._width, lines), reason))
            self.lines_done = self.lines_fed = self.lines_fed + lines
            self._run = replace(self._new_run(), edges=self._run.edges)
        return self._take()

    def drain(self) -> list[Finding]:
        """Wait for the work in flight."""
        self._collect(wait=True)
        return self._take()

    def finish(self) -> list[Finding]:
        """Inspect the last lines and close every defect."""
        self._end_run()
        self._run = self._new_run()
        return self._take()

    def abandon(self) -> list[Finding]:
        """After a call has raised an exception: give up all that is not yet reported as uninspected, and go on."""
        first = self._run.first_line
        self._bands.clear()
        self._waiting.clear()
        if self.lines_fed > first:
            self._ready.append(Uninspected(Box.between(0, first, self._width, self.lines_fed), Reason.FAILED))
        self.lines_done = self.lines_fed
        self._run = self._new_run()
        return self._take()

    def use(self, judge: Judge) -> None:
        """Go on with other knowledge or settings. The work in flight is finished with the old."""
        if Rescaling.between(self._scale, judge.recogniser.scale) == self._run.rescaling:
            self._collect(wait=True)
            self._judge = judge
        else:
            self._end_run()
            self._judge = judge
            self._run = self._new_run()

    def _new_run(self) -> _Run:
        rescaling = Rescaling.between(self._scale, self._judge.recogniser.scale)
        return _Run(self.lines_fed, rescaling, Cutter(rescaling))

    def _end_run(self) -> None:
        self._search(self._run.cutter.finish())
        while self._bands:
            self._stitch()
        self._judge_all(self._run.tracks.extend([]))
        self._collect(wait=True)
        self.lines_done = self.lines_fed

    def _search(self, cuts: Iterable[Cut]) -> None:
        judge = self._judge
        for cut in cuts:
            picture = Picture(cut.pixels, self._bit_depth, self._scale)
            core = Box.between(0, cut.top - cut.first_line, picture.box.width, cut.bottom - cut.first_line)
            band = judge.workers.submit(search_band, picture, core, judge.recogniser, judge.settings)
            self._bands.append((cut.first_line, band))
            self._collect(wait=False)

    def _collect(self, wait: bool) -> None:
        threads = self._judge.workers.count
        while self._bands and (wait or len(self._bands) > BANDS_PER_THREAD * threads or self._bands[0][1].done()):
            self._stitch()
        while self._waiting:
            first = self._waiting[0]
            if isinstance(first, Uninspected):
                self._ready.append(first)
            elif wait or len(self._waiting) > DEFECTS_PER_THREAD * threads or first[1].done():
                if defect := first[1].result():
                    self._report(first[0], defect)
            else:
                break
            self._waiting.popleft()

    def _stitch(self) -> None:
        first_line, future = self._bands.popleft()
        band, run = future.result(), self._run
        self.saw_strip |= band.seen
        for area in (*band.uninspected, *run.edges.follow(band)):
            self._waiting.append(Uninspected(self._placed(area.box.shifted(0, first_line)), area.reason))
        self._judge_all(run.tracks.extend([Part(p.shifted(first_line), band.lines, first_line) for p in band.pieces]))
        self.lines_done = self._placed(band.core.shifted(0, first_line)).bottom
        if run.edges.columns:
            across = self._placed(Box.between(run.edges.columns[0], 0, run.edges.columns[1], 1))
            self.strip_edges = across.x, across.right

    def _judge_all(self, sightings: Iterable[Sighting]) -> None:
        judge = self._judge
        for sighting in sightings:
            work = judge.workers.submit(judge_sighting, sighting, judge.recogniser, judge.settings)
            self._waiting.append((sighting, work))

    def _report(self, sighting: Sighting, defect: Defect) -> None:
        identity, extent = sighting.identity, self._placed(sighting.extent)
        defect = self._run.rescaling.defect_back(defect, self._frame(), self._scale)
        defect = with_alarm(defect, extent, self._judge.settings)
        if sighting.preview and not defect.alarm:
            return
        if defect.class_name == SOUND:
            self.dismissed.append(defect)
            self.dismissed_count += 1
            return
        if identity.id is None:
            identity.id = next(self._ids)
        if defect.alarm and not identity.alarmed:
            identity.alarmed = True
            rule, name = defect.alarm, defect.class_name
            message = rule if rule == name else f"{rule} ({name})"
            alarm = Alarm(None, AlarmKind.DEFECT, message, None, identity.id, rule=rule, class_name=name, box=extent)
            self._ready.append(alarm)
        if not sighting.preview:
            self._ready.append(replace(defect, id=identity.id))

    def _frame(self) -> Box:
        return Box.between(0, self._run.first_line, self._width, self.lines_fed)

    def _placed(self, box: Box) -> Box:
        return self._run.rescaling.box_back(box, self._frame())

    def _take(self) -> list[Finding]:
        ready, self._ready = self._ready, []
        return ready
