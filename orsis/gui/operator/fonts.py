"""Fonts that grow with the window, so that a larger screen can be read from further away."""

from typing import TypeVar

from PySide6.QtCore import QSize
from PySide6.QtGui import QFont
from PySide6.QtWidgets import QWidget

Widget = TypeVar("Widget", bound=QWidget)

_DESIGNED_FOR = QSize(1280, 680)
_ZOOM_RANGE = (0.7, 3.0)


def large(widget: Widget, size_px: int, bold: bool = False) -> Widget:
    """`size_px` holds on a screen of 1366 by 768."""
    widget.setProperty("designed_px", size_px)
    font = widget.font()
    font.setPixelSize(size_px)
    font.setWeight(QFont.Weight.DemiBold if bold else QFont.Weight.Normal)
    widget.setFont(font)
    return widget


def scale_fonts(screen: QWidget) -> float:
    """Scale all that is `large` on `screen` to its size, and return the factor."""
    zoom = min(screen.width() / _DESIGNED_FOR.width(), screen.height() / _DESIGNED_FOR.height())
    zoom = min(max(round(zoom, 1), _ZOOM_RANGE[0]), _ZOOM_RANGE[1])
    for widget in screen.findChildren(QWidget):
        if designed_px := widget.property("designed_px"):
            font = widget.font()
            font.setPixelSize(round(designed_px * zoom))
            widget.setFont(font)
    return zoom


def resized(font: QFont, share: float, bold: bool = False) -> QFont:
    other = QFont(font)
    other.setPixelSize(max(round(font.pixelSize() * share), 1))
    other.setWeight(QFont.Weight.DemiBold if bold else QFont.Weight.Normal)
    return other
