"""The class colours of overlays, the window and reports. They stay apart under colour blindness, and on grey steel."""

import zlib
from collections.abc import Sequence

from orsis.model.classes import SOUND, UNKNOWN, class_key

# The seven hues of Okabe and Ito's set, then five of Paul Tol's that differ from them in lightness.
CLASS_COLOURS = (
    "#e69f00", "#56b4e9", "#009e73", "#f0e442", "#0072b2", "#d55e00", "#cc79a7",
    "#99ddff", "#882255", "#bbcc33", "#332288", "#ffaabb",
)  # fmt: skip

UNKNOWN_COLOUR = "#b266ff"
SOUND_COLOUR = "#8a9499"
UNINSPECTED_COLOUR = "#a6761d"
ALARM_COLOUR = "#e5282d"

_DARK_TEXT_FROM_LUMA = 115  # of 255: where black and white lettering have about the same contrast


def class_colour(name: str, classes: Sequence[str] = ()) -> str:
    """`#rrggbb` by the class's place among `classes`; by its name alone if it is not there."""
    key = class_key(name)
    if key in (SOUND, UNKNOWN):
        return SOUND_COLOUR if key == SOUND else UNKNOWN_COLOUR
    keys = [known for known in map(class_key, classes) if known not in (SOUND, UNKNOWN)]
    place = keys.index(key) if key in keys else zlib.crc32(key.encode(errors="replace"))
    return CLASS_COLOURS[place % len(CLASS_COLOURS)]


def rgb(colour: str) -> tuple[int, int, int]:
    red, green, blue = bytes.fromhex(colour[1:])
    return red, green, blue


def text_colour(background: str) -> str:
    """Black or white, whichever reads better on `background`."""
    red, green, blue = rgb(background)
    return "#000000" if 0.299 * red + 0.587 * green + 0.114 * blue >= _DARK_TEXT_FROM_LUMA else "#ffffff"
