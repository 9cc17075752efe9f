"""Starting the desktop application. Qt is imported late, so that `start_qt` can say what a machine lacks."""

import gc
import signal
import sys
from collections.abc import Sequence
from itertools import count
from pathlib import Path
from types import TracebackType
from typing import TYPE_CHECKING

from orsis.gui.platform import start_qt

if TYPE_CHECKING:
    from orsis.gui.shell import MainWindow
    from orsis.model.geometry import Scale
    from orsis.model.settings import InspectionSettings

# Every call from Qt into Python waits this long for a busy task to yield the interpreter. A paint makes hundreds.
_SWITCH_INTERVAL_S = 0.0002
_COLLECT_EVERY_MS = 500
# Only one collection in this many looks at long-lived objects, as that takes longer.
_FULL_COLLECTION_EVERY = 40


def run(
    paths: Sequence[Path] = (),
    kdb: Path | None = None,
    settings: "InspectionSettings | None" = None,
    scale: "Scale | None" = None,
) -> int:
    """Show the window until it is closed, and give the exit status. With `paths`, it opens on their result."""
    start_qt()
    from PySide6.QtWidgets import QApplication

    window = open_window(paths, kdb, settings)
    window.recognise.session.use_scale(scale)

    def report(kind: type[BaseException], error: BaseException, trace: TracebackType | None) -> None:
        window.context.show_error("Something failed", error)

    sys.excepthook = report
    # Python would see Ctrl-C only as an error in some slot. The journal has the teaching.
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    try:
        return QApplication.exec()
    finally:
        sys.excepthook = sys.__excepthook__
        window.shut_down(discard=False)


def open_window(
    paths: Sequence[Path] = (), kdb: Path | None = None, settings: "InspectionSettings | None" = None
) -> "MainWindow":
    """The main window, shown, in a process that is set up for it."""
    gc.disable()  # A timer takes over below. Collecting while the libraries load would only slow the start.
    from PySide6.QtCore import QTimer
    from PySide6.QtWidgets import QApplication

    from orsis.gui.shell import MainWindow

    QApplication.setApplicationName("ORSIS")
    QApplication.setDesktopFileName("orsis")
    sys.setswitchinterval(_SWITCH_INTERVAL_S)
    window = MainWindow(settings)
    window.show()
    # Only the window's thread collects garbage: a Qt object destroyed in a task's thread can crash the process.
    gc.freeze()  # the libraries' own objects, which would make every full collection slow
    collector, rounds = QTimer(window, interval=_COLLECT_EVERY_MS), count(1)
    collector.timeout.connect(lambda: gc.collect(1 if next(rounds) % _FULL_COLLECTION_EVERY else 2))
    collector.start()
    QTimer.singleShot(0, window, lambda: window.start([Path(path) for path in paths], kdb))
    return window
