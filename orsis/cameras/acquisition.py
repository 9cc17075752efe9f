"""One GenICam camera through harvesters. It runs in a process of its own: see `camera_process`."""

import logging
import signal
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any

from genicam import genapi, gentl
from harvesters.core import Callback, Harvester, ImageAcquirer

from orsis.cameras.counting import Delivery
from orsis.cameras.pixel_formats import FORMATS, grey_levels, pixel_format
from orsis.cameras.producers import PRODUCER_PATH, Device, installed_producers
from orsis.cameras.settings import DeviceSettings, NodeValue
from orsis.cameras.source import CameraLost
from orsis.model.errors import OrsisError
from orsis.model.image import Pixels

DRIVER_ERRORS = (gentl.GenericException, genapi.GenericException)
"""The transport layer and the node map have separate exception trees."""

BUFFER_BYTES = 64 << 20  # rides out a stall of over half a second at 100 MB/s; harvesters' own 3 buffers do not
BUFFER_COUNT_RANGE = (8, 512)  # producers limit how many buffers they take
FETCH_TIMEOUT_S = 0.1  # how long a stop request, or the check for a lost camera, may wait
EVENT_WAIT_MS = 20  # one wait inside the producer; longer waits wake the processor less often


class _IncompleteFlag(Callback):
    """`try_fetch` returns None both for a timeout and for an incomplete buffer; only this tells them apart."""

    raised = False

    def emit(self, context: object = None) -> None:
        self.raised = True


def _or_default(read: Callable[[], Any], default: Any) -> Any:
    """An optional item of buffer information: producers raise for those that they lack."""
    try:
        return read()
    except DRIVER_ERRORS:
        return default


def _release(step: Callable[[], None]) -> None:
    """Each step of releasing a lost camera may raise, and the next must run all the same."""
    with suppress(*DRIVER_ERRORS):
        step()


def _first_line(error: Exception) -> str:
    """GenICam appends the C++ source position to its messages."""
    return str(error).split(" : ")[0].strip() or type(error).__name__


@contextmanager
def scanned(producers: Sequence[Path]) -> Iterator[Any]:
    """A `Harvester` that has looked for devices once: a second scan would destroy its open camera.

    Whatever the driver raises, then or inside the block, becomes `CameraLost`.
    """
    logging.getLogger("harvesters.core").disabled = True  # its failures reach the caller as exceptions
    harvester = Harvester()
    try:
        for path in producers:
            try:
                harvester.add_file(str(path.absolute()), check_existence=True, check_validity=True)
            except FileNotFoundError:
                raise OrsisError(f"there is no GenTL producer at {path}") from None
            except OSError as error:
                raise OrsisError(f"{path} cannot be loaded as a GenTL producer: {error}") from None
        harvester.update()
        yield harvester
    except DRIVER_ERRORS as error:
        raise CameraLost(f"the camera does not answer, or is in use: {_first_line(error)}") from None
    finally:
        _release(harvester.reset)


def devices_of(harvester: Any) -> list[Device]:
    keys = ("id_", "vendor", "model", "serial_number", "user_defined_name", "tl_type")
    return [Device(*(info.property_dict.get(key) or "" for key in keys)) for info in harvester.device_info_list]


def _choose(devices: list[Device], wanted: str | None) -> int:
    matches = [index for index, device in enumerate(devices) if wanted is None or wanted in device.names]
    seen = ", ".join(" or ".join(device.names) for device in devices) or "none"
    if not matches:
        raise CameraLost(f"no camera{f' {wanted!r}' if wanted else ''} is connected (found: {seen})")
    if len(matches) > 1:
        raise OrsisError(f"`device` must name one camera of: {seen}")
    return matches[0]


def _write_node(nodes: Any, name: str, value: NodeValue) -> None:
    try:
        node = nodes.get_node(name)
    except (*DRIVER_ERRORS, AttributeError):
        raise OrsisError(f"nodes: the camera has no node {name}") from None
    try:
        if isinstance(node, genapi.ICommand):
            if value:
                node.execute()
        elif isinstance(node, genapi.IEnumeration) and value not in node.symbolics:
            raise OrsisError(f"nodes: {name} cannot be {value!r}; it takes {', '.join(node.symbolics)}")
        elif isinstance(node, genapi.IInteger) and isinstance(value, float) and value.is_integer():
            node.value = int(value)
        else:
            node.value = value
    except (*DRIVER_ERRORS, TypeError, OverflowError, AttributeError) as error:
        raise OrsisError(f"nodes: {name} cannot be {value!r}: {_first_line(error)}") from None


class Acquisition:
    """An open camera, with its settings applied."""

    def __init__(self, acquirer: Any, settings: DeviceSettings) -> None:
        self._acquirer = acquirer
        self._nodes = acquirer.remote_device.node_map
        self._counts_per_line = settings.encoder_counts_per_line
        if hasattr(self._nodes, "AcquisitionMode"):
            # A camera left in single-frame mode would look like a stopped strip for ever.
            _release(lambda: setattr(self._nodes.AcquisitionMode, "value", "Continuous"))
        formats = self._nodes.PixelFormat
        if formats.value not in FORMATS and "Mono8" in formats.symbolics:  # a colour camera, unless `nodes` says more
            formats.value = "Mono8"
        for name, value in settings.nodes:
            _write_node(self._nodes, name, value)
        if self._counts_per_line and not hasattr(self._nodes, "ChunkEncoderValue"):
            raise OrsisError("encoder_counts_per_line: the camera has no node ChunkEncoderValue")
        self._width, self._height = int(self._nodes.Width.value), int(self._nodes.Height.value)
        self._format = pixel_format(self._nodes.PixelFormat.value, self._width)
        self._incomplete = _IncompleteFlag()
        acquirer.add_callback(ImageAcquirer.Events.INCOMPLETE_BUFFER, self._incomplete)
        acquirer.timeout_period_on_update_event_data_call = EVENT_WAIT_MS
        fewest, most = BUFFER_COUNT_RANGE
        stream = acquirer.data_streams[0]
        # A producer may ask for far larger buffers than the image needs.
        affordable = BUFFER_BYTES // (
            stream.payload_size if stream.defines_payload_size() else self._nodes.PayloadSize.value
        )
        acquirer.num_buffers = max(min(affordable, most), fewest, acquirer.min_num_buffers)

    def start(self) -> None:
        self._acquirer.start()  # never as a thread of harvesters', which drops frames silently

    def fetch(self) -> tuple[Delivery, Pixels | None] | None:
        """The next buffer, without pixels if it is incomplete; None while the camera answers but sends nothing."""
        self._incomplete.raised = False
        buffer = self._acquirer.try_fetch(timeout=FETCH_TIMEOUT_S, is_raw=True)
        if self._incomplete.raised:
            return Delivery(self._height, self._height, complete=False), None
        if buffer is None:
            # A lost camera raises no event, and looks like a stopped strip until it is asked something.
            self._nodes.Width.get_value(False, True)
            return None
        try:
            lines = min(_or_default(lambda: buffer.delivered_image_height, 0) or self._height, self._height)
            start = _or_default(lambda: buffer.image_offset, 0)
            padding = _or_default(lambda: buffer.padding_x, 0)
            pixels = grey_levels(memoryview(buffer.raw_buffer)[start:], self._format, self._width, lines, padding)
            frame_id = _or_default(lambda: buffer.frame_id, None)
            return Delivery(lines, self._height, True, self._format.bit_depth, frame_id, self._encoder()), pixels
        finally:
            buffer.parent.queue_buffer(buffer)

    def _encoder(self) -> int | None:
        if not self._counts_per_line:
            return None
        try:
            return int(self._nodes.ChunkEncoderValue.value)
        except genapi.AccessException:
            raise OrsisError(
                "encoder_counts_per_line: frames carry no ChunkEncoderValue; switch the chunk on under `nodes`"
            ) from None


@contextmanager
def opened(settings: DeviceSettings) -> Iterator[Acquisition]:
    producers = [settings.producer] if settings.producer else installed_producers()
    if not producers:
        raise OrsisError(f"no GenTL producer is installed: set `producer`, or {PRODUCER_PATH}")
    with scanned(producers) as harvester, ExitStack() as releases:
        interrupt = signal.getsignal(signal.SIGINT)
        acquirer = harvester.create(_choose(devices_of(harvester), settings.device))
        signal.signal(signal.SIGINT, interrupt)  # harvesters' own handler destroys the camera in mid-fetch
        releases.callback(_release, acquirer.destroy)
        releases.callback(_release, acquirer.stop)
        yield Acquisition(acquirer, settings)
