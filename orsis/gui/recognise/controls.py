"""The sensitivity and scale settings."""

import math
from dataclasses import replace

from PySide6.QtCore import Qt, QTimer
from PySide6.QtWidgets import QFormLayout, QSlider, QWidget

from orsis.gui import dialogs
from orsis.gui.context import AppContext
from orsis.gui.recognise.session import ImageSession
from orsis.gui.widgets.fields import DecimalField
from orsis.gui.widgets.parts import Button, Label, row
from orsis.gui.wording import scale_words
from orsis.model.errors import OrsisError
from orsis.model.geometry import Scale
from orsis.model.settings import SENSITIVITY_RANGE

_STEPS_PER_OCTAVE = 8
# A drag of the slider starts one search when it rests, and not one at every step.
_REST_MS = 60
_LARGEST_PIXEL_MM = 100


class Controls(QWidget):
    def __init__(self, desk: AppContext, bench: ImageSession) -> None:
        super().__init__()
        self._desk, self._bench = desk, bench
        self.slider = QSlider(Qt.Orientation.Horizontal)
        self.slider.setAccessibleName("Sensitivity")
        self.slider.setToolTip("Higher finds fainter defects, and more false ones")
        self.slider.setRange(*map(_position, SENSITIVITY_RANGE))
        self.slider.setPageStep(_STEPS_PER_OCTAVE // 2)
        self.slider.setValue(_position(desk.settings.sensitivity))
        self.slider.setFixedWidth(104)
        self._value = Button(f"{desk.settings.sensitivity:.2f}", self._reset, role="flat", tip="Back to 1.00")
        self._value.setFixedWidth(48)
        self.scale_button = Button("Scale", self._ask_scale, icon="ruler", tip="The size of a pixel on the strip")
        self.setLayout(row(Label("Sensitivity", "muted"), self.slider, self._value, self.scale_button, gap=6))
        self._rest = QTimer(self, singleShot=True, interval=_REST_MS)
        self._rest.timeout.connect(lambda: desk.use_settings(replace(desk.settings, sensitivity=self._sensitivity)))
        self.slider.valueChanged.connect(self._slid)
        bench.changed.connect(self._show_scale)
        self._show_scale()

    @property
    def _sensitivity(self) -> float:
        return round(2 ** (self.slider.value() / _STEPS_PER_OCTAVE), 2)

    def _slid(self) -> None:
        self._value.setText(f"{self._sensitivity:.2f}")
        self._rest.start()

    def _reset(self) -> None:
        self.slider.setValue(0)

    def _show_scale(self) -> None:
        scale = self._bench.picture.scale if self._bench.picture else self._bench.scale
        self.scale_button.setText(f" {scale_words(scale)}" if scale else " Set scale")

    def _ask_scale(self) -> None:
        known = self._bench.scale or self._desk.knowledge.recogniser.scale or Scale(0.25, 0.25)
        across = DecimalField("Across the strip", known.across_mm, _LARGEST_PIXEL_MM, 0.01, 4)
        along = DecimalField("Along the strip", known.along_mm, _LARGEST_PIXEL_MM, 0.01, 4)
        form = QFormLayout()
        for field in (across, along):
            form.addRow(Label(f"{field.accessibleName()}, mm a pixel", "muted"), field)

        def apply() -> None:
            try:
                self._bench.use_scale(Scale(along.value(), across.value()))
            except OrsisError as error:
                self._desk.show_error("The scale was not changed", error)

        text = "With a scale, sizes are in millimetres, and an image is matched to the scale that was taught."
        choices = [("No scale", lambda: self._bench.use_scale(None)), ("Cancel", None), ("Apply", apply)]
        dialogs.Message(self._desk.front, "Scale", text, choices, body=form).open()
        across.setFocus()
        across.selectAll()


def _position(sensitivity: float) -> int:
    return round(math.log2(sensitivity) * _STEPS_PER_OCTAVE)
