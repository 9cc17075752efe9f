"""The buttons that work an `ImageView`."""

from PySide6.QtGui import QKeySequence, QShortcut
from PySide6.QtWidgets import QWidget

from orsis.gui.widgets.image_view import ZOOM_STEP, ImageView, Tool
from orsis.gui.widgets.parts import Button, Segments, row


def keyed(button: Button, key: str) -> Button:
    """The key works while the button is in view. A button's own shortcut lags, and the next key overtakes it."""
    QShortcut(QKeySequence(key), button, button.click)
    return button


class DrawingTools(Segments):
    def __init__(self, view: ImageView) -> None:
        super().__init__(
            keyed(Button(icon="pointer", tip="Select and pan (V)"), "V"),
            keyed(Button("Box", icon="box", tip="Drag a box round a defect, to teach it (B)"), "B"),
            keyed(Button("Outline", icon="outline", tip="Trace round a defect, to teach it (O)"), "O"),
        )
        self._view = view
        self.chosen.connect(lambda index: view.use_tool(list(Tool)[index]))

    def put_down(self) -> None:
        self.choose(0)
        self._view.use_tool(Tool.PAN)


class ZoomButtons(QWidget):
    def __init__(self, view: ImageView) -> None:
        super().__init__()
        closer = keyed(Button("", lambda: view.zoom_by(ZOOM_STEP), icon="zoom-in", role="flat", tip="Zoom in (+)"), "+")
        further = Button("", lambda: view.zoom_by(1 / ZOOM_STEP), icon="zoom-out", role="flat", tip="Zoom out (−)")
        self._zoom = Button("100%", lambda: view.zoom_by(1 / view.zoom), role="flat", tip="Show at full size")
        self._zoom.setFixedWidth(62)
        fit = keyed(Button("", view.fit, icon="fit", role="flat", tip="Fit the image (F)"), "F")
        self.setLayout(row(keyed(further, "-"), self._zoom, keyed(closer, "="), fit, gap=0))
        view.zoomed.connect(self._show_zoom)

    def _show_zoom(self, zoom: float) -> None:
        self._zoom.setText(f"{zoom:.0%}" if zoom >= 0.1 else f"{zoom:.1%}")
