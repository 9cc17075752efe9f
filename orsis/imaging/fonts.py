"""A font for users' text. OpenCV's and PDF's own fonts lack most scripts."""

from functools import cache
from importlib.util import find_spec
from pathlib import Path


def font_file(text: str = "") -> Path:
    """DejaVu Sans, which comes with matplotlib; for letters that it lacks, a font of this computer that has them."""
    return _covering(frozenset(letter for letter in text if not letter.isascii())) or _dejavu()


def can_draw(text: str) -> bool:
    return _covering(frozenset(letter for letter in text if not letter.isascii())) is not None


@cache
def _dejavu() -> Path:
    matplotlib = find_spec("matplotlib")  # found and not imported, which would take longer than an inspection
    assert matplotlib and matplotlib.origin
    return Path(matplotlib.origin).parent / "mpl-data" / "fonts" / "ttf" / "DejaVuSans.ttf"


@cache
def _covering(letters: frozenset[str]) -> Path | None:
    if not letters or _has(_dejavu(), letters):
        return _dejavu()
    from matplotlib.font_manager import findSystemFonts

    # A family's regular face has the shortest name.
    fonts = sorted(map(Path, findSystemFonts()), key=lambda font: (len(font.name), font))
    return next((font for font in fonts if _has(font, letters)), None)


def _has(font: Path, letters: frozenset[str]) -> bool:
    from matplotlib.ft2font import FT2Font

    try:
        face = FT2Font(str(font))
    except (OSError, RuntimeError):
        return False
    return face.scalable and all(face.get_char_index(ord(letter)) for letter in {*letters, "0"})
