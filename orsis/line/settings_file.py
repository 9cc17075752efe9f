"""Reading and writing a line's TOML file."""

import os
from collections.abc import Mapping
from dataclasses import is_dataclass, replace
from pathlib import Path
from typing import Any

import tomli_w
from pydantic import BaseModel

from orsis.line.settings import VERSION, LineSettings
from orsis.model.atomic import replacing
from orsis.model.places import user_folder
from orsis.model.toml_file import parse_toml, read_text


def default_settings_path() -> Path:
    return user_folder() / "line.toml"


def read_settings(path: Path) -> LineSettings:
    """Relative paths start at the file, wherever the service is started from."""
    folder = path.absolute().parent
    settings = _anchored(parse_toml(read_text(path), LineSettings, path, VERSION), folder)
    if settings.database and "://" not in settings.database:
        return settings.model_copy(update={"database": str(_anchored(Path(settings.database), folder))})
    return settings


def checked_settings(table: Mapping[str, Any]) -> LineSettings:
    """Check a table just as if it had been saved and read again. None stands for a key that is left out."""
    return parse_toml(tomli_w.dumps(_writable(table)), LineSettings, "settings", VERSION)


def write_settings(path: Path, settings: LineSettings) -> None:
    with replacing(path) as file:
        tomli_w.dump(settings.as_table(), file)


def _anchored(value: Any, folder: Path) -> Any:
    if isinstance(value, Path):
        return folder / os.path.expanduser(value)  # noqa: PTH111 (`Path.expanduser` raises for a name like ~old.kdb)
    if isinstance(value, tuple):
        return tuple(_anchored(item, folder) for item in value)
    if isinstance(value, BaseModel):
        return value.model_copy(update={key: _anchored(item, folder) for key, item in value})
    if is_dataclass(value) and not isinstance(value, type):
        return replace(value, **{key: _anchored(item, folder) for key, item in vars(value).items()})
    return value


def _writable(value: Any) -> Any:
    if isinstance(value, Mapping):
        return {key: _writable(item) for key, item in value.items() if item is not None}
    if isinstance(value, list | tuple):
        return [_writable(item) for item in value]
    return str(value) if isinstance(value, Path) else value
