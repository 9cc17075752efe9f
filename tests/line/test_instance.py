import logging

from orsis.line.ipc import link as instance
from orsis.line.ipc.link import service_folder


def test_the_log_rotates_and_keeps_a_bounded_number_of_files(monkeypatch):
    monkeypatch.setattr(instance, "LOG_BYTES", 1000)
    with instance.claimed():
        for number in range(500):
            logging.getLogger("orsis.line").info("рулон %d begins", number)
    logs = list(service_folder().glob("line.log*"))
    assert len(logs) == 1 + instance.LOGS_KEPT
    assert max(log.stat().st_size for log in logs) < 1100
    assert (service_folder() / "line.log").read_text("utf-8").endswith("рулон 499 begins\n")
