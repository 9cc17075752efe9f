import numpy as np

from orsis.model.image import Picture
from orsis.teaching import queue as teaching_queue
from orsis.teaching.queue import QueuedDefect, TeachingQueue


def test_the_queue_is_bounded_and_never_drops_what_a_person_sent(tmp_path, monkeypatch):
    monkeypatch.setattr(teaching_queue, "UNASKED_KEPT", 2)
    queue = TeachingQueue(tmp_path)
    (tmp_path / "notes.json").write_text("someone else's")
    origins = [{"sent_by": "me"}, {}, {}, {}, {"synthetic": True}]
    for number, origin in enumerate(origins):
        entry = QueuedDefect(str(number), "top", None, "unknown", 0.5, ((0, 0),), **origin)
        for _ in range(2):
            queue.add(entry, Picture(np.full((2, 2), number, np.uint8)))
    assert [entry.coil for entry in queue.entries()] == ["0", "3", "2"]
    queue.remove(entry.key for entry in queue.entries())
    assert [path.name for path in tmp_path.iterdir()] == ["notes.json"]
