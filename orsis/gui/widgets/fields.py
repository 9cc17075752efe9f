"""Input fields."""

from collections.abc import Sequence

from PySide6.QtCore import QLocale, Qt
from PySide6.QtGui import QValidator
from PySide6.QtWidgets import QCheckBox, QComboBox, QDoubleSpinBox

from orsis.model.sample import Sample


class DecimalField(QDoubleSpinBox):
    """Takes a decimal point or a decimal comma, whatever the desktop's language."""

    def __init__(self, name: str, value: float, most: float, step: float, decimals: int) -> None:
        super().__init__()
        self.setAccessibleName(name)
        self.setLocale(QLocale.c())
        self.setDecimals(decimals)
        self.setRange(0, most)
        self.setSingleStep(step)
        self.setValue(value)

    def validate(self, text: str, position: int) -> tuple[QValidator.State, str, int]:
        return super().validate(text.replace(",", "."), position)

    def valueFromText(self, text: str) -> float:
        return super().valueFromText(text.replace(",", "."))


class Chooser(QComboBox):
    """A drop-down list whose long entries do not widen the view."""

    def __init__(self, name: str) -> None:
        super().__init__(maxVisibleItems=16, minimumContentsLength=14)
        self.setAccessibleName(name)
        self.setSizeAdjustPolicy(QComboBox.SizeAdjustPolicy.AdjustToMinimumContentsLengthWithIcon)


class FullyLabelledSwitch(QCheckBox):
    def __init__(self) -> None:
        super().__init__("Fully labelled")
        self.setFocusPolicy(Qt.FocusPolicy.TabFocus)
        self.setToolTip("Every defect of this image is marked, so the rest of it is learnt as sound")

    def show_samples(self, samples: Sequence[Sample]) -> None:
        """Those of one image. It takes marks: an image that has only a class is sound, or hides its defect."""
        self.setChecked(any(sample.fully_labelled for sample in samples))
        self.setEnabled(bool(samples) and all(sample.outline for sample in samples))

    @staticmethod
    def step(on: bool) -> str:
        return f"Mark an image as {'' if on else 'not '}fully labelled"
