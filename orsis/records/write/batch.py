"""Records as table rows: the unit that is committed, or spooled, as a whole."""

import json
import math
from collections.abc import Iterable
from dataclasses import dataclass, field, fields
from functools import lru_cache
from typing import Any

from orsis.model.classes import class_key
from orsis.model.geometry import Scale
from orsis.records.db import packing
from orsis.records.types import (
    NAME_LIMIT,
    Acknowledgement,
    AlarmRecord,
    CoilEnd,
    CoilStart,
    DefectRecord,
    Placement,
    Record,
    UninspectedRecord,
)

Row = dict[str, Any]

_PLACEMENT = tuple(part.name for part in fields(Placement))


@dataclass(frozen=True)
class Batch:
    """`rows` maps a table, or "ends" or "acknowledgements", to rows that name their coil by its key."""

    recorder: str
    number: int  # from 1, without gaps
    rows: dict[str, list[Row]]


@dataclass
class _Run:
    """What has been written of one open coil."""

    scale: Scale | None
    defects: int = 0
    uninspected: int = 0
    feature_sets: set[str] = field(default_factory=set)
    continuing: set[tuple[str, int]] = field(default_factory=set)


def storable(text: str) -> str:
    """PostgreSQL takes no NUL, and no driver takes the lone surrogates that stand for a file name's stray bytes."""
    return text.encode(errors="replace").decode().replace("\0", "")


@lru_cache(maxsize=1024)
def _name(text: str) -> str:
    # SQL Server counts UTF-16 units.
    return storable(text).encode("utf-16-le")[: 2 * NAME_LIMIT].decode("utf-16-le", errors="ignore")


@lru_cache(maxsize=1024)
def class_columns(name: str) -> Row:
    return {"class_name": _name(name), "class_key": _name(class_key(name))}


def finite(value: float | None) -> float | None:
    return float(value) if value is not None and math.isfinite(value) else None


class Batcher:
    """Turns one recorder's records into batches, and numbers the rows within each coil."""

    def __init__(self, recorder: str) -> None:
        self._recorder = recorder
        self._made = 0
        self._runs: dict[str, _Run] = {}

    def make(self, records: Iterable[Record]) -> tuple[Batch, list[tuple[Record, Exception]]]:
        """The batch, and the records that are too malformed to go into it."""
        rows: dict[str, list[Row]] = {}
        malformed: list[tuple[Record, Exception]] = []
        for record in records:
            try:
                for table, row in self._rows(record).items():
                    rows.setdefault(table, []).append(row)
            except Exception as error:  # one bad record must not stop the recording of all that follow
                malformed.append((record, error))
        self._made += 1
        return Batch(self._recorder, self._made, rows), malformed

    def _rows(self, record: Record) -> dict[str, Row]:
        match record:
            case DefectRecord():
                return _defect_rows(record, self._runs[record.coil])
            case UninspectedRecord():
                run = self._runs[record.coil]
                run.uninspected += 1
                return {"uninspected": _uninspected_row(record, run)}
            case CoilStart():
                self._runs[record.key] = _Run(record.scale)
                return {"coils": _coil_row(record)}
            case CoilEnd():
                run = self._runs.pop(record.coil)
                return {"ends": _end_row(record, run.defects + run.uninspected)}
            case AlarmRecord():
                return {"alarms": _alarm_row(record)}
            case Acknowledgement():
                return {
                    "acknowledgements": {"alarm": record.alarm, "who": _name(record.who), "at": record.at.astimezone()}
                }


def _coil_row(start: CoilStart) -> Row:
    names = ("name", "customer", "product", "line", "source", "kdb_revision")
    return {
        **{name: _name(getattr(start, name)) for name in names},
        "run_key": start.key,
        "sides": ",".join(start.sides),
        "settings": json.dumps(dict(start.settings), default=str, skipkeys=True),
        "search_text": storable("\n".join((start.name, start.customer, start.product, start.line))).casefold(),
        "along_mm": start.scale and float(start.scale.along_mm),
        "across_mm": start.scale and float(start.scale.across_mm),
        "started_at": start.started_at.astimezone(),
        "finished": False,
        **dict.fromkeys(("lines", "defect_count", "lost_records", "changes"), 0),
    }


def _end_row(end: CoilEnd, records: int) -> Row:
    return {
        "coil": end.coil,
        "records": records,
        "lines": int(end.lines),
        "length_m": finite(end.length_m),
        "finished": bool(end.complete),
        "ended_at": end.ended_at.astimezone(),
    }


def _uninspected_row(record: UninspectedRecord, run: _Run) -> Row:
    start_m, end_m = finite(record.start_m), finite(record.end_m)
    if run.scale and (start_m is None or end_m is None):
        start_m, end_m = (line * run.scale.along_mm / 1000 for line in (record.box.y, record.box.bottom))
    return {
        "coil": record.coil,
        "number": run.uninspected,
        **{name: _name(getattr(record, name)) for name in ("side", "camera", "reason")},
        **{name: int(value) for name, value in record.box._asdict().items()},
        "start_m": start_m,
        "end_m": end_m,
    }


def _alarm_row(alarm: AlarmRecord) -> Row:
    return {
        "coil": alarm.coil,
        "alarm_key": alarm.key,
        "kind": _name(alarm.kind),
        "message": storable(alarm.message),
        "side": alarm.side and _name(alarm.side),
        "defect_id": None if alarm.defect_id is None else int(alarm.defect_id),
        "position_m": finite(alarm.position_m),
        "raised_at": alarm.raised_at.astimezone(),
    }


def _defect_rows(record: DefectRecord, run: _Run) -> dict[str, Row]:
    run.defects += 1
    defect, decision = record.defect, record.defect.decision
    place = record.place or (run.scale and Placement.of(defect, run.scale))
    measures: Row = {name: place and float(getattr(place, name)) for name in _PLACEMENT}
    if place and not math.isfinite(sum(measures.values())):
        raise ValueError(f"a defect has no place on the coil: {place}")
    key = {"coil": record.coil, "number": run.defects}
    digest, names = packing.feature_set(tuple(defect.features))
    confidence = finite(decision.confidence) or 0.0
    identity = (record.side, defect.id)
    rows = {
        "defects": {
            **key,
            "first_segment": identity not in run.continuing,
            "defect_id": int(defect.id),
            "side": _name(record.side),
            "kind": defect.kind.value,
            **class_columns(decision.class_name),
            "confidence": confidence,
            "near_tie": bool(decision.review),
            "reviewed": False,
            "alarm": defect.alarm and _name(defect.alarm),
            **{name: int(value) for name, value in defect.box._asdict().items()},
            "area_px": int(defect.area_px),
            "strip_first": int(defect.strip_edges[0]),
            "strip_after_last": int(defect.strip_edges[1]),
            **measures,
        },
        "findings": {
            **key,
            "camera": _name(record.camera),
            "class_name": _name(decision.class_name),
            "confidence": confidence,
            "rule": decision.rule.value,
            "kdb_revision": _name(record.kdb_revision),
            "found_at": record.found_at.astimezone(),
            "feature_set": digest,
            "features": packing.pack_features(defect.features),
            "outline": packing.pack_outline(defect.outline),
        },
    }
    if record.keep_picture:
        patch = defect.patch
        codec, pixels = packing.pack_pixels(patch.pixels)
        rows["pictures"] = {
            **key,
            **{name: int(value) for name, value in patch.box.shifted(*defect.patch_origin)._asdict().items()},
            "bit_depth": int(patch.bit_depth),
            "along_mm": patch.scale and float(patch.scale.along_mm),
            "across_mm": patch.scale and float(patch.scale.across_mm),
            "codec": codec,
            "pixels": pixels,
        }
    if digest not in run.feature_sets:
        run.feature_sets.add(digest)
        rows["feature_sets"] = {"coil": record.coil, "digest": digest, "names": names}
    (run.continuing.add if defect.continues else run.continuing.discard)(identity)
    return rows
