"""An image, or a folder of images, played as one strip."""

import itertools
import time
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from orsis.cameras.source import FRAME_LINES, UNREADABLE, EndOfStrip, Pace
from orsis.files.images.reading import find_images, read_pages
from orsis.model.errors import OrsisError
from orsis.model.image import Frame, Gap, Picture


class ReplaySource:
    """Files and their pages follow each other in order. One that cannot be read leaves a gap, and is in `failures`.

    Without `lines_per_s` the strip waits for its reader.
    """

    def __init__(self, path: Path, frame_lines: int = FRAME_LINES, lines_per_s: float | None = None) -> None:
        self.live = lines_per_s is not None
        self.failures: list[str] = []
        self._path, self._frame_lines, self._lines_per_s = path, frame_lines, lines_per_s
        self._next: Picture | Gap | None = None

    def open(self) -> None:
        """Read as far as the first picture, so that no coil is begun for a path that holds none."""
        pages = self._pages(find_images([self._path]))
        for unreadable, page in enumerate(pages):
            if page:
                self._pieces = self._cut(itertools.chain([None] * unreadable, [page], pages), len(page.pixels))
                return
        raise OrsisError(self.failures[0] if self.failures else f"{self._path}: holds no images")

    def start(self) -> None:
        self._pace = Pace(self._lines_per_s)

    def read(self) -> Frame | Gap | None:
        piece = self._next = self._next or next(self._pieces, None)
        if piece is None:
            raise EndOfStrip
        if not self._pace.wait_for((piece.lines or 0) if isinstance(piece, Gap) else len(piece.pixels)):
            return None
        self._next = None
        return piece if isinstance(piece, Gap) else Frame(piece, time.monotonic())

    def close(self) -> None:
        """No file stays open between pictures."""

    def _pages(self, files: list[Path]) -> Iterator[Picture | None]:
        for file in files:
            try:
                yield from read_pages(file)
            except OrsisError as error:
                self.failures.append(str(error))
                yield None

    def _cut(self, pages: Iterator[Picture | None], usual_lines: int) -> Iterator[Picture | Gap]:
        for page in pages:
            if page is None:
                yield Gap(usual_lines, UNREADABLE)
                continue
            for top in range(0, len(page.pixels), self._frame_lines):
                # A copy, so that the few lines that a queue or a defect keeps do not keep the whole image.
                yield replace(page, pixels=page.pixels[top : top + self._frame_lines].copy())
