"""Numbers in words, the same in every view."""

import math


def counted(count: int, noun: str) -> str:
    """`1 class`, `1,200 samples`."""
    return f"{count:,} {noun}" + ("" if count == 1 else "es" if noun.endswith(("s", "x")) else "s")


def percent(share: float | None) -> str:
    return "–" if share is None else f"{share:.0%}"


def figure(value: float) -> str:
    """Three significant digits, without an exponent for the sizes that occur on steel."""
    if not math.isfinite(value):
        return "–"
    return f"{value:,.0f}" if abs(value) >= 100 else f"{value:.3g}"
