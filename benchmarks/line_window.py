"""The desktop application on its operator's screen, for `benchmarks.line --window`. It prints a line once open."""

import sys

from PySide6.QtCore import QTimer
from PySide6.QtWidgets import QApplication

from orsis.gui.app import open_window


def main() -> int:
    application = QApplication(sys.argv[:1])
    window = open_window()

    def visit_line() -> None:
        if "Line" in window.workspaces and window.desk.tasks.idle:
            timer.stop()
            print("open", flush=True)
        elif window.desk.tasks.idle:
            window.visit("Line")

    timer = QTimer(window, interval=500, timeout=visit_line)
    timer.start()
    return application.exec()


if __name__ == "__main__":
    sys.exit(main())
