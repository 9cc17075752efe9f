"""The latest findings, kept for the windows that ask for them."""

import itertools
import threading
from collections import deque
from dataclasses import replace

import numpy as np

from orsis.model.defect import Decision
from orsis.model.geometry import Mounting, Outline
from orsis.records.types import NO_PICTURE, CoilDefect, UninspectedLength

FINDINGS_KEPT = 20_000  # about 35 MB, and more marks than a coil map can tell apart
OUTLINE_POINTS = 32
PICTURE_BYTES = 16 << 20  # older pictures come from the database
RECORD_OVERHEAD_BYTES = 16 << 10  # features and outline


class FindingFeed:
    """It gives each finding a `number`, which rises for as long as the service runs."""

    def __init__(self) -> None:
        self._findings: deque[tuple[CoilDefect | UninspectedLength, Mounting]] = deque(maxlen=FINDINGS_KEPT)
        self._pictured: dict[int, CoilDefect] = {}
        self._pictured_bytes = self._next_number = 0
        self._lock = threading.Lock()
        self.first_of_coil = 0  # the number at which the latest coil begins

    def begin_coil(self) -> None:
        self.first_of_coil = self._next_number

    def add(self, record: CoilDefect | UninspectedLength, mounting: Mounting) -> None:
        with self._lock:
            record = replace(record, number=self._next_number)
            self._next_number += 1
            if isinstance(record, CoilDefect):
                self._pictured[record.number] = record
                self._pictured_bytes += _size_bytes(record)
                while self._pictured_bytes > PICTURE_BYTES and len(self._pictured) > 1:
                    self._pictured_bytes -= _size_bytes(self._pictured.pop(next(iter(self._pictured))))
                record = _reduced(record)
            self._findings.append((record, mounting))

    def since(self, number: int, limit: int) -> list[tuple[CoilDefect | UninspectedLength, Mounting]]:
        """From that number, or from the oldest that is still held. Defects come without their pictures."""
        with self._lock:
            newer = list(itertools.islice(reversed(self._findings), max(self._next_number - number, 0)))
        return newer[: -limit - 1 : -1]

    def with_picture(self, number: int) -> CoilDefect | None:
        with self._lock:
            return self._pictured.get(number)


def _size_bytes(record: CoilDefect) -> int:
    return int(record.defect.patch.pixels.nbytes) + RECORD_OVERHEAD_BYTES


def _reduced(record: CoilDefect) -> CoilDefect:
    """What a screen needs: a few points of the outline, and neither picture nor features."""
    defect, contour = record.defect, record.defect.outline.contour
    points = contour[np.linspace(0, len(contour), min(len(contour), OUTLINE_POINTS), endpoint=False, dtype=int)]
    outline, decision = Outline(points, defect.box), Decision(defect.class_name, defect.decision.confidence)
    defect = replace(defect, outline=outline, hull=points, decision=decision, features={}, patch=NO_PICTURE)
    return replace(record, defect=defect, keep_picture=False)
