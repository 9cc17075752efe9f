"""The strip's width from band to band. An edge that moves inwards may be lost metal or a dead end of the lamp."""

from dataclasses import dataclass

import numpy as np

from orsis.location.detection import Detection
from orsis.location.grid import BIN_PX, CELL_PX
from orsis.location.integrity.edges import MAX_WANDER, Edge
from orsis.location.integrity.strip import detection
from orsis.model.defect import DefectKind, Reason, Uninspected
from orsis.model.geometry import Box

TOLERANCE = 0.015  # of the width: more than a flutter of the strip changes its picture by
MIN_TOLERANCE_PX = 12
STEADY_PX = 4  # a width that changes less in a band has settled
RETURN_PX = 8  # an edge that moves outwards by this much is the strip's, since the end of a dead lamp stands still
WELD_REACH_LINES = 1536  # a change of width this near to a line across is that of the next coil
RETRACE_LINES = 512  # an edge moved in the band before, whose outermost lines still showed the old one
MIN_ROWS = 8  # of cells: fewer tell nothing


@dataclass
class _LostEdge:
    """Pixels from its side of the picture."""

    was: int
    now: int
    lines: int = 0  # for which it has been lost
    this_coil: bool = True


class Width:
    """Follows the edges. Distances count pixels inwards from each side, and are 0 for an edge that is out of view."""

    def __init__(self) -> None:
        self._lost: list[_LostEdge | None] = [None, None]
        self.begin_coil()

    def begin_coil(self) -> None:
        self._last: tuple[list[int], int] | None = None  # the last band's distances and width
        self._settled: tuple[list[int], int] | None = None
        self._changing = False
        self._since_weld = 2 * WELD_REACH_LINES
        for lost in filter(None, self._lost):
            lost.this_coil = False

    def follow(
        self, edges: tuple[Edge, Edge], view: Box, core: Box, weld: bool
    ) -> tuple[list[Uninspected], list[Detection]]:
        """The columns that have gone dark, and the change of width if there is one. A `weld` explains both."""
        self._since_weld = 0 if weld else self._since_weld + core.height
        top = (core.y - view.y) // CELL_PX
        rows = slice(min(top, max(len(edges[0].lit) - 8 * MIN_ROWS, 0)), top + -(-core.height // CELL_PX))
        # The outermost lines count, so that a bite out of the edge is no change of width.
        lit = np.array([edges[0].lit[rows], edges[1].lit[rows], edges[0].lit[rows] + edges[1].lit[rows]])
        if lit.shape[1] < MIN_ROWS:
            return [], []
        lit.sort()
        *distances, both = (BIN_PX * lit[:, 3]).tolist()
        width = core.width - both
        (earlier, earlier_width), self._last = self._last or (distances, width), (distances, width)
        settled, settled_width = self._settled = (
            self._settled if self._settled and all(self._settled[0]) else self._last
        )
        moves = [now - before for now, before in zip(distances, earlier, strict=True)]
        if all(distances) and all(earlier):
            tolerance = max(TOLERANCE * settled_width, MIN_TOLERANCE_PX)
            jumped = [move > tolerance and abs(other) < move / 4 for move, other in (moves, moves[::-1])]
            jumped = jumped if earlier_width - width > tolerance else [False, False]
            changing = self._changing and abs(width - earlier_width) > STEADY_PX
            changing |= abs(width - settled_width) > tolerance
        else:
            # One edge alone cannot tell a narrower strip from one that wanders, unless it moves too fast for that.
            tolerance = MAX_WANDER * view.height
            jumped, changing = [move > tolerance for move in moves], max(map(abs, moves)) > tolerance
            settled, settled_width = earlier, earlier_width

        dark = []
        for side, now in enumerate(distances):
            lost = self._follow_lost(side, earlier[side], now, jumped[side])
            if self._since_weld <= WELD_REACH_LINES and (not lost or lost.lines <= WELD_REACH_LINES):
                self._lost[side] = None if lost else self._lost[side]
            elif lost:
                lost.lines += core.height
                first_line = core.y - max(core.height, RETRACE_LINES) * jumped[side]
                dark.append(_between(side, lost.was, lost.now + CELL_PX, first_line, core))
            elif changing and width < settled_width and now > settled[side] + STEADY_PX:
                dark.append(_between(side, settled[side], now + CELL_PX, core.y, core))
        changes = []
        if changing:
            side = int(abs(distances[1] - settled[1]) > abs(distances[0] - settled[0]))
            outer, inner = sorted((settled[side], distances[side]))
            changes.append(detection(DefectKind.WIDTH_CHANGE, _between(side, outer, inner + CELL_PX, core.y, core)))
            self._settled = self._last
        self._changing = changing
        return [Uninspected(box, Reason.EDGE_LOST) for box in dark], changes

    def _follow_lost(self, side: int, before: int, now: int, jumped: bool) -> _LostEdge | None:
        """The lost edge on this side, if the strip may reach into its columns."""
        lost = self._lost[side]
        if lost and now <= lost.now - RETURN_PX:
            lost = None
        elif jumped:
            lost = _LostEdge(min(before, lost.was if lost else before), now)
        elif lost and now >= lost.now + RETURN_PX:
            if not lost.this_coil:
                return None  # a narrower coil keeps clear of the dead columns
            lost.now = now
        self._lost[side] = lost
        return lost


def _between(side: int, outer: int, inner: int, first_line: int, core: Box) -> Box:
    left, right = (core.width - inner, core.width - outer) if side else (outer, inner)
    return Box.between(max(left, 0), first_line, min(right, core.width), core.bottom)
