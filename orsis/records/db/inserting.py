"""Many rows into one table, in the way that each database takes them fastest."""

from collections.abc import Sequence
from itertools import chain
from typing import Any

import sqlalchemy as sa

from orsis.records.db.schema import Row

ROWS_PER_STATEMENT = 32  # SQLite's driver lets go of the GIL for each statement, and then waits to have it again


def insert_rows(connection: sa.Connection, table: sa.Table, rows: Sequence[Row]) -> None:
    """The rows all have the same keys. Those that are not columns of `table` are left out."""
    dialect = connection.dialect
    if dialect.driver not in ("psycopg", "pysqlite"):
        connection.execute(table.insert(), rows)
        return
    columns = [column for column in table.columns if column.name in rows[0]]
    values = list(zip(*(_values(column, rows, dialect) for column in columns), strict=True))
    quote = dialect.identifier_preparer.quote
    target = f"{quote(table.name)} ({', '.join(quote(column.name) for column in columns)})"
    if dialect.driver == "psycopg":
        _copy(connection, target, columns, values)
        return
    marks = f"({', '.join('?' * len(columns))})"
    for first in range(0, len(values), ROWS_PER_STATEMENT):
        some = values[first : first + ROWS_PER_STATEMENT]
        statement = f"INSERT INTO {target} VALUES {', '.join([marks] * len(some))}"
        connection.exec_driver_sql(statement, tuple(chain.from_iterable(some)))


def _values(column: sa.Column[Any], rows: Sequence[Row], dialect: sa.Dialect) -> list[Any]:
    name = column.name
    values = [row[name] for row in rows]
    if isinstance(column.type, sa.TypeDecorator) and (
        prepare := column.type.dialect_impl(dialect).bind_processor(dialect)
    ):
        return list(map(prepare, values))
    return values


def _copy(connection: sa.Connection, target: str, columns: list[sa.Column[Any]], values: list[tuple[Any, ...]]) -> None:
    import psycopg

    statement = f"COPY {target} FROM STDIN (FORMAT BINARY)"
    types = [column.type.compile(connection.dialect).partition("(")[0].lower() for column in columns]
    driver: Any = connection.connection.driver_connection
    try:
        with driver.cursor() as cursor, cursor.copy(statement) as copy:
            copy.set_types(types)
            for row in values:
                copy.write_row(row)
    except psycopg.Error as error:
        if driver.broken:
            connection.invalidate()
        raise sa.exc.DBAPIError.instance(statement, None, error, psycopg.Error, hide_parameters=True) from None
