"""Reading and writing a line's TOML file."""

import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import tomli_w
from pydantic import ValidationError

from orsis.cameras.settings import BACKSLASH_ADVICE
from orsis.line.settings import VERSION, LineSettings
from orsis.model.atomic import replacing
from orsis.model.errors import OrsisError
from orsis.model.places import user_folder

LARGEST_FILE_BYTES = 1 << 20  # a thousand times the example's keys
_PLAIN_WORDS = {
    "missing": "is missing",
    "extra_forbidden": "is not a known key",
    "unexpected_keyword_argument": "is not a known key",
    "float_type": "must be a number, without quotes",
    "tuple_type": "must be a list",
}


def default_settings_path() -> Path:
    return user_folder() / "line.toml"


def checked_settings(table: Mapping[str, Any], folder: Path = Path()) -> LineSettings:
    """`folder` is where relative paths start. An error names each key at fault, but no value: one may be a password."""
    version = table.get("version")
    if isinstance(version, int) and version > VERSION:
        raise OrsisError(f"version: {version} is from a later release of ORSIS; this one reads {VERSION}")
    try:
        return LineSettings.model_validate(table, context={"folder": folder})
    except ValidationError as error:
        raise OrsisError("; ".join(_explained(problem) for problem in error.errors()[:5])) from None


def _explained(problem: Mapping[str, Any]) -> str:
    key = "".join(f"[{part + 1}]" if isinstance(part, int) else f".{part}" for part in problem["loc"])[1:]
    words = _PLAIN_WORDS.get(problem["type"]) or problem["msg"].removeprefix("Value error, ").removeprefix("Input ")
    if (key, problem["type"]) == ("camera", "tuple_type"):
        words = "each camera's table starts with [[camera]]"
    return f"{key}: {words}" if key else words


def read_settings(path: Path) -> LineSettings:
    try:
        if path.stat().st_size > LARGEST_FILE_BYTES:
            raise OrsisError("is too large to be a line's settings")
        return checked_settings(tomllib.loads(path.read_text("utf-8-sig")), path.absolute().parent)
    except OSError as error:
        raise OrsisError(f"{path}: cannot be read: {error.strerror}") from None
    except UnicodeDecodeError:
        raise OrsisError(f"{path}: is not UTF-8 text: save it as UTF-8") from None
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        advice = f"; {BACKSLASH_ADVICE}" if "\\" in str(error) or "hex value" in str(error) else ""
        raise OrsisError(f"{path}: is not valid TOML: {error}{advice}") from None
    except OrsisError as error:
        raise OrsisError(f"{path}: {error}") from None


def write_settings(path: Path, settings: LineSettings) -> None:
    with replacing(path) as file:
        tomli_w.dump(settings.as_table(), file)
