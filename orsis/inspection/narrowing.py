"""Telling a strip's edge from a part of the lamp or the sensor that has gone dark, which looks the same in one band."""

from orsis.inspection.bands import BAND_LINES, Band
from orsis.location.edges import MAX_WANDER
from orsis.model.defect import Reason, Uninspected
from orsis.model.geometry import Box

MAX_MOVE_PX = 2 * round(MAX_WANDER * BAND_LINES)  # of an edge from one band to the next


class Edges:
    """The strip's edges. One that jumps inwards stays where it was, and what lies between is uninspected."""

    def __init__(self) -> None:
        self.columns: tuple[int, int] | None = None

    def follow(self, band: Band) -> list[Uninspected]:
        if not band.seen:
            return []
        left, right = band.lines.edges(Box(0, band.core.bottom - 1, 1, 1))
        known_left, known_right = self.columns or (left, right)
        lost = []
        if left > known_left + MAX_MOVE_PX:
            lost.append(Box.between(known_left, band.core.y, left, band.core.bottom))
            left = known_left
        if right < known_right - MAX_MOVE_PX:
            lost.append(Box.between(right, band.core.y, known_right, band.core.bottom))
            right = known_right
        self.columns = left, right
        return [Uninspected(box, Reason.BLACK) for box in lost]
