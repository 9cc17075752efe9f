"""A shorter first run: while this process compiles location, a second one compiles the features into the cache."""

import atexit
import os
import subprocess
import sys
from contextlib import suppress

import numpy as np

from orsis.features.vector import Features
from orsis.kernels import at_first_compilation
from orsis.model.geometry import Box, Outline
from orsis.model.image import Picture


def compile_alongside() -> None:
    """From now on, a kernel that is not cached starts the second process. With every kernel cached, nothing happens."""
    if (os.cpu_count() or 1) > 1:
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


def compile_features() -> None:
    pixels = np.random.default_rng(0).integers(64, 192, (128, 128), np.uint8)
    outline = Outline.of_box(Box(40, 40, 48, 48))
    Features.measured(Picture(pixels), outline, outline.contour).values()


if __name__ == "__main__":
    compile_features()
