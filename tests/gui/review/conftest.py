"""The review desk on a real database: the user's own SQLite file, unless a test chooses another."""

import pytest

from orsis.gui.widgets.parts import column
from orsis.records.db.archive import Archive
from tests.gui.driving import settle, wait_until
from tests.records.conftest import cluster

__all__ = ["cluster"]


@pytest.fixture
def archive(own_user_folder, monkeypatch):
    monkeypatch.delenv("ORSIS_DB", raising=False)
    with Archive() as opened:
        yield opened


@pytest.fixture
def open_review(context, archive):
    """Call it once the coils are stored."""
    from orsis.gui.review.workspace import create_workspace

    workspace = create_workspace(context)

    def opened():
        context.window.setLayout(column(workspace))
        context.window.activateWindow()
        wait_until(workspace.isVisible)
        settle(context)
        return workspace

    yield opened
    context.tasks.shut_down()
    workspace.shut_down()
