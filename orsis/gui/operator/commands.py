"""The operator's commands to the line service. Each runs in a task, and asks first where strip could go uninspected."""

from collections.abc import Callable
from pathlib import Path

from PySide6.QtCore import QObject, Signal

from orsis.gui import dialogs
from orsis.gui.context import AppContext
from orsis.gui.operator.alarm_state import AlarmState
from orsis.line.config import default_settings_path
from orsis.line.ipc.client import LineClient
from orsis.line.ipc.launch import start_service
from orsis.records.types import checked_name

SETTINGS_FILES = "line-settings"
"""The kind under which the preferences remember them."""


def settings_path(desk: AppContext) -> Path:
    return next(iter(desk.preferences.recent(SETTINGS_FILES)), default_settings_path())


class Commands(QObject):
    changed = Signal()  # `starting` has changed
    strip_saved = Signal(object)  # the paths

    def __init__(self, desk: AppContext, vigil: AlarmState, parent: QObject) -> None:
        super().__init__(parent)
        self._desk, self._vigil, self._line = desk, vigil, LineClient()
        self.starting = False

    def start_service(self, config: Path | None) -> None:
        """Without `config`, the simulator."""

        def ended(error: Exception | None = None) -> None:
            self.starting = False
            self.changed.emit()
            if error:
                self._desk.show_error("The line did not start", error)

        self.starting = True
        self.changed.emit()
        self._desk.tasks.run(lambda _: start_service(config), ended, failed=ended, cancellable=False)

    def acknowledge(self) -> None:
        if keys := self._vigil.acknowledge():
            self._send("The alarms were not acknowledged", lambda: self._line.acknowledge(keys))

    def start(self) -> None:
        self._ask_coil("Start inspecting", "The coil begins here.", "Start", self._line.start)

    def next_coil(self) -> None:
        self._ask_coil("Next coil", "The running coil ends here, complete.", "Next coil", self._line.next_coil)

    def stop(self) -> None:
        def stop() -> None:
            self._vigil.stopping = True
            self._send("The line did not stop", self._line.stop)

        text = "The coil is recorded as unfinished, and what passes is not inspected. At a coil's tail, use Next coil."
        dialogs.ask(self._desk.front, "Stop inspecting?", text, ("Cancel", None), ("Stop", stop), tone="warning")

    def shut_down(self) -> None:
        def shut_down() -> None:
            self._vigil.shutting_down = True
            self._send("The line service did not shut down", self._line.shut_down)

        text = "The running coil is recorded as unfinished, the cameras are closed, and nothing more is inspected."
        choices = ("Cancel", None), ("Shut down", shut_down)
        dialogs.ask(self._desk.front, "Shut down the line service?", text, *choices, tone="warning")

    def save_strip(self) -> None:
        """At once, and all that the service holds: while a question stood open, the strip would be overwritten."""
        self._desk.tasks.run(
            lambda _: self._line.save_strip(), self.strip_saved.emit, title="Saving the strip", cancellable=False
        )

    def _ask_coil(self, title: str, text: str, verb: str, command: Callable[[str | None], None]) -> None:
        def named(name: str) -> None:
            coil = checked_name(name, "the coil ID") if name.strip() else None
            self._send("The coil was not begun", lambda: command(coil))

        text += " Type or scan the new coil's ID; left empty, it is the date and time."
        dialogs.NamePrompt(self._desk.front, title, text, verb, named).open()

    def _send(self, failure: str, command: Callable[[], None]) -> None:
        def refused(error: Exception) -> None:
            self._vigil.stopping = self._vigil.shutting_down = False
            self._desk.show_error(failure, error)

        self._desk.tasks.run(lambda _: command(), lambda _: None, failed=refused, cancellable=False)
