import numpy as np
import pytest

from orsis.records.defect_table import DefectFilter
from tests.records.laid_out import clutter, lay_out

TABLE = lay_out(
    [1, 2, 3, 4, 5],
    [10, 20, 30, 40, 50],
    class_name=["scale", "unknown", "sound", "tear", "unknown"],
    side=["top", "top", "top", "bottom", "bottom"],
    length=[4, 4, 4, 40, 4],
    confidence=[0.9, 0.1, 1, 0.8, 0.1],
    alarm=[False, False, False, True, False],
    near_tie=[True, False, False, False, False],
    reviewed=[False, False, True, False, True],
).defects


@pytest.mark.parametrize(
    ("wanted", "numbers"),
    [
        ({}, [1, 2, 4, 5]),
        ({"with_sound": True}, [1, 2, 3, 4, 5]),
        ({"classes": ["Tear", "sound"]}, [3, 4]),
        ({"classes": []}, []),
        ({"sides": ["bottom"]}, [4, 5]),
        ({"along": (4.03, 4.5)}, [4]),
        ({"across": (12, 21)}, [1, 2]),
        ({"min_size": 40}, [4]),
        ({"min_confidence": 0.85}, [1]),
        ({"alarms_only": True}, [4]),
        ({"to_review": True}, [1, 2]),
    ],
)
def test_filters(wanted, numbers):
    assert TABLE.where(DefectFilter(**wanted)).number.tolist() == numbers


def test_a_crowded_view_is_thinned_but_shows_alarms_and_rare_classes():
    at_m, across_mm = clutter(np.random.default_rng(0), 20_000, 1000)
    names, alarm = np.full(20_000, "scale"), np.arange(20_000) == 7
    names[9] = "tear"
    table = lay_out(at_m, across_mm, class_name=names, alarm=alarm).defects
    shown = table.number[table.visible((0, 1000), (0, 1250), (30, 10))]
    assert 250 < len(shown) <= 300
    assert {8, 10} <= set(shown)
    close = table.visible((10, 11), (0, 1250))
    assert set(close) == set(np.flatnonzero((table.end >= 10) & (table.start <= 11)))


def test_a_click_finds_a_small_defect_on_a_large_one():
    table = lay_out([0, 5], [0, 50], length=[10_000, 4], width=[100, 3]).defects
    assert [table.nearest(along, 51, 0.1, 5) for along in (5.002, 8, 10.05, 11)] == [1, 0, 0, None]


def test_an_empty_table():
    table = lay_out([]).defects
    assert (table.counts(), len(table.visible((0, 1), (0, 1))), table.nearest(0, 0, 1, 1)) == ({}, 0, None)
