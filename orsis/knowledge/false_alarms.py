"""What held-out sound frames say of the false alarms to expect."""

import math
from dataclasses import dataclass

from orsis.model.wording import counted


@dataclass(frozen=True)
class FalseAlarms:
    """A sound frame is flagged when anything is reported on it."""

    rate: float = 0.03  # the fraction of flagged sound frames that the threshold aims at
    frames: int = 0  # sound frames, each screened by a model that was not fitted to it
    megapixels: float = 0.0  # of those frames together

    @property
    def frames_needed(self) -> int:
        """With fewer, not even one would be flagged at this rate."""
        return math.ceil(1 / self.rate)

    @property
    def known(self) -> bool:
        return self.frames >= self.frames_needed

    @property
    def sentence(self) -> str:
        if not self.known:
            return (
                f"More sound frames are needed to know the rate of false alarms: teach at least {self.frames_needed}, "
                f"with marked defects. {counted(self.frames, 'frame')} could be tested."
            )
        return (
            f"Expect false alarms on about {self.rate:.0%} of sound frames, or one in "
            f"{self.megapixels / self.frames / self.rate:.3g} megapixels, as measured on {self.frames} sound frames."
        )
