"""An image, or a folder of images, played as one strip."""

import itertools
import time
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from orsis.cameras.pacing import Pace
from orsis.cameras.source import FRAME_LINES, UNREADABLE, EndOfStrip
from orsis.imaging.reading import find_images, read_pages
from orsis.model.errors import OrsisError
from orsis.model.frame import Frame, Gap
from orsis.model.geometry import Scale
from orsis.model.picture import Picture


class ReplaySource:
    """Files and their pages follow each other in order. One that cannot be read leaves a gap, and is in `failures`.

    `scale` is the one given, or else that of the first picture. Without `speed_m_s` the strip waits for its reader.
    """

    def __init__(
        self, path: Path, frame_lines: int = FRAME_LINES, speed_m_s: float | None = None, scale: Scale | None = None
    ) -> None:
        self.live = speed_m_s is not None
        self.failures: list[str] = []
        self._frame_lines = frame_lines
        pages = self._pages(find_images([path]))
        unreadable = 0
        while (first := next(pages, False)) is None:
            unreadable += 1
        if not isinstance(first, Picture):
            raise OrsisError(self.failures[0] if self.failures else f"{path}: holds no images")
        self.scale = scale or first.scale
        if speed_m_s is not None and self.scale is None:
            raise OrsisError(f"{path}: does not say how large a pixel is, so a line speed needs --scale")
        self._lines_per_s = speed_m_s * 1000 / self.scale.along_mm if speed_m_s and self.scale else None
        self._pieces = self._cut(itertools.chain([None] * unreadable, [first], pages), len(first.pixels))
        self._next = next(self._pieces, None)

    def open(self) -> None:
        """The first picture was read at once, for its scale."""

    def start(self) -> None:
        self._pace = Pace(self._lines_per_s)

    def read(self) -> Frame | Gap | None:
        piece = self._next = self._next or next(self._pieces, None)
        if piece is None:
            raise EndOfStrip
        if not self._pace.wait_for(piece.lines or 0 if isinstance(piece, Gap) else len(piece.pixels)):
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
