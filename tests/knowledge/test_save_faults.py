import pytest

from benchmarks.save_faults import lost_to_full_disks, lost_to_kills


def test_a_killed_save_loses_nothing_acknowledged(tmp_path):
    assert lost_to_kills(tmp_path, rounds=4) == 0


def test_a_full_disk_leaves_the_old_file_whole(tmp_path):
    pytest.importorskip("resource")
    assert lost_to_full_disks(tmp_path, rounds=30) == 0
