"""One camera's inspection of one coil, in the coil's own line numbers."""

import logging
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from orsis.inspection.inspector import Inspector
from orsis.inspection.stream import StripStream
from orsis.model.defect import Alarm, Defect, Finding, Uninspected
from orsis.model.geometry import Box, Scale
from orsis.model.image import Picture

log = logging.getLogger(__name__)

FAILED = "inspection failed"


class CoilStream:
    """A `StripStream` that outlasts a change of width or depth, and a fault in inspection, by starting another.

    Of `cameras` on one side, the one with this `rank` numbers its defects so that they differ from the others'.
    """

    def __init__(self, inspector: Inspector, scale: Scale | None, rank: int = 0, cameras: int = 1) -> None:
        self._inspector, self._scale = inspector, scale
        self._rank, self._cameras = rank, cameras
        self._stream: StripStream | None = None
        self._bit_depth = 0
        self._origin = 0  # the coil's line at which the stream began
        self._ids_before = self._highest_id = 0
        self.width = 0
        self.lines = 0
        self.saw_strip = False
        self._dismissed: list[Defect] = []
        self._dismissed_count = 0

    @property
    def lines_done(self) -> int:
        return self._origin + self._stream.lines_done if self._stream else self.lines

    @property
    def strip_edges(self) -> tuple[int, int] | None:
        return self._stream.strip_edges if self._stream and self._stream.lines_done else None

    def feed(self, picture: Picture) -> list[Finding]:
        height, width = picture.pixels.shape
        findings = self.finish() if (width, picture.bit_depth) != (self.width, self._bit_depth) else []
        if self._stream is None:
            self.width, self._bit_depth = width, picture.bit_depth
            self._origin, self._ids_before = self.lines, self._highest_id
            self._stream = self._inspector.stream(width, picture.bit_depth, self._scale)
        self.lines += height
        return findings + self._guarded(lambda stream: stream.feed(picture.pixels))

    def skip(self, lines: int, reason: str) -> list[Finding]:
        self.lines += lines
        if self._stream is None:
            return [Uninspected(Box(0, self.lines - lines, self.width, lines), reason)]
        return self._guarded(lambda stream: stream.skip(lines, reason))

    def drain(self) -> list[Finding]:
        return self._guarded(StripStream.drain)

    def finish(self) -> list[Finding]:
        findings = self._guarded(StripStream.finish)
        self.saw_strip |= self._stream is not None and self._stream.saw_strip
        self._stream = None
        return findings

    def use(self, inspector: Inspector) -> None:
        self._inspector = inspector
        if self._stream:
            self._stream.use(inspector)

    def take_dismissed(self) -> tuple[int, list[Defect]]:
        """How many objects have matched the class `sound` since the last call, and the latest of them."""
        taken = self._dismissed_count, self._dismissed
        self._dismissed_count, self._dismissed = 0, []
        return taken

    def _guarded(self, step: Callable[[StripStream], list[Finding]]) -> list[Finding]:
        if self._stream is None:
            return []
        done = self.lines_done
        try:
            before = self._stream.dismissed_count
            findings = [self._on_coil(finding) for finding in step(self._stream)]
            self._dismissed_count += self._stream.dismissed_count - before
            self._dismissed += self._stream.dismissed
            self._stream.dismissed.clear()
            return findings
        except Exception:  # the strip does not stop for a fault here, so neither does its inspection
            log.exception("inspection failed after line %d of the coil", done)
            self._stream = None
            return [Uninspected(Box.between(0, min(done, self.lines - 1), self.width, self.lines), FAILED)]

    def _on_coil(self, finding: Finding) -> Finding:
        if isinstance(finding, Defect):
            x, y = finding.patch_origin
            return replace(
                finding,
                id=self._numbered(finding.id),
                outline=finding.outline.shifted(0, self._origin),
                hull=finding.hull + np.array([0, self._origin], np.int32),
                patch_origin=(x, y + self._origin),
            )
        if isinstance(finding, Alarm):
            finding = replace(finding, defect_id=self._numbered(finding.defect_id))
        return replace(finding, box=finding.box.shifted(0, self._origin))

    def _numbered(self, stream_id: int) -> int:
        own_id = self._ids_before + stream_id
        self._highest_id = max(self._highest_id, own_id)
        return (own_id - 1) * self._cameras + self._rank + 1
