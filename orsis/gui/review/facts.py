"""Named facts, one a line."""

from collections.abc import Sequence

from PySide6.QtWidgets import QFormLayout, QWidget

from orsis.gui.widgets.parts import ElidedLabel, Label, plain_tip


class Facts(QWidget):
    def __init__(self) -> None:
        super().__init__()
        self.shown: dict[str, str] = {}
        self._form = QFormLayout(self, horizontalSpacing=12, verticalSpacing=4)
        self._form.setContentsMargins(0, 0, 0, 0)

    def show_facts(self, facts: Sequence[tuple[str, str]]) -> None:
        """One without a text is left out."""
        self.shown = {name: text for name, text in facts if text}
        while self._form.rowCount():
            self._form.removeRow(0)
        for name, text in self.shown.items():
            label = ElidedLabel(text)
            label.setToolTip(plain_tip(text))
            self._form.addRow(Label(name, "muted"), label)
