"""Releasing recorded or simulated lines at a line's speed."""

import time

LONGEST_WAIT_S = 0.1  # a source must answer a stop request promptly


class Pace:
    """`lines_per_s` of None releases lines as fast as they are asked for."""

    def __init__(self, lines_per_s: float | None) -> None:
        self._lines_per_s = lines_per_s
        self._due_at = time.monotonic()

    def wait_for(self, lines: int) -> bool:
        """Wait a moment for that many more lines to have passed; False if they have not yet."""
        if self._lines_per_s is None:
            return True
        due_at = self._due_at + lines / self._lines_per_s
        wait_s = due_at - time.monotonic()
        time.sleep(min(max(wait_s, 0), LONGEST_WAIT_S))
        if wait_s > LONGEST_WAIT_S:
            return False
        self._due_at = due_at
        return True
