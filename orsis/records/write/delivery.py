"""Writing a batch into the database, exactly once."""

from collections import Counter

import sqlalchemy as sa

from orsis.records.db import schema
from orsis.records.db.database import Database, DatabaseRefusal
from orsis.records.db.inserting import insert_rows
from orsis.records.db.schema import alarms, coils, defects, deliveries, uninspected
from orsis.records.write.batch import Batch, Row

_TABLES_OF_A_COIL = (schema.feature_sets, defects, schema.findings, schema.pictures, uninspected, alarms)


def deliver(database: Database, batch: Batch) -> None:
    """Commit `batch`, unless an earlier attempt did and only its answer was lost."""
    with database.writing() as connection:
        if not _claim(connection, batch):
            return
        if starts := batch.rows.get("coils"):
            connection.execute(coils.insert(), starts)
        ids = _coil_ids(connection, batch)
        for table in _TABLES_OF_A_COIL:
            if rows := batch.rows.get(table.name):
                insert_rows(connection, table, [{**row, "coil_id": ids.get(row["coil"])} for row in rows])
        _count(connection, batch, ids)
        for end in batch.rows.get("ends", ()):
            _end_run(connection, ids[end["coil"]], end)
        for seen in batch.rows.get("acknowledgements", ()):
            unseen = alarms.update().where(alarms.c.alarm_key == seen["alarm"], alarms.c.acknowledged_at.is_(None))
            connection.execute(unseen.values(acknowledged_by=seen["who"], acknowledged_at=seen["at"]))


def _claim(connection: sa.Connection, batch: Batch) -> bool:
    mine = deliveries.c.recorder == batch.recorder
    # The update waits for an earlier attempt that the server has not yet finished.
    advance = deliveries.update().where(mine, deliveries.c.batch < batch.number).values(batch=batch.number)
    if connection.execute(advance).rowcount:
        return True
    if connection.scalar(sa.select(deliveries.c.batch).where(mine)) is not None:
        return False
    connection.execute(deliveries.insert().values(recorder=batch.recorder, batch=batch.number))
    return True


def _coil_ids(connection: sa.Connection, batch: Batch) -> dict[str, int]:
    keys = {key for rows in batch.rows.values() for row in rows if (key := row.get("coil"))}
    found = connection.execute(sa.select(coils.c.run_key, coils.c.id).where(coils.c.run_key.in_(keys)))
    ids = {row.run_key: row.id for row in found}
    if keys - ids.keys():
        raise DatabaseRefusal("the database lacks the start of a coil that these records belong to")
    return ids


def _count(connection: sa.Connection, batch: Batch, ids: dict[str, int]) -> None:
    segments = batch.rows.get("defects", [])
    new_defects = Counter(row["coil"] for row in segments if row["first_segment"])
    changed = {row["coil"] for row in (*segments, *batch.rows.get("uninspected", ()), *batch.rows.get("ends", ()))}
    for key in sorted(changed):
        values = {"defect_count": coils.c.defect_count + new_defects[key], "changes": coils.c.changes + 1}
        connection.execute(coils.update().where(coils.c.id == ids[key]).values(values))


def _end_run(connection: sa.Connection, coil_id: int, end: Row) -> None:
    """Close the run, and note how many of its records never arrived, so that it is not taken for clean."""
    arrived = sum(
        connection.execute(sa.select(sa.func.count()).where(table.c.coil_id == coil_id)).scalar_one()
        for table in (defects, uninspected)
    )
    values = {name: end[name] for name in ("lines", "length_m", "finished", "ended_at")}
    connection.execute(
        coils.update().where(coils.c.id == coil_id).values(**values, lost_records=end["records"] - arrived)
    )
