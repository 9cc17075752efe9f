from dataclasses import replace

import pytest

from orsis.knowledge.base import KnowledgeBase
from orsis.line.acquire import buffers
from orsis.teaching.session.store import save
from orsis.teaching.synthetic import synthetic_base
from tests.cameras.fixtures import mill, no_installed_producers, replay_producer

__all__ = ["mill", "no_installed_producers", "replay_producer"]


@pytest.fixture(autouse=True)
def patient_queues(monkeypatch):
    """On a busy machine lines may wait long, and no test should lose them for that."""
    monkeypatch.setattr(buffers, "MAX_AGE_S", 600)
    monkeypatch.setattr("orsis.line.health.SILENT_S", 600)  # tests feed one camera after the other


@pytest.fixture(scope="session")
def small_base():
    return synthetic_base(samples_a_class=5)


@pytest.fixture(scope="session")
def kdb(small_base, tmp_path_factory):
    path = tmp_path_factory.mktemp("kdb") / "synthetic.kdb"
    save(path, small_base, None)
    return path


@pytest.fixture(scope="session")
def mill_kdb(small_base, tmp_path_factory):
    """It lacks tears, and passes for real teaching."""
    samples = [replace(sample, synthetic=False) for sample in small_base.samples if sample.class_name != "tear"]
    path = tmp_path_factory.mktemp("kdb") / "mill.kdb"
    save(path, KnowledgeBase(samples=tuple(samples)), None)
    return path


@pytest.fixture(scope="session")
def untaught(tmp_path_factory):
    """Every defect is `unknown`, so only its kind and size decide whether it alarms."""
    path = tmp_path_factory.mktemp("kdb") / "untaught.kdb"
    save(path, KnowledgeBase(), None)
    return path
