"""How one GenICam camera is found and set up: the installed producers, their devices, and its settings."""

import os
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field

NodeValue = bool | int | float | str

PRODUCER_PATH = "GENICAM_GENTL64_PATH"
"""The variable through which vendors' installers announce their producers. harvesters does not read it."""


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


class SettingsTable(BaseModel):
    """A table of a settings file: frozen, and a misspelt key is an error."""

    model_config = ConfigDict(frozen=True, extra="forbid")


class DeviceSettings(SettingsTable):
    producer: FilePath | None = None  # a .cti file; None searches the installed ones
    device: Annotated[str, BeforeValidator(_as_text)] | None = None  # see `Device.names`; None: the only one
    nodes: tuple[NodeSetting, ...] = ()  # written in this order; a command node is run
    encoder_counts_per_line: Positive | None = None  # given, the encoder's chunk places every frame
    encoder_chunk: Annotated[str, Field(min_length=1)] = "ChunkEncoderValue"
    encoder_bits: Annotated[int, Field(strict=True, ge=8, le=64)] = 32  # of the counter, before it starts again
    # A line's camera states these two. A camera that is only looked through does not.
    trigger: Literal["encoder", "free"] | None = None
    mm_along: float | None = None


@dataclass(frozen=True)
class Device:
    id: str
    vendor: str
    model: str
    serial_number: str
    user_name: str
    transport: str

    @property
    def names(self) -> tuple[str, ...]:
        """What the `device` setting may call it."""
        return tuple(name for name in (self.serial_number, self.user_name, self.id) if name)


@dataclass(frozen=True)
class Producer:
    path: Path
    devices: tuple[Device, ...] = ()
    error: str | None = None  # why it, or one of its interfaces, could not be asked

    def setting_for(self, device: Device) -> str:
        """The most lasting name that tells `device` from the others."""
        others = {name for other in self.devices if other != device for name in other.names}
        return next((name for name in device.names if name not in others), device.id)


@dataclass(frozen=True)
class CameraInfo:
    """An open camera, as its settings have left it."""

    width: int
    pixel_format: str
    line_bytes: int
    transport: str
    exposure_us: float | None
    line_trigger: bool | None  # None: the camera does not tell


def installed_producers() -> list[Path]:
    folders = [Path(folder) for folder in os.environ.get(PRODUCER_PATH, "").split(os.pathsep) if folder]
    paths = (path for folder in folders for path in sorted(folder.glob("*.[cC][tT][iI]")))
    return list({path.resolve(): path for path in paths}.values())
