"""The small parts that every view is built from. Their looks are in `theme.qss`, chosen by `role` and `tone`."""

import html
from collections.abc import Callable, Mapping, Sequence
from functools import cache

from PySide6.QtCore import QSize, Qt, QTimer, Signal
from PySide6.QtGui import QColor, QIcon, QKeySequence, QPainter, QPaintEvent, QPixmap, QShortcut, QShowEvent
from PySide6.QtWidgets import (
    QBoxLayout,
    QButtonGroup,
    QFrame,
    QHBoxLayout,
    QLabel,
    QLayout,
    QProgressBar,
    QPushButton,
    QScrollArea,
    QSizePolicy,
    QVBoxLayout,
    QWidget,
)

from orsis.gui import theme
from orsis.gui.icons import icon
from orsis.gui.tasks import Task, Tasks

GAP_PX = 8
MARGIN_PX = 12

STRETCH = None
"""In a `row` or `column`: space that grows."""

Part = QWidget | QLayout | int | None


def row(*parts: Part, gap: int = GAP_PX, margin: int = 0, grow: Part = None) -> QBoxLayout:
    """Widgets, layouts and spaces in pixels, side by side. The part `grow` takes the room that is left."""
    return _filled(QHBoxLayout(), parts, gap, margin, grow)


def column(*parts: Part, gap: int = GAP_PX, margin: int = 0, grow: Part = None) -> QBoxLayout:
    return _filled(QVBoxLayout(), parts, gap, margin, grow)


def _filled(layout: QBoxLayout, parts: Sequence[Part], gap: int, margin: int, grow: Part) -> QBoxLayout:
    layout.setSpacing(gap)
    layout.setContentsMargins(margin, margin, margin, margin)
    for part in parts:
        if part is STRETCH:
            layout.addStretch(1)
        elif isinstance(part, int):
            layout.addSpacing(part)
        elif isinstance(part, QLayout):
            layout.addLayout(part, int(part is grow))
        else:
            layout.addWidget(part, int(part is grow))
    return layout


def holding(layout: QLayout, role: str = "") -> QFrame:
    """A widget round a layout."""
    frame = QFrame()
    frame.setProperty("role", role)
    frame.setLayout(layout)
    return frame


def card(*parts: Part, gap: int = GAP_PX, margin: int = MARGIN_PX, grow: Part = None) -> QFrame:
    """A column on a panel."""
    return holding(column(*parts, gap=gap, margin=margin, grow=grow), "card")


def divider() -> QFrame:
    """A short upright line between groups in a row."""
    line = QFrame()
    line.setProperty("role", "rule")
    line.setFixedSize(1, 20)
    return line


def set_tone(widget: QWidget, tone: str) -> None:
    """Colour a label, pill or banner: `accent`, `good`, `warning`, `danger`, or empty."""
    if widget.property("tone") != tone:
        widget.setProperty("tone", tone)
        widget.style().unpolish(widget)
        widget.style().polish(widget)


def plain_tip(text: str) -> str:
    """A tool tip in which a user's text stays text."""
    return f"<p style='white-space:pre'>{html.escape(text)}</p>" if text else ""


def literal(text: str) -> str:
    """For a button, tab or menu, where `&` would mark a shortcut."""
    return text.replace("&", "&&")


def swatch(colour: QColor) -> QIcon:
    """A dot in a class's colour."""
    return _swatch(colour.name())


@cache
def _swatch(name: str) -> QIcon:
    colour = QColor(name)
    pixmap = QPixmap(48, 48)
    pixmap.fill(Qt.GlobalColor.transparent)
    with QPainter(pixmap) as painter:
        painter.setRenderHint(QPainter.RenderHint.Antialiasing)
        painter.setPen(colour.darker(130))
        painter.setBrush(colour)
        painter.drawEllipse(9, 9, 30, 30)
    result = QIcon(pixmap)
    result.addPixmap(pixmap, QIcon.Mode.Selected)
    return result


class Label(QLabel):
    """Plain text. `role` is `title`, `heading`, `figure`, `muted`, `caption`, `pill` or empty."""

    def __init__(self, text: str = "", role: str = "", tone: str = "", wrap: bool = False) -> None:
        super().__init__()
        self.setTextFormat(Qt.TextFormat.PlainText)
        self.setText(text)
        self.setProperty("role", role)
        self.setProperty("tone", tone)
        self.setWordWrap(wrap)
        if role == "pill":
            self.setSizePolicy(QSizePolicy.Policy.Fixed, QSizePolicy.Policy.Fixed)


class ElidedLabel(Label):
    """One line that is cut short where there is no room, so that a long name never widens the window."""

    def minimumSizeHint(self) -> QSize:
        return QSize(0, super().minimumSizeHint().height())

    def paintEvent(self, event: QPaintEvent) -> None:
        area = self.contentsRect()
        text = self.fontMetrics().elidedText(self.text(), Qt.TextElideMode.ElideRight, area.width() + 1)
        with QPainter(self) as painter:
            painter.drawText(area, self.alignment(), text)


class Glyph(QLabel):
    """An icon by itself. `colour` names a field of the theme."""

    def __init__(self, name: str, size_px: int = 18, colour: str = "muted") -> None:
        super().__init__()
        self.setFixedSize(size_px, size_px)
        self.show_icon(name, colour)

    def show_icon(self, name: str, colour: str) -> None:
        self._name, self._colour = name, colour
        self.restyle()

    def restyle(self) -> None:
        drawn = icon(self._name, getattr(theme.current(), self._colour))
        self.setPixmap(drawn.pixmap(self.size(), self.devicePixelRatioF()))


class Button(QPushButton):
    """`role` is `primary`, `danger`, `flat` or empty. A button without text needs a `tip`, which also names it."""

    def __init__(
        self,
        text: str = "",
        clicked: Callable[[], object] | None = None,
        *,
        icon: str = "",
        role: str = "",
        tip: str = "",
    ) -> None:
        super().__init__(literal(f" {text}" if icon and text else text))  # Qt leaves too little room beside an icon
        self.setProperty("role", role)
        self.setToolTip(plain_tip(tip))
        self.setAccessibleName(text or tip)
        self.setAutoDefault(False)
        self.setFocusPolicy(Qt.FocusPolicy.TabFocus)
        self.setIconSize(QSize(18, 18))
        self.show_icon(icon)
        if clicked:
            self.clicked.connect(lambda: clicked())

    def show_icon(self, name: str) -> None:
        self._icon_name = name
        self.restyle()

    def restyle(self) -> None:
        if self._icon_name:
            colours = theme.current()
            colour = {"primary": colours.on_accent, "danger": colours.danger}.get(self.property("role"))
            self.setIcon(icon(self._icon_name, colour))


def add_keys(widget: QWidget, actions: Mapping[str, Callable[[], object]]) -> None:
    """Keys that work while the focus is within `widget`. One that is held down acts once."""
    for key, act in actions.items():
        shortcut = QShortcut(QKeySequence(key), widget, act, context=Qt.ShortcutContext.WidgetWithChildrenShortcut)
        shortcut.setAutoRepeat(False)


class Segments(QFrame):
    """A row of buttons of which one is chosen."""

    chosen = Signal(int)

    def __init__(self, *buttons: Button) -> None:
        super().__init__()
        self.setProperty("role", "segments")
        self.buttons = buttons
        self._group = QButtonGroup(self)
        for index, button in enumerate(buttons):
            button.setProperty("role", "segment")
            button.setCheckable(True)
            self._group.addButton(button, index)
        self._group.idClicked.connect(self.chosen)
        self.setLayout(row(*buttons, gap=1, margin=1))
        self.setSizePolicy(QSizePolicy.Policy.Fixed, QSizePolicy.Policy.Fixed)
        self.choose(0)

    @property
    def index(self) -> int:
        return self._group.checkedId()

    def choose(self, index: int | None) -> None:
        """Show a choice, or none, without announcing it."""
        self._group.setExclusive(False)
        for position, button in enumerate(self.buttons):
            button.setChecked(position == index)
        self._group.setExclusive(True)


class Banner(QFrame):
    """A notice across a view, with buttons if wanted. It is hidden while it has nothing to say."""

    def __init__(self, *buttons: Button) -> None:
        super().__init__()
        self.setProperty("role", "banner")
        self._glyph = Glyph("info")
        self.label = Label(wrap=True)
        layout = row(self._glyph, self.label, *buttons, grow=self.label)
        layout.setContentsMargins(MARGIN_PX, 6, GAP_PX, 6)
        self.setLayout(layout)
        self.hide()

    def say(self, text: str, tone: str = "accent") -> None:
        self.label.setText(text)
        self._glyph.show_icon({"accent": "info", "good": "check"}.get(tone, "warning"), tone)
        set_tone(self, tone)
        self.setVisible(bool(text))


class EmptyState(QWidget):
    """What a view shows before it has content: what it is for, and how to begin."""

    def __init__(self, icon: str, title: str, text: str = "", *buttons: Button) -> None:
        super().__init__()
        self.title, self.text = Label(title, "heading"), Label(text, "muted", wrap=True)
        for label in (self.title, self.text):
            label.setAlignment(Qt.AlignmentFlag.AlignCenter)
        glyph = row(STRETCH, Glyph(icon, 40, "disabled"), STRETCH)
        actions = row(STRETCH, *buttons, STRETCH)
        self.setLayout(column(STRETCH, glyph, self.title, self.text, 6, actions, STRETCH, margin=2 * MARGIN_PX))


def scrolling(layout: QLayout) -> QScrollArea:
    """A column that scrolls when it is too tall."""
    area = QScrollArea(widgetResizable=True)
    area.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
    area.setFocusPolicy(Qt.FocusPolicy.NoFocus)
    area.setWidget(holding(layout))
    return area


class Page(QWidget):
    """A view that refreshes only while it is visible.

    Connect whatever it depends on to `outdate`. Changes that come together cost one `refresh`.
    """

    _stale = True

    def refresh(self) -> None:
        raise NotImplementedError

    def outdate(self) -> None:
        self._stale = True
        if self.isVisible():
            # Not at 0, which Qt would run before it looks at input again, in one stall with the change itself.
            QTimer.singleShot(1, self, self.catch_up)

    def catch_up(self) -> None:
        if self._stale:
            self._stale = False
            self.refresh()

    def restyle(self) -> None:
        self.outdate()

    def showEvent(self, event: QShowEvent) -> None:
        self.catch_up()


# Work that ends sooner would only flicker.
_SHOWN_AFTER_MS = 250


class Activity(QWidget):
    """The title and progress of the newest task, and Cancel."""

    def __init__(self, tasks: Tasks) -> None:
        super().__init__()
        self._tasks = tasks
        self._task: Task | None = None
        self.title = Label(role="muted")
        self.bar = QProgressBar(textVisible=False)
        self.bar.setFixedWidth(140)
        self.cancel = Button("Cancel", self._cancel, role="flat")
        self.setLayout(row(self.title, self.bar, self.cancel))
        self._delay = QTimer(self, singleShot=True, interval=_SHOWN_AFTER_MS)
        self._delay.timeout.connect(self.show)
        tasks.changed.connect(self._refresh)
        self.hide()

    def _refresh(self) -> None:
        shown = self._tasks.shown
        self._task = shown[-1] if shown else None
        if self._task is None:
            self._delay.stop()
            self.hide()
            return
        done, total = self._task.steps
        self.title.setText(self._task.title + (f" (and {len(shown) - 1} more)" if len(shown) > 1 else ""))
        self.bar.setRange(0, 1000 if total else 0)
        self.bar.setValue(1000 * done // max(total, 1))
        self.cancel.setVisible(self._task.cancellable)
        if self.isHidden() and not self._delay.isActive():
            self._delay.start()

    def _cancel(self) -> None:
        if self._task:
            self._tasks.stop(self._task)
