"""What has been found on the coil that is passing, gathered for its maps."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from PySide6.QtGui import QColor

from orsis.gui.review.chart import Chart, Gap, round_step
from orsis.line.ipc.messages import CoilStatus, LiveDefect, LiveGap
from orsis.records.defect_table import KINDS, DefectTable
from orsis.records.types import SIDES

MAX_DEFECTS = 40_000
"""Past this, defects that lie hidden under others on the map are forgotten. The database has them all."""

_THINNED_CELLS = (300, 40)  # a side; together well under `MAX_DEFECTS`
_SHORTEST_MAP_M = 10.0
_ROOM_AHEAD = 1.05
_USUAL_WIDTH_MM = 1000.0  # until the strip's edges have been seen


class RunningCoil:
    def __init__(self, key: str = "") -> None:
        self.key = key
        self.defects: dict[int, LiveDefect] = {}  # by serial, which is also their number on the map
        self._gaps: list[Gap] = []
        self._last_gaps: dict[tuple[str, str], int] = {}
        self._classes: dict[str, int] = {}
        self._waiting: list[LiveDefect] = []
        self._table = self._tabled([])

    def add(self, defects: Sequence[LiveDefect], gaps: Sequence[LiveGap]) -> None:
        """Those of other coils are passed over."""
        ours = [defect for defect in defects if defect.coil == self.key]
        self.defects.update((defect.serial, defect) for defect in ours)
        self._waiting += ours
        if len(self.defects) > MAX_DEFECTS:
            self._thin()
        for gap in (gap.length for gap in gaps if gap.length.coil == self.key):
            place = self._last_gaps.get((gap.camera, gap.reason))
            if place is not None and self._gaps[place].start <= gap.start <= self._gaps[place].end:
                self._gaps[place] = self._gaps[place]._replace(end=max(gap.end, self._gaps[place].end))
            else:
                self._last_gaps[gap.camera, gap.reason] = len(self._gaps)
                self._gaps.append(Gap(gap.side, gap.start, gap.end, gap.reason))

    def find(self, side: str | None, defect_id: int | None) -> LiveDefect | None:
        return next((one for one in self.defects.values() if (one.side, one.id) == (side, defect_id)), None)

    def chart(self, coil: CoilStatus, sides: Sequence[str], colour: Callable[[str], QColor]) -> Chart:
        """`sides` are those that have a camera."""
        table = self._caught_up()
        length = round_step(max(coil.position_m * _ROOM_AHEAD, _SHORTEST_MAP_M))
        width = max(coil.strip_width_mm, float(table.strip_width.max(initial=0))) or _USUAL_WIDTH_MM
        colours, sides = [colour(name) for name in table.classes], [side for side in SIDES if side in sides]
        return Chart(
            table, colours, [*self._gaps], length, width, reached=coil.position_m, sides=sides, welds=coil.welds_m
        )

    def _caught_up(self) -> DefectTable:
        if self._waiting:
            old, new = self._table, self._tabled(self._waiting)
            columns = {name: cells for name, cells in vars(new).items() if isinstance(cells, np.ndarray)}
            joined: dict[str, Any] = {
                name: np.concatenate([getattr(old, name), cells]) for name, cells in columns.items()
            }
            self._table, self._waiting = replace(new, **joined).in_order(), []
        return self._table

    def _thin(self) -> None:
        table = self._caught_up()
        whole = ((0, float(table.end.max())), (0, float(table.centre.max())))
        sides = (table.take(table.on_sides([side])) for side in SIDES)
        kept = np.concatenate([side.number[side.visible(*whole, _THINNED_CELLS)] for side in sides])
        self._table = table.take(np.isin(table.number, kept))
        self.defects = {serial: self.defects[serial] for serial in sorted(kept.tolist())}

    def _tabled(self, defects: Sequence[LiveDefect]) -> DefectTable:
        def column(cell: Callable[[LiveDefect], object], kind: type = float) -> np.ndarray:
            return np.array([cell(defect) for defect in defects], kind)

        class_index = column(lambda one: self._classes.setdefault(one.class_name, len(self._classes)), int)
        return DefectTable(
            classes=tuple(self._classes),
            sides=SIDES,
            number=column(lambda one: one.serial, int),
            defect_id=column(lambda one: one.id, int),
            side=column(lambda one: SIDES.index(one.side), int),
            kind=column(lambda one: KINDS.index(one.kind), int),
            class_index=class_index,
            confidence=column(lambda one: one.confidence),
            near_tie=np.zeros(len(defects), bool),
            reviewed=np.zeros(len(defects), bool),
            alarm=column(lambda one: bool(one.alarm), bool),
            start=column(lambda one: one.place.start_m),
            end=column(lambda one: one.place.start_m + one.place.length_mm / 1000),
            across=column(lambda one: one.place.across_mm),
            width=column(lambda one: one.place.width_mm),
            length=column(lambda one: one.place.length_mm),
            area=column(lambda one: one.place.area_mm2),
            strip_width=column(lambda one: one.place.strip_width_mm),
            length_per_along=1000.0,
            kinds=KINDS,
        )
