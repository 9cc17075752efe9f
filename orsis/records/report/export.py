"""A coil as a spreadsheet: a row for each defect (or segment of a long one) and for each uninspected length."""

import json
from collections.abc import Iterator, Sequence
from itertools import chain
from pathlib import Path

import sqlalchemy as sa

from orsis.files import csv as spreadsheet
from orsis.model.progress import Progress, no_progress
from orsis.model.wording import counted
from orsis.records.coil_map import CoilMap
from orsis.records.db import packing
from orsis.records.db.archive import Archive, defect_rows, in_chunks
from orsis.records.db.schema import defects, feature_sets, findings
from orsis.records.types import Coil

HEADER = (
    "coil", "run", "record", "number", "id", "side", "class", "confidence", "kind", "alarm",
    "measured_from", "start_m", "end_m", "length_mm", "from_operator_edge_mm", "from_drive_edge_mm",
    "width_mm", "area_mm2", "strip_width_mm",
    "x", "y", "width", "height", "area_px", "near_tie", "reviewed", "found_class", "found_confidence", "kdb_revision",
    "camera", "found_at", "reason", "acknowledged_by",
)  # fmt: skip

Cells = dict[str, object]


def write_csv(
    archive: Archive,
    coils: Sequence[Coil],
    path: Path,
    from_tail: bool = False,
    features: bool = False,
    progress: Progress = no_progress,
) -> None:
    """The pixel boxes always count from the head; `from_tail` turns the metres."""
    header = (*HEADER, *(f"feature {name}" for name in (_feature_names(archive, coils) if features else ())))
    with spreadsheet.open_csv(path, header) as write_row:
        for coil in coils:
            coil_map = archive.open(coil, from_tail)
            shared = {"coil": coil.name, "run": coil.run, "measured_from": coil_map.origin}
            found = _defect_rows(archive, coil_map, features, progress)
            for cells in chain(found, _uninspected_rows(coil_map), _unrecorded_rows(coil_map)):
                cells.update(shared)
                write_row(map(cells.get, header))


def _feature_names(archive: Archive, coils: Sequence[Coil]) -> list[str]:
    with archive.database.reading() as connection:
        sets = connection.execute(feature_sets.select().where(feature_sets.c.coil_id.in_([coil.id for coil in coils])))
        return list(dict.fromkeys(name for row in sets for name in packing.all_feature_names(json.loads(row.names))))


def _defect_rows(archive: Archive, coil_map: CoilMap, features: bool, progress: Progress) -> Iterator[Cells]:
    table = coil_map.defects.take(~coil_map.defects.line_dismissed)
    query = defect_rows(coil_map.coil)
    unread = {findings.c.outline, findings.c.features}
    query = query.with_only_columns(*(column for column in query.selected_columns if column not in unread))
    query = query.where(defects.c.number.in_(sa.bindparam("numbers", expanding=True)))
    done = 0
    for chunk in in_chunks(list(zip(table.number.tolist(), table.start.tolist(), table.end.tolist(), strict=True))):
        progress(done, len(table))
        done += len(chunk)
        with archive.database.reading() as connection:
            result = connection.execute(query, {"numbers": [number for number, _, _ in chunk]})
            names = tuple(result.keys())
            found = {row.number: dict(zip(names, row, strict=True)) for row in result}
        for stored in archive.defects(coil_map.coil, found) if features else ():
            measured = stored.defect.features
            found[stored.number] |= zip((f"feature {name}" for name in measured), measured.values(), strict=True)
        for number, start, end in chunk:
            row = found[number]
            row |= {
                "record": "defect",
                "id": row["defect_id"],
                "class": row["class_name"],
                "confidence": round(row["confidence"], 4),
                "found_confidence": round(row["found_confidence"], 4),
                "found_at": row["found_at"].isoformat(timespec="milliseconds"),
            }
            if coil_map.coil.scale:
                row |= {name: round(row[name], 3) for name in ("length_mm", "width_mm", "area_mm2", "strip_width_mm")}
                row |= {
                    "start_m": round(start, 5),
                    "end_m": round(end, 5),
                    "from_operator_edge_mm": round(row["across_mm"], 3),
                    "from_drive_edge_mm": round(row["strip_width_mm"] - row["across_mm"] - row["width_mm"], 3),
                }
            yield row


def _uninspected_rows(coil_map: CoilMap) -> Iterator[Cells]:
    for gap in coil_map.uninspected:
        cells: Cells = {name: getattr(gap, name) for name in ("number", "side", "camera", "reason", "acknowledged_by")}
        cells |= {"record": "uninspected", **gap.box._asdict()}
        if coil_map.coil.scale:
            length_mm = round(1000 * (gap.end - gap.start), 3)
            cells |= {"start_m": round(gap.start, 5), "end_m": round(gap.end, 5), "length_mm": length_mm}
        yield cells


def _unrecorded_rows(coil_map: CoilMap) -> Iterator[Cells]:
    """Strip that no record speaks for must not read as sound. These rows hold for every side, and have no end."""
    coil = coil_map.coil

    def onward_from(start: float, reason: str) -> Cells:
        line = round(1000 * start / coil.scale.along_mm if coil.scale else start)
        return {
            "record": "uninspected",
            "reason": reason,
            "y": line,
            "start_m": round(start, 5) if coil.scale else None,
        }

    if coil.lost_records:
        yield onward_from(0.0, f"{counted(coil.lost_records, 'record')} lost")
    if not coil.finished:
        yield onward_from(coil_map.length, "run unfinished")
