import json
import socket
import subprocess
import sys
import time
from contextlib import ExitStack

import pytest

from orsis.inspection import cluster as cluster_module
from orsis.inspection.batch import Job
from orsis.model.errors import OrsisError
from orsis.model.settings import InspectionSettings
from orsis.teaching.session.store import open_recogniser

distributed = pytest.importorskip("distributed")


@pytest.fixture
def scheduler():
    options = {"host": "127.0.0.1", "protocol": "tcp://", "dashboard_address": "127.0.0.1:0"}
    with distributed.LocalCluster(n_workers=0, scheduler_kwargs={"dashboard": False}, **options) as cluster:
        yield cluster


@pytest.fixture
def start_worker(scheduler):
    """Workers are processes of their own, with nobody to restart them."""
    options = ["--no-nanny", "--no-dashboard", "--nthreads", "1", "--host", "127.0.0.1"]
    command = [sys.executable, "-m", "dask", "worker", scheduler.scheduler_address, *options]
    with ExitStack() as stack:

        def start():
            worker = stack.enter_context(subprocess.Popen(command, stderr=subprocess.DEVNULL))
            stack.callback(worker.kill)
            return worker

        yield start


def within_rounding(number):
    """A process that compiled its kernels may add in another order than one that loaded them."""
    return pytest.approx(float(number), rel=1e-4, abs=2e-4)


def test_a_cluster_gives_the_results_of_one_machine_also_when_a_worker_dies(
    run, mill, scheduler, start_worker, monkeypatch, tmp_path
):
    words = ["inspect", "--json", "--kdb", mill / "mill.kdb", mill / "teach", mill / "test", mill / "absent.png"]
    alone = run(*words, "--overlay", tmp_path / "alone")
    first, waiting_for = start_worker(), cluster_module._results
    answered = []

    def results(*arguments):
        # The only worker dies holding the knowledge and finished work; its successor starts from nothing.
        if len(answered) == 3:
            time.sleep(0.1)
            first.kill()
            start_worker()
        answered.append(None)
        return waiting_for(*arguments)

    monkeypatch.setattr(cluster_module, "_results", results)
    spread = run(*words, "--overlay", tmp_path / "spread", "--scheduler", scheduler.scheduler_address)
    assert first.poll() is not None
    assert spread.status == 1
    assert spread.records == [json.loads(line, parse_float=within_rounding) for line in alone.out.splitlines()]
    assert "absent.png" in spread.err
    for overlay in (tmp_path / "alone").iterdir():
        assert (tmp_path / "spread" / overlay.name).read_bytes() == overlay.read_bytes()


def test_a_cluster_without_workers_does_not_hang(mill, scheduler, monkeypatch):
    monkeypatch.setattr(cluster_module, "NO_WORKERS_WAIT_S", 0)
    monkeypatch.setattr(cluster_module, "POLL_S", 0.05)
    answers = cluster_module.inspect_on_cluster(
        scheduler.scheduler_address, open_recogniser(mill / "mill.kdb"), InspectionSettings(), [mill / "a.png"], Job()
    )
    with pytest.raises(OrsisError, match="no workers"):
        next(answers)


def test_an_absent_scheduler_or_extra_is_named(run, mill, monkeypatch):
    monkeypatch.setattr(cluster_module, "CONNECT_WAIT_S", 0.2)
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        words = ["inspect", "--kdb", mill / "mill.kdb", "--scheduler", f"127.0.0.1:{deaf.getsockname()[1]}", mill]
        assert "cannot be reached" in run(*words).err
        monkeypatch.setitem(sys.modules, "distributed", None)
        assert "orsis[cluster]" in run(*words).err
