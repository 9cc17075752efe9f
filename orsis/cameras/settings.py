"""How one GenICam camera is found and set up."""

from pathlib import Path
from typing import Annotated, Any

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field

NodeValue = bool | int | float | str


def _without_escapes(path: Path) -> Path:
    """Between double quotes, TOML reads the `\\t` of a Windows path as a tab."""
    if any(character < " " for character in str(path)):
        raise ValueError("holds a control character: put a path with backslashes in single quotes")
    return path


def _as_text(value: Any) -> Any:
    """A serial number is often typed without quotes."""
    return str(value) if type(value) is int else value


def _node_and_value(entry: Any) -> Any:
    if not (isinstance(entry, list | tuple) and len(entry) == 2 and isinstance(entry[1], NodeValue)):
        raise ValueError('must be a node and its value, such as ["Width", 4096]')
    return tuple(entry)


FilePath = Annotated[Path, AfterValidator(_without_escapes)]
Number = Annotated[float, Field(strict=True, allow_inf_nan=False)]
Positive = Annotated[Number, Field(gt=0)]
NodeSetting = Annotated[tuple[str, NodeValue], BeforeValidator(_node_and_value)]


class Table(BaseModel):
    """A table of a settings file: frozen, and a misspelt key is an error."""

    model_config = ConfigDict(frozen=True, extra="forbid")


class DeviceSettings(Table):
    producer: FilePath | None = None  # a .cti file; None searches the installed ones
    device: Annotated[str, BeforeValidator(_as_text)] | None = None  # see `Device.names`; None: the only one
    nodes: tuple[NodeSetting, ...] = ()  # written in this order; a command node is run
    encoder_counts_per_line: Positive | None = None  # given, `ChunkEncoderValue` places every frame
