"""Stitching: the pieces of one defect, followed from band to band."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import reduce

from orsis.inspection.measuring import Lines
from orsis.location.pieces import Detection, Span
from orsis.model.geometry import Box

SEGMENT_LINES = 8192
PREVIEW_BANDS = 2  # a defect that is still running is judged, for its alarm, after each of this many bands


@dataclass(eq=False)
class Identity:
    """What the segments of one defect share. It is filled in as results are reported."""

    id: int | None = None
    alarmed: bool = False


@dataclass(frozen=True, eq=False)
class Part:
    """A piece, in the strip's pixels, and the lines round it."""

    piece: Detection
    lines: Lines
    first_line: int  # of `lines`


@dataclass(frozen=True, eq=False)
class Sighting:
    """Pieces to judge as one defect."""

    parts: tuple[Part, ...]
    identity: Identity
    extent: Box  # of the whole defect so far
    continues: bool = False
    preview: bool = False  # only its alarm is wanted


@dataclass(eq=False)
class _Track:
    parts: list[Part]
    extent: Box
    identity: Identity = field(default_factory=Identity)
    ends: list[Span] = field(default_factory=list)
    bands: int = 0


class Tracks:
    """The defects that are open at the end of the latest band."""

    def __init__(self) -> None:
        self._open: list[_Track] = []

    def extend(self, parts: list[Part]) -> Iterator[Sighting]:
        """Take the next band's parts, and give the defects that have ended, their segments and their previews."""
        groups: list[tuple[list[_Track], list[Part]]] = [([track], []) for track in self._open]
        for part in parts:
            met = [group for group in groups if part.piece.above and any(_meets(track, part) for track in group[0])]
            if met:
                groups = [group for group in groups if not any(group is other for other in met)]
            groups.append(([t for group in met for t in group[0]], [*(p for group in met for p in group[1]), part]))
        self._open = []
        for tracks, new in sorted(groups, key=_corner):
            old = [part for track in tracks for part in track.parts]
            track = _joined(tracks, new)
            if old and new and _around(old + new).height > SEGMENT_LINES:
                yield Sighting(tuple(old), track.identity, track.extent, continues=True)
                track.parts = new
            if not track.ends:
                yield Sighting(tuple(track.parts), track.identity, track.extent)
                continue
            self._open.append(track)
            if track.bands % PREVIEW_BANDS == 0:
                since = new[-1].first_line - SEGMENT_LINES // 8
                recent = tuple(part for part in track.parts if part.first_line >= since)
                yield Sighting(recent, track.identity, track.extent, preview=True)


def _meets(track: _Track, part: Part) -> bool:
    span = part.piece.above
    if span is None or track.parts[0].piece.kind != part.piece.kind:
        return False
    return any(first <= span[1] and span[0] <= last for first, last in track.ends)


def _joined(tracks: list[_Track], new: list[Part]) -> _Track:
    """One track in place of those that the new parts connect. The oldest lends its identity."""
    return _Track(
        [*(part for track in tracks for part in track.parts), *new],
        reduce(Box.union, [*(track.extent for track in tracks), *(part.piece.box for part in new)]),
        max(tracks, key=lambda track: track.bands).identity if tracks else Identity(),
        [part.piece.below for part in new if part.piece.below],
        max((track.bands for track in tracks), default=0) + 1,
    )


def _around(parts: list[Part]) -> Box:
    return reduce(Box.union, (part.piece.box for part in parts))


def _corner(group: tuple[list[_Track], list[Part]]) -> tuple[int, int]:
    box = group[0][0].extent if group[0] else group[1][0].piece.box
    return box.y, box.x
