"""A speed ratio means something only if the peer does its job."""

import pytest

from benchmarks.peer import Peer, band_edges
from orsis.simulation.plan import Plan
from orsis.simulation.strip import Strip
from orsis.simulation.surface import Surface
from orsis.simulation.truth import false_boxes, share_found

LINES = 4078


@pytest.mark.parametrize("surface", [Surface(2048), Surface(2048, bit_depth=16, rough=True)])
def test_the_peer_finds_the_simulated_defects_on_one_thread_or_two(surface):
    strip = Strip(surface, Plan(defects_per_mpx=5), seed=3)
    pixels, truth, edges = strip.lines(0, LINES), strip.truth(0, LINES), band_edges(strip, LINES)
    boxes = Peer(pixels).detect(pixels, edges)
    assert len(truth) > 25
    assert share_found(truth, boxes) >= 0.95
    assert len(false_boxes(truth, boxes)) <= 3
    assert Peer(pixels).detect(pixels, edges, threads=2) == boxes
