"""Numbers as spreadsheets write them: with a decimal point or comma, and perhaps grouped in thousands."""

import math
import re

import numpy as np

from orsis.fractal.arrays import Floats
from orsis.model.errors import OrsisError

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


def is_numeral(cell: str) -> bool:
    return bool(_NUMERAL.fullmatch(cell.translate(_TIDY)))


def is_one_column(lines: list[str]) -> bool:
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


def decimal_mark(cells: list[str], usual: str) -> str:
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


def to_numbers(cells: list[str], mark: str) -> Floats:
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
