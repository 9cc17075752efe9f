"""A line's settings while they are being edited. Nothing is written until they are saved."""

import re
import shutil
from dataclasses import dataclass, field
from itertools import count
from pathlib import Path
from typing import Any

from orsis.cameras.flat_field import FlatField, write_flat_field
from orsis.cameras.settings import Device, DeviceSettings, Producer
from orsis.gui.operator.setup.node_text import nodes_text, parse_nodes
from orsis.line.config import VERSION, LineSettings, checked_settings, read_settings, write_settings
from orsis.model.errors import OrsisError
from orsis.records.types import SIDES


@dataclass(eq=False)
class CameraDraft:
    table: dict[str, Any]  # the keys of a [[camera]] but `nodes`; None is a key left out
    nodes: str = ""  # as typed
    flat_field: FlatField | None = None  # measured, and not yet saved

    @property
    def name(self) -> str:
        return self.table["name"]

    def device(self) -> DeviceSettings:
        """Enough to look through the camera, before its scale is known."""
        where = {key: self.table.get(key) for key in ("producer", "device")}
        return DeviceSettings(**where, nodes=tuple(self._parsed_nodes()))

    @property
    def may_run_free(self) -> bool:
        """It is said to follow the encoder, and no node makes it."""
        by_encoder = self.table.get("trigger") != "free" and not self.table.get("replay")
        return by_encoder and ("TriggerMode", "On") not in self._parsed_nodes()

    def whole_table(self) -> dict[str, Any]:
        if not (self.table.get("mm_along") and self.table.get("mm_across")):
            raise OrsisError(f"camera {self.name}: give the size of a pixel on the strip, along and across")
        return {**self.table, "nodes": self._parsed_nodes()}

    def _parsed_nodes(self) -> list[Any]:
        try:
            return parse_nodes(self.nodes)
        except OrsisError as error:
            raise OrsisError(f"camera {self.name}: {error}") from None


@dataclass(eq=False)
class Draft:
    path: Path
    table: dict[str, Any] = field(default_factory=lambda: {"version": VERSION})  # all but the cameras
    cameras: list[CameraDraft] = field(default_factory=list)

    @classmethod
    def read(cls, path: Path) -> "Draft":
        """An empty one, if the file is not there yet."""
        if not path.exists():
            return cls(path)
        table = read_settings(path).as_table()
        cameras = [(nodes_text(camera.pop("nodes", ())), camera) for camera in table.pop("camera")]
        return cls(path, table, [CameraDraft(camera, nodes) for nodes, camera in cameras])

    def add(self, producer: Producer, device: Device) -> CameraDraft:
        """It has no scale: a guess would put every defect in the wrong place."""
        side = min(SIDES, key=[camera.table["side"] for camera in self.cameras].count)
        names = (side if number == 1 else f"{side} {number}" for number in count(1))
        name = next(name for name in names if all(camera.name != name for camera in self.cameras))
        table = {"name": name, "side": side, "producer": str(producer.path), "device": producer.setting_for(device)}
        self.cameras.append(CameraDraft(table))
        return self.cameras[-1]

    def checked(self) -> LineSettings:
        if not self.cameras:
            raise OrsisError("add a camera first")
        return checked_settings({**self.table, "camera": [camera.whole_table() for camera in self.cameras]})

    def save(self) -> Path | None:
        """Returns where the old file is kept, if it had comments: they cannot be carried over."""
        self.checked()
        for camera in self.cameras:
            if camera.flat_field:
                path = self._unused_flat_field(camera)
                write_flat_field(path, camera.flat_field)
                camera.table["flat_field"], camera.flat_field = str(path), None
        kept = None
        if self.path.exists() and b"#" in self.path.read_bytes():
            kept = Path(shutil.copy(self.path, self.path.with_name(f"{self.path.name}.bak")))
        write_settings(self.path, self.checked())
        return kept

    def _unused_flat_field(self, camera: CameraDraft) -> Path:
        """An earlier calibration is never overwritten: other settings files may name it."""
        stem = re.sub(r"[^\w-]+", "_", camera.name)
        paths = (self.path.with_name(f"{stem}-{number}.flat.json") for number in count(1))
        return next(path for path in paths if not path.exists())
