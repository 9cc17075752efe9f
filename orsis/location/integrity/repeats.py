"""A frozen frame: a camera or driver that sends the same lines again. A sensor's noise never repeats."""

import numpy as np
from numpy.typing import NDArray

from orsis.kernels import kernel
from orsis.model.image import Pixels

MAX_PERIOD_LINES = 2048  # the tallest frame that is known again; a recording that is played in a loop is longer
MIN_REPEATED_LINES = 32
_PLACES, _RUN_PX = 8, 3  # of a line are sampled; each place costs a fetch from memory
_KEPT = 4 * MAX_PERIOD_LINES
_SLOTS = 1 << 14


def line_digests(pixels: Pixels) -> NDArray[np.uint64]:
    """A number for each line, which differs between lines that do."""
    lines = np.ascontiguousarray(pixels).view()
    lines.flags.writeable = False  # numba compiles read-only arrays apart
    return _digests(lines)


@kernel
def _digests(pixels: Pixels) -> NDArray[np.uint64]:
    rows, width = pixels.shape
    digests = np.empty(rows, np.uint64)
    for y in range(rows):
        line, digest = pixels[y], np.uint64(0)
        for place in range(_PLACES):
            for x in range(_RUN_PX):
                sample = line[min((2 * place + 1) * width // (2 * _PLACES) + x, width - 1)]
                digest = np.uint64(33) * digest + np.uint64(sample)
        digests[y] = digest * np.uint64(0x9E3779B97F4A7C15)
    return digests


class Repeats:
    """Follows the digests of consecutive lines."""

    def __init__(self) -> None:
        self._recent = np.empty(_KEPT, np.uint64)
        self._latest = np.zeros(_SLOTS, np.uint16)  # for each digest, where in `_recent` it last came
        self._state = np.zeros(4, np.int64)

    def follow(self, digests: NDArray[np.uint64]) -> tuple[int, int]:
        """The first repeated line and the one after the last, counted from the first of these; equal if there are none.

        A repeat is known once a whole frame has come again, so it may begin before these lines.
        """
        return _follow(digests, self._recent, self._latest, self._state)


@kernel
def _follow(
    digests: NDArray[np.uint64], recent: NDArray[np.uint64], latest: NDArray[np.uint16], state: NDArray[np.int64]
) -> tuple[int, int]:
    line, period, run, reported = state[0], state[1], state[2], state[3]
    first, last = len(digests), 0
    for index in range(len(digests)):
        digest = digests[index]
        slot = np.int64(digest >> np.uint64(50))
        since = (line - latest[slot]) % _KEPT
        seen = 1 < since <= min(line, MAX_PERIOD_LINES) and recent[latest[slot]] == digest
        # A line that also came since belongs to a picture padded with its mirror image, and to no frozen frame.
        if period and recent[(line - period) % _KEPT] == digest and not (seen and since < period):
            run += 1
        else:
            period, run, reported = since if seen else 0, 1, 0
            while period and run < min(period, line - period + 1):
                if recent[(line - run) % _KEPT] != recent[(line - run - period) % _KEPT] or run > MIN_REPEATED_LINES:
                    break
                run += 1
        if period and run >= max(period, MIN_REPEATED_LINES):
            first, last, reported = min(first, index + 1 - run + reported), index + 1, run
        recent[line % _KEPT], latest[slot] = digest, line % _KEPT
        line += 1
    state[0], state[1], state[2], state[3] = line, period, run, reported
    return (first, last) if last else (0, 0)
