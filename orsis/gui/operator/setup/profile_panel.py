"""The live line profile, for focus and exposure, and the flat-field calibration."""

from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
import pyqtgraph as pg
from PySide6.QtCore import QTimer, Signal
from PySide6.QtGui import QColor
from PySide6.QtWidgets import QCheckBox, QWidget

from orsis.cameras.flat_field import FlatField, calibrate
from orsis.cameras.genicam import Viewfinder
from orsis.cameras.profile import GOOD_LEVEL_RANGE, SATURATED_LIMIT, LineProfile, profile_of
from orsis.cameras.settings import DeviceSettings
from orsis.gui import dialogs, theme
from orsis.gui.operator.setup.draft import CameraDraft
from orsis.gui.widgets.parts import STRETCH, Banner, Button, ElidedLabel, Label, column, plain_tip, row, set_tone
from orsis.gui.widgets.plot import Plot
from orsis.gui.wording import percent
from orsis.line.ipc.client import LineClient
from orsis.line.ipc.messages import Status
from orsis.model.errors import OrsisError
from orsis.model.image import Picture

_POLL_MS = 100
_TYPING_MS = 900  # the camera is opened again with new nodes once typing has paused this long
_IN_USE = "The running line has this camera, so it is shown as the line set it up. Shut the line down to calibrate."


Result = TypeVar("Result")


class CameraPreview:
    """Requests are served in order, and the camera stays open from one to the next while its settings are the same."""

    def __init__(self) -> None:
        self._thread = ThreadPoolExecutor(1, "camera set-up")
        self._open = ExitStack()
        self._finder: Viewfinder | None = None
        self._opened_with: tuple[DeviceSettings, bool] | None = None

    def look(self, device: DeviceSettings, free_run: bool, work: Callable[[Viewfinder], Result]) -> Future[Result]:
        def looked() -> Result:
            try:
                if self._finder is None or self._opened_with != (device, free_run):
                    self._release()
                    self._finder = self._open.enter_context(Viewfinder(device, free_run))
                    self._opened_with = device, free_run
                return work(self._finder)
            except Exception:
                self._release()
                raise

        return self.ask(looked)

    def ask(self, work: Callable[[], Result]) -> Future[Result]:
        return self._thread.submit(work)

    def release(self) -> None:
        """Let go of the camera, so that the line can have it."""
        self.ask(self._release)

    def close(self) -> None:
        self.release()
        self._thread.shutdown(wait=False)

    def _release(self) -> None:
        self._finder = None
        self._open.close()


def _profile(flat_field: FlatField | None, finder: Viewfinder) -> LineProfile | None:
    picture = finder.latest()
    if picture and flat_field and len(flat_field.gain) == picture.pixels.shape[1]:
        picture = flat_field.corrected(picture)
    return profile_of(picture) if picture else None


class ProfilePanel(QWidget):
    edited = Signal()

    def __init__(self, line_status: Callable[[], Status | None]) -> None:
        super().__init__()
        self.camera: CameraDraft | None = None
        self.profile: LineProfile | None = None
        self._line_status, self._preview = line_status, CameraPreview()
        self._device: DeviceSettings | None = None
        self._pending: tuple[Future[Any], Callable[[Any], object]] | None = None
        self._calibrating, self._best_focus = False, 0.0
        self.live = Button("Live view", icon="play", tip="Show what the camera sees")
        self.live.setCheckable(True)
        self.free_run = QCheckBox("Standing strip")
        self.free_run.setToolTip(
            plain_tip("Switch the line trigger off while looking, so that lines come all the same")
        )
        self.plot, self.banner = Plot(movable=True), Banner()
        self.figures = {name: Label("–", "figure") for name in ("Level", "Saturated", "Focus", "Best focus")}
        self.flat_field = ElidedLabel(role="muted")
        self._calibrate = Button("Calibrate…", self._ask_calibrate, tip="Measure each pixel's gain on an even target")
        self._forget = Button("", self._drop_flat_field, icon="delete", role="flat", tip="Use no flat field")
        self._lay_out()
        self._typing = QTimer(self, singleShot=True, interval=_TYPING_MS)
        self._typing.timeout.connect(self._look_anew)
        self._poll = QTimer(self, interval=_POLL_MS)
        self._poll.timeout.connect(self._advance)
        self._poll.start()
        self.live.toggled.connect(self._look_anew)
        self.free_run.toggled.connect(self._look_anew)

    def show_camera(self, camera: CameraDraft | None) -> None:
        self.camera, self._calibrating = camera, False
        self._draw(None)
        self._look_anew()

    def nodes_edited(self) -> None:
        self._typing.start()

    def close_camera(self) -> None:
        self._poll.stop()
        self._typing.stop()
        self._preview.close()

    def _lay_out(self) -> None:
        colours = theme.current()
        self.plot.name_axes("Pixel", "Share of white, %")
        self.plot.setMouseEnabled(True, False)
        self.plot.setAntialiasing(False)  # thousands of jagged points, several times a second
        self.plot.setRange(xRange=(0, 1000), yRange=(0, 100), padding=0.02)
        good = QColor(colours.good)
        good.setAlpha(28)
        levels = [100 * level for level in GOOD_LEVEL_RANGE]
        self.plot.addItem(pg.LinearRegionItem(levels, "horizontal", good, pg.mkPen(None), movable=False))
        self._curves = [self.plot.plot(pen=colour) for colour in (colours.disabled, colours.disabled, colours.accent)]
        figures = row(*(column(Label(name, "caption"), label, gap=0) for name, label in self.figures.items()))
        title = row(Label("Line profile", "heading"), STRETCH, self.free_run, self.live)
        flat = row(Label("Flat field", "heading"), self.flat_field, self._forget, self._calibrate, grow=self.flat_field)
        self.setLayout(column(title, self.plot, figures, self.banner, flat, grow=self.plot))

    @property
    def _in_use(self) -> bool:
        status = self._line_status()
        cameras = status.cameras if status and status.source == "camera" else ()
        return any(self.camera and camera.name == self.camera.name for camera in cameras)

    def _look_anew(self) -> None:
        """With the camera and nodes as they are now."""
        if self._calibrating:
            return
        self._pending, self._device, self._best_focus = None, None, 0.0
        self._show_flat_field()
        if self.camera and self.live.isChecked():
            try:
                self._device = self.camera.device()
                self.banner.say("Opening the camera…")
            except OrsisError as error:
                self.banner.say(dialogs.sentence(str(error)), "danger")
        else:
            self._preview.release()
            self.banner.say("Live view shows the grey level across the strip. Focus peaks when the lens is sharp.")

    def _advance(self) -> None:
        if self._pending and self._pending[0].done():
            (future, then), self._pending = self._pending, None
            try:
                then(future.result())
            except OrsisError as error:
                self._calibrating, self._device = False, None
                self._show_flat_field()
                self._draw(None)
                self.banner.say(dialogs.sentence(str(error)), "danger")
        if self._pending is None and self.camera and self._device and not self._calibrating:
            if self._in_use:
                future = self._preview.ask(partial(LineClient().profile, self.camera.name))
            else:
                future = self._preview.look(
                    self._device, self.free_run.isChecked(), partial(_profile, self.camera.flat_field)
                )
            self._pending = future, self._show_profile

    def _show_profile(self, profile: LineProfile | None) -> None:
        if profile is None:
            self.banner.say("No lines are coming. Move the strip, or tick Standing strip.", "warning")
            return
        self._draw(profile)
        words = dialogs.sentence(profile.advice) + (f" {_IN_USE}" if self._in_use else "")
        self.banner.say(words, "good" if profile.well_exposed else "warning")

    def _draw(self, profile: LineProfile | None) -> None:
        first, self.profile = self.profile is None, profile
        levels = (profile.lowest, profile.highest, profile.mean) if profile else ((), (), ())
        for curve, shares in zip(self._curves, levels, strict=True):
            curve.setData(100 * np.array(shares, float))
        texts = ["–"] * len(self.figures)
        if profile:
            if first:
                self.plot.setLimits(xMin=0, xMax=len(profile.mean))
                self.plot.setXRange(0, len(profile.mean), padding=0)
            self._best_focus = max(self._best_focus, profile.focus)
            texts = [
                percent(profile.level),
                f"{profile.saturated:.1%}",
                f"{profile.focus:.2f}",
                f"{self._best_focus:.2f}",
            ]
        for label, text in zip(self.figures.values(), texts, strict=True):
            label.setText(text)
        set_tone(self.figures["Saturated"], "danger" if profile and profile.saturated > SATURATED_LIMIT else "")

    def _show_flat_field(self) -> None:
        camera = self.camera
        saved, measured = camera and camera.table.get("flat_field"), camera and camera.flat_field
        gains = measured and f"Gains {min(measured.gain):.2f} to {max(measured.gain):.2f}, not saved yet"
        self.flat_field.setText(gains or (Path(saved).name if saved else "None"))
        self._forget.setVisible(bool(saved or measured))
        usable = camera is not None and not camera.table.get("replay") and not self._calibrating
        self._calibrate.setEnabled(usable and not self._in_use)
        self.live.setEnabled(usable)

    def _drop_flat_field(self) -> None:
        assert self.camera
        self.camera.flat_field = self.camera.table["flat_field"] = None
        self._show_flat_field()
        self.edited.emit()

    def _ask_calibrate(self) -> None:
        text = "Cap the lens, to measure each pixel's dark level. If you skip this, it is taken as zero."
        capped = ("The lens is capped", lambda: self._take("the dark level", Viewfinder.take, self._ask_target))
        dialogs.ask(self, "Flat field: dark level", text, ("Cancel", None), ("Skip", self._ask_target), capped)

    def _ask_target(self, dark: Picture | None = None) -> None:
        def measure(finder: Viewfinder) -> FlatField:
            return calibrate(finder.take(), dark)

        self._calibrating = False
        self._look_anew()
        text = "Take the cap off. Fill the view with an even, lit target, such as sound strip, and keep it moving."
        ready = ("Measure", lambda: self._take("the target", measure, self._keep_flat_field))
        dialogs.ask(self, "Flat field: target", text, ("Cancel", None), ready)

    def _take(self, what: str, work: Callable[[Viewfinder], Any], then: Callable[[Any], object]) -> None:
        assert self.camera
        try:
            device = self.camera.device()
        except OrsisError as error:
            self.banner.say(dialogs.sentence(str(error)), "danger")
            return
        self._calibrating = True
        self._show_flat_field()
        self.banner.say(f"Measuring {what}…")
        self._preview.release()  # a camera opened anew holds no frames from before the cap or the target was in place
        self._pending = self._preview.look(device, self.free_run.isChecked(), work), then

    def _keep_flat_field(self, flat_field: FlatField) -> None:
        assert self.camera
        self.camera.flat_field, self._calibrating = flat_field, False
        self._look_anew()
        self.edited.emit()
