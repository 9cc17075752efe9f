import os

import pytest
from hypothesis import HealthCheck, settings

os.environ.setdefault("QT_QPA_PLATFORM", "offscreen")

settings.register_profile(
    "seeded", derandomize=True, deadline=None, max_examples=60, database=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")


@pytest.fixture(autouse=True)
def own_user_folder(tmp_path_factory, monkeypatch):
    """No test reads or writes the user's settings and records."""
    monkeypatch.setenv("ORSIS_HOME", str(tmp_path_factory.mktemp("home")))
    monkeypatch.delenv("ORSIS_DB", raising=False)
