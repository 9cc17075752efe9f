"""Publishing the knowledge DB to the running line, after seeing what it changes; and rolling it back."""

import shutil
from collections.abc import Callable
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING

from shiboken6 import isValid

from orsis.files.paths import user_folder
from orsis.gui import dialogs, knowledge_files
from orsis.gui.context import AppContext
from orsis.gui.tasks import Activity
from orsis.gui.widgets.parts import STRETCH, Banner, Button, ElidedLabel, Glyph, Label, card, column, row
from orsis.gui.widgets.table import Column, Table
from orsis.gui.wording import percent
from orsis.model.progress import Progress

if TYPE_CHECKING:  # the line's modules are loaded in the tasks that need them, so that the window starts sooner
    from orsis.line.ipc.client import LineClient
    from orsis.line.ipc.messages import KnowledgeStatus
    from orsis.line.recall import RecallChange

# With 20 samples a class, one sample more or less is 5 points. A greater fall is worth stopping for.
_NOTABLE_FALL = 0.051


class PublishDialog(dialogs.Dialog):
    """What is published is a copy of the file as it was compared, whoever saves the file in between."""

    def __init__(self, context: AppContext) -> None:
        super().__init__(context.front, "Publish to line")
        self._context = context
        self._running: KnowledgeStatus | None = None
        self._copies = TemporaryDirectory(prefix="publishing-", dir=user_folder(), ignore_cleanup_errors=True)
        self._compared: Path | None = None
        self.running, self.candidate = (
            ElidedLabel("…", "heading"),
            ElidedLabel(context.knowledge.document.name, "heading"),
        )
        self.table = Table(
            [
                Column(
                    "Class", lambda each: each.class_name, colour=lambda each: context.knowledge.colour(each.class_name)
                ),
                Column("Samples", lambda each: each.samples, width_px=80, numeric=True),
                Column(
                    "Recall now", lambda each: each.before or 0, lambda each: percent(each.before), 96, numeric=True
                ),
                Column(
                    "Recall after", lambda each: each.after or 0, lambda each: percent(each.after), 100, numeric=True
                ),
                Column("Change", _change, _change_words, 110, numeric=True, tone=_tone),
            ]
        )
        self._save = Button("Save", lambda: knowledge_files.save(context, self._look))
        self._retry = Button("Try again", self._look)
        self.banner = Banner(self._save, self._retry)
        self._publish = Button("Publish", self._send, icon="publish", role="primary")
        self._roll_back = Button("Roll back", self._ask_roll_back, icon="undo")
        sides = row(
            card(Label("To publish", "caption"), self.candidate, gap=2),
            Glyph("forward"),
            card(Label("On the line", "caption"), self.running, gap=2),
        )
        sides.setStretch(0, 1)
        sides.setStretch(2, 1)
        head = row(Label("Publish to line", "title"), STRETCH, Activity(context.tasks))
        head.addStrut(32)
        foot = row(self._roll_back, STRETCH, Button("Close", self.reject), self._publish)
        body = card(self.table, margin=4)
        self.setLayout(column(head, sides, body, self.banner, foot, gap=10, margin=16, grow=body))
        self.resize(740, 560)
        self.finished.connect(self._finish)
        self._look()

    def reject(self) -> None:
        """Once the line has been told, the user must hear what it answered."""
        if not self._context.tasks.busy_with("tell line"):
            super().reject()

    def _say(self, text: str, tone: str = "accent", button: Button | None = None) -> None:
        self.banner.say(text, tone)
        for each in (self._save, self._retry):
            each.setVisible(each is button)
        self._publish.setEnabled(self._compared is not None)
        self._roll_back.setEnabled(self._running is not None and self._running.previous is not None)

    def _failed(self, error: Exception) -> None:
        self._compared, self.table.placeholder = None, ""
        self._say(dialogs.sentence(str(error)), "danger", self._retry)
        self.update()

    def _look(self) -> None:
        if not isValid(self):
            return  # it was closed during the save
        self._running = self._compared = None
        self.candidate.setText(self._context.knowledge.document.name)
        self.table.show_rows([])
        self._say("Asking the line…")

        def ask(progress: Progress) -> "KnowledgeStatus | None":
            line = _client()
            return line.status().knowledge if line.is_running() else None

        self._context.tasks.run(ask, self._compare, key="publish", failed=self._failed)

    def _compare(self, running: "KnowledgeStatus | None") -> None:
        document, self._running = self._context.knowledge.document, running
        self.running.setText(running.name if running else "No line is running")
        if running is None:
            self._say("Start the line first: in Line, or with the command “orsis line”.", "warning", self._retry)
        elif not document.base.samples:
            self._say("Nothing is taught yet, so there is nothing to publish.", "warning")
        elif document.unsaved or document.path is None:
            self._say("Only a saved knowledge DB can be published.", "warning", self._save)
        else:
            path, copy = document.path, Path(self._copies.name) / document.path.name

            def compare(progress: Progress) -> "tuple[RecallChange, ...]":
                from orsis.line.recall import recall_changes

                shutil.copyfile(path, copy)
                return recall_changes(Path(running.path), copy, progress)

            self._say("Comparing the two, on samples that each has not been taught…")
            self._context.tasks.run(
                compare,
                lambda changes: self._show_changes(copy, changes),
                title="Comparing",
                key="publish",
                failed=self._failed,
                stopped=lambda: self._say("The comparison was cancelled.", "warning", self._retry),
            )

    def _show_changes(self, copy: Path, changes: "tuple[RecallChange, ...]") -> None:
        assert self._running
        self.table.show_rows(changes)
        base = self._context.knowledge.base
        if self._running.revision == base.revision:
            self._say("The line is already running this knowledge DB.", "good")
            return
        self._compared = copy
        lost = [each.class_name for each in changes if each.after is None and each.before is not None]
        worse = [each.class_name for each in changes if each.after is not None and _change(each) < -_NOTABLE_FALL]
        warnings = (
            f"The line would no longer name: {', '.join(lost)}." if lost else "",
            f"Recall falls for: {', '.join(worse)}." if worse else "",
            "It holds synthetic samples, so on a real camera it names nothing." if base.synthetic else "",
        )
        if any(warnings):
            self._say(" ".join(filter(None, warnings)), "warning")
        else:
            self._say("No class gets markedly worse. The line does not stop, and you can roll back.", "good")

    def _send(self) -> None:
        copy = self._compared
        assert copy
        self._tell(lambda line: line.publish(copy), "Published")

    def _ask_roll_back(self) -> None:
        assert self._running
        text = f"The line goes back from {self._running.name} to {self._running.previous}, without stopping."
        roll_back = ("Roll back", lambda: self._tell(lambda line: line.roll_back(), "Rolled back"))
        dialogs.ask(self, "Roll back?", text, ("Cancel", None), roll_back)

    def _tell(self, command: "Callable[[LineClient], KnowledgeStatus]", done: str) -> None:
        def told(running: "KnowledgeStatus") -> None:
            self._running = running
            self.running.setText(running.name)
            self._say(f"{done}. The line is now running {running.name}.", "good")

        self._context.tasks.cancel("publish")
        self._running = self._compared = None
        self._say("Telling the line…")
        self._context.tasks.run(
            lambda _: command(_client()), told, key="tell line", failed=self._failed, cancellable=False
        )

    def _finish(self) -> None:
        # Under the same key, this waits for a comparison that is still reading the copy.
        self._context.tasks.run(lambda _: self._copies.cleanup(), lambda _: None, key="publish", cancellable=False)


def _client() -> "LineClient":
    from orsis.line.ipc.client import LineClient

    return LineClient()


def _change(each: "RecallChange") -> float:
    return (each.after or 0) - (each.before or 0)


def _change_words(each: "RecallChange") -> str:
    if each.before is None or each.after is None:
        return "" if each.before is each.after else "New class" if each.before is None else "Removed"
    points = round(100 * _change(each))
    return f"{'▲' if points > 0 else '▼'} {abs(points)} points" if points else "None"


def _tone(each: "RecallChange") -> str:
    return "danger" if _change(each) < -_NOTABLE_FALL else "good" if _change(each) > 0 else "muted"
