"""The protocol that every source of strip follows."""

from collections.abc import Sequence
from typing import Protocol

from orsis.model.errors import OrsisError
from orsis.model.frame import Frame, Gap

FRAME_LINES = 256  # of replayed and simulated frames, unless the user chooses

# Why lines are missing. The words are stored with the coil and shown to the operator.
DROPPED = "dropped frames"
INCOMPLETE = "incomplete frames"
MISSED_TRIGGERS = "missed triggers"
CAMERA_LOST = "camera lost"
UNREADABLE = "unreadable image"


class CameraLost(OrsisError):
    """The camera is absent or has stopped answering. Opening it again may succeed."""


class EndOfStrip(Exception):
    """A finite source has delivered all of its lines."""


class Source(Protocol):
    """One camera's view of the strip. After `close` it may be opened again."""

    @property
    def live(self) -> bool:
        """True when the strip moves whether or not its lines are taken; a source that is not live waits."""

    @property
    def failures(self) -> Sequence[str]:
        """Why parts of its input were left out, in words for the user."""

    def open(self) -> None:
        """Connect and apply the settings. This is the slow step, so that cameras can then start together."""

    def start(self) -> None:
        """Begin to take lines."""

    def read(self) -> Frame | Gap | None:
        """What comes next, or None after a fraction of a second without lines: a stopped strip is no fault.

        Raises `CameraLost` or `EndOfStrip`.
        """

    def close(self) -> None:
        """Release the camera, in whatever state it is. It never raises."""
