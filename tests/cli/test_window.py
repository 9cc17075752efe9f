import os
import subprocess
import sys
from importlib.metadata import version

import pytest

from orsis.gui import platform
from orsis.model.errors import OrsisError

only_linux = pytest.mark.skipif(sys.platform != "linux", reason="other systems always have a display")

# The window, as `orsis` opens it, which says what it shows once it is at rest, and closes.
WATCHED = """
from PySide6.QtCore import QTimer
from orsis.gui.shell import MainWindow

def watch(window, *arguments, start=MainWindow.start):
    def look():
        if window.context.tasks.idle:
            found = window.recognise.session.inspection
            print(window.windowTitle().split()[0], found and (found.name, found.scale.along_mm, bool(found.defects)))
            window.close()
        else:
            QTimer.singleShot(20, look)
    start(window, *arguments)
    look()

MainWindow.start = watch
from orsis.cli.app import main
main()
"""


def orsis(*words, program=("-m", "orsis"), **environment):
    kept = {
        key: value for key, value in os.environ.items() if key not in ("DISPLAY", "WAYLAND_DISPLAY", "QT_QPA_PLATFORM")
    }
    return subprocess.run([sys.executable, *program, *words], env=kept | environment, capture_output=True, text=True)


def test_version():
    assert orsis("--version").stdout == f"orsis {version('orsis')}\n"


@only_linux
def test_without_a_display_it_says_so():
    result = orsis()
    assert result.returncode == 1
    assert result.stderr.startswith("orsis: there is no display")


def test_a_platform_that_qt_cannot_start_gives_a_message_and_no_crash():
    result = orsis(QT_QPA_PLATFORM="absent")
    assert result.returncode == 1
    assert result.stderr.startswith("orsis: Qt cannot open a window")
    assert "absent" in result.stderr


@only_linux
def test_a_missing_system_library_is_named_with_what_to_install(tmp_path):
    (tmp_path / "libxcb-cursor.so.0").touch()  # found first, and cannot be loaded
    result = orsis(QT_QPA_PLATFORM="xcb", LD_LIBRARY_PATH=str(tmp_path))
    assert result.returncode == 1
    assert "libxcb-cursor.so.0" in result.stderr
    assert "sudo apt install" in result.stderr


def test_missing_qt_is_named(monkeypatch):
    monkeypatch.setitem(sys.modules, "PySide6.QtWidgets", None)
    with pytest.raises(OrsisError, match="pip install PySide6-Essentials"):
        platform.start_qt()


def test_loadgraf_show_opens_the_window_on_the_result_and_ends_cleanly(pytestconfig):
    image = pytestconfig.rootpath / "sample_images" / "tear.tif"
    result = orsis(
        "LoadGraf", image, "--show", "--mm-per-pixel", "0.5", program=("-c", WATCHED), QT_QPA_PLATFORM="offscreen"
    )
    assert result.returncode == 0, result.stderr
    assert result.stdout.splitlines()[-1] == "def.kdb ('tear.tif', 0.5, True)"
