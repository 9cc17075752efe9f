"""The desktop application on its operator's screen, for `benchmarks.line --window`. It prints a line once open."""

import sys

import miniaudio
from PySide6.QtCore import QTimer
from PySide6.QtWidgets import QApplication

from orsis.gui.app import open_window
from orsis.gui.operator import horn


def main() -> int:
    horn.BACKENDS = [miniaudio.Backend.NULL]  # a silent device, at the same cost
    application = QApplication(sys.argv[:1])
    window = open_window()

    def visit_line() -> None:
        if "Line" in window.workspaces and window.context.tasks.idle:
            timer.stop()
            print("open", flush=True)
        elif window.context.tasks.idle:
            window.visit("Line")

    timer = QTimer(window, interval=500, timeout=visit_line)
    timer.start()
    return application.exec()


if __name__ == "__main__":
    sys.exit(main())
