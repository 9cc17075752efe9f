"""What held-out sound frames say of the false alarms to expect."""

import math
from dataclasses import dataclass, field

import numpy as np

from orsis.imaging.levels import Map
from orsis.model.wording import counted


@dataclass(frozen=True, eq=False)
class FalseAlarms:
    """A sound frame is flagged when anything is reported on it. Each was screened by a network not fitted to it."""

    target: float = 0.05  # the fraction of sound frames that may be flagged
    strengths: Map = field(default_factory=lambda: np.zeros(0, np.float32))  # of each frame's most suspect tile
    megapixels: float = 0.0  # of those frames together
    sensitivity: float = 1.0  # that `rate` and `sentence` speak of

    @property
    def frames_needed(self) -> int:
        """With fewer, not even one would be flagged at the target."""
        return math.ceil(1 / self.target)

    @property
    def known(self) -> bool:
        return len(self.strengths) >= self.frames_needed

    @property
    def rate(self) -> float:
        """The fraction of further sound frames that will be flagged. No number of frames can promise none."""
        return (int((self.strengths * self.sensitivity >= 1).sum()) + 0.5) / (len(self.strengths) + 1)

    @property
    def sentence(self) -> str:
        frames = len(self.strengths)
        if not self.known:
            return (
                f"More sound frames are needed to know the rate of false alarms: teach at least {self.frames_needed} "
                "beside the defects."
            )
        return (
            f"Expect false alarms on about {100 * self.rate:.2g}% of sound frames, or one in "
            f"{self.megapixels / frames / self.rate:,.0f} megapixels. "
            f"This was measured on {counted(frames, 'sound frame')}."
        )
