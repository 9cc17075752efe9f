"""The light and dark themes."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from string import Template

from PySide6.QtCore import Qt
from PySide6.QtGui import QColor, QFont, QGuiApplication, QPalette, qGray
from PySide6.QtWidgets import QApplication

from orsis.files.paths import shipped
from orsis.imaging import palette

# The first that is installed is used.
_FONT_FAMILIES = ["Segoe UI", "Inter", "Noto Sans", "Helvetica Neue", "DejaVu Sans"]
_FONT_SIZE_PX = 13


@dataclass(frozen=True)
class Theme:
    """Colours as `#rrggbb`. `text`, `muted` and the four tones can be read on every ground."""

    name: str
    window: str  # behind the cards
    panel: str  # a card
    raised: str  # a control on a card
    hover: str
    canvas: str  # behind a picture
    border: str
    text: str
    muted: str
    disabled: str
    accent: str
    accent_hover: str
    on_accent: str
    accent_ground: str  # behind what is selected
    good: str
    good_ground: str
    warning: str
    warning_ground: str
    danger: str
    danger_ground: str


DARK = Theme(
    name="dark",
    window="#11151b",
    panel="#1a2029",
    raised="#252d39",
    hover="#2f3947",
    canvas="#0b0e12",
    border="#2d3643",
    text="#e7ecf3",
    muted="#9aa7b8",
    disabled="#5c6878",
    accent="#58aaff",
    accent_hover="#7dbdff",
    on_accent="#07182b",
    accent_ground="#1b3653",
    good="#4cd3a0",
    good_ground="#14362c",
    warning="#f4bd50",
    warning_ground="#3a2f16",
    danger="#ff8078",
    danger_ground="#451d1e",
)
LIGHT = Theme(
    name="light",
    window="#edf0f4",
    panel="#ffffff",
    raised="#f2f4f8",
    hover="#e3e8ef",
    canvas="#dde2e9",
    border="#d5dbe4",
    text="#18212d",
    muted="#566375",
    disabled="#a2acba",
    accent="#0b62c4",
    accent_hover="#0a52a4",
    on_accent="#ffffff",
    accent_ground="#dfecfc",
    good="#08704d",
    good_ground="#dcf4e9",
    warning="#855600",
    warning_ground="#fdf0d0",
    danger="#b8231c",
    danger_ground="#fde5e3",
)

_current = DARK


def current() -> Theme:
    return _current


def class_colour(class_name: str, classes: Sequence[str]) -> QColor:
    """The colour of a class among `classes`: the same as in overlays and reports."""
    return QColor(palette.class_colour(class_name, classes))


def line_colour(colour: QColor) -> QColor:
    """A class's colour for a thin line on a panel, where yellow would vanish by day and indigo by night."""
    grey = qGray(colour.rgb())
    if _current is LIGHT:
        return colour.darker(135) if grey > 180 else colour
    return colour.lighter(170) if grey < 70 else colour


def theme_named(name: str) -> Theme:
    """`light`, `dark`, or for any other name the one that the desktop prefers."""
    desktop = LIGHT if QGuiApplication.styleHints().colorScheme() == Qt.ColorScheme.Light else DARK
    return {LIGHT.name: LIGHT, DARK.name: DARK}.get(name, desktop)


def apply_theme(theme: Theme) -> None:
    """Style the application. A widget that keeps colours of its own renews them in a `restyle()` method."""
    global _current
    application = QApplication.instance()
    assert isinstance(application, QApplication)
    if application.styleSheet() and theme is _current:
        return
    _current = theme
    if not application.styleSheet():
        application.setStyle("Fusion")
        font = QFont(_FONT_FAMILIES)
        font.setPixelSize(_FONT_SIZE_PX)
        application.setFont(font)
    application.setStyleSheet("")  # Qt replaces a sheet several times more slowly than it sets the first
    application.setPalette(_palette(theme))
    sheet = Template(Path(__file__).with_name("theme.qss").read_text(encoding="utf-8"))
    application.setStyleSheet(sheet.substitute(asdict(theme), icons=shipped("resources", "icons").as_posix()))
    for widget in application.allWidgets():
        if restyle := getattr(widget, "restyle", None):
            restyle()


def _palette(theme: Theme) -> QPalette:
    role = QPalette.ColorRole
    result = QPalette(QColor(theme.raised), QColor(theme.window))
    for roles, colour in (
        ((role.Base, role.ToolTipBase), theme.panel),
        ((role.AlternateBase,), theme.raised),
        ((role.WindowText, role.Text, role.ButtonText, role.ToolTipText, role.HighlightedText), theme.text),
        ((role.PlaceholderText,), theme.muted),
        ((role.Highlight,), theme.accent_ground),
        ((role.Link, role.Accent), theme.accent),
    ):
        for each in roles:
            result.setColor(each, QColor(colour))
    for each in (role.WindowText, role.Text, role.ButtonText):
        result.setColor(QPalette.ColorGroup.Disabled, each, QColor(theme.disabled))
    return result
