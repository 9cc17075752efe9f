"""Choosing a line's cameras, setting them up, and saving the settings file."""

from collections.abc import Callable
from pathlib import Path

from PySide6.QtCore import QSignalBlocker, QSize

from orsis.gui import dialogs
from orsis.gui.context import AppContext
from orsis.gui.operator.commands import SETTINGS_FILES, settings_path
from orsis.gui.operator.setup.devices import SEARCH, DeviceList, FoundCamera
from orsis.gui.operator.setup.draft import CameraDraft, Draft
from orsis.gui.operator.setup.form import CameraForm
from orsis.gui.operator.setup.profile_panel import ProfilePanel
from orsis.gui.widgets.parts import MARGIN_PX, STRETCH, Banner, Button, ElidedLabel, Label, card, column, plain_tip, row
from orsis.gui.widgets.table import Column, Table
from orsis.line.ipc.messages import Status
from orsis.model.errors import OrsisError

_KINDS = "Line settings (*.toml)"


class CameraDialog(dialogs.Dialog):
    def __init__(self, context: AppContext, line_status: Callable[[], Status | None]) -> None:
        super().__init__(context.front, "Set up cameras")
        self._context, self._line_status = context, line_status
        self.draft, self.unsaved = Draft(settings_path(context)), False
        self._unreadable = False
        self.cameras = Table(
            [
                Column("Name", lambda camera: camera.name),
                Column("Device", lambda camera: camera.table.get("device") or camera.table.get("replay") or "any"),
            ],
            sortable=False,
        )
        self.devices, self.form, self.profile = DeviceList(context), CameraForm(), ProfilePanel(line_status)
        self.file, self.banner = ElidedLabel(role="muted"), Banner()
        self._remove = Button("", self._remove_camera, icon="delete", role="flat", tip="Take this camera off the line")
        self._lay_out()
        self.resize(context.window.size().boundedTo(QSize(1200, 650)))

        self.cameras.chosen.connect(self._show_camera)
        self.devices.chosen.connect(self._add_camera)
        self.form.edited.connect(self._edited)
        self.form.nodes.textChanged.connect(self.profile.nodes_edited)
        self.form.speed.valueChanged.connect(self._set_speed)
        self.profile.edited.connect(self._edited)
        self.finished.connect(self._finish)
        self._read(self.draft.path)

    def discard(self) -> None:
        self.unsaved = False
        self.reject()

    def reject(self) -> None:
        if self.unsaved:
            self._once_given_up(self.discard)
        else:
            super().reject()

    def _lay_out(self) -> None:
        title = row(Label("Cameras of the line", "heading"), STRETCH, self._remove)
        left = column(card(title, self.cameras, gap=4), card(self.devices))
        left.setStretch(0, 2)
        left.setStretch(1, 3)
        body = row(left, card(self.form), card(self.profile))
        for place, share in enumerate((25, 28, 47)):
            body.setStretch(place, share)
        buttons = row(
            Button("Open…", self._choose_file, icon="folder", tip="Use another settings file"),
            self.file,
            Button("Close", self.reject),
            Button("Save as…", self._save_as),
            Button("Save", self._save, icon="save", role="primary"),
            grow=self.file,
        )
        self.setLayout(column(body, self.banner, buttons, margin=MARGIN_PX, grow=body))

    def _read(self, path: Path) -> None:
        try:
            self.draft, self._unreadable = Draft.read(path), False
            self._context.preferences.remember(SETTINGS_FILES, path)
            self.banner.say("")
        except OrsisError as error:
            self.draft, self._unreadable = Draft(path), True
            self.banner.say(dialogs.sentence(str(error)), "danger")
        with QSignalBlocker(self.form.speed):
            self.form.speed.setValue(self.draft.table.get("speed_m_s", 0))
        self.unsaved = False
        self._show_file()
        self._list(next(iter(self.draft.cameras), None))
        self.devices.search(*(Path(cti) for camera in self.draft.cameras if (cti := camera.table.get("producer"))))

    def _show_file(self) -> None:
        self.file.setText(self.draft.path.name + (", not saved" if self.unsaved else ""))
        self.file.setToolTip(plain_tip(str(self.draft.path)))

    def _list(self, camera: CameraDraft | None) -> None:
        self.cameras.show_rows(list(self.draft.cameras), "None yet. Add one of the cameras found.")
        self.cameras.select(camera)
        self._show_camera(camera)

    def _show_camera(self, camera: CameraDraft | None) -> None:
        self._remove.setEnabled(camera is not None)
        self.form.show_camera(camera)
        self.profile.show_camera(camera)

    def _add_camera(self, found: FoundCamera) -> None:
        self._list(self.draft.add(*found))
        self._edited()
        self.form.numbers["mm_along"].setFocus()
        self.form.numbers["mm_along"].selectAll()

    def _remove_camera(self) -> None:
        self.draft.cameras.remove(self.cameras.selected)
        self._list(next(iter(self.draft.cameras), None))
        self._edited()

    def _set_speed(self, speed_m_s: float) -> None:
        self.draft.table["speed_m_s"] = speed_m_s or None
        self._edited()

    def _edited(self) -> None:
        self.unsaved = True
        self.banner.say("")
        self.cameras.viewport().update()
        self._show_file()

    def _save(self) -> None:
        if self._unreadable:  # what it holds would be lost
            self._save_as()
        else:
            self._write(self.draft.path)

    def _save_as(self) -> None:
        dialogs.choose_new_file(self, "Save the line's settings", self.draft.path, _KINDS, self._write)

    def _write(self, path: Path) -> None:
        earlier, self.draft.path = self.draft.path, path
        try:
            kept = self.draft.save()
        except (OrsisError, OSError) as error:
            self.draft.path = earlier
            self.banner.say(f"Not saved. {dialogs.sentence(str(error))}", "danger")
            return
        self.unsaved = self._unreadable = False
        self._context.preferences.remember(SETTINGS_FILES, path)
        self._show_file()
        self.profile.show_camera(self.form.camera)
        doubted = ", ".join(camera.name for camera in self.draft.cameras if camera.may_run_free)
        remarks = (
            "Saved.",
            "The running line keeps its settings until it is started again." if self._line_status() else "",
            f"The old file, with its comments, is kept as {kept.name}." if kept else "",
            doubted
            and f"No node sets TriggerMode = On for {doubted}: the line starts only if the encoder triggers it.",
        )
        self.banner.say(" ".join(filter(None, remarks)), "warning" if doubted else "good")

    def _choose_file(self) -> None:
        def choose() -> None:
            folder = self.draft.path.parent
            dialogs.choose_files(self, "Open a line's settings", folder, _KINDS, lambda paths: self._read(paths[0]))

        if self.unsaved:
            self._once_given_up(choose)
        else:
            choose()

    def _once_given_up(self, then: Callable[[], object]) -> None:
        text = "The changes to the cameras, and any flat field just measured, have not been saved."
        dialogs.ask(self, "Discard the changes?", text, ("Discard", then), ("Keep editing", None), tone="warning")

    def _finish(self) -> None:
        self._context.tasks.cancel(SEARCH)
        self.profile.close_camera()
