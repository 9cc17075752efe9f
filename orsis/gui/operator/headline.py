"""The band across the top of the screen, whose colour alone tells the state of the line."""

from collections.abc import Callable

from PySide6.QtCore import QRect, QSize, Qt, Signal
from PySide6.QtGui import QColor, QFontMetrics, QKeySequence, QMouseEvent, QPainter, QPaintEvent, QShortcut
from PySide6.QtWidgets import QSizePolicy, QWidget

from orsis.gui.operator.alarm_state import Situation
from orsis.gui.operator.fonts import large, resized
from orsis.gui.widgets.parts import MARGIN_PX, STRETCH, Button, plain_tip, row
from orsis.line.ipc.messages import Status
from orsis.model.defect import Alarm, AlarmKind

# The same in both themes, and white can be read on each.
GREEN, BLUE, AMBER, RED, DARK_RED = "#0b7a4f", "#1a5fb4", "#a35200", "#d21f1f", "#8f1212"
# Green is kept for real cameras: the steel that passes meanwhile is not inspected.
_WITHOUT_CAMERAS = {
    "simulator": ("SIMULATING", "synthetic strip; no camera is in use"),
    "replay": ("REPLAYING", "stored images; no camera is in use"),
}
_DETAIL_FRACTIONS = (0.56, 0.48, 0.4)  # of the title's size: the largest at which the words fit


def alarm_words(alarm: Alarm, coil: str) -> str:
    """The running `coil` goes without saying."""
    if alarm.kind is AlarmKind.EARLIER:
        return f"{alarm.count:,} {alarm.message}"
    more = f", and {alarm.count - 1:,} more like it" if alarm.rule else f" ({alarm.count:,} times)"
    return alarm.message.replace(f" of coil {coil}", "") + (more if alarm.count > 1 else "")


class Headline(QWidget):
    opened = Signal(object)  # the Alarm that it showed when it was clicked

    def __init__(self, acknowledge: Callable[[], object]) -> None:
        super().__init__()
        self.title, self.detail, self.ground = "", "", RED
        self._alarm: Alarm | None = None
        self.button = large(Button("Acknowledge", acknowledge, tip="Space"), 22, bold=True)
        self.button.setProperty("role", "acknowledge")
        # A key that is stuck, or leant on, must not acknowledge every alarm as it comes.
        QShortcut(QKeySequence("Space"), self.button, self.button.click).setAutoRepeat(False)
        self.button.setSizePolicy(QSizePolicy.Policy.Fixed, QSizePolicy.Policy.Expanding)
        self.setLayout(row(STRETCH, self.button, margin=MARGIN_PX))
        self.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Fixed)
        large(self, 40, bold=True)

    def sizeHint(self) -> QSize:
        return QSize(600, 2 * self.font().pixelSize())

    def hasHeightForWidth(self) -> bool:
        return False

    def show_situation(self, situation: Situation, status: Status | None, dim: bool) -> None:
        """While the horn is called for, `dim` makes it flash."""
        alarms = situation.alarms
        self._alarm = alarms[0] if alarms and situation.inspecting else None
        ground = DARK_RED if situation.call and dim else RED
        if situation.ended:
            title, detail = "REPLAY ENDED", "its coil is stored under Coils; no camera is in use"
            ground = ground if alarms else BLUE
        elif not (situation.inspecting and status and status.coil):
            title, detail = "NOT INSPECTING", situation.why_not
        elif alarms:
            title = "ALARM" if situation.count == 1 else f"{situation.count:,} ALARMS"
            detail = alarm_words(alarms[0], status.coil.name)
        elif status.out_of_view:
            title, detail, ground = "PARTLY INSPECTING", status.out_of_view, AMBER
        elif status.source in _WITHOUT_CAMERAS:
            (title, detail), ground = _WITHOUT_CAMERAS[status.source], BLUE
        else:
            title, detail, ground = "INSPECTING", status.line, GREEN
        shown = (title, detail[:1].upper() + detail[1:], ground)
        if shown != (self.title, self.detail, self.ground) or self.button.isHidden() == bool(situation.call):
            self.title, self.detail, self.ground = shown
            self.setAccessibleName(f"{title}. {self.detail}")
            self.setToolTip(plain_tip(self.detail))
            self.button.setVisible(situation.call is not None)
            self.update()

    def mousePressEvent(self, event: QMouseEvent) -> None:
        if self._alarm:
            self.opened.emit(self._alarm)

    def paintEvent(self, event: QPaintEvent) -> None:
        with QPainter(self) as painter:
            painter.setRenderHint(QPainter.RenderHint.Antialiasing)
            painter.setPen(Qt.PenStyle.NoPen)
            painter.setBrush(QColor(self.ground))
            painter.drawRoundedRect(self.rect(), 8, 8)
            painter.setPen(Qt.GlobalColor.white)
            pad = self.font().pixelSize() // 2
            painter.drawText(self.rect().adjusted(pad, 0, 0, 0), Qt.AlignmentFlag.AlignVCenter, self.title)
            left = self.fontMetrics().horizontalAdvance(self.title) + 5 * pad // 2
            right = self.width() if self.button.isHidden() else self.button.x()
            room = QRect(left, 4, right - pad - left, self.height() - 8)
            flags = Qt.AlignmentFlag.AlignVCenter | Qt.TextFlag.TextWordWrap
            for share in _DETAIL_FRACTIONS:
                painter.setFont(font := resized(self.font(), share))
                if QFontMetrics(font).boundingRect(room, flags, self.detail).height() <= room.height():
                    break
            painter.drawText(room, flags, self.detail)
