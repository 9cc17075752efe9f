"""The files that `orsis fractal` reads: tables as people save them, arrays and images."""

import csv
import math
import re
from collections import Counter
from pathlib import Path

import numpy as np

from orsis.fractal.inputs import MAX_VALUES, Array, Floats
from orsis.model.errors import OrsisError

# Two million points of two coordinates at full precision. Reading needs about ten times as much memory.
MAX_FILE_BYTES = 100_000_000
# Lines enough to show the file's separator and which columns hold numbers.
_LINES_SAMPLED = 200
# A column holds numbers when it has this fraction of the mean column's. Its other cells are then errors, not text.
_NUMERIC_FRACTION = 0.25
# Neither a header called # nor a spreadsheet's error, such as #N/A or #DIV/0!, is a comment.
_COMMENT = re.compile(r"\s*#(?![,;\t]|N/?[AV]\b|[A-Z/0]+[!?])")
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
    lines = [(number, line) for number, line in lines if not _COMMENT.match(line)]
    separator = _separator([line for _, line in lines], decimal)
    reader = csv.reader((line.strip(" ") for _, line in lines), delimiter=separator, skipinitialspace=True)
    rows = [(lines[reader.line_num - 1][0], cells) for cells in reader]

    filled = Counter(column for _, cells in _sample(rows) for column in _numeric_columns(cells))
    columns = tuple(
        sorted(column for column, count in filled.items() if count > _NUMERIC_FRACTION * filled.total() / len(filled))
    )
    if not columns:
        raise OrsisError("holds no rows of numbers")
    start = _first_data_row(rows, columns)
    header, rows = rows[start - 1][1] if start else [], rows[start:]
    _check_widths(rows, columns)
    cells = [[row[column] for _, row in rows] for column in columns]
    mark = decimal or _decimal_mark([cell for column in cells for cell in column], "," if separator == ";" else ".")
    table = np.column_stack([_to_numbers(column, mark) for column in cells])
    if not np.isfinite(table).all():
        row, column = np.argwhere(~np.isfinite(table))[0]
        raise OrsisError(_not_a_number(rows[row], columns[column]))
    named_counter = len(header) > columns[0] and header[columns[0]].strip().casefold() in _COUNTER_NAMES
    counts_rows = len(columns) > 1 and (table[:, 0] % 1 == 0).all() and len(np.unique(table[:, 0])) == len(table)
    return np.ascontiguousarray(table[:, 1:] if named_counter and counts_rows else table)


def _sample(rows: list[_Row]) -> list[_Row]:
    return rows[:: len(rows) // _LINES_SAMPLED + 1]


def _separator(lines: list[str], decimal: str | None) -> str:
    sample = [line.strip(" ") for line in lines[:: len(lines) // _LINES_SAMPLED + 1] if re.search(r"\d", line)]
    if lines and (stated := re.fullmatch(r"sep=([,;\t|])\s*", lines[0])):  # Excel's own hint
        return stated[1]
    for separator in ";\t|":
        if 2 * sum(separator in line for line in sample) > len(sample):
            return separator
    spaced = [line for line in sample if re.search(r"\d +[-+.\d]", line) and not re.search(', |,"|",', line)]
    if 2 * len(spaced) > len(sample):
        return " "
    if decimal == "," and any('"' in line for line in sample):
        return ","
    return ";" if decimal == "," or (decimal is None and _is_one_column(lines)) else ","


def _numeric_columns(cells: list[str]) -> tuple[int, ...]:
    return tuple(column for column, cell in enumerate(cells) if _is_numeral(cell))


def _first_data_row(rows: list[_Row], columns: tuple[int, ...]) -> int:
    """The first full row of numbers, or the damaged rows just above it, which must not pass for a header."""
    start = next((index for index, (_, cells) in enumerate(rows) if {*columns} <= {*_numeric_columns(cells)}), 0)
    # pandas names unnamed columns 0, 1, 2. Only among fractions can that row be told from a point.
    following = [cell for _, cells in rows[1:_LINES_SAMPLED] for cell in cells]
    names = rows[0][1] if rows[0][1][0] else rows[0][1][1:]
    if len(columns) > 1 and _are_column_numbers(names) and re.search("[.,]", "".join(following)):
        return 1
    if len(names) > 1 and names != rows[0][1] and _are_column_numbers(names):
        return 1
    while start and {*columns} & {*_numeric_columns(rows[start - 1][1])}:
        start -= 1
    return start


def _are_column_numbers(cells: list[str]) -> bool:
    return cells == [str(column) for column in range(len(cells))]


def _check_widths(rows: list[_Row], columns: tuple[int, ...]) -> None:
    width = columns[-1] + 1
    for number, cells in rows:
        if len(cells) < width:
            raise OrsisError(_not_a_number((number, cells), next(c for c in columns if c >= len(cells))))
        for column in range(width, len(cells)):
            if _is_numeral(cells[column]):
                other = next(row for row in rows if len(row[1]) <= column or not _is_numeral(row[1][column]))
                raise OrsisError(
                    f"line {number} has a number in column {column + 1}, but {_not_a_number(other, column)}"
                )


def _not_a_number(row: _Row, column: int) -> str:
    number, cells = row
    cell = cells[column].strip() if column < len(cells) else ""
    return f"line {number}, column {column + 1} " + (
        f"holds {cell[:40]!r}, which is not a finite number" if cell else "is empty"
    )


_NUMERAL = re.compile(r"[-+]?([.,]?\d[\d.,]*(e[-+]?\d+)?|nan|inf|infinity)", re.IGNORECASE)
# Spaces and apostrophes group thousands, and typeset or East Asian tables have signs of their own.
_TIDY = str.maketrans({"−": "-", "－": "-", "．": "."} | dict.fromkeys(" \t\xa0\u202f'’\x1a"))
_OTHER_MARK = {".": ",", ",": "."}
_GROUPED = {
    mark: re.compile(rf"[-+]?[1-9]\d{{0,2}}(\{mark}\d{{3}})+(\{other}\d*)?") for mark, other in _OTHER_MARK.items()
}
_ADVICE = "say which mark is the decimal one with --decimal point or --decimal comma"
# When the digits after a comma outnumber those before it by this many, they look like a fraction.
_FRACTION_DIGITS = 3


def _is_numeral(cell: str) -> bool:
    return bool(_NUMERAL.fullmatch(cell.translate(_TIDY)))


def _is_one_column(lines: list[str]) -> bool:
    """Whether lines such as `12,75` are one number with a decimal comma, and not two whole ones."""
    start = next((index for index, line in enumerate(lines) if re.fullmatch(r"[-+−\d,.eE\s]*\d\s*", line)), len(lines))
    header, pairs, singles = lines[start - 1] if start else None, [], 0
    for line in lines[start:]:
        if not (match := re.fullmatch(r"([-+−]?\d+)(?:,(\d+))?([eE][-+]?\d+)?", line.strip())):
            return False
        if match[2]:
            pairs.append((match[1], match[2]))
        singles += not match[2]
    if not pairs or (header and re.search(r"\w,\w|,\s*\w+$", header)) or any(re.match(r"0\d", a) for a, _ in pairs):
        return False
    if any(re.match(r"0\d", fraction) or whole == "-0" for whole, fraction in pairs):
        return True
    longer = max(len(fraction) for _, fraction in pairs) - max(len(whole) for whole, _ in pairs)
    if singles or header or longer >= _FRACTION_DIGITS:
        raise OrsisError(f"{','.join(pairs[0])} may be one number or two: {_ADVICE}")
    return False


def _decimal_mark(cells: list[str], usual: str) -> str:
    """The mark that some cell uses otherwise than to group thousands. `usual` is that of the file's separator."""
    decimal, grouping = set(), {}
    for mark, other in _OTHER_MARK.items():
        for cell in cells:
            if mark in cell:
                if not _GROUPED[mark].fullmatch(cell.translate(_TIDY)):
                    decimal.add(mark)
                    break
                grouping[mark] = cell
                if cell.count(mark) > 1:
                    return other
    if len(decimal) == 1:
        return decimal.pop()
    if not decimal and (unusual := grouping.get(_OTHER_MARK[usual])):
        raise OrsisError(f"{unusual.strip()} may hold a decimal or a thousands mark: {_ADVICE}")
    return usual


def _to_numbers(cells: list[str], mark: str) -> Floats:
    """NaN for a cell that is no number with this decimal `mark`."""
    try:
        if mark == ".":
            return np.array(cells, np.float64)
    except ValueError:
        pass
    return np.array([_number(cell.translate(_TIDY), mark) for cell in cells])


def _number(cell: str, mark: str) -> float:
    other = _OTHER_MARK[mark]
    if other in cell and not _GROUPED[other].fullmatch(cell):
        return math.nan
    try:
        return float(cell.replace(other, "").replace(mark, "."))
    except ValueError:
        return math.nan


TABLE_SUFFIXES = (".csv", ".tsv", ".txt", ".dat", ".xyz")
_WORKBOOK_SUFFIXES = (".xlsx", ".xls", ".ods")


def read_numbers(path: Path, page: int | None, channels: bool, decimal: str | None) -> Array:
    """A table's cells, an array's values or an image's grey levels."""
    suffix = path.suffix.lower()
    if suffix in _WORKBOOK_SUFFIXES:
        raise OrsisError(f'{path}: is a workbook: save the sheet as "CSV UTF-8"')
    if suffix not in (*TABLE_SUFFIXES, ".npy"):
        return _read_image(path, page, channels)
    if page is not None or channels:
        raise OrsisError(f"{path}: has no pages; --page and --channels are for TIFF images")
    if suffix == ".npy":
        return _read_array(path)

    return read_points(path, decimal)


def _read_array(path: Path) -> Array:
    try:
        # Mapped, so that an array past the limit is refused before it is read.
        return np.lib.format.open_memmap(path, "r")
    except OSError as error:
        raise OrsisError(f"{path}: cannot be read: {error.strerror or error}") from error
    except Exception as error:  # the header's parser raises whatever it runs into
        raise OrsisError(f"{path}: is not a whole .npy array of numbers: {error}") from error


def _read_image(path: Path, page: int | None, channels: bool) -> Array:
    from orsis.files.images.reading import read_only_page, read_pages, read_picture

    if page is not None:
        return read_picture(path, page).pixels
    if not channels:
        return read_only_page(path, "choose one with --page, or take them all with --channels").pixels
    pages: list[Array] = []
    for picture in read_pages(path):
        if pages and picture.pixels.shape != pages[0].shape:
            raise OrsisError(f"{path}: its pages differ in size, so they are not channels of one image")
        if (len(pages) + 1) * picture.pixels.size > MAX_VALUES:
            raise OrsisError(f"{path}: its pages hold more than the limit of {MAX_VALUES:,} values")
        pages.append(picture.pixels / np.float32(picture.white))
    return np.stack(pages, axis=-1)
