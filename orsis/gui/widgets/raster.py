"""Pixels as Qt images, at the size that the screen needs."""

import math
from dataclasses import dataclass
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray
from pyqtgraph.functions import arrayToQPolygonF
from PySide6.QtCore import QRectF
from PySide6.QtGui import QImage, QPainter, QPolygonF, QTransform

from orsis.model.geometry import Box
from orsis.model.image import Picture, Pixels

# A picture whose longer side is within this is cheap to shrink at every paint.
_MIN_LEVEL_PX = 1024

# The fraction of pixels that stretching the contrast may turn black, and white.
_CLIPPED_PERCENT = 0.05

_HEAT_MAP_OPACITY = 0.6


def to_image(pixels: Pixels, black: int = 0, white: int = 255) -> QImage:
    """A copy of grey `[row, column]` or 8-bit RGB `[row, column, 3]` pixels."""
    if pixels.ndim == 2 and (pixels.dtype != np.uint8 or (black, white) != (0, 255)):
        gain = 255 / max(white - black, 1)
        pixels = cv2.convertScaleAbs(np.maximum(pixels, black), alpha=gain, beta=-black * gain)
    pixels = np.ascontiguousarray(pixels)
    form = QImage.Format.Format_Grayscale8 if pixels.ndim == 2 else QImage.Format.Format_RGB888
    return QImage(pixels.data, pixels.shape[1], pixels.shape[0], pixels.strides[0], form).copy()


def to_polygon(points: NDArray[Any]) -> QPolygonF:
    """A polygon through the centres of these pixels."""
    return arrayToQPolygonF(points[:, 0] + 0.5, points[:, 1] + 0.5)


def to_rect(box: Box) -> QRectF:
    return QRectF(box.x, box.y, box.width, box.height)


def shrunk(pixels: Pixels, longer_side_px: int) -> Pixels:
    """`pixels`, averaged down if they are larger than this."""
    ratio = longer_side_px / max(pixels.shape[:2])
    if ratio >= 1:
        return pixels
    size = (max(round(pixels.shape[1] * ratio), 1), max(round(pixels.shape[0] * ratio), 1))
    return cv2.resize(pixels, size, interpolation=cv2.INTER_AREA)


@dataclass(frozen=True, eq=False)
class Raster:
    """An image and its successive halvings, so that a paint costs the same at every zoom.

    Making one reads every pixel: for a large image, do it in a task.
    """

    levels: tuple[Pixels, ...]
    white: int
    grey_range: tuple[int, int]  # of nearly all its pixels

    @classmethod
    def of(cls, pixels: Pixels, white: int = 255) -> "Raster":
        levels = [pixels]
        while max(levels[-1].shape[:2]) > _MIN_LEVEL_PX:
            levels.append(shrunk(levels[-1], max(levels[-1].shape[:2]) // 2))
        step = max(math.isqrt(pixels.size) // 256, 1)
        low, high = np.percentile(pixels[::step, ::step], (_CLIPPED_PERCENT, 100 - _CLIPPED_PERCENT))
        return cls(tuple(levels), white, (int(low), int(high)) if high > low else (0, white))

    @classmethod
    def of_picture(cls, picture: Picture) -> "Raster":
        return cls.of(picture.pixels, picture.white)

    @property
    def box(self) -> Box:
        return Box(0, 0, self.levels[0].shape[1], self.levels[0].shape[0])

    def part(self, area: QRectF, zoom: float, stretched: bool) -> tuple[QImage, QRectF] | None:
        """An image that covers `area` at `zoom` screen pixels a pixel, and where it lies."""
        level = self.levels[min(max(math.floor(-math.log2(zoom)), 0), len(self.levels) - 1)]
        across, along = self.box.width / level.shape[1], self.box.height / level.shape[0]
        wanted = Box.between(
            math.floor(area.left() / across),
            math.floor(area.top() / along),
            math.ceil(area.right() / across),
            math.ceil(area.bottom() / along),
        ).intersection(Box(0, 0, level.shape[1], level.shape[0]))
        if not wanted.area_px:
            return None
        image = to_image(level[wanted.slices], *(self.grey_range if stretched else (0, self.white)))
        return image, QRectF(wanted.x * across, wanted.y * along, wanted.width * across, wanted.height * along)


@dataclass(frozen=True, eq=False)
class HeatMap:
    """Colour laid over an image, through which the steel shows. Each of its pixels covers a square of `cell_px`."""

    colours: Raster
    cell_px: int

    def paint(self, painter: QPainter, to_screen: QTransform, area: QRectF) -> None:
        to_picture = QTransform.fromScale(self.cell_px, self.cell_px)
        cells = to_picture.inverted()[0].mapRect(area)
        if part := self.colours.part(cells, to_screen.m11() * self.cell_px, stretched=False):
            painter.save()
            painter.setClipRect(to_screen.mapRect(area))
            painter.setOpacity(_HEAT_MAP_OPACITY)
            painter.setRenderHint(QPainter.RenderHint.SmoothPixmapTransform)
            painter.drawImage((to_picture * to_screen).mapRect(part[1]), part[0])
            painter.restore()
