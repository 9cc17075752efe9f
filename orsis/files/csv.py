"""The one CSV writer. Its files open rightly in a spreadsheet, and users' text stays text there."""

import codecs
import csv
import math
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from orsis.files.atomic import replacing

Row = Iterable[object]

_FORMULA_STARTS = ("=", "+", "-", "@")


@contextmanager
def open_csv(path: Path, header: Row) -> Iterator[Callable[[Row], None]]:
    """A function that writes one row. The file appears, whole, when the block ends."""
    with replacing(path) as file:
        # Without the byte-order mark Excel misreads every letter outside ASCII.
        writer = csv.writer(codecs.getwriter("utf-8-sig")(file, "replace"))

        def write_row(row: Row) -> None:
            writer.writerow(map(_cell, row))

        write_row(header)
        yield write_row


def write_csv(path: Path, header: Row, rows: Iterable[Row]) -> None:
    with open_csv(path, header) as write_row:
        for row in rows:
            write_row(row)


def _cell(value: object) -> object:
    if isinstance(value, str):
        return f"'{value}" if value.lstrip().startswith(_FORMULA_STARTS) else value
    if isinstance(value, float) and not math.isfinite(value):
        return None
    return value
