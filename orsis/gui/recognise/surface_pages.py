"""The surface in detail: iso-intensity contours (the paper's Figure 9) and fractal dimension."""

import math
from typing import TYPE_CHECKING

import cv2
import numpy as np
import pyqtgraph as pg
from PySide6.QtWidgets import QSpinBox

from orsis.gui import dialogs, theme
from orsis.gui.context import AppContext
from orsis.gui.recognise.decision_pages import DefectPage
from orsis.gui.recognise.session import ImageSession
from orsis.gui.widgets.fields import Chooser
from orsis.gui.widgets.gallery import close_up
from orsis.gui.widgets.image_view import ImageView
from orsis.gui.widgets.parts import STRETCH, Label, row
from orsis.gui.widgets.plot import ColourScale, Plot, in_colour
from orsis.gui.widgets.raster import Raster, Wash, shrunk
from orsis.model.defect import Defect
from orsis.model.errors import OrsisError
from orsis.model.geometry import Outline
from orsis.model.image import Picture, Pixels
from orsis.model.progress import Progress

if TYPE_CHECKING:
    from orsis.fractal import Estimate

_DRAWN_PX = 720
# Smoothing by this share of the picture's side keeps the grain of the steel from breaking up the lines.
_SMOOTHING = 0.012
_MIN_SMOOTHING_PX = 1.2
_CLIPPED_PERCENT = 0.5
_FADE_PX = 48
# The surfaces of the MCV paper are 100 pixels a side, and take under a second.
_FRACTAL_SIDE_PX = 100
_METHODS = {
    "tree": "Tree cover",
    "mcv": "MCV cover",
    "fcm": "Fuzzy C-Means cover",
    "box": "Box counting",
    "variation": "Variation",
    "variogram": "Variogram",
    "spectral": "Power spectrum",
    "wavelet": "Wavelet",
    "minkowski": "Bouligand–Minkowski",
}


def surface_of(defect: Defect) -> tuple[Pixels, Outline]:
    """The defect with a little of what surrounds it, and its outline there."""
    x, y = defect.patch_origin
    outline = defect.outline.shifted(-x, -y)
    box = close_up(defect.patch, outline)
    return defect.patch.pixels[box.slices], outline.shifted(-box.x, -box.y)


def _dimension_of(defect: Defect, method: str) -> "Estimate":
    from orsis.fractal import estimate

    return estimate(shrunk(surface_of(defect)[0], _FRACTAL_SIDE_PX), method=method)


def iso_contours(pixels: Pixels, outline: Outline, count: int) -> tuple[Pixels, float, float]:
    """An enlarged RGB picture with `count` lines of equal grey, and the greys of its darkest and brightest lines."""
    from skimage.measure import find_contours

    zoom = _DRAWN_PX / max(pixels.shape)
    size = (max(round(pixels.shape[1] * zoom), 1), max(round(pixels.shape[0] * zoom), 1))
    grey = cv2.resize(shrunk(pixels, _DRAWN_PX).astype(np.float32), size, interpolation=cv2.INTER_CUBIC)
    smooth = cv2.GaussianBlur(grey, (0, 0), max(_SMOOTHING * _DRAWN_PX, _MIN_SMOOTHING_PX * zoom))
    low, high = np.percentile(smooth, (_CLIPPED_PERCENT, 100 - _CLIPPED_PERCENT)).tolist()
    backdrop = np.clip(60 + 130 * (grey - low) / max(high - low, 1), 0, 255).astype(np.uint8)
    plain = cv2.cvtColor(backdrop, cv2.COLOR_GRAY2RGB)
    drawn = plain.copy()
    levels = np.linspace(low, high, count + 2)[1:-1]
    for level, colour in zip(levels, in_colour(np.linspace(0, 1, count)[np.newaxis])[0].tolist(), strict=True):
        lines = [np.rint(line[:, ::-1]).astype(np.int32) for line in find_contours(smooth, level)]
        cv2.polylines(drawn, lines, False, colour, 2, cv2.LINE_AA)
    # Away from the defect the lines would only follow the grain, so they fade out there.
    near, points = np.zeros(grey.shape, np.float32), [((outline.contour + 0.5) * zoom).astype(np.int32)]
    cv2.polylines(cv2.fillPoly(near, points, 1), points, True, 1, 2 * _FADE_PX)
    share = cv2.blur(near, (_FADE_PX, _FADE_PX))
    return cv2.blendLinear(drawn, plain, share, 1 - share), float(levels[0]), float(levels[-1])


class StructurePage(DefectPage):
    def __init__(self, context: AppContext, session: ImageSession) -> None:
        super().__init__(context, session)
        self.view = ImageView()
        self.count = QSpinBox(minimum=2, maximum=20, value=7)
        self.count.setAccessibleName("Lines")
        self.count.valueChanged.connect(self.outdate)
        self._low, self._high = Label(role="caption"), Label(role="caption")
        key = row(self._low, ColourScale(), self._high, STRETCH, Label("Lines", "caption"), self.count, gap=6)
        self.fill(Label("Lines of equal brightness", "caption"), self.view, key, grow=self.view)

    def show_defect(self, defect: Defect) -> None:
        count = self.count.value()
        self.context.tasks.run(lambda _: iso_contours(*surface_of(defect), count), self._show, key="structure")

    def _show(self, found: tuple[Pixels, float, float]) -> None:
        drawn, low, high = found
        self.view.show_raster(Raster.of(drawn))
        self._low.setText(f"Grey {low:.0f}")
        self._high.setText(f"{high:.0f}")


class FractalPage(DefectPage):
    def __init__(self, context: AppContext, session: ImageSession) -> None:
        super().__init__(context, session)
        self.method = Chooser("Method")
        for name, title in _METHODS.items():
            self.method.addItem(title, name)
        self.method.activated.connect(self.outdate)
        self.dimension, self.note, self.plot = Label(role="heading"), Label(role="caption", wrap=True), Plot()
        self.fill(row(self.dimension, STRETCH, self.method), self.plot, self.note, grow=self.plot)

    def show_defect(self, defect: Defect) -> None:
        method = self.method.currentData()
        self._say("…", "")
        self.context.tasks.run(
            lambda _: _dimension_of(defect, method),
            self._show,
            key="fractal",
            failed=self._refused,
        )

    def _refused(self, error: Exception) -> None:
        self._say("No dimension", dialogs.sentence(str(error)))
        if not isinstance(error, OrsisError):
            self.context.show_error("Cannot measure the dimension", error)

    def _say(self, dimension: str, note: str) -> None:
        self.plot.clear()
        self.dimension.setText(dimension)
        self.note.setText(note)

    def _show(self, found: "Estimate") -> None:
        colours = theme.current()
        if found.has_scaling_range:
            self._say(
                f"D = {found.dimension:.2f} ± {found.standard_error:.2f}", "The line is fitted to the filled points."
            )
        else:
            self._say(f"D ≈ {found.dimension:.2f}", dialogs.sentence(f"no scaling range: {found.note}"))
        self.plot.name_axes(found.x_label, found.y_label)
        x, y, fitted = found.x, found.y, found.fitted
        if fitted.any():
            ends = np.array([x[fitted].min(), x[fitted].max()])
            line = found.intercept + found.slope * ends
            self.plot.addItem(pg.PlotCurveItem(ends, line, pen=pg.mkPen(colours.text, width=1.5), antialias=True))
        self.plot.addItem(pg.ScatterPlotItem(x[~fitted], y[~fitted], size=7, pen=colours.muted, brush=None))
        self.plot.addItem(pg.ScatterPlotItem(x[fitted], y[fitted], size=8, pen=None, brush=colours.accent))


_WINDOW_PX = 32
_FINEST_STEP_PX = 4
# Beyond this many cells the steps are made longer, up to the window's own size.
_MAX_CELLS = 100_000
_BAND_PIXELS = 1 << 22
# Steel spans a small part of the range from 2 to 3, so the colours are spread over the part that the image has.
_SPREAD_PERCENT = (1, 99)


def dimension_map(picture: Picture, progress: Progress) -> tuple[Wash, float, float]:
    """The layer, and the dimensions at the two ends of its colour scale."""
    from orsis.fractal import local_dimension

    pixels = picture.pixels
    step = _FINEST_STEP_PX
    while step < _WINDOW_PX and pixels.size > _MAX_CELLS * step**2:
        step *= 2
    band = _WINDOW_PX * math.ceil(_BAND_PIXELS / _WINDOW_PX / pixels.shape[1])
    bands = []
    for top in range(0, len(pixels), band):
        progress(top, len(pixels))
        start = max(top - _WINDOW_PX, 0)  # the overlap lets each window see past the band's ends
        cells = local_dimension(pixels[start : top + band + _WINDOW_PX], window=_WINDOW_PX, step=step)
        bands.append(cells[(top - start) // step :][: band // step])
    dimensions = np.vstack(bands)
    low, high = np.percentile(dimensions, _SPREAD_PERCENT).tolist()
    return Wash(Raster.of(in_colour((dimensions - low) / max(high - low, 0.01))), step), low, high
