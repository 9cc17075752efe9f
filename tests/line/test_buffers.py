import time

import numpy as np
import pytest

from orsis.line.acquire import buffers
from orsis.line.acquire.buffers import BlockQueue, LineBlock
from orsis.model.defect import Reason
from orsis.model.image import Picture


@pytest.mark.parametrize(
    ("live", "expected"),
    [(True, [(0, 20, Reason.OVERLOAD), (20, 10, "")]), (False, [(0, 10, ""), (10, 10, ""), (20, 10, "")])],
)
def test_only_a_live_line_gives_up_lines_that_have_waited_too_long(live, expected):
    queue, picture = BlockQueue(1 << 20, live), Picture(np.ones((10, 4), np.uint8))
    for index, age in enumerate((1.1, 0.6, 0)):
        queue.put(LineBlock(10 * index, 10, picture, made_at=time.monotonic() - age * buffers.MAX_AGE_S))
    taken = list(iter(lambda: queue.get(0), None))
    assert [(each.first_line, each.lines, each.reason) for each in taken] == expected and queue.fill == 0
