import numpy as np
import pytest

from orsis.records.db.archive import Archive
from orsis.records.db.schema import defects
from tests.records.faults import run_round

pytest.importorskip("resource", reason="a full disk is made with a limit on file size")


@pytest.mark.parametrize("fault", ["kill", "full"])
def test_nothing_reported_is_lost(address, fault, request):
    random = np.random.default_rng(7)
    outage = ()
    if address.startswith("postgresql") and fault == "full":  # the line's disk matters only while the server is away
        cluster = request.getfixturevalue("cluster")
        outage = cluster.crash, cluster.start
    rounds = [run_round(address, f"round {number}", random, fault, *outage) for number in range(2)]
    assert [one.faults for one in rounds] == [[], []]
    assert any(one.reported for one in rounds), "the fault came before there was anything to lose"


def test_a_loss_is_noticed(tmp_path):
    address = str(tmp_path / "records.db")

    def lose_the_first_defect():
        with Archive(address) as archive, archive.database.writing() as connection:
            connection.execute(defects.delete().where(defects.c.number == 1))

    lossy = run_round(address, "C1", np.random.default_rng(7), "kill", afterwards=lose_the_first_defect)
    assert "a defect that was reported is lost" in lossy.faults
