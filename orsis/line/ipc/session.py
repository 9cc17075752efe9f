"""What one connected window may ask of the service."""

import math
import re
from dataclasses import replace
from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from pydantic import Field

from orsis.cameras.profile import PROFILE_LINES, LineProfile, profile_of
from orsis.files.paths import user_folder
from orsis.line.acquire.grabber import Grabber
from orsis.line.coils.record_sink import queued
from orsis.line.ipc import pictures
from orsis.line.ipc.messages import (
    DefectPicture,
    KnowledgeStatus,
    LiveAlarm,
    LiveDefect,
    LiveUninspected,
    Status,
    StripView,
    Update,
)
from orsis.line.ipc.server import command
from orsis.model.errors import OrsisError
from orsis.model.image import Picture
from orsis.records.db.archive import Archive
from orsis.records.types import DefectRecord
from orsis.records.write.review import current_user
from orsis.teaching.queue import QueuedDefect

if TYPE_CHECKING:
    from orsis.line.service import LineService

FINDINGS_PER_UPDATE = 1000  # encoding them holds the GIL for some milliseconds
THUMBNAILS_PER_UPDATE = 8
VIEW_M = 3.0  # of strip in one update; a window that falls further behind skips ahead
VIEWS_PER_UPDATE = 64  # for each camera


class Session:
    """Only the service's own user can connect, so that is who acknowledges, publishes and sends to teaching."""

    def __init__(self, service: "LineService") -> None:
        self._service, self._journal = service, service.reporter.journal
        self._serial = self._journal.coil_serial
        self._viewed_lines = dict.fromkeys(service.intakes, 0)
        self._alarms_told = 0

    @command
    def status(self) -> Status:
        return self._service.status()

    @command
    def update(self) -> Update:
        entries = self._journal.since(self._serial, FINDINGS_PER_UPDATE)
        omitted = entries[0].serial - self._serial if entries else 0
        self._serial += omitted + len(entries)
        defects = tuple(entry for entry in entries if isinstance(entry, LiveDefect))
        newest = ((defect.serial, self._journal.record(defect.serial)) for defect in defects[-THUMBNAILS_PER_UPDATE:])
        return Update(
            self._service.status(),
            self.alarms(),
            defects,
            tuple(entry for entry in entries if isinstance(entry, LiveUninspected)),
            tuple(view for intake in self._service.intakes for view in self._views(intake)),
            tuple(pictures.thumbnail(serial, record.defect) for serial, record in newest if record),
            omitted,
        )

    @command
    def alarms(self) -> tuple[LiveAlarm, ...]:
        return self._service.storing.alarms.unacknowledged()

    @command
    def new_alarms(self, wait_s: Annotated[float, Field(ge=0, le=1)]) -> tuple[LiveAlarm, ...] | None:
        """All that are unacknowledged, as soon as another has been raised; None if none is within `wait_s`."""
        raised = self._service.storing.alarms.wait_for_more(self._alarms_told, wait_s)
        is_news, self._alarms_told = raised > self._alarms_told, raised
        return self.alarms() if is_news else None

    @command
    def start(self, coil: str | None) -> None:
        self._service.schedule.begin(coil, replacing=False)

    @command
    def next_coil(self, coil: str | None) -> None:
        self._service.schedule.begin(coil, replacing=True)

    @command
    def stop(self) -> None:
        self._service.schedule.end(complete=False)

    @command
    def acknowledge(self, keys: list[str]) -> None:
        self._service.storing.alarms.acknowledge(keys, current_user())

    @command
    def picture(self, serial: int, coil: str, side: str, id: int) -> DefectPicture:
        entry, patch = self._find(serial, coil, side, id)
        return pictures.defect_picture(serial, patch, entry.outline)

    @command
    def send_to_teaching(self, serial: int, coil: str, side: str, id: int) -> None:
        entry, patch = self._find(serial, coil, side, id)
        self._service.teaching_queue.add(replace(entry, sent_by=current_user()), patch)

    @command
    def save_strip(self, metres: Annotated[float, Field(gt=0, le=1e6)] | None, folder: Path | None) -> list[Path]:
        held = {
            intake.mounting: intake.ring.latest(
                math.ceil(metres * 1000 / intake.mounting.scale.along_mm) if metres else intake.next_line
            )
            for intake in self._service.intakes
        }
        coil, moment, paths = self._service.status().coil, f"{datetime.now():%Y%m%d-%H%M%S-%f}"[:-3], []
        for number, (mounting, stretches) in enumerate(held.items(), 1):
            if stretches:
                words = (moment, coil.name[:40] if coil else "", str(number), mounting.name[:40])
                name = re.sub(r"[^\w-]+", "_", " ".join(words))
                paths.append((folder or user_folder() / "saved strip") / f"{name}.tif")
                pictures.save_strip(paths[-1], mounting, stretches)
        if not paths:
            raise OrsisError("no strip has passed yet")
        return paths

    @command
    def profile(self, camera: str) -> LineProfile:
        intakes = {intake.mounting.name: intake for intake in self._service.intakes}
        if camera not in intakes:
            raise OrsisError(f"the line has no camera {camera!r}; it has {', '.join(intakes)}")
        for stretch in reversed(intakes[camera].ring.latest(PROFILE_LINES)):
            if stretch.picture:
                return profile_of(stretch.picture)
        raise OrsisError(f"camera {camera} has sent no lines yet")

    @command
    def publish(self, kdb: Path) -> KnowledgeStatus:
        return self._service.publications.publish(kdb, current_user())

    @command
    def roll_back(self) -> KnowledgeStatus:
        return self._service.publications.roll_back(current_user())

    @command
    def shut_down(self) -> None:
        self._service.request_stop()

    def _views(self, intake: Grabber) -> list[StripView]:
        lines = round(VIEW_M * 1000 / intake.mounting.scale.along_mm)
        stretches = intake.ring.latest(lines, self._viewed_lines[intake])[-VIEWS_PER_UPDATE:]
        if stretches:
            self._viewed_lines[intake] = stretches[-1].end_line
        return [pictures.strip_view(intake.mounting, part, part.picture) for part in stretches if part.picture]

    def _entry(self, record: DefectRecord) -> QueuedDefect:
        return queued(record, self._service.schedule.name_of(record.coil), self._service.line.synthetic)

    def _find(self, serial: int, coil_key: str, side: str, defect_id: int) -> tuple[QueuedDefect, Picture]:
        """From memory if it is recent, else from the database."""
        record = self._journal.record(serial)
        if record and (record.coil, record.side, record.defect.id) == (coil_key, side, defect_id):
            return self._entry(record), record.defect.patch
        with Archive(self._service.line.database, deliver_spooled=False) as archive:
            coil = archive.coil_with_key(coil_key)
            if coil is None or (number := archive.number_of(coil, side, defect_id)) is None:
                raise OrsisError("this defect has not reached the database yet")
            stored = archive.defect(coil, number)
        if stored.picture is None:
            raise OrsisError("this defect was stored without its picture")
        contour = tuple((x, y) for x, y in stored.outline_in_picture.contour.tolist())
        what = (stored.place.start_m if stored.place else None, stored.class_name, stored.confidence, contour)
        return QueuedDefect(coil.name, side, *what, synthetic=self._service.line.synthetic), stored.picture
