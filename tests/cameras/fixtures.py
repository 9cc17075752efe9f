"""Fixtures for every test that needs a camera."""

import sys

import pytest

from orsis.cameras.settings import PRODUCER_PATH
from tests.cameras.mill import FOLDER_VARIABLE, Mill, build_producer


@pytest.fixture(scope="session")
def replay_producer(tmp_path_factory):
    if sys.platform == "win32":
        pytest.skip("the replay producer is written for POSIX")
    return build_producer(tmp_path_factory.mktemp("producer"))


@pytest.fixture
def mill(replay_producer, tmp_path_factory, monkeypatch):
    folder = tmp_path_factory.mktemp("mill")
    monkeypatch.setenv(FOLDER_VARIABLE, str(folder))
    return Mill(folder, replay_producer)


@pytest.fixture(autouse=True)
def no_installed_producers(monkeypatch):
    """A vendor's producer broadcasts on every network interface."""
    monkeypatch.delenv(PRODUCER_PATH, raising=False)
