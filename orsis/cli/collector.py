"""Python's cycle collector, kept from costing a short command a third of its time.

Loading numba makes some hundred thousand objects that live until the process ends. The collector walks them again and
again while they are made, and once more at exit.
"""

import atexit
import gc
from collections.abc import Callable, Iterator
from contextlib import contextmanager

LOADING_THRESHOLD = 200_000
"""New objects between two collections: rare while loading, yet bounding the garbage of a first run that compiles."""

atexit.register(gc.freeze)


@contextmanager
def loading() -> Iterator[Callable[[], None]]:
    """Collect rarely until the function given is called, or the block ends."""
    usual = gc.get_threshold()

    def loaded() -> None:
        gc.set_threshold(*usual)

    gc.set_threshold(LOADING_THRESHOLD)
    try:
        yield loaded
    finally:
        loaded()
