"""Class names: the reserved ones, and when two names mean one class."""

import unicodedata

SOUND = "sound"
"""Good surface, water or an oil film: never reported."""

UNKNOWN = "unknown"
"""A defect that resembles nothing taught."""


def class_key(name: str) -> str:
    """What identifies a class: `Cleavage_crack` and `cleavage crack ` share a key."""
    return " ".join(unicodedata.normalize("NFC", name).casefold().replace("_", " ").split())
