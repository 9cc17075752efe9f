import pytest
from hypothesis import given
from hypothesis import strategies as st

from orsis.cameras.counting import Delivery, LineCounter, frames_between
from orsis.cameras.settings import DeviceSettings
from orsis.model.defect import Reason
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


def counter_for(counts=4, bits=32):
    return LineCounter(DeviceSettings(encoder_counts_per_line=counts, encoder_bits=bits, mm_along=0.25))


@given(
    st.lists(st.sampled_from(["whole", "dropped", "incomplete"])),
    st.integers(65_500, 65_535),
    st.sampled_from([None, 3]),
    st.sampled_from([8, 15, 32]),
)
def test_every_line_is_counted_once_across_the_wraps_of_id_and_encoder(fates, first_id, counts, bits):
    counter, position, half = counter_for(counts, bits), 0, 2 ** (bits - 1)
    for index, fate in enumerate(["whole", *fates, "whole"]):
        if fate == "incomplete":
            position += counter.gap_before(Delivery(10, 10, 0, 0, complete=False)).lines
        elif fate == "whole":
            signed_count = counts and (half - 100 + 30 * index + half) % (2 * half) - half
            frame_id = (first_id + index - 1) % 65535 + 1
            gap = counter.gap_before(Delivery(10, 10, 0, 0, frame_id=frame_id, encoder=signed_count))
            assert position + (gap.lines if gap else 0) == 10 * index
            position = 10 * index + 10


def at_six_metres_a_second(last_count, bits=32):
    """A counter that has seen two seconds of frames, the last with id 100 at time 0."""
    counter = counter_for(bits=bits)
    for frame in range(-99, 1):
        at, count = frame * 0.02, (last_count + 4 * 480 * frame) % 2**bits
        assert not counter.gap_before(Delivery(480, 480, at - 0.02, at, frame_id=100 + frame, encoder=count))
    return counter


@pytest.mark.parametrize(
    ("bits", "before", "outage_s", "after", "lines"),
    [
        (32, 5_000_000, 20, 5_000_000 + 4 * 480_000, 480_000 - 480),
        (32, 5_000_000, 20, 40, None),
        (32, 3_000_000_000, 400, 40, None),  # 81 km, if the counter had gone round
        (32, 2**32 - 1000, 20, 400_000, None),
        (32, 5_000_000, 20, 50_000_000, None),
        (15, 1000, 20, 9000, None),  # it went round an unknown number of times
    ],
)
def test_an_outage_is_measured_only_by_a_count_that_can_be_trusted(bits, before, outage_s, after, lines):
    counter = at_six_metres_a_second(before, bits)
    counter.interrupt()
    assert counter.gap_before(Delivery(480, 480, outage_s, outage_s, encoder=after)) == Gap(lines, Reason.CAMERA_LOST)


@pytest.mark.parametrize(("frame_id", "count"), [(101, 900_000_000), (20_000, 1920), (2**40, 1920), (1, 0)])
def test_a_jump_that_the_strip_cannot_have_made_is_not_measured(frame_id, count):
    jumped = Delivery(480, 480, 0, 0.02, frame_id=frame_id, encoder=count)
    assert at_six_metres_a_second(0).gap_before(jumped) == Gap(None, Reason.DROPPED)
