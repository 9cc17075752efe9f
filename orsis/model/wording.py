"""Counts in words, the same in the window and on the command line."""


def counted(count: int, noun: str) -> str:
    """`1 class`, `1,200 samples`."""
    return f"{count:,} {noun}" + ("" if count == 1 else "es" if noun.endswith(("s", "x")) else "s")
