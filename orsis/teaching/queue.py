"""Defects that wait for the metallurgist: a PNG and a JSON file each, in one folder."""

from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from pathlib import Path
from typing import Literal

import cv2
import numpy as np
from pydantic import TypeAdapter

from orsis.files.atomic import replacing
from orsis.files.paths import user_folder
from orsis.model.errors import OrsisError
from orsis.model.geometry import Outline, Scale
from orsis.model.image import Picture, picture_digest

UNASKED_KEPT = 500  # more than anyone will look through; older `unknown` defects remain in the database

# The start of a file's name says who sent it. They sort in the order of their worth.
_SIMULATED, _UNASKED, _SENT = "0-simulated", "1-unknown", "2-sent"


@dataclass(frozen=True)
class QueuedDefect:
    """An entry's JSON file."""

    coil: str  # its ID
    side: str
    position_m: float | None
    class_name: str
    confidence: float
    contour: tuple[tuple[int, int], ...]  # in the picture's pixels
    sent_by: str = ""  # empty for an `unknown` defect that came by itself
    synthetic: bool = False
    queued_at: datetime = field(default_factory=lambda: datetime.now(UTC))
    key: str = ""  # this and what follows is filled in by the queue
    bit_depth: int = 8
    scale: Scale | None = None
    version: Literal[1] = 1

    @property
    def outline(self) -> Outline:
        return Outline.through(np.array(self.contour, np.int32))


_JSON = TypeAdapter(QueuedDefect)


class TeachingQueue:
    """Several processes may use one folder: an entry exists once its JSON file does."""

    def __init__(self, folder: Path | None = None) -> None:
        self.folder = folder or user_folder() / "teaching queue"

    def add(self, entry: QueuedDefect, picture: Picture) -> None:
        """A defect is queued once. If it came by itself and a person then sends it, it becomes theirs."""
        digest = picture_digest(picture)[:16]
        if earlier := [path.stem for path in self.folder.glob(f"*-{digest}.json")]:
            if not entry.sent_by:
                return
            self.remove(earlier)
        origin = _SENT if entry.sent_by else _SIMULATED if entry.synthetic else _UNASKED
        key = f"{origin}-{entry.queued_at:%Y%m%d%H%M%S%f}-{digest}"
        entry = replace(entry, key=key, bit_depth=picture.bit_depth, scale=picture.scale)
        with replacing(self.folder / f"{key}.png") as file:
            file.write(cv2.imencode(".png", picture.pixels)[1].tobytes())
        with replacing(self.folder / f"{key}.json") as file:
            file.write(_JSON.dump_json(entry))
        self.remove([key for key in self._keys() if not key.startswith(_SENT)][:-UNASKED_KEPT])

    def count(self) -> int:
        return len(self._keys())

    def entries(self) -> list[QueuedDefect]:
        """Those that people sent come first, and the newest of each kind."""
        entries = []
        for key in reversed(self._keys()):
            with suppress(OSError, ValueError):  # just removed by someone else, or not an entry
                entries.append(replace(_JSON.validate_json(self._path(key, "json").read_bytes()), key=key))
        return entries

    def picture(self, entry: QueuedDefect) -> Picture:
        path = self._path(entry.key, "png")
        with suppress(OSError, cv2.error):
            if (pixels := cv2.imdecode(np.fromfile(path, np.uint8), cv2.IMREAD_UNCHANGED)) is not None:
                return Picture(pixels, entry.bit_depth, entry.scale, f"coil {entry.coil}, {entry.side}")
        raise OrsisError(f"{path}: the picture has left the teaching queue, or is damaged")

    def remove(self, keys: Iterable[str]) -> None:
        for key in keys:
            for suffix in ("json", "png"):
                try:
                    self._path(key, suffix).unlink(missing_ok=True)
                except OSError as error:
                    raise OrsisError(f"{error.filename}: cannot be removed: {error.strerror}") from None

    def _path(self, key: str, suffix: str) -> Path:
        return self.folder / f"{key}.{suffix}"

    def _keys(self) -> list[str]:
        paths = self.folder.glob("*.json")
        return sorted(path.stem for path in paths if path.name.startswith((_SIMULATED, _UNASKED, _SENT)))
