"""A sortable table of any rows, which reads only those in view."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Generic, TypeVar

from PySide6.QtCore import QAbstractTableModel, QModelIndex, QPersistentModelIndex, QRectF, QSize, Qt, Signal
from PySide6.QtGui import QColor, QFontMetrics, QPainter, QPaintEvent, QPen
from PySide6.QtWidgets import (
    QAbstractItemView,
    QHeaderView,
    QStyle,
    QStyledItemDelegate,
    QStyleOptionViewItem,
    QTableView,
)

from orsis.gui import theme
from orsis.gui.widgets.parts import plain_tip, swatch

Row = TypeVar("Row")
Index = QModelIndex | QPersistentModelIndex

# Looking up a member of a Qt enum is slow, and `data` is asked for seven roles a cell.
_DISPLAY, _DECORATION, _ALIGNMENT, _FOREGROUND, _TIP = (
    int(Qt.ItemDataRole[f"{name}Role"]) for name in ("Display", "Decoration", "TextAlignment", "Foreground", "ToolTip")
)
_LEFT = Qt.AlignmentFlag.AlignVCenter | Qt.AlignmentFlag.AlignLeft
_RIGHT = Qt.AlignmentFlag.AlignVCenter | Qt.AlignmentFlag.AlignRight


@dataclass(frozen=True)
class Column(Generic[Row]):
    """One column of a `Table`. It sorts by `value`, and shows `text`, or else the value."""

    title: str
    value: Callable[[Row], Any]
    text: Callable[[Row], str] | None = None
    width_px: int | None = None  # None shares the room that is left
    numeric: bool = False
    colour: Callable[[Row], QColor | None] | None = None  # of a dot before the text
    tone: Callable[[Row], str] | None = None  # a field of the theme, or empty
    shade: Callable[[Row], QColor] | None = None  # makes the column part of a heat map
    badge: QColor | None = None  # for a class's narrow column: its title is slanted, over a bar of this colour


def _alignment(column: Column[Any]) -> Qt.AlignmentFlag:
    return Qt.AlignmentFlag.AlignCenter if column.shade else _RIGHT if column.numeric else _LEFT


class _Rows(QAbstractTableModel):
    columns: Sequence[Column[Any]] = ()
    rows: Sequence[Any] = ()

    def rowCount(self, parent: Index | None = None) -> int:
        return len(self.rows)

    def columnCount(self, parent: Index | None = None) -> int:
        return len(self.columns)

    def headerData(self, section: int, orientation: Qt.Orientation, role: int = _DISPLAY) -> Any:
        if role not in (_DISPLAY, _ALIGNMENT, _TIP) or orientation != Qt.Orientation.Horizontal:
            return None
        column = self.columns[section]
        if role == _ALIGNMENT:
            return _alignment(column)
        return plain_tip(column.title) if role == _TIP else "" if column.badge is not None else column.title

    def data(self, index: Index, role: int = _DISPLAY) -> Any:
        if role not in (_DISPLAY, _DECORATION, _ALIGNMENT, _FOREGROUND, _TIP):
            return None
        row, column = self.rows[index.row()], self.columns[index.column()]
        if role == _ALIGNMENT:
            return _alignment(column)
        if role == _DECORATION:
            return swatch(colour) if column.colour and (colour := column.colour(row)) is not None else None
        if role == _FOREGROUND:
            return QColor(getattr(theme.current(), tone)) if column.tone and (tone := column.tone(row)) else None
        text = column.text(row) if column.text else str(column.value(row))
        return text if role == _DISPLAY else plain_tip(text)


class _Shading(QStyledItemDelegate):
    def paint(self, painter: QPainter, option: QStyleOptionViewItem, index: Index) -> None:
        rows, colours = index.model(), theme.current()
        assert isinstance(rows, _Rows)
        shade = rows.columns[index.column()].shade
        assert shade
        selected = option.state & QStyle.StateFlag.State_Selected
        painter.save()
        painter.setRenderHint(QPainter.RenderHint.Antialiasing)
        painter.setPen(QPen(QColor(colours.accent), 1.5) if selected else Qt.PenStyle.NoPen)
        painter.setBrush(shade(rows.rows[index.row()]))
        painter.drawRoundedRect(QRectF(option.rect).adjusted(1.5, 1.5, -1.5, -1.5), 4, 4)
        painter.setPen(QColor(colours.text))
        painter.drawText(option.rect, Qt.AlignmentFlag.AlignCenter, rows.data(index))
        painter.restore()


def tint(tone: str, strength: float) -> QColor:
    """A shade for a heat map, from 0 to 1, on which the theme's text can still be read."""
    colour = QColor(getattr(theme.current(), tone if strength > 0 else "muted"))
    colour.setAlphaF(0.12 + 0.4 * min(strength, 1) if strength > 0 else 0.07)
    return colour


class Table(QTableView):
    chosen = Signal(object)  # the row that the user selected, or None
    opened = Signal(object)  # the row that was double-clicked

    def __init__(self, columns: Sequence[Column[Any]] = (), sortable: bool = True) -> None:
        super().__init__()
        self.placeholder = ""
        self._given: Sequence[Any] = ()
        self._quiet = False
        self._rows = _Rows(self)
        self._shading = _Shading(self)
        self.setHorizontalHeader(_SlantedHeader(self))
        self.setModel(self._rows)
        self.setShowGrid(False)
        self.setWordWrap(False)
        self.setTabKeyNavigation(False)
        self.setSelectionBehavior(QAbstractItemView.SelectionBehavior.SelectRows)
        self.setSelectionMode(QAbstractItemView.SelectionMode.SingleSelection)
        self.verticalHeader().hide()
        self.verticalHeader().setDefaultSectionSize(26)
        header = self.horizontalHeader()
        header.setHighlightSections(False)
        header.setTextElideMode(Qt.TextElideMode.ElideRight)
        header.setSortIndicator(-1, Qt.SortOrder.AscendingOrder)
        header.setSortIndicatorShown(sortable)
        header.setSectionsClickable(sortable)
        header.sortIndicatorChanged.connect(self._sort)
        self.selectionModel().selectionChanged.connect(self._announce)
        self.doubleClicked.connect(lambda index: self.opened.emit(self.rows[index.row()]))
        self.show_columns(columns)

    @property
    def rows(self) -> Sequence[Any]:
        """In the order shown."""
        return self._rows.rows

    @property
    def selected(self) -> Any:
        spans = self.selectionModel().selection().toList()
        return self.rows[spans[0].top()] if spans else None

    def show_columns(self, columns: Sequence[Column[Any]]) -> None:
        self._rows.beginResetModel()
        self._rows.columns = columns
        self._rows.endResetModel()
        header = self.horizontalHeader()
        assert isinstance(header, _SlantedHeader)
        header.slant({place: (each.title, each.badge) for place, each in enumerate(columns) if each.badge is not None})
        for place, column in enumerate(columns):
            self.setItemDelegateForColumn(place, self._shading if column.shade else self.itemDelegate())
            if column.width_px is None:
                header.setSectionResizeMode(place, QHeaderView.ResizeMode.Stretch)
            else:
                header.setSectionResizeMode(place, QHeaderView.ResizeMode.Interactive)
                header.resizeSection(place, column.width_px)

    def show_rows(self, rows: Sequence[Any], placeholder: str = "") -> None:
        """Replace the rows, in the order that the user chose. `placeholder` is shown if there are none."""
        self._given, self.placeholder = rows, placeholder
        header = self.horizontalHeader()
        if 0 <= header.sortIndicatorSection() < len(self._rows.columns):
            column = self._rows.columns[header.sortIndicatorSection()]
            rows = sorted(rows, key=column.value, reverse=header.sortIndicatorOrder() == Qt.SortOrder.DescendingOrder)
        self._rows.beginResetModel()
        self._rows.rows = rows
        self._rows.endResetModel()

    def select(self, row: Any) -> None:
        """Select a row, or with None no row, without announcing it."""
        self._quiet = True
        if row is not None and row in self.rows:
            self.setCurrentIndex(self._rows.index(self.rows.index(row), 0))
        else:
            self.selectionModel().clear()
        self._quiet = False

    def paintEvent(self, event: QPaintEvent) -> None:
        super().paintEvent(event)
        if not self.rows:
            paint_placeholder(self, self.placeholder)

    def _sort(self) -> None:
        selected = self.selected
        self.show_rows(self._given, self.placeholder)
        self.select(selected)

    def _announce(self) -> None:
        if not self._quiet:
            self.chosen.emit(self.selected)


def paint_placeholder(view: QAbstractItemView, text: str) -> None:
    with QPainter(view.viewport()) as painter:
        painter.setPen(QColor(theme.current().muted))
        flags = Qt.AlignmentFlag.AlignCenter | Qt.TextFlag.TextWordWrap
        painter.drawText(view.viewport().rect().adjusted(16, 0, -16, 0), flags, text)


_SLANT_DEGREES = 35
_LONGEST_NAME_PX = 150


class _SlantedHeader(QHeaderView):
    def __init__(self, table: QTableView) -> None:
        super().__init__(Qt.Orientation.Horizontal, table)
        self._slanted: Mapping[int, tuple[str, QColor]] = {}
        self.setMinimumSectionSize(30)

    def slant(self, titles: Mapping[int, tuple[str, QColor]]) -> None:
        self._slanted = titles
        self.updateGeometry()
        self.geometriesChanged.emit()

    def sizeHint(self) -> QSize:
        size = super().sizeHint()
        if self._slanted:
            longest = max(self.fontMetrics().horizontalAdvance(title) for title, _ in self._slanted.values())
            size.setHeight(round(min(longest, _LONGEST_NAME_PX) * math.sin(math.radians(_SLANT_DEGREES))) + 30)
        return size

    def paintEvent(self, event: QPaintEvent) -> None:
        super().paintEvent(event)
        with QPainter(self.viewport()) as painter:
            painter.setRenderHint(QPainter.RenderHint.Antialiasing)
            font = painter.font()
            font.setPixelSize(12)
            painter.setFont(font)
            painter.setPen(QColor(theme.current().muted))
            for section, (title, colour) in self._slanted.items():
                left, width = self.sectionViewportPosition(section), self.sectionSize(section)
                painter.fillRect(QRectF(left + 3, self.height() - 5, width - 6, 3), colour)
                painter.save()
                painter.translate(left + width / 2, self.height() - 11)
                painter.rotate(_SLANT_DEGREES)
                text = QFontMetrics(font).elidedText(title, Qt.TextElideMode.ElideMiddle, _LONGEST_NAME_PX)
                painter.drawText(-QFontMetrics(font).horizontalAdvance(text), 0, text)
                painter.restore()
