"""The report's map, charts and defect pictures."""

from collections.abc import Sequence
from io import BytesIO

import cv2
import numpy as np
from reportlab.graphics.charts.axes import XValueAxis, YValueAxis
from reportlab.graphics.shapes import Circle, Drawing, Line, Rect, String
from reportlab.lib import colors
from reportlab.platypus import Flowable, Image, Table

from orsis.files.images.depth import to_8_bits
from orsis.imaging.palette import ALARM_COLOUR, UNINSPECTED_COLOUR, class_colour, rgb
from orsis.records.analysis.coil_map import CoilMap
from orsis.records.analysis.defect_table import DefectFilter, Span
from orsis.records.analysis.growth import Growth
from orsis.records.analysis.trends import trend_along
from orsis.records.report.lettering import base_font
from orsis.records.report.text import GREY, RULE, paragraph
from orsis.records.types import CoilDefect, Cut

CUT_COLOUR = "#222222"

_LEFT, _BOTTOM, _TOP, _RIGHT = 34, 22, 12, 10  # points around a plot
_DOT = 2.2  # points: the smallest mark that prints clearly
_TREND_BINS = 50
_PICTURE_PX = 384
_LEGEND_COLUMNS = 4


class _Plot:
    """A drawing with two axes. Its labels are ORSIS's own words, which the base font has."""

    def __init__(self, width: float, height: float, x: Span, y: Span, x_label: str, title: str) -> None:
        self.drawing = Drawing(width, height)
        self.width, self.height = width - _LEFT - _RIGHT, height - _BOTTOM - _TOP
        self._spans = [(low, high if high > low else low + 1) for low, high in (x, y)]
        self.drawing.add(
            Rect(
                _LEFT, _BOTTOM, self.width, self.height, fillColor=colors.whitesmoke, strokeColor=RULE, strokeWidth=0.4
            )
        )
        for axis, length, span in zip(
            (XValueAxis(), YValueAxis()), (self.width, self.height), self._spans, strict=True
        ):
            axis.setPosition(_LEFT, _BOTTOM, length)
            axis.valueMin, axis.valueMax = span
            axis.labels.fontName, axis.labels.fontSize = base_font(), 6.5
            axis.labelTextFormat = lambda value: f"{value:,.8g}"
            axis.strokeColor, axis.strokeWidth = GREY, 0.4
            axis.maximumTicks = min(round(length / 45) + 4, 11)
            axis.configure([span])
            self.drawing.add(axis)
        self.drawing.add(String(_LEFT, height - 8, title, fontName=base_font(), fontSize=7.5))
        self.drawing.add(String(width - _RIGHT, 0, x_label, fontName=base_font(), fontSize=6.5, textAnchor="end"))

    def point(self, x: float, y: float) -> tuple[float, float]:
        shares = [
            min(max((value - low) / (high - low), 0), 1) for value, (low, high) in zip((x, y), self._spans, strict=True)
        ]
        return _LEFT + shares[0] * self.width, _BOTTOM + shares[1] * self.height

    def box(
        self, x: Span, y: Span, colour: str, least: float = 0.0, opacity: float = 1.0, ringed: bool = False
    ) -> None:
        (left, bottom), (right, top) = self.point(x[0], y[0]), self.point(x[1], y[1])
        width, height = max(right - left, least), max(top - bottom, least)
        middle = (left + right) / 2, (bottom + top) / 2
        look = {"fillColor": colors.HexColor(colour), "fillOpacity": opacity, "strokeColor": None}
        self.drawing.add(Rect(middle[0] - width / 2, middle[1] - height / 2, width, height, **look))
        if ringed:
            self.drawing.add(
                Circle(*middle, 3, fillColor=None, strokeColor=colors.HexColor(ALARM_COLOUR), strokeWidth=0.7)
            )


def _along_label(coil_map: CoilMap) -> str:
    return f"{coil_map.along_unit} from the {coil_map.origin}"


def side_map(coil_map: CoilMap, side: str, cuts: Sequence[Cut], width: float) -> Drawing:
    along, across = (0.0, coil_map.length), (0.0, coil_map.width or 1.0)
    title = f"{side.capitalize()} side: {coil_map.across_unit} from the operator edge"
    plot = _Plot(width, 135, along, across, _along_label(coil_map), title)
    table = coil_map.defects.where(DefectFilter(sides=[side]))
    shades = [class_colour(name, table.classes) for name in table.classes]
    rows = table.visible(along, across, (round(plot.width / _DOT), round(plot.height / _DOT)))
    long = np.flatnonzero(table.end - table.start > _DOT * coil_map.length / plot.width)
    for row in (*np.setdiff1d(long, rows), *rows):
        extent = (table.across[row], table.across[row] + table.width[row])
        plot.box(
            (table.start[row], table.end[row]), extent, shades[table.class_index[row]], _DOT, ringed=table.alarm[row]
        )
    for gap in coil_map.uninspected:
        if gap.side == side:
            plot.box((gap.start, gap.end), across, UNINSPECTED_COLOUR, least=1, opacity=0.7)
    for cut in coil_map.placed(cuts):
        plot.box((cut.start_m, cut.end_m), (0.97 * across[1], across[1]), CUT_COLOUR, least=1)
    return plot.drawing


def legend(coil_map: CoilMap, names: Sequence[str], width: float) -> Table:
    entries = [("■", class_colour(name, coil_map.defects.classes), name) for name in names]
    entries += [("○", ALARM_COLOUR, "alarm"), ("▮", UNINSPECTED_COLOUR, "uninspected"), ("▬", CUT_COLOUR, "to be cut")]
    cells = [
        cell
        for sign, colour, name in entries
        for cell in (paragraph(sign, 8, textColor=colors.HexColor(colour)), paragraph(name, 8))
    ]
    style = [(side, (0, 0), (-1, -1), 0) for side in ("LEFTPADDING", "RIGHTPADDING", "TOPPADDING", "BOTTOMPADDING")]
    return grid(cells, [12, width / _LEGEND_COLUMNS - 12] * _LEGEND_COLUMNS, style)


def grid(cells: Sequence[object], widths: Sequence[float], style: Sequence[object] = ()) -> Table:
    padded = [*cells, *[""] * (-len(cells) % len(widths))]
    rows = [padded[first : first + len(widths)] for first in range(0, len(padded), len(widths))]
    return Table(rows, widths, style=[("VALIGN", (0, 0), (-1, -1), "TOP"), *style], hAlign="LEFT", spaceBefore=4)


def trend_chart(coil_map: CoilMap, width: float) -> Drawing:
    trend = trend_along(coil_map, bins=_TREND_BINS)
    title = f"Defects in each {trend.edges[1]:,.4g} {coil_map.along_unit}"
    tallest = float(np.sum(list(trend.counts.values()), axis=0).max())
    plot = _Plot(width, 100, (0, coil_map.length), (0, max(tallest, 5)), _along_label(coil_map), title)
    below = np.zeros(_TREND_BINS)
    for name, counts in trend.counts.items():
        for place in np.flatnonzero(counts):
            heights = (below[place], below[place] + counts[place])
            plot.box(
                (trend.edges[place], trend.edges[place + 1]), heights, class_colour(name, coil_map.defects.classes)
            )
        below += counts
    return plot.drawing


def growth_chart(coil_map: CoilMap, growth: Growth, name: str, width: float) -> Drawing:
    series = growth.series[name]
    span = (float(growth.along.min()), float(growth.along.max()))
    title = ", ".join(filter(None, (name, series.unit))) + (": grows" if series.grows else "")
    plot = _Plot(width, 90, span, (0, 1.1 * float(np.nanmax(series.values))), _along_label(coil_map), title)
    colour = class_colour(growth.subject.class_name, coil_map.defects.classes)
    for x, y in zip(growth.along, series.values, strict=True):
        if np.isfinite(y):
            plot.box((x, x), (y, y), colour, _DOT)
    ends = (series.last, series.first) if coil_map.from_tail else (series.first, series.last)
    plot.drawing.add(
        Line(*plot.point(span[0], ends[0]), *plot.point(span[1], ends[1]), strokeColor=GREY, strokeWidth=0.7)
    )
    return plot.drawing


def defect_picture(defect: CoilDefect, classes: Sequence[str], side: float) -> Flowable:
    """The stored picture, true to the strip's proportions, with the defect's box drawn clear of the defect."""
    if defect.picture is None:
        return paragraph("No picture is kept.", 7, textColor=GREY)
    scale = defect.picture.scale
    pixel = np.array([scale.across_mm, scale.along_mm] if scale else [1.0, 1.0])
    extent = pixel * defect.picture.pixels.shape[::-1]
    zoom = pixel * _PICTURE_PX / extent.max()
    width, height = np.maximum(np.rint(extent * _PICTURE_PX / extent.max()), 1).astype(int).tolist()
    shown = cv2.cvtColor(
        cv2.resize(to_8_bits(defect.picture), (width, height), interpolation=cv2.INTER_AREA), cv2.COLOR_GRAY2BGR
    )
    box = defect.outline_in_picture.box.grown(4)
    corners = (
        np.clip(np.array([(box.x, box.y), (box.right, box.bottom)]) * zoom, -9, _PICTURE_PX + 9).astype(int).tolist()
    )
    cv2.rectangle(shown, corners[0], corners[1], rgb(class_colour(defect.class_name, classes))[::-1], 2)
    encoded = cv2.imencode(".jpg", shown, [cv2.IMWRITE_JPEG_QUALITY, 92])[1].tobytes()
    return Image(BytesIO(encoded), side * width / _PICTURE_PX, side * height / _PICTURE_PX, hAlign="LEFT")
