"""Class names: the reserved ones, when two names mean one class, and how grave a class is."""

import unicodedata
from enum import StrEnum
from functools import lru_cache

SOUND = "sound"
"""Good surface, water or an oil film: never reported."""

UNKNOWN = "unknown"
"""A defect that resembles nothing taught."""


@lru_cache(maxsize=1024)
def class_key(name: str) -> str:
    """What identifies a class: `Cleavage_crack` and `cleavage crack ` share a key."""
    return " ".join(unicodedata.normalize("NFC", name).casefold().replace("_", " ").split())


class Severity(StrEnum):
    """How grave a class of defect is, gravest first. A critical defect raises an alarm."""

    CRITICAL = "critical"
    MAJOR = "major"
    MINOR = "minor"


_GRAVEST_FIRST = tuple(Severity)


def gravest(*severities: Severity) -> Severity:
    return min(severities, key=_GRAVEST_FIRST.index)


def default_severity(name: str) -> Severity:
    """Of a class that has been given none. Tears and cleavage cracks break a strip."""
    return Severity.CRITICAL if class_key(name) in ("tear", "cleavage crack") else Severity.MAJOR
