"""The bounded queue between the line and the disk, and what it gives up when it is full."""

from collections import deque
from dataclasses import replace

from orsis.records.db.packing import known_features
from orsis.records.types import NO_PICTURE, CoilDefect, CoilEnd, CoilStart, Record, UninspectedLength

NOT_RECORDED = "not recorded"
"""The reason on a length whose findings did not fit in memory."""

PICTURE_FRACTION = 0.75
"""Of the limit. The rest is kept for defects without their pictures, and for those that alarm."""

EVENT_FRACTION = 1.1
"""Alarms and acknowledgements are small, and may go this far over the limit."""

_RECORD_BYTES = 2000  # a record's Python objects and rows
_FEATURE_BYTES = 70  # a dictionary entry and its float


def weight(record: Record) -> int:
    """About how many bytes of memory `record` holds."""
    if not isinstance(record, CoilDefect):
        return _RECORD_BYTES
    defect = record.defect
    arrays = defect.patch.pixels.nbytes + defect.outline.contour.nbytes
    return _RECORD_BYTES + _FEATURE_BYTES * len(defect.features) + arrays


class Backlog:
    """Records that are not durable yet. The caller does the locking."""

    def __init__(self, limit_bytes: int) -> None:
        self.limit_bytes = limit_bytes
        self.held_bytes = 0  # also of the records taken and not yet released
        self.held = 0
        self.pictures_dropped = 0
        self.records_dropped = 0
        self._queue: deque[Record] = deque()
        self._gaps: dict[tuple[str, str], UninspectedLength] = {}

    def __bool__(self) -> bool:
        return bool(self._queue)

    def add(self, record: Record) -> None:
        full = self.held_bytes >= self.limit_bytes
        if full and isinstance(record, CoilDefect | UninspectedLength):
            self.records_dropped += 1
            self._widen_gap(record if isinstance(record, UninspectedLength) else _length_of(record))
            return
        if self.held_bytes >= EVENT_FRACTION * self.limit_bytes and not isinstance(record, CoilStart | CoilEnd):
            self.records_dropped += 1
            return
        if isinstance(record, CoilEnd):
            self._close_gaps()
        elif isinstance(record, CoilDefect) and self._must_drop_picture(record):
            self.pictures_dropped += 1
            record = replace(
                record,
                defect=replace(record.defect, patch=NO_PICTURE, features=known_features(record.defect.features)),
                keep_picture=False,
            )
        self._append(record)

    def take(self, most_bytes: int) -> list[Record]:
        records: list[Record] = []
        while self._queue and most_bytes > 0:
            records.append(self._queue.popleft())
            most_bytes -= weight(records[-1])
        return records

    def release(self, records: list[Record]) -> None:
        self.held_bytes -= sum(map(weight, records))
        self.held -= len(records)
        if self.held_bytes < PICTURE_FRACTION * self.limit_bytes:
            self._close_gaps()

    def _must_drop_picture(self, record: CoilDefect) -> bool:
        return (
            record.keep_picture and not record.defect.alarm and self.held_bytes >= PICTURE_FRACTION * self.limit_bytes
        )

    def _append(self, record: Record) -> None:
        self._queue.append(record)
        self.held_bytes += weight(record)
        self.held += 1

    def _widen_gap(self, length: UninspectedLength) -> None:
        gap = self._gaps.get((length.coil, length.side), length)
        self._gaps[length.coil, length.side] = replace(
            gap,
            box=gap.box.union(length.box),
            reason=NOT_RECORDED,
            start=min((end for end in (gap.start, length.start) if end is not None), default=None),
            end=max((end for end in (gap.end, length.end) if end is not None), default=None),
        )

    def _close_gaps(self) -> None:
        for gap in self._gaps.values():
            self._append(gap)
        self._gaps.clear()


def _length_of(record: CoilDefect) -> UninspectedLength:
    place = record.place
    ends = (place.start_m, place.start_m + place.length_mm / 1000) if place else (None, None)
    return UninspectedLength(record.coil, record.side, record.defect.box, NOT_RECORDED, *ends)
