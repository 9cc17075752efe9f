"""What a camera delivers: lines of strip, or word that some are missing."""

from dataclasses import dataclass

from orsis.model.picture import Picture


@dataclass(frozen=True, eq=False)
class Frame:
    """Consecutive lines. The receiver owns the pixels."""

    picture: Picture
    taken_at: float  # `time.monotonic()` when the last line arrived

    @property
    def lines(self) -> int:
        return int(self.picture.pixels.shape[0])


@dataclass(frozen=True)
class Gap:
    """Lines that passed the camera and were not delivered."""

    lines: int | None  # None: the source cannot tell how many
    reason: str
