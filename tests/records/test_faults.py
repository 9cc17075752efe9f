import numpy as np
import pytest

from tests.records.faults import run_round

pytest.importorskip("resource", reason="a full disk is made with a limit on file size")


@pytest.mark.parametrize("fault", ["kill", "full"])
def test_nothing_reported_is_lost(address, fault, request):
    random = np.random.default_rng(7)
    outage = ()
    if address.startswith("postgresql") and fault == "full":  # the line's disk matters only while the server is away
        cluster = request.getfixturevalue("cluster")
        outage = cluster.crash, cluster.start
    for number in range(2):
        reported, stored = run_round(address, f"round {number}", random, fault, *outage)
        assert reported <= stored
