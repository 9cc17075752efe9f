"""Users' text as reportlab's markup, in any script.

Most letters are set as text. Those that reportlab cannot set, because they run from the right, change shape beside each
other or have a font that it cannot embed, are laid out by matplotlib and put in as a small picture.
"""

import base64
import textwrap
import unicodedata
from functools import cache, lru_cache
from io import BytesIO
from itertools import groupby, pairwise
from pathlib import Path
from xml.sax.saxutils import escape

from reportlab.pdfbase import pdfmetrics
from reportlab.pdfbase.cidfonts import UnicodeCIDFont
from reportlab.pdfbase.ttfonts import TTFError, TTFont

from orsis.imaging.fonts import can_draw, font_file

_LETTERS_PER_PICTURE = 36  # a picture cannot wrap, so it must fit a column
_PICTURE_DPI = 600
_DRAWN = "drawn"
_SHAPED = range(0x0590, 0x10A0)  # Hebrew and Arabic, through the scripts of India, to Thai and Burmese

# PDF readers bring these fonts themselves. Each is listed with an encoding that holds the letters it has.
_READERS_FONTS = {"gbk": "STSong-Light", "shift_jis": "HeiseiKakuGo-W5", "euc_kr": "HYGothic-Medium"}


def base_font(bold: bool = False) -> str:
    regular = font_file()
    return str(_embedded(regular.with_stem(f"{regular.stem}-Bold") if bold else regular))


def markup(text: str, size: float) -> str:
    text = " ".join(unicodedata.normalize("NFC", text).split())
    if text.isascii():
        return escape(text)
    fonts = list(map(_font_of, text))
    # Blanks and numbers inside a phrase that runs from the right are ordered with it.
    words = [place for place, letter in enumerate(text) if letter.isalpha() or fonts[place] == _DRAWN]
    for before, after in pairwise(words):
        if fonts[before] == fonts[after] == _DRAWN and can_draw(text[before : after + 1]):
            fonts[before:after] = [_DRAWN] * (after - before)
    runs = groupby(zip(fonts, text, strict=True), lambda pair: pair[0])
    return "".join(_run_markup(font, "".join(letter for _, letter in run), size) for font, run in runs)


def _run_markup(font: str | None, run: str, size: float) -> str:
    if font is None:  # its number says more than an empty box
        return "".join(f"[U+{ord(letter):04X}]" for letter in run)
    if font == _DRAWN:
        return "<br/>".join(_picture(line, size) for line in textwrap.wrap(run, _LETTERS_PER_PICTURE))
    return escape(run) if font == base_font() else f'<font name="{font}">{escape(run)}</font>'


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
    if can_draw(letter):
        shaped = ord(letter) in _SHAPED or unicodedata.bidirectional(letter) in ("R", "AL")
        return _DRAWN if shaped else _embedded(font_file(letter)) or _DRAWN
    for encoding, font in _READERS_FONTS.items():
        if letter.encode(encoding, "ignore"):
            pdfmetrics.registerFont(UnicodeCIDFont(font))
            return font
    return None


@lru_cache(maxsize=256)
def _picture(text: str, size: float) -> str:
    from matplotlib.backends.backend_agg import FigureCanvasAgg
    from matplotlib.figure import Figure

    figure = Figure(dpi=_PICTURE_DPI)
    canvas = FigureCanvasAgg(figure)
    below, height = 0.3 * size, 1.25 * size  # points
    words = figure.text(0, below / height, text, font=font_file(text), fontsize=size, parse_math=False)
    figure.set_size_inches(size * len(text) / 36, height / 72)
    width = 72 * words.get_window_extent(canvas.get_renderer()).x1 / _PICTURE_DPI + 0.5
    figure.set_size_inches(width / 72, height / 72)
    file = BytesIO()
    figure.savefig(file, format="png", dpi=_PICTURE_DPI, transparent=True)
    source = f"data:image/png;base64,{base64.b64encode(file.getvalue()).decode()}"
    return f'<img src="{source}" width="{width:.2f}" height="{height:.2f}" valign="{-below:.2f}"/>'
