"""Tables on standard output; warnings and progress on standard error. Users' text is never markup."""

import sys
import time
import unicodedata
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager

from orsis.model.progress import Progress, no_progress

BAR_AFTER_S = 0.5
"""Shorter work needs no bar, and is spared the loading of Rich."""


def echo(text: str = "") -> None:
    print(_plain(text), flush=True)


def warn(text: str) -> None:
    print(_plain(f"orsis: {text}"), file=sys.stderr, flush=True)


def percent(fraction: float | None, decimals: int = 0) -> str | None:
    """A table's cell."""
    return None if fraction is None else f"{fraction:.{decimals}%}"


def print_table(header: Sequence[str], rows: Iterable[Sequence[object]], indent: str = "") -> None:
    """Columns of numbers align to the right. None is a dash."""
    cells = [[_plain("-" if cell is None else str(cell)) for cell in row] for row in (header, *rows)]
    columns = list(zip(*cells, strict=True))
    widths = [max(map(_width, column)) for column in columns]
    numeric = [all(not cell.strip("0123456789.,%-+ ") for cell in column[1:]) for column in columns]
    for row in cells:
        padded = (
            " " * (width - _width(cell)) + cell if right else cell + " " * (width - _width(cell))
            for cell, width, right in zip(row, widths, numeric, strict=True)
        )
        echo((indent + "  ".join(padded)).rstrip())


@contextmanager
def progress_bar(title: str) -> Iterator[Progress]:
    """A `Progress` that draws a bar on a terminal once the work proves long, and clears it afterwards."""
    if not (sys.stderr and sys.stderr.isatty()):
        yield no_progress
        return
    started, show = time.monotonic(), None
    with ExitStack() as stack:

        def report(done: int, total: int) -> None:
            nonlocal show
            if show is None and time.monotonic() - started > BAR_AFTER_S:
                show = stack.enter_context(_bar(title))
            if show:
                show(done, total)

        yield report


@contextmanager
def _bar(title: str) -> Iterator[Progress]:
    from rich import console, progress

    with progress.Progress(
        progress.TextColumn("{task.description}", markup=False),
        progress.BarColumn(),
        progress.TaskProgressColumn(),
        progress.TimeRemainingColumn(),
        console=console.Console(stderr=True, soft_wrap=True, highlight=False),
        transient=True,
        redirect_stdout=sys.stdout.isatty(),  # results piped elsewhere must not come to the terminal instead
    ) as bar:
        task = bar.add_task(title)
        yield lambda done, total: bar.update(task, completed=done, total=total)


def _plain(text: str) -> str:
    """Without control characters, by which a file's name could steer the terminal."""
    if text.isprintable():
        return text
    return "".join(repr(letter)[1:-1] if unicodedata.category(letter) == "Cc" else letter for letter in text)


def _width(text: str) -> int:
    return sum(1 + (unicodedata.east_asian_width(c) in "WF") for c in text if not unicodedata.combining(c))
