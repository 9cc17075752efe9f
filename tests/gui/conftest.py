"""Fixtures that show real windows, and fail a test that leaves a thread or a window behind."""

import gc
import threading
import time

import miniaudio
import pytest
from PySide6.QtCore import QCoreApplication, QEvent
from PySide6.QtWidgets import QApplication, QWidget

from orsis.gui import theme
from orsis.gui.context import AppContext
from tests.gui import steel
from tests.gui.driving import PATIENCE_S, settle


@pytest.fixture(autouse=True)
def nothing_leaks(qapp, own_user_folder):
    threads = set(threading.enumerate())
    if not qapp.styleSheet():
        theme.apply_theme(theme.DARK)
    gc.disable()  # as in the application: Qt objects are destroyed in this thread only
    yield
    QCoreApplication.sendPostedEvents(None, QEvent.Type.DeferredDelete)
    gc.enable()
    gc.collect(1)
    deadline = time.monotonic() + PATIENCE_S / 10
    for thread in set(threading.enumerate()) - threads:
        if not isinstance(thread, threading._DummyThread):
            thread.join(max(deadline - time.monotonic(), 0))
            assert not thread.is_alive(), f"leaked the thread {thread.name}"
    assert not [widget for widget in QApplication.topLevelWidgets() if widget.isVisible()], "left a window open"


@pytest.fixture(autouse=True)
def no_loudspeaker(monkeypatch):
    monkeypatch.setattr("orsis.gui.operator.horn.BACKENDS", [miniaudio.Backend.NULL])


@pytest.fixture
def context(nothing_leaks):
    """A context with an empty knowledge base, on a bare window: for testing one view by itself."""
    window = QWidget()
    window.resize(1280, 680)
    window.show()
    context = AppContext(window)
    yield context
    context.tasks.shut_down()
    context.knowledge.close(discard=True)
    window.deleteLater()


@pytest.fixture
def open_window(nothing_leaks):
    """Opens main windows, as `orsis` does, and shuts them afterwards."""
    from orsis.gui.shell import MainWindow

    windows = []

    def opened(paths=(), kdb=None, settings=None, start=True):
        window = MainWindow(settings)
        windows.append(window)
        window.resize(1366, 768)
        window.show()
        window.activateWindow()
        if start:
            window.start(paths, kdb)
        settle(window.context)
        return window

    yield opened
    for window in windows:
        window.shut_down()
        window.deleteLater()


@pytest.fixture
def window(open_window):
    """A main window with an empty knowledge base."""
    return open_window(start=False)


@pytest.fixture(scope="session")
def taught_bytes(tmp_path_factory):
    from orsis.teaching.session import store

    path = tmp_path_factory.mktemp("knowledge") / "mill.kdb"
    store.save(path, steel.taught(), None)
    return path.read_bytes()


@pytest.fixture
def kdb(taught_bytes, tmp_path):
    """A file of its own that knows four blots and four streaks."""
    path = tmp_path / "mill.kdb"
    path.write_bytes(taught_bytes)
    return path


@pytest.fixture
def image(tmp_path):
    """A blot at (80, 70) and a streak at (230, 180)."""
    return steel.write(tmp_path / "both.png", steel.steel((steel.BLOT, 80, 70), (steel.STREAK, 230, 180), seed=7))
