"""The strip, the maps and the latest defects of a line that answers."""

from collections.abc import Sequence

from PySide6.QtCore import Signal
from PySide6.QtGui import QColor
from PySide6.QtWidgets import QWidget

from orsis.gui import theme
from orsis.gui.operator.fonts import large
from orsis.gui.operator.latest import LatestDefects
from orsis.gui.operator.running_coil import RunningCoil
from orsis.gui.operator.strip_view import ScrollingStrip
from orsis.gui.review.map_view import MapView
from orsis.gui.tasks import Tasks
from orsis.gui.widgets.parts import GAP_PX, MARGIN_PX, ElidedLabel, card, column, row
from orsis.line.ipc.messages import Status
from orsis.line.ipc.watch import LineSnapshot
from orsis.model.wording import counted


class LivePage(QWidget):
    picked = Signal(object)  # a CoilDefect

    def __init__(self, tasks: Tasks) -> None:
        super().__init__()
        self.coil = RunningCoil()
        self._classes: Sequence[str] = ()
        self._colours: dict[str, QColor] = {}
        self._omitted = 0
        self.strip, self.latest = ScrollingStrip(self.colour), LatestDefects(tasks, self.colour)
        self.map = large(MapView(zoomable=False), 15)
        self.map_note = large(ElidedLabel(tone="warning"), 13)
        self.map_note.hide()
        maps = card(self.map, self.map_note, gap=2, margin=MARGIN_PX - 2, grow=self.map)
        middle = column(maps, card(self.latest, margin=4), grow=maps)
        layout = row(card(self.strip, margin=GAP_PX), middle)
        layout.setStretch(0, 43)
        layout.setStretch(1, 57)
        self.setLayout(layout)
        self.strip.picked.connect(self.picked)
        self.map.picked.connect(self._pick_on_map)
        self.latest.pressed.connect(lambda index: self.picked.emit(self.latest.tiles[index.row()].key))

    def colour(self, class_name: str) -> QColor:
        if class_name not in self._colours:
            self._colours[class_name] = theme.class_colour(class_name, self._classes)
        return self._colours[class_name]

    def follow(self, view: LineSnapshot, status: Status) -> None:
        """Take in what is new. This goes on while another workspace is in view."""
        if status.knowledge.classes != self._classes:
            self._classes, self._colours = status.knowledge.classes, {}
        if view.fresh:
            self.strip.clear()
            self.latest.clear()
        if view.fresh or (status.coil and status.coil.key != self.coil.key):
            self.coil, self._omitted = RunningCoil(status.coil.key if status.coil else ""), 0
            self.map.show_chart(None)
        self._omitted += view.omitted
        self.coil.add(view.defects, view.uninspected)
        self.strip.follow(view, status)
        self.latest.follow(view)

    def refresh(self, status: Status) -> None:
        """Redraw what need not keep pace with the strip. After a stop, the maps keep the last coil."""
        self.latest.fit_height(self.height())
        if not self.strip.frozen:
            self.latest.refresh()
        if status.coil:
            sides = [camera.side for camera in status.cameras]
            self.map.show_chart(self.coil.chart(status.coil, sides, self.colour))
        self.map_note.setText(f"The maps lack {counted(self._omitted, 'earlier finding')}: see them under Coils.")
        self.map_note.setVisible(bool(self._omitted))

    def _pick_on_map(self, number: int) -> None:
        if defect := self.coil.defects.get(number):
            self.picked.emit(defect)
