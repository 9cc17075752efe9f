"""How long work reports its progress."""

from collections.abc import Callable

Progress = Callable[[int, int], None]
"""Called with the steps done and the steps in all. An exception that it raises cancels the work."""


def no_progress(done: int, total: int) -> None:
    """The `Progress` of a caller that is not watching."""
