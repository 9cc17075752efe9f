"""Finding evenly spaced marks at one cross position, among clutter and with some of them missing.

Two marks propose a period, and the sequence is followed slot by slot. Each slot adds the log of a likelihood ratio: a
mark there against clutter landing there by chance. The clutter is counted in the stretch just passed, so a dense patch
of scale earns nothing. Random defects reach a score of s less than once in e^s proposals, which sets the threshold.

Lengths are in millimetres. A coil without a scale is searched with the same numbers in pixels.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from orsis.kernels import kernel
from orsis.records.defect_table import Floats, Indices, Mask

SHORTEST_PERIOD_MM = 100.0
"""A roll of 32 mm, as small as those of a cluster mill."""

LONGEST_PERIOD_MM = 100_000.0
"""A backup roll of 1.6 m, with the strip drawn out twentyfold after it."""

REACH_MM = 6.0
"""How far a mark may lie, across the strip, from those just before it. The strip wanders under the roll."""

WANDER_FRACTION = 1e-4
"""The reach grows by a millimetre for each ten metres since the last mark, up to double."""

SLACK_MM, SLACK_FRACTION = 5.0, 0.005
"""How far a mark may lie from its slot: the error of a box's centre, and slip as a share of the period."""

SEEN_FRACTION = 0.75
"""The share of a roll's marks that inspection is expected to find."""

FALSE_SEQUENCES_PER_COIL = 1e-4

_FEWEST_MARKS = 4  # fewer never reach the threshold
_MAX_MISSES = 10  # in a row; the pieces on either side of a longer gap are joined afterwards
_FEW_NEIGHBOURS = 8
_NEIGHBOURS = 24  # later marks in its lane with which a mark proposes periods
_PROBE_SLOTS = 24
_PROMISING, _CERTAIN = 8.0, 40.0  # scores of a probe that is worth following, and of one that ends the search
_MEMORY_MARKS = 6  # the period follows about this many marks
_MULTIPLES = (2, 3, 4, 5)
_NEARLY_ALL = 0.7  # of the steps between marks: when so many are double, the period is double. A sixth are by chance


@dataclass(frozen=True, eq=False)
class PeriodicMarks:
    rows: Indices  # in order along the strip
    turns: int  # periods from the first mark to the last
    period: float
    score: float


def find_periodic_marks(
    along: Floats, across: Floats, looks: float = 1.0, pause: Callable[[], None] = lambda: None
) -> list[PeriodicMarks]:
    """Sequences among marks on one side. `looks` is how many such sets of marks the whole coil makes.

    `pause` is called between small steps of the work.
    """
    if len(along) < _FEWEST_MARKS:
        return []
    order = np.argsort(along, kind="stable")
    along, across = np.ascontiguousarray(along[order], float), np.ascontiguousarray(across[order], float)
    scores, periods, proposals = _probe_lanes(along, across, pause)
    threshold = math.log(max(proposals, 1) * looks / FALSE_SEQUENCES_PER_COIL)
    marks = _Marks(along, across)
    sequences = []
    promising = np.flatnonzero(scores >= _PROMISING)
    for anchor in promising[np.argsort(-scores[promising], kind="stable")].tolist():
        pause()
        if not marks.free[anchor] or (sequence := marks.sequence_through(anchor, periods[anchor])).score < threshold:
            continue
        # Every second mark of a sequence is a sequence too, and so is a sequence with an empty slot between its marks.
        # The true period earns the most for its length.
        related = [sequence.period * factor for multiple in _MULTIPLES for factor in (multiple, 1 / multiple)]
        starts = (anchor, int(sequence.rows[len(sequence.rows) // 2]))
        rivals = [
            marks.sequence_through(row, period) for period in related for row in starts if period >= SHORTEST_PERIOD_MM
        ]
        passing = [rival for rival in (sequence, *rivals) if rival.score >= threshold]
        sequence = max(passing, key=lambda rival: rival.score / (rival.turns * rival.period))
        marks.free[sequence.rows] = False
        sequences.append(PeriodicMarks(order[sequence.rows], sequence.turns, sequence.period, sequence.score))
    return sequences


def warm_up() -> None:
    """Load or compile the kernels, which a running line has no time for."""
    find_periodic_marks(np.arange(0, 10_000, 1000, dtype=np.float64), np.zeros(10))


class _Marks:
    def __init__(self, along: Floats, across: Floats) -> None:
        self.along, self.across = along, across
        self.free = np.ones(len(along), bool)
        self._hits = np.empty((len(along), 2), np.int64)

    def sequence_through(self, anchor: int, period: float) -> PeriodicMarks:
        score, turns, rows = 0.0, 0, [np.array([anchor])]
        for forwards in (True, False):
            gained, count = _follow(self.along, self.across, self.free, anchor, period, forwards, 0, self._hits)
            score += gained
            turns += int(self._hits[count - 1, 1]) if count else 0
            rows.append(self._hits[:count, 0].copy())
        found = np.sort(np.concatenate(rows))
        if not turns:
            return PeriodicMarks(found, turns, period, score)
        period = float(np.ptp(self.along[found])) / turns
        steps = np.rint(np.diff(self.along[found]) / period)
        multiple = max((one for one in _MULTIPLES if np.mean(steps % one == 0) >= _NEARLY_ALL), default=1)
        return PeriodicMarks(found, max(round(turns / multiple), 1), period * multiple, score)


def _probe_lanes(along: Floats, across: Floats, pause: Callable[[], None]) -> tuple[Floats, Floats, int]:
    """For each mark, the best score and period of a short sequence that starts at it; and the number of proposals."""
    scores, periods, proposals = np.zeros(len(along)), np.zeros(len(along)), 0
    # Two sets of lanes, half a lane apart, so that no sequence lies on a border in both.
    for offset in (0.0, 0.5):
        lanes = np.floor(across / (2 * REACH_MM) + offset)
        order = np.argsort(lanes, kind="stable")
        for rows in np.split(order, np.flatnonzero(np.diff(lanes[order])) + 1):
            pause()
            found = np.zeros((2, len(rows)))
            hits = np.empty((_PROBE_SLOTS, 2), np.int64)
            proposals += _probe(along[rows], across[rows], np.ones(len(rows), bool), hits, found)
            better = found[0] > scores[rows]
            scores[rows[better]], periods[rows[better]] = found[:, better]
    return scores, periods, proposals


@kernel
def _probe(along: Floats, across: Floats, free: Mask, hits: NDArray[np.int64], found: Floats) -> int:
    proposals = 0
    for first in range(len(along)):
        third = fourth = first
        for second in range(first + 1, min(first + 1 + _NEIGHBOURS, len(along))):
            period = along[second] - along[first]
            if period > LONGEST_PERIOD_MM or found[0, first] >= _CERTAIN:
                break
            if period < SHORTEST_PERIOD_MM or abs(across[second] - across[first]) > REACH_MM:
                continue
            proposals += 1
            # Any sequence worth the name has three marks in a row somewhere, and one that can stand out from dense
            # clutter has four. These tests are nearly free.
            slack = SLACK_MM + SLACK_FRACTION * period
            third = _first_from(along, third, along[second] + period - slack)
            if third == len(along) or along[third] > along[second] + period + slack:
                continue
            if second - first > _FEW_NEIGHBOURS:
                fourth = _first_from(along, fourth, along[second] + 2 * period - 1.5 * slack)
                if fourth == len(along) or along[fourth] > along[second] + 2 * period + 1.5 * slack:
                    continue
            # A literal True would compile `_follow` a second time.
            score, _ = _follow(along, across, free, second, period, period > 0, len(hits), hits)
            if score > found[0, first]:
                found[0, first], found[1, first] = score, period
    return proposals


@kernel
def _first_from(along: Floats, row: int, position: float) -> int:
    while row < len(along) and along[row] < position:
        row += 1
    return row


@kernel
def _follow(
    along: Floats,
    across: Floats,
    free: Mask,
    anchor: int,
    period: float,
    forwards: bool,
    probe_slots: int,
    hits: NDArray[np.int64],
) -> tuple[float, int]:
    """The best score on the way from `anchor`, and how many `hits` (row, slot) it takes.

    With `probe_slots` it stops after that many, or as soon as the sequence is no likelier than chance.
    """
    direction = 1 if forwards else -1
    last, place, row = along[anchor], across[anchor], anchor + direction
    score = best = 0.0
    count = best_count = slot = steps = passed = 0
    while 0 <= row < len(along) and steps <= _MAX_MISSES:
        slot += 1
        steps += 1
        slack = SLACK_MM + SLACK_FRACTION * period * math.sqrt(steps)
        reach = REACH_MM + min(WANDER_FRACTION * steps * period, REACH_MM)
        hit, error = -1, slack
        while 0 <= row < len(along):
            beyond = (along[row] - last) * direction - steps * period
            if beyond > slack:
                break
            if free[row] and abs(across[row] - place) <= reach:
                passed += 1
                if abs(beyond) <= error:
                    hit, error = row, abs(beyond)
            row += direction
        chance = max(passed, 1) * 2 * slack / (steps * period)  # defects to be expected in a slot
        if hit < 0:
            score += math.log((1 - SEEN_FRACTION) / (1 - min(chance, SEEN_FRACTION)))
        else:
            # A mark lies near the middle of its slot and clutter anywhere in it, where this weight averages 1.
            closeness = 1.8 - 1.6 * error / slack
            # Where clutter fills every slot, a hit says nothing either way.
            score += math.log(max(SEEN_FRACTION / chance * closeness, min(closeness, 1.0)))
            hits[count, 0], hits[count, 1] = hit, slot
            count += 1
            weight = 1 / min(count + 1, _MEMORY_MARKS)
            period += weight * (abs(along[hit] - last) / steps - period)
            place += (across[hit] - place) / 2
            last, steps, passed = along[hit], 0, 0
            if score > best:
                best, best_count = score, count
        if score < best - _CERTAIN / 2 or (probe_slots and (score < 0 or slot == probe_slots)):
            break
    return best, best_count
