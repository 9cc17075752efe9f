"""Writing a file so that a crash or a full disk leaves the old one whole."""

import os
import shutil
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from orsis.model.errors import OrsisError

REPLACE_WAITS_S = (0.05, 0.2, 0.5, 1.0)
"""Windows refuses to replace a file while a reader or a virus scanner has it open, which soon passes."""


@contextmanager
def replacing(path: Path, *, locked: bool = False) -> Iterator[BinaryIO]:
    """A file that takes the place of `path`, durably, when the block ends without an error.

    A caller that is the only writer says `locked`. The draft then has a fixed name, so that what a killed save left
    behind is cleared by the next one.
    """
    try:
        if path.exists() and not path.is_file():  # a pipe or a device is written to, never replaced
            with path.open("wb") as file:
                yield file
            return
        target = path.resolve()
        if target.exists() and not os.access(target, os.W_OK):
            raise OrsisError(f"{path}: cannot be written: it is read-only")
        target.parent.mkdir(parents=True, exist_ok=True)
        draft = target.with_name(f".{target.name}.{'draft' if locked else os.urandom(4).hex()}")
        draft.unlink(missing_ok=True)
        try:
            with draft.open("xb") as file:
                with suppress(OSError):  # a new file has no mode to keep, and some shares have no modes
                    shutil.copymode(target, draft)
                yield file
                file.flush()
                os.fsync(file.fileno())
            _replace(draft, target)
        finally:
            draft.unlink(missing_ok=True)
    except BrokenPipeError:
        raise
    except OSError as error:
        raise OrsisError(f"{path}: cannot be written: {error.strerror or error}") from error


def _replace(draft: Path, target: Path) -> None:
    for wait_s in REPLACE_WAITS_S:
        with suppress(PermissionError):
            draft.replace(target)
            break
        time.sleep(wait_s)
    else:
        draft.replace(target)
    with suppress(OSError):  # Windows cannot open a folder, and journals the rename itself
        folder = os.open(target.parent, os.O_RDONLY)
        try:
            os.fsync(folder)
        finally:
            os.close(folder)
