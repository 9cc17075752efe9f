"""A window beside a real line service, and a check that no process is left behind."""

import time
from contextlib import ExitStack

import psutil
import pytest

from orsis.files.paths import default_kdb
from tests.cameras.fixtures import mill, no_installed_producers, replay_producer
from tests.gui.driving import PATIENCE_S, wait_until
from tests.line.bench import hand_fed, line_of, running

__all__ = ["mill", "no_installed_producers", "replay_producer"]


def _children():
    alive = set()
    for child in psutil.Process().children(recursive=True):
        try:
            if "resource_tracker" not in " ".join(child.cmdline()):  # the standard library's, one a process
                alive.add(child)
        except psutil.NoSuchProcess:
            continue
    return alive


@pytest.fixture(autouse=True)
def no_process_leaks(nothing_leaks):
    before = _children()
    yield
    deadline = time.monotonic() + PATIENCE_S / 10
    while (leaked := _children() - before) and time.monotonic() < deadline:
        time.sleep(0.02)
    for process in leaked:
        process.kill()
    assert not leaked


@pytest.fixture
def screen(context):
    """The operator's screen by itself, at its size on a 1366 by 768 display."""
    from orsis.gui.operator.workspace import create_workspace
    from orsis.gui.widgets.parts import column

    workspace = create_workspace(context)
    context.window.setLayout(column(workspace))
    context.window.activateWindow()
    wait_until(workspace.isVisible)
    yield workspace
    context.tasks.shut_down()
    workspace.shut_down()


@pytest.fixture
def serve(monkeypatch):
    """Starts a service in this process, on a top and a bottom camera that the test feeds by hand."""
    # A loaded machine must not pass for a dead service. One that has gone is noticed at once all the same.
    monkeypatch.setattr("orsis.line.ipc.watch.HEARTBEAT_LIMIT_S", PATIENCE_S / 4)
    monkeypatch.setattr("orsis.line.health.STALLED_S", PATIENCE_S)
    monkeypatch.setattr("orsis.line.health.SILENT_S", PATIENCE_S)
    with ExitStack() as services:

        def started(**settings):
            cameras = hand_fed(), hand_fed("bottom", "bottom")
            run = services.enter_context(running(line_of(default_kdb(), *cameras, **settings), serve=True))
            return run, *(camera.source for camera in cameras)

        started.end = services.close
        yield started
