"""The example settings files that commands write for a mill to edit."""

from pathlib import Path

from orsis.files.atomic import replacing
from orsis.files.paths import shipped
from orsis.model.errors import OrsisError


def write_example(name: str, path: Path) -> None:
    """Copy `resources/<name>.toml`. A file that is there may hold the mill's own settings, so it is never replaced."""
    if path.is_file():
        raise OrsisError(f"{path}: exists already")
    with replacing(path) as file:
        file.write(shipped("resources", f"{name}.toml").read_bytes())
