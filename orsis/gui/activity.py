"""The status bar's account of the work in hand."""

from PySide6.QtCore import QTimer
from PySide6.QtWidgets import QProgressBar, QWidget

from orsis.gui.tasks import Task, Tasks
from orsis.gui.widgets.parts import Button, Label, row

# Work that ends sooner would only flicker.
_SHOWN_AFTER_MS = 250


class Activity(QWidget):
    """The title and progress of the newest task, and Cancel."""

    def __init__(self, tasks: Tasks) -> None:
        super().__init__()
        self._tasks = tasks
        self._task: Task | None = None
        self.title = Label(role="muted")
        self.bar = QProgressBar(textVisible=False)
        self.bar.setFixedWidth(140)
        self.cancel = Button("Cancel", self._cancel, role="flat")
        self.setLayout(row(self.title, self.bar, self.cancel))
        self._delay = QTimer(self, singleShot=True, interval=_SHOWN_AFTER_MS)
        self._delay.timeout.connect(self.show)
        tasks.changed.connect(self._refresh)
        self.hide()

    def _refresh(self) -> None:
        shown = self._tasks.shown
        self._task = shown[-1] if shown else None
        if self._task is None:
            self._delay.stop()
            self.hide()
            return
        done, total = self._task.steps
        self.title.setText(self._task.title + (f" (and {len(shown) - 1} more)" if len(shown) > 1 else ""))
        self.bar.setRange(0, 1000 if total else 0)
        self.bar.setValue(1000 * done // max(total, 1))
        self.cancel.setVisible(self._task.cancellable)
        if self.isHidden() and not self._delay.isActive():
            self._delay.start()

    def _cancel(self) -> None:
        if self._task:
            self._tasks.stop(self._task)
