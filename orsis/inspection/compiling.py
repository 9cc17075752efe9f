"""A shorter first run: while this process compiles the integrity step, a second one compiles the later steps."""

import atexit
import subprocess
import sys
from contextlib import suppress

import numpy as np

from orsis.features.vector import Features
from orsis.inspection.surface import search_surface
from orsis.inspection.workers import core_count
from orsis.kernels import at_first_compilation
from orsis.knowledge.recogniser import Recogniser
from orsis.location.detection import joined_outline
from orsis.location.grid import CELL_PX
from orsis.location.integrity.check import binned_view
from orsis.location.integrity.strip import SeenStrip
from orsis.location.tracers import thread_hull
from orsis.model.geometry import Box, Outline
from orsis.model.image import Picture


def compile_alongside() -> None:
    """From now on, a kernel that is not cached starts the second process. With every kernel cached, nothing happens."""
    if core_count() > 1:
        at_first_compilation(_start)


def _start() -> None:
    # -P keeps the working folder's files from being imported. The bundle's entry point knows these words too.
    command = [sys.executable, "-P", "-m", __name__]
    with suppress(OSError):  # whatever it leaves undone, this process compiles
        process = subprocess.Popen(
            command,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            creationflags=getattr(subprocess, "CREATE_NO_WINDOW", 0),
        )
        atexit.register(process.wait)
        atexit.register(process.kill)  # it runs first; numba's cache files appear whole or not at all


def compile_later_steps() -> None:
    picture = Picture(np.random.default_rng(0).integers(100, 110, (128, 128), np.uint8))
    picture.pixels[40:88, 40:88] //= 2
    left, right = (np.full(picture.box.height // CELL_PX, column, np.int32) for column in (0, picture.box.width))
    strip = SeenStrip(picture.box, *binned_view(picture, picture.box), left, right)
    outline = Outline.of_box(Box(40, 40, 48, 48))
    joined_outline(search_surface(picture, picture.box, strip, Recogniser.untaught(), 1.0))
    Features.measured(picture, outline, thread_hull(outline.contour)).values()


if __name__ == "__main__":
    compile_later_steps()
