"""A view that is brought up to date only while it can be seen."""

from PySide6.QtCore import QTimer
from PySide6.QtGui import QShowEvent
from PySide6.QtWidgets import QWidget


class Page(QWidget):
    """Connect whatever it depends on to `outdate`. Changes that come together cost one `refresh`."""

    _stale = True

    def refresh(self) -> None:
        raise NotImplementedError

    def outdate(self) -> None:
        self._stale = True
        if self.isVisible():
            # Not at 0, which Qt would run before it looks at input again, in one stall with the change itself.
            QTimer.singleShot(1, self, self.catch_up)

    def catch_up(self) -> None:
        if self._stale:
            self._stale = False
            self.refresh()

    def restyle(self) -> None:
        self.outdate()

    def showEvent(self, event: QShowEvent) -> None:
        self.catch_up()
