"""What matches the class `sound` is not reported, but is counted and can be reviewed."""

from dataclasses import replace

from orsis.inspection.stream import StripStream
from orsis.model.defect import Decision
from orsis.records.db.archive import Archive
from orsis.teaching.queue import TeachingQueue
from tests.cameras.mill import wait_until
from tests.inspection.steel import picture, steel
from tests.line.bench import WIDTH, hand_fed, line_of, running


def with_drops(lines, seed):
    levels = steel(lines, WIDTH, seed=seed)
    for top in range(100, lines, 1000):
        levels[top : top + 20, 200:220] -= 45
    return picture(levels)


def test_water_is_counted_stored_and_queued_for_review(untaught, monkeypatch):
    report = StripStream._report
    monkeypatch.setattr(
        StripStream,
        "_report",
        lambda stream, defect, *rest: report(stream, replace(defect, decision=Decision("sound", 0.8)), *rest),
    )
    camera = hand_fed()
    with running(line_of(untaught, camera)) as run:
        camera.source.give(with_drops(3000, 9).pixels)
        wait_until(lambda: run.service.status().coil.dismissed == 3)
        wait_until(lambda: TeachingQueue().count() == 3)
    assert not run.defects()
    with Archive() as archive:
        assert (archive.find("A").defect_count, archive.find("A").line_dismissed_count) == (0, 3)
    assert {entry.class_name for entry in TeachingQueue().entries()} == {"sound"}
