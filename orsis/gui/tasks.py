"""Work that runs in background threads, so that the window stays responsive."""

import threading
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, TypeVar

from PySide6.QtCore import QObject, Qt, Signal

from orsis.model.progress import Progress

Result = TypeVar("Result")

# More progress reports than the eye can follow would only crowd the event loop.
_REPORT_EVERY_S = 0.05


class Cancelled(Exception):
    """Raised by a task's `Progress` once the task is cancelled."""


@dataclass(eq=False)
class Task:
    """One piece of work. Once it is cancelled, neither `done` nor `failed` is called."""

    work: Callable[[Progress], Any]
    done: Callable[[Any], object]
    failed: Callable[[Exception], object] | None
    stopped: Callable[[], object] | None
    title: str
    key: str | None
    cancellable: bool
    steps: tuple[int, int] = (0, 0)
    cancelled: bool = False
    reported_at: float = 0.0
    thread: threading.Thread | None = field(default=None, repr=False)

    def cancel(self) -> None:
        self.cancelled = True


class Tasks(QObject):
    """Runs each task in a thread of its own, and hands its result to the window's thread."""

    changed = Signal()
    unhandled = Signal(str, object)  # the title and the error of a task without `failed`
    _ended = Signal(object, object, object)

    def __init__(self, parent: QObject | None = None) -> None:
        super().__init__(parent)
        self._tasks: list[Task] = []
        self._closed = False
        self._ended.connect(self._deliver, Qt.ConnectionType.QueuedConnection)

    def run(
        self,
        work: Callable[[Progress], Result],
        done: Callable[[Result], object],
        *,
        title: str = "",
        key: str | None = None,
        failed: Callable[[Exception], object] | None = None,
        stopped: Callable[[], object] | None = None,
        cancellable: bool = True,
    ) -> Task:
        """Start `work`, which must touch no widget.

        A task with a `title` is shown with its progress and Cancel, and `stopped` is called if the user cancels it.
        A task supersedes earlier ones with its `key`, and starts when they have ended. One that is not `cancellable`,
        such as a save, always runs to its end.
        """
        task = Task(work, done, failed, stopped, title, key, cancellable)
        if not self._closed:
            if key is not None:
                self.cancel(key)
            self._tasks.append(task)
            self._start_waiting()
        return task

    @property
    def idle(self) -> bool:
        return not self._tasks

    @property
    def shown(self) -> list[Task]:
        """The tasks that the user is told about, oldest first."""
        return [task for task in self._tasks if task.title and not task.cancelled]

    def busy_with(self, key: str) -> bool:
        return any(task.key == key and not task.cancelled for task in self._tasks)

    def cancel(self, key: str) -> None:
        for task in self._tasks:
            if task.key == key and task.cancellable:
                task.cancel()
        self.changed.emit()

    def stop(self, task: Task) -> None:
        """Cancel at the user's wish."""
        task.cancel()
        self.changed.emit()
        if task.stopped:
            task.stopped()

    def shut_down(self) -> None:
        """Cancel what can be cancelled, and wait for every thread. No result is delivered afterwards."""
        self._closed = True
        tasks, self._tasks = self._tasks, []
        for task in tasks:
            task.cancelled |= task.cancellable
        for task in tasks:
            if task.thread:
                task.thread.join()
            elif not task.cancelled:
                self._perform(task)

    def _start_waiting(self) -> None:
        self._tasks = [task for task in self._tasks if task.thread or not task.cancelled]
        taken: set[str | None] = set()
        for task in self._tasks:
            if task.thread is None and (task.key is None or task.key not in taken):
                task.thread = threading.Thread(target=self._perform, args=(task,), name=f"orsis {task.key or 'task'}")
                task.thread.start()
            taken.add(task.key)
        self.changed.emit()

    def _perform(self, task: Task) -> None:
        def progress(done: int, total: int) -> None:
            if task.cancelled:
                raise Cancelled
            task.steps = (done, total)
            if task.title and time.monotonic() - task.reported_at > _REPORT_EVERY_S:
                task.reported_at = time.monotonic()
                self.changed.emit()

        try:
            self._ended.emit(task, task.work(progress), None)
        except Exception as error:
            self._ended.emit(task, None, error)

    def _deliver(self, task: Task, result: object, error: Exception | None) -> None:
        if task not in self._tasks:
            return
        assert task.thread
        task.thread.join()
        self._tasks.remove(task)
        try:
            if task.cancelled:
                return
            if error is None:
                task.done(result)
            elif task.failed:
                task.failed(error)
            else:
                self.unhandled.emit(task.title, error)
        finally:
            self._start_waiting()
