"""GenICam cameras as sources of strip."""

from collections.abc import Sequence
from contextlib import closing
from pathlib import Path

from orsis.cameras.camera_process import CameraProcess, acquire, scan
from orsis.cameras.counting import Delivery, LineCounter
from orsis.cameras.producers import Device, Producer, installed_producers
from orsis.cameras.settings import DeviceSettings
from orsis.cameras.source import CameraLost
from orsis.model.errors import OrsisError
from orsis.model.image import Frame, Gap, Picture

OPEN_TIMEOUT_S = 60.0  # GigE discovery and a large node map take several seconds
SILENCE_TIMEOUT_S = 5.0  # a working driver reports ten times a second, even on a stopped strip


def list_producers(paths: Sequence[Path] = ()) -> list[Producer]:
    """The given producers, or else the installed ones, with their devices. One that fails does not hide the others."""
    return [_ask(path) for path in paths or installed_producers()]


def _ask(path: Path) -> Producer:
    try:
        with closing(CameraProcess(scan, str(path))) as process:
            report, _ = process.receive(OPEN_TIMEOUT_S)
    except OrsisError as error:
        return Producer(path, error=str(error))
    return Producer(path, tuple(Device(**device) for device in report["devices"]))


class GenICamSource:
    live = True
    failures = ()

    def __init__(self, settings: DeviceSettings) -> None:
        self._settings = settings
        self._counter = LineCounter(settings.encoder_counts_per_line)
        self._process: CameraProcess | None = None
        self._behind_gap: Frame | None = None

    def open(self) -> None:
        self._process = CameraProcess(acquire, self._settings.model_dump_json(include=set(DeviceSettings.model_fields)))
        self._process.receive(OPEN_TIMEOUT_S)

    def start(self) -> None:
        self._running().tell_to_start()

    def read(self) -> Frame | Gap | None:
        if self._behind_gap:
            waiting, self._behind_gap = self._behind_gap, None
            return waiting
        report, pixels = self._running().receive(SILENCE_TIMEOUT_S)
        if not report:
            return None
        delivery = Delivery(**report["delivery"])
        frame = None if pixels is None else Frame(Picture(pixels, delivery.bit_depth), report["at"])
        gap = self._counter.gap_before(delivery, report["at"])
        if gap is None:
            return frame
        self._behind_gap = frame
        return gap

    def close(self) -> None:
        if self._process:
            self._process.close()
            self._process = None
            self._counter.interrupt()

    def _running(self) -> CameraProcess:
        if self._process is None:
            raise CameraLost("the camera is not open")
        return self._process
