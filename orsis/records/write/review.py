"""What a person changes in a coil's records. The line's own decision always stays beside it."""

import getpass
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import sqlalchemy as sa

from orsis.model.classes import SOUND, UNKNOWN, class_key
from orsis.model.errors import OrsisError
from orsis.records.db.archive import Archive, in_chunks
from orsis.records.db.schema import coils, corrections, defects, uninspected
from orsis.records.types import Coil, checked_name, now
from orsis.records.write.batch import class_columns, storable


@dataclass(frozen=True)
class NewClass:
    number: int
    class_name: str
    confidence: float = 1.0
    near_tie: bool = False


def current_user() -> str:
    """The name that goes on record when none is given."""
    try:
        return getpass.getuser()
    except (OSError, KeyError, ImportError):
        return "unnamed user"


def checked_person(who: str) -> str:
    return checked_name(storable(who), "the name of the person")


def correct(archive: Archive, coil: Coil, numbers: Iterable[int], class_name: str, who: str, note: str = "") -> int:
    """Name these defects, with all their segments, and return how many segments that is.

    A defect's present class confirms it, and `sound` dismisses it.
    """
    class_name, who = checked_name(class_name, "the class name"), checked_person(who)
    if class_key(class_name) in (SOUND, UNKNOWN):
        class_name = class_key(class_name)
    chosen = {(defect.side, defect.defect_id) for defect in archive.defects(coil, numbers, pictures=False)}
    if not chosen:
        return 0
    segments = sa.select(defects.c.number, defects.c.side, defects.c.defect_id).where(defects.c.coil_id == coil.id)
    with archive.database.writing() as connection:
        note_change(connection, coil)
        changes = [
            NewClass(row.number, class_name)
            for ids in in_chunks(sorted({defect_id for _, defect_id in chosen}))
            for row in connection.execute(segments.where(defects.c.defect_id.in_(ids)))
            if (row.side, row.defect_id) in chosen
        ]
        set_classes(connection, coil, changes, who, note)
    return len(changes)


def acknowledge_uninspected(
    archive: Archive, coil: Coil, numbers: Iterable[int] | None, who: str, note: str = ""
) -> int:
    """Accept uninspected lengths (None: all), so that they no longer hold the coil. Returns how many were open."""
    values = {"acknowledged_by": checked_person(who), "acknowledged_at": now(), "note": storable(note)}
    of_coil = uninspected.c.coil_id == coil.id
    with archive.database.writing() as connection:
        rows = connection.execute(sa.select(uninspected.c.number, uninspected.c.acknowledged_at).where(of_coil))
        is_open = {row.number: row.acknowledged_at is None for row in rows}
        wanted = set(is_open if numbers is None else map(int, numbers))
        if missing := wanted - is_open.keys():
            raise OrsisError(f"coil {coil.title} has no uninspected length number {min(missing)}")
        opened = sorted(filter(is_open.__getitem__, wanted))
        if opened:
            note_change(connection, coil)
        for chunk in in_chunks(opened):
            still_open = uninspected.c.number.in_(chunk) & uninspected.c.acknowledged_at.is_(None)
            connection.execute(uninspected.update().where(of_coil, still_open).values(values))
    return len(opened)


def note_change(connection: sa.Connection, coil: Coil) -> None:
    """Outdate the coil's decisions. This locks its row, so two desks that change one coil take turns."""
    connection.execute(coils.update().where(coils.c.id == coil.id).values(changes=coils.c.changes + 1))


def set_classes(
    connection: sa.Connection,
    coil: Coil,
    changes: Sequence[NewClass],
    who: str,
    note: str = "",
    kdb_revision: str | None = None,
) -> None:
    """Log the new classes and make them stand. Without a `kdb_revision` they are a person's."""
    if not changes:
        return
    entry = {"coil_id": coil.id, "who": who, "note": storable(note), "kdb_revision": kdb_revision, "made_at": now()}
    rows = [{**class_columns(change.class_name), "confidence": change.confidence} for change in changes]
    connection.execute(
        corrections.insert(),
        [{**entry, **row, "number": change.number} for row, change in zip(rows, changes, strict=True)],
    )
    connection.execute(
        defects.update().where(defects.c.coil_id == coil.id, defects.c.number == sa.bindparam("changed")),
        [
            {**row, "changed": change.number, "near_tie": change.near_tie, "reviewed": kdb_revision is None}
            for row, change in zip(rows, changes, strict=True)
        ],
    )
