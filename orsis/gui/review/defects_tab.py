"""The gallery of the defects that are in view on the map, beside the one that is selected."""

from collections.abc import Callable, Mapping
from functools import partial

import numpy as np
from PySide6.QtCore import QTimer

from orsis.gui.review.detail import Detail
from orsis.gui.review.map_view import MapView
from orsis.gui.review.open_coil import OpenCoil
from orsis.gui.widgets.fields import Chooser
from orsis.gui.widgets.gallery import Gallery, Subject, Tile
from orsis.gui.widgets.page import Page
from orsis.gui.widgets.parts import GAP_PX, Button, ElidedLabel, column, row
from orsis.model.errors import OrsisError
from orsis.model.wording import counted
from orsis.records.analysis.defect_table import DefectFilter, DefectTable, Floats, Indices
from orsis.records.db.archive import Archive
from orsis.records.report import wording
from orsis.records.types import Coil

PAGE = 300
_SETTLE_MS = 200  # the gallery waits for the map to come to rest
_ORDERS: Mapping[str, Callable[[DefectTable], Floats]] = {
    "By position": lambda table: table.start,
    "Alarms first": lambda table: np.where(table.alarm, 0.0, 1.0),
    "Largest first": lambda table: -table.area,
    "Least sure first": lambda table: table.confidence,
}


def _subject(archive: Archive, coil: Coil, number: int) -> Subject:
    defect = archive.defect(coil, number)
    if defect.picture is None:
        raise OrsisError("no picture is kept")
    return defect.picture, defect.outline_in_picture


class DefectsTab(Page):
    def __init__(self, coil: OpenCoil, map_view: MapView) -> None:
        super().__init__()
        self._coil, self._map = coil, map_view
        self._table: DefectTable | None = None
        self._rows: Indices = np.empty(0, np.int64)
        self._page, self._following = 0, False
        self.gallery, self.detail = Gallery(coil.desk.tasks, 86, many=True), Detail(coil)
        self.caption, self.order = ElidedLabel(role="muted"), Chooser("Order")
        self.order.addItems(list(_ORDERS))
        self._back = Button("", lambda: self._turn(-1), icon="back", role="flat", tip="Previous page")
        self._forward = Button("", lambda: self._turn(1), icon="forward", role="flat", tip="Next page")
        bar = row(4, self.caption, self._back, self._forward, self.order, gap=2, grow=self.caption)
        left = column(bar, self.gallery, gap=2, grow=self.gallery)
        layout = row(left, self.detail)
        layout.setStretch(0, 1)
        layout.setStretch(1, 1)
        layout.setContentsMargins(0, GAP_PX, 0, 0)
        self.setLayout(layout)

        self._settling = QTimer(self, singleShot=True, interval=_SETTLE_MS)
        self._settling.timeout.connect(self.outdate)
        self._seen: object = None  # the map's view when the gallery last followed it
        map_view.moved.connect(self._map_moved)
        self.order.currentIndexChanged.connect(self._start_over)
        self.gallery.selection_changed.connect(self._chosen)
        self.gallery.opened.connect(self._show_on_map)
        coil.replaced.connect(self._forget)
        coil.filtered.connect(self.outdate)
        coil.selected.connect(self._follow_selection)

    def refresh(self) -> None:
        if not self._coil.is_open:
            return
        self._settling.stop()
        in_view = DefectFilter(along=self._map.along, across=self._map.across, with_sound=True)
        self._table = table = self._coil.shown.where(in_view) if self._map.zoomed else self._coil.shown
        self._rows = np.argsort(_ORDERS[self.order.currentText()](table), kind="stable")
        self._turn(0)
        self._follow_selection(turn=False)

    def _forget(self) -> None:
        self._table, self._page = None, 0
        self._show([])
        self.gallery.forget_pictures()

    def _map_moved(self) -> None:
        if (view := (self._map.along, self._map.across)) != self._seen:
            self._seen, self._page = view, 0
            self._settling.start()

    def _start_over(self) -> None:
        self._page = 0
        self.outdate()

    def _turn(self, pages: int) -> None:
        assert self._table is not None
        count = len(self._rows)
        self._page = max(min(self._page + pages, (count - 1) // PAGE), 0)
        first = self._page * PAGE
        self._show([self._tile(self._table, row) for row in self._rows[first : first + PAGE].tolist()])
        part = (
            f"{first + 1:,} to {min(first + PAGE, count):,} of {count:,}" if count > PAGE else counted(count, "defect")
        )
        self.caption.setText(part + (" in view" if self._map.zoomed else ""))
        for button, possible in ((self._back, first > 0), (self._forward, first + PAGE < count)):
            button.setVisible(count > PAGE)
            button.setEnabled(possible)

    def _show(self, tiles: list[Tile]) -> None:
        self._following = True
        self.gallery.show_tiles(tiles, "No defect here passes the filter." if self._coil.counts else "No defects.")
        self._following = False

    def _tile(self, table: DefectTable, row: int) -> Tile:
        coil_map, number, name = self._coil.map, int(table.number[row]), table.classes[table.class_index[row]]
        place = f"{wording.along(coil_map, table.start[row])} {coil_map.along_unit}"
        tone = (
            "good" if table.reviewed[row] else "danger" if table.alarm[row] else "warning" * bool(table.near_tie[row])
        )
        subject = partial(_subject, self._coil.archive, coil_map.coil, number)
        tip = f"Number {number}, {table.sides[table.side[row]]}"
        # The coil is part of the key, as a picture may arrive after another coil has been opened.
        key = (coil_map.coil.key, number)
        return Tile(key, subject, name, place + " ✓" * bool(table.reviewed[row]), self._coil.colours[name], tone, tip)

    def _chosen(self) -> None:
        if not self._following:
            self._coil.select([number for _, number in self.gallery.selected_keys])

    def _follow_selection(self, turn: bool = True) -> None:
        """Turn to a defect that was picked on the map."""
        numbers = list(self._coil.numbers)
        if turn and self._stale and self.isVisible():
            self.catch_up()
        if self._table is None or numbers == [number for _, number in self.gallery.selected_keys]:
            return
        places = np.flatnonzero(self._table.number[self._rows] == numbers[0]).tolist() if len(numbers) == 1 else []
        if places and turn:
            self._turn(places[0] // PAGE - self._page)
        self._following = True
        if len(numbers) <= 1:
            self.gallery.clearSelection()
        if places:
            self.gallery.select((self._coil.map.coil.key, numbers[0]))
        self._following = False

    def _show_on_map(self, key: tuple[str, int]) -> None:
        table = self._coil.shown
        for place in np.flatnonzero(table.number == key[1]):
            self._coil.look_asked.emit(table.start[place], table.end[place])
