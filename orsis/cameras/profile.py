"""Grey level across the view, for setting focus and exposure."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from orsis.model.image import Picture

PROFILE_LINES = 256  # enough to average the steel's grain away
GOOD_LEVEL_RANGE = (0.3, 0.7)  # of white: room both for dark defects and for glints
SATURATED_LIMIT = 0.01  # of the pixels; more hides defects
LIT_FRACTION = 0.4  # of the brightest columns' level: darker columns lie beyond the strip or the lamp


@dataclass(frozen=True)
class LineProfile:
    """Levels are shares of white, one a column."""

    mean: tuple[float, ...]
    lowest: tuple[float, ...]
    highest: tuple[float, ...]
    level: float  # of the lit columns
    saturated: float  # share of the pixels
    focus: float  # contrast between neighbouring pixels, in percent of the level; it peaks at best focus

    @property
    def well_exposed(self) -> bool:
        low, high = GOOD_LEVEL_RANGE
        return low <= self.level <= high and self.saturated <= SATURATED_LIMIT

    @property
    def advice(self) -> str:
        if self.well_exposed:
            return "exposure is good"
        if self.saturated <= SATURATED_LIMIT and self.level < GOOD_LEVEL_RANGE[0]:
            return "too dark: lengthen the exposure or open the aperture"
        return "too bright: shorten the exposure or close the aperture"


def lit_columns(levels: NDArray[np.floating]) -> NDArray[np.bool_]:
    return levels >= LIT_FRACTION * np.percentile(levels, 95)


def profile_of(picture: Picture) -> LineProfile:
    levels = picture.pixels[-PROFILE_LINES:].astype(np.float32) / picture.white
    mean = levels.mean(axis=0)
    lit = lit_columns(mean)
    level = float(mean[lit].mean())
    steps = np.diff(levels, axis=1)[:, lit[1:] & lit[:-1]]
    return LineProfile(
        mean=tuple(mean.tolist()),
        lowest=tuple(levels.min(axis=0).tolist()),
        highest=tuple(levels.max(axis=0).tolist()),
        level=level,
        saturated=float((levels >= 1).mean()),
        focus=100 * float(np.sqrt(np.square(steps).mean())) / level if steps.size and level else 0.0,
    )
