"""Paragraphs and tables for the reports, in any script. Users' text is never markup."""

import re
import textwrap
import unicodedata
from collections.abc import Sequence
from functools import cache
from itertools import groupby, pairwise
from pathlib import Path
from typing import Any
from xml.sax.saxutils import escape

from reportlab.lib import colors
from reportlab.lib.enums import TA_RIGHT
from reportlab.lib.styles import ParagraphStyle
from reportlab.pdfbase import pdfmetrics
from reportlab.pdfbase.cidfonts import UnicodeCIDFont
from reportlab.pdfbase.ttfonts import TTFError, TTFont
from reportlab.platypus import Flowable, Paragraph, Table

from orsis.imaging.fonts import can_draw, font_file
from orsis.records.report.wording import Listing

GREY, RULE, SHADE = map(colors.HexColor, ("#555555", "#cccccc", "#f0f2f4"))

_MAX_TEXT = 600  # characters; a table's row cannot be taller than a page
_CELL_PADDING = 4
_ANY_WIDTH = 100_000
_SHAPED = range(0x0590, 0x10A0)  # Hebrew and Arabic, through the scripts of India, to Thai and Burmese
_RIGHT_TO_LEFT_LINE = 36  # letters. Such a phrase is put in order line by line, so each must fit a column
_DIRECTIONS = {"L": "L", "R": "R", "AL": "R", "EN": "D", "AN": "D", "NSM": "M"}
_WORD_BREAK = '<font size="0.01"> </font>'  # reportlab shapes a word in one font and one direction

# PDF readers bring these fonts themselves. Each is listed with an encoding that holds the letters it has.
_READERS_FONTS = {"gbk": "STSong-Light", "shift_jis": "HeiseiKakuGo-W5", "euc_kr": "HYGothic-Medium"}


def paragraph(text: str, size: float = 8.5, bold: bool = False, **style: Any) -> Paragraph:
    """Each line of `text` starts a new one."""
    text = text if len(text) <= _MAX_TEXT else f"{text[:_MAX_TEXT]}…"
    look = ParagraphStyle(
        "text", fontName=base_font(bold), fontSize=size, leading=1.3 * size, shaping=_needs_shaping(text), **style
    )
    return Paragraph("<br/>".join(map(markup, text.split("\n", 20))), look)


def heading(text: str) -> Paragraph:
    return paragraph(text, 11, bold=True, spaceBefore=10, spaceAfter=3)


def remark(text: str) -> Paragraph:
    return paragraph(text, 7.5, textColor=GREY, spaceAfter=3)


def grid(cells: Sequence[object], widths: Sequence[float], *style: object, padding: float = 0) -> Table:
    """Cells in rows, as many to a row as there are widths."""
    padded = [*cells, *[""] * (-len(cells) % len(widths))]
    rows = [padded[first : first + len(widths)] for first in range(0, len(padded), len(widths))]
    look = [("VALIGN", (0, 0), (-1, -1), "TOP"), *_padding(padding, 1.5), *style]
    return Table(rows, widths, style=look, hAlign="LEFT", spaceAfter=4)


def facts(named: Sequence[tuple[str, str]], width: float) -> Table:
    """Names and their values, in two columns."""
    half = (len(named) + 1) // 2
    pairs = (pair for row in range(half) for pair in named[row::half])
    cells = [cell for name, value in pairs for cell in (paragraph(name, 8, textColor=GREY), paragraph(value, 8))]
    return grid(cells, [0.16 * width, 0.34 * width] * 2, ("RIGHTPADDING", (0, 0), (-1, -1), 6))


def table(listing: Listing, width: float, max_rows: int | None = None, more: str = "not listed") -> list[Flowable]:
    """Columns of numbers align to the right, and the widest columns give way."""
    rows = listing.rows[:max_rows]
    right = [not "".join(column).strip("0123456789.,%-") and set(column) != {"-"} for column in zip(*rows, strict=True)]
    cells = [
        [paragraph(cell, 8, alignment=TA_RIGHT * side, **look) for cell, side in zip(row, right, strict=True)]
        for row, look in (
            ([title[:1].upper() + title[1:] for title in listing.header], {"textColor": GREY}),
            *((row, {}) for row in rows),
        )
    ]
    gutters = [_CELL_PADDING * (3 if before and not side else 1) for before, side in pairwise([False, *right])]
    texts = (max(map(_natural_width, column)) for column in zip(*cells, strict=True))
    wanted = [gutter + text + _CELL_PADDING + 1 for gutter, text in zip(gutters, texts, strict=True)]
    style = [
        ("VALIGN", (0, 0), (-1, -1), "TOP"),
        ("BACKGROUND", (0, 0), (-1, 0), SHADE),
        ("LINEBELOW", (0, 1), (-1, -1), 0.25, RULE),
        *_padding(_CELL_PADDING, 2),
        *(("LEFTPADDING", (place, 0), (place, -1), gutter) for place, gutter in enumerate(gutters)),
    ]
    drawn = Table(cells, _fitted(wanted, width), style=style, repeatRows=1, hAlign="LEFT", spaceAfter=4)
    left_out = len(listing.rows) - len(rows)
    return [drawn, *([remark(f"{left_out:,} more {'is' if left_out == 1 else 'are'} {more}.")] if left_out else [])]


def _padding(sideways: float, upright: float) -> list[object]:
    sides = {"LEFT": sideways, "RIGHT": sideways, "TOP": upright, "BOTTOM": upright}
    return [(f"{side}PADDING", (0, 0), (-1, -1), points) for side, points in sides.items()]


def _natural_width(cell: Paragraph) -> float:
    cell.wrap(_ANY_WIDTH, _ANY_WIDTH)
    return max(cell.getActualLineWidths0(), default=0.0)


def _fitted(wanted: list[float], width: float) -> list[float]:
    """They fill the width."""
    widths, left = list(wanted), width
    for done, place in enumerate(sorted(range(len(wanted)), key=wanted.__getitem__)):
        widths[place] = min(wanted[place], left / (len(wanted) - done))
        left -= widths[place]
    return [each + left / len(widths) for each in widths]


def base_font(bold: bool = False) -> str:
    regular = font_file()
    return str(_embedded(regular.with_stem(f"{regular.stem}-Bold") if bold else regular))


def markup(text: str) -> str:
    """reportlab shapes each word, with HarfBuzz. It leaves the order of words that run from the right to its caller."""
    text = " ".join(unicodedata.normalize("NFC", text).split())
    if text.isascii():
        return escape(text)
    # A phrase runs from one right-to-left letter to the last such letter, mark or digit before a left-to-right one.
    directions = "".join(_DIRECTIONS.get(unicodedata.bidirectional(letter), " ") for letter in text)
    pieces, done = [], 0
    for phrase in re.finditer("R([^L]*[RD])?M*", directions):
        lines = textwrap.wrap(text[phrase.start() : phrase.end()], _RIGHT_TO_LEFT_LINE)
        pieces += [text[done : phrase.start()], *(piece for line in lines for piece in (*_reordered(line), "\n"))][:-1]
        done = phrase.end()
    runs = ("".join(run) for piece in (*pieces, text[done:]) for _, run in groupby(piece, _font_of))
    between = _WORD_BREAK if _needs_shaping(text) else ""
    marked = between.join(map(_in_its_font, runs))
    return marked.replace(f" {between}", " ").replace(f"{between} ", " ")


def _reordered(line: str) -> list[str]:
    """The words from last to first. A number still runs from the left, so its digits are kept from the shaper."""
    words = re.findall(r"\d+(?:[.,:/-]\d+)*| |[^\d ]+", line)[::-1]
    return [piece for word in words for piece in (word if word[0].isdigit() else [word])]


def _in_its_font(run: str) -> str:
    if run == "\n":
        return "<br/>"
    if (font := _font_of(run[0])) is None:  # its number says more than an empty box
        return "".join(f"[U+{ord(letter):04X}]" for letter in run)
    return escape(run) if font == base_font() else f'<font name="{font}">{escape(run)}</font>'


def _needs_shaping(text: str) -> bool:
    return not text.isascii() and any(
        ord(letter) in _SHAPED or unicodedata.bidirectional(letter) in ("R", "AL") for letter in text
    )


@cache
def _embedded(file: Path) -> str | None:
    try:
        pdfmetrics.registerFont(TTFont(f"orsis-{file.stem}", str(file)))
    except TTFError:  # PostScript outlines
        return None
    return f"orsis-{file.stem}"


@cache
def _font_of(letter: str) -> str | None:
    """The base font, else another of this computer, else one of the PDF reader's."""
    if can_draw(letter) and (font := _embedded(font_file(letter))):
        return font
    for encoding, font in _READERS_FONTS.items():
        if letter.encode(encoding, "ignore"):
            pdfmetrics.registerFont(UnicodeCIDFont(font))
            return font
    return None
