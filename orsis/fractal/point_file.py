"""Reading a table of numbers as spreadsheets and scripts save it. See docs/fractal.md."""

import csv
import re
from collections import Counter
from pathlib import Path

import numpy as np

from orsis.fractal.arrays import Floats
from orsis.fractal.numerals import decimal_mark, is_numeral, is_one_column, to_numbers
from orsis.model.errors import OrsisError

# Two million points of two coordinates at full precision. Reading needs about ten times as much memory.
MAX_FILE_BYTES = 100_000_000
# Lines enough to show the file's separator and which columns hold numbers.
_LINES_SAMPLED = 200
# Headers of a column that numbers the rows. R and pandas leave it empty.
_COUNTER_NAMES = ("", "#", "id", "index", "n", "no", "no.", "nr", "point", "row")

_Row = tuple[int, list[str]]
"""A line's number, and its cells."""


def read_points(path: Path | str, decimal: str | None = None) -> Floats:
    """The numbers of a text table, shape (rows, columns). `decimal` is "." or ",", where the file leaves it open.

    Titles, a header, comments after `#`, empty rows, columns of text and a named row counter are left out.
    """
    path = Path(path)
    try:
        if path.stat().st_size > MAX_FILE_BYTES:
            raise OrsisError(f"is larger than the limit of {MAX_FILE_BYTES:,} bytes")
        # Only the numbers are used, so a header in another code page does no harm.
        return _table(path.read_text("utf-8-sig", "replace"), decimal)
    except OSError as error:
        raise OrsisError(f"{path}: cannot be read: {error.strerror or error}") from error
    except (OrsisError, csv.Error) as error:
        raise OrsisError(f"{path}: {error}") from error


def _table(text: str, decimal: str | None) -> Floats:
    if "\0" in text:
        raise OrsisError('is not UTF-8 text: save it as "CSV UTF-8"')
    lines = [(number, line) for number, line in enumerate(text.split("\n"), 1) if line.strip(' \t,;|"\x1a\xa0')]
    lines = [(number, line) for number, line in lines if line.lstrip()[0] != "#" or re.match(r"#[,;\t]", line)]
    separator = _separator([line for _, line in lines], decimal)
    reader = csv.reader((line.strip(" ") for _, line in lines), delimiter=separator, skipinitialspace=True)
    rows = [(lines[reader.line_num - 1][0], cells) for cells in reader]

    patterns = Counter(_numeric_columns(cells) for _, cells in _sample(rows))
    columns = next((pattern for pattern, _ in patterns.most_common() if pattern), None)
    if columns is None:
        raise OrsisError("holds no rows of numbers")
    start = _first_data_row(rows, columns)
    header, rows = rows[start - 1][1] if start else [], rows[start:]
    _check_widths(rows, columns)
    cells = [[row[column] for _, row in rows] for column in columns]
    mark = decimal or decimal_mark([cell for column in cells for cell in column], "," if separator == ";" else ".")
    table = np.column_stack([to_numbers(column, mark) for column in cells])
    if not np.isfinite(table).all():
        row, column = np.argwhere(~np.isfinite(table))[0]
        raise OrsisError(_not_a_number(rows[row], columns[column]))
    named_counter = len(header) > columns[0] and header[columns[0]].strip().casefold() in _COUNTER_NAMES
    counts_rows = len(columns) > 1 and (table[:, 0] == np.rint(table[:, 0])).all()
    return np.ascontiguousarray(table[:, 1:] if named_counter and counts_rows else table)


def _sample(rows: list[_Row]) -> list[_Row]:
    return rows[:: len(rows) // _LINES_SAMPLED + 1]


def _separator(lines: list[str], decimal: str | None) -> str:
    sample = [line.strip(" ") for line in lines[:: len(lines) // _LINES_SAMPLED + 1] if re.search(r"\d", line)]
    for separator in ";\t|":
        if 2 * sum(separator in line for line in sample) > len(sample):
            return separator
    if 2 * sum(bool(re.search(r"\d +[-+.\d]", line)) and not re.search(', |,"|",', line) for line in sample) > len(
        sample
    ):
        return " "
    if decimal == "," and any('"' in line for line in sample):
        return ","
    return ";" if decimal == "," or (decimal is None and is_one_column(lines)) else ","


def _numeric_columns(cells: list[str]) -> tuple[int, ...]:
    return tuple(column for column, cell in enumerate(cells) if is_numeral(cell))


def _first_data_row(rows: list[_Row], columns: tuple[int, ...]) -> int:
    start = next(index for index, (_, cells) in enumerate(rows) if _numeric_columns(cells) == columns)
    # pandas names unnamed columns 0, 1, 2: a stray point, unless the other rows are whole numbers too.
    following = [cell for _, cells in rows[start + 1 : start + _LINES_SAMPLED] for cell in cells]
    if len(columns) > 1 and start == 0 and _are_column_numbers(rows[0][1]) and re.search("[.,]", "".join(following)):
        return 1
    if start:
        _, above = rows[start - 1]
        partly = set(_numeric_columns(above)) & set(columns)
        if columns[0] in partly or (partly and not above[0].strip() and not _are_column_numbers(above[1:])):
            return start - 1  # a damaged first row, not a header
    return start


def _are_column_numbers(cells: list[str]) -> bool:
    return cells == [str(column) for column in range(len(cells))]


def _check_widths(rows: list[_Row], columns: tuple[int, ...]) -> None:
    width = columns[-1] + 1
    for number, cells in rows:
        if len(cells) < width:
            raise OrsisError(_not_a_number((number, cells + [""] * width), next(c for c in columns if c >= len(cells))))
        if len(cells) > width and any(map(is_numeral, cells[width:])):
            raise OrsisError(f"line {number} has more numbers than the {len(columns)} of the other lines")


def _not_a_number(row: _Row, column: int) -> str:
    number, cells = row
    cell = cells[column].strip()
    return f"line {number}, column {column + 1}: " + (f"{cell[:40]!r} is not a finite number" if cell else "is empty")
