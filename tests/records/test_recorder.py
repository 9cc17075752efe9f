import os
import sqlite3
import threading
from contextlib import closing
from dataclasses import replace

import numpy as np
import pytest

from orsis.model.defect import Alarm
from orsis.model.errors import OrsisError
from orsis.model.geometry import Outline, Scale
from orsis.model.image import Picture
from orsis.records.db import outbox
from orsis.records.db.archive import Archive
from orsis.records.db.database import DatabaseAway
from orsis.records.db.delivery import deliver
from orsis.records.types import Acknowledgement, CoilDefect, CoilStart, Placement
from orsis.records.write import recorder as recorder_module
from orsis.records.write.recorder import Recorder, Storage
from tests.records.made import (
    SCALE,
    coil_end,
    coil_start,
    defect_record,
    gap_record,
    placement,
    store,
    stored_coil,
    wait_until,
)


@pytest.fixture(autouse=True)
def quick_retries(monkeypatch):
    monkeypatch.setattr(recorder_module, "RETRY_S", 0.02)


@pytest.fixture
def link(monkeypatch):
    """The way to the database: `before` and `after` run around each delivery, and may fail or wait."""

    class Link:
        before = after = staticmethod(lambda: None)

    def through_link(*delivery):
        Link.before()
        deliver(*delivery)
        Link.after()

    monkeypatch.setattr(recorder_module, "deliver", through_link)
    monkeypatch.setattr(outbox, "deliver", through_link)
    return Link


def away():
    raise DatabaseAway("the cable is out")


def ids_in(archive, name="C1"):
    return sorted(archive.open(archive.find(name)).defects.defect_id.tolist())


@pytest.mark.parametrize(("dtype", "bit_depth"), [(np.uint8, 8), (np.uint16, 12), (np.uint16, 16)])
def test_a_defect_comes_back_exactly(archive, address, dtype, bit_depth):
    pixels = np.random.default_rng(1).integers(0, 1 << bit_depth, (70, 90), dtype=dtype)[::2, 5:].T
    coil = coil_start("Рулон 7", customer="钢铁", settings={"sensitivity": 1.5})
    features = {"γ": 1 / 3, "tiny": 1e-300}
    record = defect_record(coil, 7, 900_000.0, patch=Picture(pixels, bit_depth, Scale(0.5, 0.17)), features=features)
    outline = Outline.through(record.defect.outline.contour[[2, 0, 1]])
    record = replace(record, defect=replace(record.defect, outline=outline, alarm="big"), camera="left")
    store(address, [coil, record, coil_end(coil, 2e6)])

    found = archive.find("Рулон 7")
    assert (found.customer, found.settings, found.sides, found.scale) == ("钢铁", coil.settings, coil.sides, SCALE)
    assert (found.started_at, found.finished, found.lines, found.defect_count) == (coil.started_at, True, 4 * 10**9, 1)
    stored = archive.defect(found, archive.number_of(found, "top", 7))
    assert stored.picture.pixels.dtype == dtype
    np.testing.assert_array_equal(stored.picture.pixels, pixels)
    np.testing.assert_array_equal(stored.defect.outline.contour, outline.contour)
    assert (stored.picture.bit_depth, stored.picture.scale) == (bit_depth, Scale(0.5, 0.17))
    assert (stored.defect.patch_origin, stored.place, stored.defect.features) == (
        record.defect.patch_origin,
        record.place,
        features,
    )
    assert (stored.defect.alarm, stored.camera, stored.kdb_revision, stored.found_at) == (
        "big",
        "left",
        "rev1",
        record.found_at,
    )


def test_placement_counts_from_the_operator_edge():
    defect = defect_record(coil_start(), 1, at_m=10, across_mm=50).defect
    assert placement(defect, SCALE) == Placement(10, 4, 50, 3, 12, 1250)
    assert placement(defect, SCALE, operator_first=False).across_mm == 1250 - 53


def test_records_are_reported_in_order_and_only_once_they_can_be_read(archive, address):
    coil = coil_start()
    records = [coil, *(defect_record(coil, id) for id in range(1, 300)), coil_end(coil)]
    reported, unreadable = [], set()

    def on_stored(stored):
        reported.extend(stored)
        outbox.catch_up(archive.database)  # as any desk on this PC does
        unreadable.update({one.defect.id for one in stored if isinstance(one, CoilDefect)} - set(ids_in(archive)))

    with Recorder(address, on_stored) as recorder:
        for record in records:
            recorder.record(record)
    assert reported == records
    assert not unreadable


def test_a_coil_id_used_twice_overwrites_nothing(archive, address):
    stored_coil(archive, address, [{"class_name": "tear"}])
    stored_coil(archive, address, [{}, {}])
    assert [(run.run, run.runs, run.defect_count) for run in archive.runs("C1")] == [(1, 2, 1), (2, 2, 2)]
    assert archive.open(archive.find("C1", run=1)).defects.counts() == {"tear": 1}
    assert archive.find("C1").run == 2


def test_the_first_acknowledgement_of_an_alarm_stands(archive, address):
    coil = coil_start()
    seen, unseen = Alarm(coil.key, "defect", "tear", "top", 3, 12.5), Alarm(coil.key, "camera", "lost")
    store(address, [Alarm(None, "camera", "between coils"), coil, seen, unseen, coil_end(coil)])
    store(address, [Acknowledgement(seen.key, "first"), Acknowledgement(seen.key, "second")])
    alarms = archive.alarms(archive.find("C1"))
    assert [(one.message, one.position_m, one.acknowledged_by) for one in alarms] == [
        ("tear", 12.5, "first"),
        ("lost", None, None),
    ]


def test_lines_that_meet_a_new_database_together_all_record(address):
    def run(name):
        coil = coil_start(name)
        store(address, [coil, *(defect_record(coil, id) for id in range(1, 51)), coil_end(coil)])

    lines = [threading.Thread(target=run, args=[f"L{line}"]) for line in range(3)]
    for line in lines:
        line.start()
    for line in lines:
        line.join()
    with Archive(address) as archive:
        assert [ids_in(archive, f"L{line}") for line in range(3)] == [list(range(1, 51))] * 3


def test_a_server_that_crashes_loses_and_doubles_nothing(cluster, caplog):
    address, coil, reported = cluster.new_database(), coil_start(), []
    with Recorder(address, reported.extend) as recorder:
        recorder.record(coil)
        try:
            for id in range(1, 301):
                recorder.record(defect_record(coil, id))
                if id == 100:
                    assert recorder.flush(120, delivered=True)
                if id == 150:
                    cluster.crash()
            assert recorder.flush(120)
            assert len(reported) == 301
            problem = wait_until(lambda: recorder.status.problem)
            assert recorder.status.storage == Storage.SPOOLING
        finally:
            cluster.start()
        recorder.record(coil_end(coil))
        assert recorder.flush(120, delivered=True)
        wait_until(lambda: recorder.status.storage == Storage.STORING)
    with Archive(address) as archive:
        assert ids_in(archive) == list(range(1, 301))
    assert cluster.password not in problem + caplog.text
    assert archive.caught_up == 0


def test_a_line_starts_and_stops_while_its_server_is_away(cluster):
    address, coil = cluster.new_database(), coil_start()
    cluster.crash()
    try:
        with Recorder(address) as recorder:
            for record in (coil, defect_record(coil, 1), coil_end(coil)):
                recorder.record(record)
        assert (recorder.status.waiting, recorder.status.spooled > 0) == (0, True)
    finally:
        cluster.start()
    store(address, [coil_start("next")])
    with Archive(address, deliver_spooled=False) as archive:
        assert ids_in(archive) == [1]
        assert archive.find("C1").finished


def test_a_commit_whose_answer_is_lost_is_not_repeated(archive, address, link):
    failures = iter([away, away, away])
    link.after = lambda: next(failures, lambda: None)()
    assert stored_coil(archive, address, [{}] * 20).defect_count == 20
    assert ids_in(archive) == list(range(1, 21))


@pytest.mark.parametrize("address", ["postgresql"], indirect=True)
def test_a_silent_server_does_not_delay_the_records(archive, address, link, monkeypatch):
    monkeypatch.setattr(recorder_module, "DATABASE_WAIT_S", 0.05)
    answered, coil, reported = threading.Event(), coil_start(), []
    link.before = answered.wait
    with Recorder(address, reported.extend) as recorder:
        for record in (coil, defect_record(coil, 1), defect_record(coil, 2)):
            recorder.record(record)
            assert recorder.flush(120)
        assert (len(reported), recorder.status.spooled) == (3, 3)
        wait_until(lambda: recorder.status.storage == Storage.SPOOLING)
        answered.set()
    assert ids_in(archive) == [1, 2]
    assert len(reported) == 3


@pytest.mark.parametrize("address", ["sqlite"], indirect=True)
def test_a_locked_file_does_not_delay_the_records(archive, address, monkeypatch):
    monkeypatch.setattr(recorder_module, "DATABASE_WAIT_S", 0.05)
    coil = coil_start()
    with Recorder(address) as recorder:
        with archive.database.writing():
            for record in (coil, defect_record(coil, 1)):
                recorder.record(record)
                assert recorder.flush(20)
            assert recorder.status.spooled == 2
        recorder.record(defect_record(coil, 2))
    assert ids_in(archive) == [1, 2]


def test_a_damaged_batch_is_set_aside_and_the_coil_shows_the_loss(archive, address, link):
    link.before, coil = away, coil_start()
    with Recorder(address) as recorder:
        for record in (coil, defect_record(coil, 1), defect_record(coil, 2), coil_end(coil)):
            recorder.record(record)
            assert recorder.flush(120)
    folder = outbox.spool_folder(archive.database)
    with closing(sqlite3.connect(folder / "outbox.db")) as file, file:
        file.execute("UPDATE batches SET data = substr(data, 1, length(data) - 9) WHERE id = 2")
    link.before = lambda: None
    with Archive(address) as desk:
        assert (ids_in(desk), desk.find("C1").lost_records, desk.caught_up) == ([2], 1, 3)
    assert len(list(folder.glob("*.refused"))) == 1


def test_with_nowhere_to_write_memory_is_bounded_and_the_strip_becomes_uninspected(archive, address, link):
    link.before, coil, reported = away, coil_start(), []
    blocked = outbox.spool_folder(archive.database).parent
    blocked.write_text("a file where the folder should be")
    patch = Picture(np.zeros((100, 100), np.uint8))
    with Recorder(address, reported.extend, memory_bytes=400_000) as recorder:
        recorder.record(coil)
        for id in range(1, 1001):
            recorder.record(defect_record(coil, id, at_m=id, patch=patch, alarm="tear" if id == 30 else None))
        recorder.record(coil_end(coil, 1100))
        wait_until(lambda: recorder.status.storage == Storage.FAILING)
        assert recorder.status.load < 1.1
        assert not reported
        link.before = lambda: None
        assert recorder.flush(120, delivered=True)
    found = archive.open(archive.find("C1"))
    kept, (gap,) = len(found.defects), found.uninspected
    assert (gap.reason, gap.start, gap.end) == ("not recorded", kept + 1, pytest.approx(1000.004))
    assert recorder.status.records_dropped == 1000 - kept
    pictured = [one.picture is not None for one in archive.defects(found.coil, [1, 29, 30])]
    assert pictured == [True, False, True]


def test_a_refused_batch_is_set_aside_and_reported(archive, address):
    coil = coil_start()
    with Recorder(address) as recorder:
        for record in (coil, defect_record(coil, 2**63), defect_record(coil, 2), coil_end(coil)):
            recorder.record(record)
            assert recorder.flush(120, delivered=True)
    assert (recorder.status.records_dropped, "set aside" in recorder.status.problem) == (1, True)
    assert (ids_in(archive), archive.find("C1").lost_records) == ([2], 1)


def test_a_damaged_outbox_is_set_aside_and_recording_goes_on(archive, address):
    folder = outbox.spool_folder(archive.database)
    folder.mkdir(parents=True)
    (folder / "outbox.db").write_text("not a database, but long enough to be read as one" * 9)
    assert stored_coil(archive, address, [{}]).defect_count == 1
    assert len(list(folder.glob("*.refused"))) == 1


def test_a_local_disk_that_takes_nothing_keeps_no_record_from_the_database(archive, address):
    outbox.spool_folder(archive.database).parent.write_text("a file where the folder should be")
    assert stored_coil(archive, address, [{}] * 3).defect_count == 3


@pytest.mark.skipif(os.name == "nt", reason="Windows keeps a user's folder private by itself")
def test_the_database_and_the_spool_are_private(tmp_path, link):
    with Recorder(str(tmp_path / "new.db")) as recorder, Archive() as own:
        link.before = away
        recorder.record(coil_start())
        assert recorder.flush(120)
        files = [*tmp_path.glob("new.db*"), *own.database.file.parent.glob("spool/*/*")]
        assert len(files) >= 4 and {file.stat().st_mode & 0o777 for file in files} == {0o600}
    own.database.file.chmod(0o644)  # as release 0.1.0 left it
    with Archive():
        assert own.database.file.stat().st_mode & 0o777 == 0o600


def test_odd_text_and_a_malformed_record_do_not_stop_the_recording(archive, address):
    coil = coil_start(customer="nul\0 and \udcff", product="long " * 100)
    lost = defect_record(coil, 2)
    lost = replace(lost, place=replace(lost.place, start_m=float("nan")))
    store(
        address, [coil, defect_record(coil, 1, confidence=float("nan")), lost, defect_record(coil, 3), coil_end(coil)]
    )
    found = archive.find("C1")
    assert (found.customer, len(found.product), found.lost_records, ids_in(archive)) == ("nul and ?", 200, 1, [1, 3])


def test_misuse_is_refused_at_once(tmp_path):
    for name in ("", "  ", "x" * 201, "a\nb"):
        with pytest.raises(OrsisError, match="coil ID"):
            CoilStart(name)
    with Recorder(str(tmp_path / "r.db")) as recorder, pytest.raises(OrsisError, match="start and end"):
        recorder.record(gap_record(coil_start(), 1, 2))
    with pytest.raises(OrsisError, match="closed"):
        recorder.record(coil_start())
