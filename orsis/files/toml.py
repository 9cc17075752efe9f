"""Reading a TOML file into a pydantic-checked type, with errors that name the key."""

import re
import tomllib
from collections.abc import Sequence
from pathlib import Path
from typing import TypeVar

from pydantic import TypeAdapter, ValidationError
from pydantic_core import ErrorDetails

from orsis.model.errors import OrsisError

LIMIT_BYTES = 1 << 20
"""Thousands of rules. Anything larger is the wrong file."""

_MAX_ERRORS = 8

Content = TypeVar("Content")


def read_text(path: Path) -> str:
    try:
        with path.open("rb") as file:
            data = file.read(LIMIT_BYTES + 1)
        if len(data) > LIMIT_BYTES:
            raise OrsisError(f"{path}: a settings file may have at most {LIMIT_BYTES >> 20} MB")
        return data.decode("utf-8-sig")
    except OSError as error:
        raise OrsisError(f"{path}: cannot be read: {error.strerror or error}") from error
    except UnicodeDecodeError as error:
        raise OrsisError(f"{path}: is not UTF-8 text; save it with the encoding UTF-8") from error


def parse_toml(text: str, kind: type[Content], source: object, version: int | None = None) -> Content:
    """`source` names the text in messages. A file whose `version` key is above `version` is refused as newer."""
    try:
        tables = tomllib.loads(text)
    except (ValueError, RecursionError) as error:
        raise OrsisError(f"{source}: is not valid TOML: {error}{_quoted_line(text, str(error))}") from None
    stated = tables.get("version")
    if version is not None and isinstance(stated, int) and stated > version:
        raise OrsisError(f"{source}: version: {stated} needs a newer ORSIS; this one reads version {version}")
    try:
        return TypeAdapter(kind).validate_python(tables)
    except ValidationError as error:
        problems = error.errors()[:_MAX_ERRORS]
        raise OrsisError("\n".join(f"{source}: {_key(one['loc'])}{_problem(one)}" for one in problems)) from None


def _quoted_line(text: str, message: str) -> str:
    place = re.search(r"line (\d+)", message)
    line = text.split("\n")[int(place[1]) - 1].strip() if place else ""
    if not line or re.search("(?i)pass|pwd|://", line):  # such a line may hold a password
        return ""
    return f": {line[:120]!r}" + ("; write decimals with a point" if re.search(r"=\s*\d+,\d", line) else "")


def _key(location: Sequence[str | int]) -> str:
    """Tables count from 1, as a person counts them."""
    key = "".join(f"[{part + 1}]" if isinstance(part, int) else f".{part}" for part in location).lstrip(".")
    return key and f"{key}: "


def _problem(error: ErrorDetails) -> str:
    plainer = {
        "extra_forbidden": "there is no such key",
        "unexpected_keyword_argument": "there is no such key",
        "missing": "this key is needed",
        "tuple_type": "should be a list: [...] for values, [[...]] for tables",
        "list_type": "should be a list: [...] for values, [[...]] for tables",
    }
    return plainer.get(error["type"], error["msg"].removeprefix("Value error, ").removeprefix("Input "))
