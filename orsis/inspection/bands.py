"""Cutting unbroken strip into bands at fixed lines, so that nothing depends on the frames in which it came."""

from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from orsis.model.geometry import Box, Scale
from orsis.model.image import Picture, Pixels

BAND_LINES = 512
MIN_BAND_LINES = 256
HALO_LINES = 64  # searched on each side of a band, so that filters and grouping see across its border
CONTEXT_LINES = 128  # kept on each side of a band: half of the largest patch


@dataclass(frozen=True, eq=False)
class Band:
    """The lines `core` of `picture`, which also holds the lines round them."""

    picture: Picture
    core: Box
    first_line: int = 0  # of `picture` on the strip

    @property
    def view(self) -> Box:
        """The lines that are searched. A short last band looks further back, for steady statistics."""
        core = self.core
        above = max(HALO_LINES, _whole_halos(BAND_LINES - core.height))
        return Box.between(0, core.y - above, core.width, core.bottom + HALO_LINES).intersection(self.picture.box)


class Cutter:
    """Lines in, bands out. The bands have their usual length once each line is stretched to `along` lines."""

    def __init__(self, bit_depth: int, scale: Scale | None, first_line: int, along: float = 1.0) -> None:
        self._bit_depth, self._scale = bit_depth, scale
        self._band_lines = max(_whole_halos(BAND_LINES / along), MIN_BAND_LINES)
        self._context_lines = max(_whole_halos(CONTEXT_LINES / along), CONTEXT_LINES)
        self.first_line = self._top = self._end = first_line
        self._frames: deque[tuple[int, Pixels]] = deque()

    def add(self, pixels: Pixels) -> Iterator[Band]:
        self._frames.append((self._end, pixels))
        self._end += len(pixels)
        while self._end >= self._top + self._band_lines + self._context_lines:
            yield self._cut(self._top + self._band_lines)

    def finish(self) -> Iterator[Band]:
        while self._end > self._top:
            yield self._cut(min(self._top + self._band_lines, self._end))

    def _cut(self, bottom: int) -> Band:
        above = self._context_lines + _whole_halos(self._top + self._band_lines - bottom)
        first, end = max(self._top - above, self.first_line), bottom + self._context_lines
        parts = [
            pixels[max(first - top, 0) : end - top] for top, pixels in self._frames if first - len(pixels) < top < end
        ]
        picture = Picture(parts[0] if len(parts) == 1 else np.concatenate(parts), self._bit_depth, self._scale)
        core = Box.between(0, self._top - first, picture.box.width, bottom - first)
        while self._frames[0][0] + len(self._frames[0][1]) <= self._top - self._context_lines:
            self._frames.popleft()
        self._top = bottom
        return Band(picture, core, first)


def _whole_halos(lines: float) -> int:
    return -int(-lines // HALO_LINES) * HALO_LINES
