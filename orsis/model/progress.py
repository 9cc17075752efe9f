"""How long work reports its progress."""

from collections.abc import Callable

Progress = Callable[[int, int], None]
"""Called with the steps done and the steps in all. An exception that it raises cancels the work."""


def no_progress(done: int, total: int) -> None:
    """The `Progress` of a caller that is not watching."""


def part_of(progress: Progress, done: int, total: int) -> Progress:
    """The progress of step number `done` of `total`."""
    return lambda part, parts: progress(100 * done + 100 * part // max(parts, 1), 100 * total)
