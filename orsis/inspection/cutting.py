"""Cutting unbroken strip into bands at fixed lines, so that nothing depends on the frames in which it came."""

from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from orsis.inspection.bands import BAND_LINES, CONTEXT_LINES
from orsis.inspection.rescaling import Rescaling
from orsis.model.image import Pixels

RESAMPLED_LINES = 256  # at a time


@dataclass(frozen=True, eq=False)
class Cut:
    """The lines from `top` to `bottom`, within `pixels`, which begin at `first_line`."""

    pixels: Pixels
    first_line: int
    top: int
    bottom: int


class _Lines:
    """The latest lines, in the arrays in which they came."""

    def __init__(self) -> None:
        self.end = 0
        self._arrays: deque[tuple[int, Pixels]] = deque()

    def append(self, pixels: Pixels) -> None:
        self._arrays.append((self.end, pixels))
        self.end += len(pixels)

    def between(self, top: int, bottom: int) -> Pixels:
        """These lines. Earlier ones are forgotten."""
        while self._arrays[0][0] + len(self._arrays[0][1]) <= top:
            self._arrays.popleft()
        parts = [pixels[max(top - first, 0) : bottom - first] for first, pixels in self._arrays if first < bottom]
        return parts[0] if len(parts) == 1 else np.concatenate(parts)


class Cutter:
    """Lines in, bands at the taught scale out."""

    def __init__(self, rescaling: Rescaling) -> None:
        self._rescaling = rescaling
        self._lines = _Lines()
        self._raw = _Lines() if rescaling else self._lines
        self._resampled = 0
        self._top = 0

    def add(self, pixels: Pixels) -> Iterator[Cut]:
        self._raw.append(pixels)
        while self._rescaling and self._raw.end - self._resampled >= RESAMPLED_LINES:
            self._resample(self._resampled + RESAMPLED_LINES)
            yield from self._whole_bands()
        yield from self._whole_bands()

    def finish(self) -> Iterator[Cut]:
        if self._rescaling and self._raw.end > self._resampled:
            self._resample(self._raw.end)
        yield from self._whole_bands()
        if self._lines.end > self._top:
            yield self._cut(self._lines.end, min(self._top, self._lines.end - BAND_LINES))

    def _whole_bands(self) -> Iterator[Cut]:
        while self._lines.end >= self._top + BAND_LINES + CONTEXT_LINES:
            yield self._cut(self._top + BAND_LINES, self._top)

    def _cut(self, bottom: int, needed: int) -> Cut:
        first = max(needed - CONTEXT_LINES, 0) // 8 * 8
        cut = Cut(self._lines.between(first, bottom + CONTEXT_LINES), first, self._top, bottom)
        self._top = bottom
        return cut

    def _resample(self, end: int) -> None:
        rows = max(round(end * self._rescaling.along) - self._lines.end, 1)
        self._lines.append(self._rescaling.pixels(self._raw.between(self._resampled, end), rows))
        self._resampled = end
