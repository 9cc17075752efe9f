"""A line whose cameras deliver just what a test hands them."""

import queue
import time
from contextlib import contextmanager
from dataclasses import dataclass

from orsis.cameras.source import CameraLost, EndOfStrip
from orsis.line.acquire.mounting import Mounting
from orsis.line.assembly import Camera, Line
from orsis.line.service import LineService
from orsis.model.geometry import Scale
from orsis.model.image import Frame, Picture
from orsis.records.types import AlarmRecord, CoilEnd, CoilStart, DefectRecord, UninspectedRecord
from orsis.simulation.plan import Placed, Plan
from orsis.simulation.strip import Strip
from orsis.simulation.surface import Surface
from orsis.simulation.truth import HOLE
from tests.cameras.mill import wait_until

SCALE = Scale(0.25, 0.25)
WIDTH = 512


def strip_with_holes(*centres, width=WIDTH, **plan):
    holes = tuple(Placed(HOLE, x, y, 30) for x, y in centres)
    return Strip(Surface(width), Plan(0, placed=holes, **plan), seed=3)


class HandFed:
    live = True
    failures = ()

    def __init__(self):
        self._items = queue.Queue()
        self.absent = False

    def give(self, *items):
        """Pixels, gaps or exceptions. Returns when the line has taken them all."""
        for item in items:
            if hasattr(item, "shape"):
                for top in range(0, len(item), 200):
                    self._items.put(Picture(item[top : top + 200].copy()))
            else:
                self._items.put(item)
        if not (items and isinstance(items[-1], Exception)):
            self._items.put(None)  # taken only once the item before it has been dealt with
        wait_until(self._items.empty)

    def end(self):
        self.give(EndOfStrip())

    def open(self):
        if self.absent:
            raise CameraLost("unplugged")

    def start(self):
        pass

    def read(self):
        try:
            item = self._items.get(timeout=0.02)
        except queue.Empty:
            return None
        if isinstance(item, Exception):
            raise item
        return Frame(item, time.monotonic()) if isinstance(item, Picture) else item

    def close(self):
        pass


def hand_fed(name="top", side="top", line_rate_hz=None, **mounting):
    return Camera(Mounting(name, side, SCALE, **mounting), HandFed(), line_rate_hz=line_rate_hz)


@dataclass
class Run:
    service: LineService
    records: list

    def of(self, kind):
        return [record for record in self.records if isinstance(record, kind)]

    def defects(self, coil=None):
        return [record for record in self.of(DefectRecord) if coil in (None, self.name(record.coil))]

    def gaps(self):
        """Coil, camera, first line, end line and reason, with the parts of one gap joined."""
        joined = []
        for part in sorted(
            self.of(UninspectedRecord), key=lambda part: (self.name(part.coil), part.camera, part.box.y)
        ):
            gap = (self.name(part.coil), part.camera, part.box.y, part.box.bottom, part.reason)
            if joined and (*joined[-1][:2], *joined[-1][3:]) == (*gap[:3], gap[4]):
                gap = (*joined.pop()[:3], *gap[3:])
            joined.append(gap)
        return joined

    def alarms(self, kind):
        return [alarm for alarm in self.of(AlarmRecord) if alarm.kind == kind]

    def ends(self):
        return [(self.name(end.coil), end.lines, end.complete) for end in self.of(CoilEnd)]

    def name(self, key):
        return next(start.name for start in self.of(CoilStart) if start.key == key)


@contextmanager
def running(line, serve=False):
    records = []
    with LineService(line, "A", serve, records.extend) as service:
        yield Run(service, records)


def line_of(kdb, *cameras, **settings):
    return Line(cameras, **{"synthetic": True, "kdb": kdb, **settings})


def centre(record):
    box = record.defect.box
    return box.x + box.width / 2, box.y + box.height / 2
