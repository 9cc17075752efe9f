"""The fields of one camera."""

from collections.abc import Mapping
from functools import partial
from typing import Any

from PySide6.QtCore import Signal
from PySide6.QtWidgets import QFormLayout, QLineEdit, QPlainTextEdit, QWidget

from orsis.gui.operator.setup.draft import CameraDraft
from orsis.gui.widgets.fields import Chooser, DecimalField
from orsis.gui.widgets.parts import Label, column, plain_tip, row

_NODES_EXAMPLE = """For example:
PixelFormat = Mono8
Width = 4096
Height = 256
ExposureTime = 30.0
TriggerSelector = LineStart
TriggerSource = Encoder0
TriggerMode = On"""
_CHOICES: Mapping[str, Mapping[str, str]] = {
    "side": {"top": "Top", "bottom": "Bottom"},
    "first_pixel": {"operator": "Operator side", "drive": "Drive side"},
    "trigger": {"encoder": "By the encoder", "free": "Free-running"},
}
_MAX_OFFSET_MM = 1e6


class _Number(DecimalField):
    """Shows as many decimals as it needs. With `unset`, zero stands for a key that is left out."""

    def __init__(self, name: str, most: float, step: float, unset: str = "") -> None:
        super().__init__(name, 0, most, step, 6)
        self.setSpecialValueText(unset)
        self.setMinimum(0 if unset else -most)
        self.setButtonSymbols(DecimalField.ButtonSymbols.NoButtons)
        self.setMinimumWidth(60)
        self.setToolTip(plain_tip(name))

    def textFromValue(self, value: float) -> str:
        return f"{value:.6f}".rstrip("0").rstrip(".")


class CameraForm(QWidget):
    """It writes into the draft only the keys that the user changes."""

    edited = Signal()

    def __init__(self) -> None:
        super().__init__()
        self.camera: CameraDraft | None = None
        self.name, self.nodes = QLineEdit(), QPlainTextEdit(placeholderText=_NODES_EXAMPLE, tabChangesFocus=True)
        self.name.setAccessibleName("Name")
        self.nodes.setAccessibleName("Nodes")
        self.nodes.setMinimumHeight(70)
        self.choices = {key: Chooser(key.replace("_", " ")) for key in _CHOICES}
        self.numbers = numbers = {
            "mm_along": _Number("Millimetres a pixel along the strip", 100, 0.01, "not set"),
            "mm_across": _Number("Millimetres a pixel across the strip", 100, 0.01, "not set"),
            "offset_along_mm": _Number("Millimetres downstream of the other cameras", _MAX_OFFSET_MM, 10),
            "offset_across_mm": _Number("Millimetres across, for cameras side by side", _MAX_OFFSET_MM, 10),
            "encoder_counts_per_line": _Number("Encoder counts a line", 1e6, 1, "not used"),
            "line_rate_hz": _Number("Lines a second", 1e7, 1000, "not set"),
        }
        self.speed = _Number("Speed of the whole line, until the plant link gives one", 100, 0.1, "from the plant")
        self._form = form = QFormLayout(verticalSpacing=6)
        headings = row(Label("along", "caption"), Label("across", "caption"))
        for title, part in (
            ("Name", self.name),
            ("Side", self.choices["side"]),
            ("First pixel", self.choices["first_pixel"]),
            ("", headings),
            ("Pixel, mm", row(numbers["mm_along"], numbers["mm_across"])),
            ("Offset, mm", row(numbers["offset_along_mm"], numbers["offset_across_mm"])),
            ("Lines", self.choices["trigger"]),
            ("Counts a line", numbers["encoder_counts_per_line"]),
            ("Lines a second", numbers["line_rate_hz"]),
            ("Speed, m/s", self.speed),
        ):
            label = Label(title, "muted")
            label.setMinimumHeight(self.name.sizeHint().height() if title else 0)  # level with its field's text
            form.addRow(label, part)
        caption = Label("GenICam nodes, written in this order", "muted")
        self.setLayout(column(form, 2, caption, self.nodes, gap=4, grow=self.nodes))

        self.name.textEdited.connect(partial(self._set, "name"))
        self.nodes.textChanged.connect(self._set_nodes)
        for key, chooser in self.choices.items():
            for value, title in _CHOICES[key].items():
                chooser.addItem(title, value)
            chooser.currentIndexChanged.connect(lambda _, key=key: self._set(key, self.choices[key].currentData()))
        for key, number in numbers.items():
            number.valueChanged.connect(lambda value, key=key: self._set(key, value or None))

    def show_camera(self, camera: CameraDraft | None) -> None:
        table = camera.table if camera else {}
        self.camera = None  # filling the fields is no edit
        self.name.setText(table.get("name", ""))
        self.nodes.setPlainText(camera.nodes if camera else "")
        for key, chooser in self.choices.items():
            chooser.setCurrentIndex(max(chooser.findData(table.get(key)), 0))
        for key, number in self.numbers.items():
            number.setValue(table.get(key) or 0)
        self.camera = camera
        self.setEnabled(camera is not None)
        self._show_trigger()

    def _show_trigger(self) -> None:
        """Only the keys that go with the trigger are shown, and kept."""
        free = self.choices["trigger"].currentData() == "free"
        self._form.setRowVisible(self.speed, free)
        for key, wanted in (("line_rate_hz", free), ("encoder_counts_per_line", not free)):
            self._form.setRowVisible(self.numbers[key], wanted)
            if self.camera and not wanted:
                self.numbers[key].setValue(0)

    def _set(self, key: str, value: Any) -> None:
        if self.camera:
            self.camera.table[key] = value
            if key == "trigger":
                self._show_trigger()
            self.edited.emit()

    def _set_nodes(self) -> None:
        if self.camera:
            self.camera.nodes = self.nodes.toPlainText()
            self.edited.emit()
