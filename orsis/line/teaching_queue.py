"""Defects that wait for the metallurgist: a PNG and a JSON file each, in one folder."""

import logging
import queue
import threading
import time
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, field, replace
from datetime import datetime
from pathlib import Path
from typing import Literal, Self

import cv2
import numpy as np

from orsis.files.atomic import replacing
from orsis.files.paths import user_folder
from orsis.line.ipc.link import codec
from orsis.model.errors import OrsisError
from orsis.model.geometry import Outline, Scale
from orsis.model.image import Picture, picture_digest
from orsis.records.types import DefectRecord, now

log = logging.getLogger(__name__)

UNASKED_KEPT = 500  # more than anyone will look through; older `unknown` defects remain in the database
UNASKED_BURST = 20
UNASKED_PER_S = 1.0  # on a line that is not taught yet, every defect is `unknown`

# The start of a file's name says who sent it. They sort in the order of their worth.
_SIMULATED, _UNASKED, _SENT = "0-simulated", "1-unknown", "2-sent"


@dataclass(frozen=True)
class QueuedDefect:
    coil: str  # its ID
    side: str
    position_m: float | None
    class_name: str
    confidence: float
    contour: tuple[tuple[int, int], ...]  # in the picture's pixels
    sent_by: str = ""  # empty for an `unknown` defect that came by itself
    synthetic: bool = False
    queued_at: datetime = field(default_factory=now)
    key: str = ""  # this and what follows is filled in by the queue
    bit_depth: int = 8
    scale: Scale | None = None
    version: Literal[1] = 1

    @property
    def outline(self) -> Outline:
        return Outline.through(np.array(self.contour, np.int32))


def queued(record: DefectRecord, coil_name: str, synthetic: bool) -> QueuedDefect:
    """The entry that goes with `record.defect.patch`."""
    defect, position_m = record.defect, record.place.start_m if record.place else None
    contour = tuple((x, y) for x, y in (defect.outline.contour - defect.patch_origin).tolist())
    confidence = float(defect.decision.confidence)
    return QueuedDefect(coil_name, record.side, position_m, defect.class_name, confidence, contour, synthetic=synthetic)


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
            file.write(codec(QueuedDefect).dump_json(entry))
        self.remove([key for key in self._keys() if not key.startswith(_SENT)][:-UNASKED_KEPT])

    def count(self) -> int:
        return len(self._keys())

    def entries(self) -> list[QueuedDefect]:
        """Those that people sent come first, and the newest of each kind."""
        entries = []
        for key in reversed(self._keys()):
            with suppress(OSError, ValueError):  # just removed by someone else, or not an entry
                entries.append(
                    replace(codec(QueuedDefect).validate_json(self._path(key, "json").read_bytes()), key=key)
                )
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


class UnknownsFeed:
    """Takes `unknown` defects to the queue on a thread of its own, at a rate that costs the line nothing."""

    def __init__(self, teaching_queue: TeachingQueue) -> None:
        self._queue = teaching_queue
        self._waiting: queue.Queue[tuple[QueuedDefect, Picture] | None] = queue.Queue()
        self._allowance, self._allowed_at = float(UNASKED_BURST), time.monotonic()
        self._thread = threading.Thread(target=self._write, name="teaching queue", daemon=True)

    def __enter__(self) -> Self:
        self._thread.start()
        return self

    def __exit__(self, *exception: object) -> None:
        self._waiting.put(None)
        self._thread.join(UNASKED_BURST / UNASKED_PER_S)  # a shared folder may have gone away

    def has_room(self) -> bool:
        moment = time.monotonic()
        self._allowance = min(self._allowance + (moment - self._allowed_at) * UNASKED_PER_S, UNASKED_BURST)
        self._allowed_at = moment
        return self._allowance >= 1 and self._waiting.qsize() < UNASKED_BURST

    def add(self, entry: QueuedDefect, picture: Picture) -> None:
        self._allowance -= 1
        self._waiting.put((entry, picture))

    def _write(self) -> None:
        while item := self._waiting.get():
            try:
                self._queue.add(*item)
            except (OrsisError, OSError) as error:
                log.warning("an unknown defect did not reach the teaching queue: %s", error)
