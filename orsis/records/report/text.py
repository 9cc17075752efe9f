"""Text and tables for the report. Users' text is never markup."""

from typing import Any

from reportlab.lib import colors
from reportlab.lib.enums import TA_RIGHT
from reportlab.lib.styles import ParagraphStyle
from reportlab.platypus import Flowable, Paragraph, Table

from orsis.records.report.lettering import base_font, markup
from orsis.records.report.wording import Listing

GREY, RULE = colors.HexColor("#555555"), colors.HexColor("#cccccc")

_LONGEST_TEXT = 600  # characters; a table's row cannot be taller than a page
_CELL_PADDING = 4
_ANY_WIDTH = 100_000


def paragraph(text: str, size: float = 8.5, bold: bool = False, **style: Any) -> Paragraph:
    """Each line of `text` starts a new one."""
    text = text if len(text) <= _LONGEST_TEXT else f"{text[:_LONGEST_TEXT]}…"
    look = ParagraphStyle("text", fontName=base_font(bold), fontSize=size, leading=1.3 * size, **style)
    return Paragraph("<br/>".join(markup(line, size) for line in text.split("\n", 20)), look)


def heading(text: str) -> Paragraph:
    return paragraph(text, 11.5, bold=True, spaceBefore=12, spaceAfter=4)


def table(listing: Listing, width: float, most_rows: int | None = None, headed: bool = True) -> list[Flowable]:
    """Columns of numbers align to the right, and the widest columns give way."""
    rows = listing.rows[:most_rows]
    columns = list(zip(*rows, strict=True))
    right = [all(not cell.strip("0123456789.,%-") for cell in column) for column in columns]
    cells = [
        [paragraph(cell, 8, alignment=TA_RIGHT * side) for cell, side in zip(row, right, strict=True)] for row in rows
    ]
    if headed:
        titles = zip(listing.header, right, strict=True)
        cells.insert(0, [paragraph(title, 8, textColor=GREY, alignment=TA_RIGHT * side) for title, side in titles])
    wanted = [max(_natural_width(row[place]) for row in cells) + 2 * _CELL_PADDING + 1 for place in range(len(columns))]
    style = [
        ("VALIGN", (0, 0), (-1, -1), "TOP"),
        ("LINEBELOW", (0, 0), (-1, -1), 0.25, RULE),
        *((side, (0, 0), (-1, -1), _CELL_PADDING) for side in ("LEFTPADDING", "RIGHTPADDING")),
        *((side, (0, 0), (-1, -1), 2) for side in ("TOPPADDING", "BOTTOMPADDING")),
    ]
    drawn: list[Flowable] = [
        Table(cells, _fitted(wanted, width), style=style, repeatRows=int(headed), hAlign="LEFT", spaceAfter=6)
    ]
    if left_out := len(listing.rows) - len(rows):
        drawn.append(
            paragraph(f"{left_out:,} more are left out here; `orsis coil show` lists them all.", 8, textColor=GREY)
        )
    return drawn


def _natural_width(cell: Paragraph) -> float:
    cell.wrap(_ANY_WIDTH, _ANY_WIDTH)
    return max(cell.getActualLineWidths0(), default=0.0)


def _fitted(wanted: list[float], width: float) -> list[float]:
    widths = list(wanted)
    for done, place in enumerate(sorted(range(len(wanted)), key=wanted.__getitem__)):
        widths[place] = min(wanted[place], width / (len(wanted) - done))
        width -= widths[place]
    return widths
