"""Installed GenTL producers, and the devices that they offer."""

import os
from dataclasses import dataclass
from pathlib import Path

PRODUCER_PATH = "GENICAM_GENTL64_PATH"
"""The variable through which vendors' installers announce their producers. harvesters does not read it."""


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
    error: str | None = None  # why it could not be asked

    def setting_for(self, device: Device) -> str:
        """The most lasting name that tells `device` from the others."""
        others = {name for other in self.devices if other != device for name in other.names}
        return next((name for name in device.names if name not in others), device.id)


def installed_producers() -> list[Path]:
    folders = [Path(folder) for folder in os.environ.get(PRODUCER_PATH, "").split(os.pathsep) if folder]
    return list(dict.fromkeys(path for folder in folders for path in sorted(folder.glob("*.[cC][tT][iI]"))))
