import pytest
from hypothesis import given
from hypothesis import strategies as st

from orsis.cameras.counting import Delivery, LineCounter, frames_between
from orsis.cameras.source import CAMERA_LOST
from orsis.model.image import Gap


@pytest.mark.parametrize(
    ("earlier", "later", "missing"),
    [
        (7, 8, 0),
        (7, 10, 2),
        (65535, 1, 0),
        (65534, 2, 2),
        (65535, 0, 0),
        (65535, 65536, 0),
        (0, 0, 0),
        (500, 1, None),
        (2**40, 1, None),
    ],
)
def test_frames_between(earlier, later, missing):
    assert frames_between(earlier, later) == missing


@given(
    st.lists(st.sampled_from(["whole", "dropped", "incomplete"])),
    st.integers(65_500, 65_535),
    st.sampled_from([None, 3]),
)
def test_every_line_is_counted_once_across_the_wraps_of_id_and_encoder(fates, first_id, counts):
    counter, position = LineCounter(counts), 0
    for index, fate in enumerate(["whole", *fates, "whole"]):
        if fate == "incomplete":
            position += counter.gap_before(Delivery(10, 10, complete=False), 0).lines
        elif fate == "whole":
            signed_count = (2**31 - 100 + 30 * index + 2**31) % 2**32 - 2**31
            gap = counter.gap_before(Delivery(10, 10, True, 8, (first_id + index - 1) % 65535 + 1, signed_count), 0)
            assert position + (gap.lines if gap else 0) == 10 * index
            position = 10 * index + 10


@pytest.mark.parametrize("before", [5_000_000, 2**32 - 2**30])
def test_an_encoder_that_restarted_with_its_camera_is_not_believed(before):
    counter = LineCounter(1)
    counter.gap_before(Delivery(10, 10, encoder=before), 0)
    counter.interrupt()
    assert counter.gap_before(Delivery(10, 10, encoder=40), 20) == Gap(None, CAMERA_LOST)
