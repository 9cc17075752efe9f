"""A second look at what the screen passes: its tiles see a blur, but a located object has a shape and a contrast."""

from dataclasses import dataclass, replace

from orsis.imaging.levels import Map
from orsis.knowledge.rules import Rules
from orsis.location.locate import ODDS_PER_OCTAVE
from orsis.location.parameters import DetectorParameters

WIDENING_OCTAVES = 1.0  # the screen passes this much more. On Severstal frames, more than that adds only work
SAY_OCTAVES = 4.0  # from a sure false alarm to a sure defect. From 3 to 5 does as well


@dataclass(frozen=True, eq=False)
class Confirmation:
    rules: Rules  # of two classes: false alarms, and defects
    threshold: float = 0.0  # in octaves of strength, from held-out sound frames

    def support(self, values: Map) -> float:
        """The octaves of strength that a `comparable` vector earns: none if it is unlike both classes."""
        false, true = self.rules.vote(values).scores.tolist()
        return float(SAY_OCTAVES * (true - false) / 2)

    def strength(self, screened: float, values: Map) -> float:
        """Of an object that has this strength under the `widened` screen."""
        return float(screened * 2 ** min(self.support(values) - self.threshold, 0))


def widened(detector: DetectorParameters) -> DetectorParameters:
    """With the screen's lower threshold, for use with a confirmation."""
    screen = detector.screen
    assert screen is not None
    return replace(detector, screen=replace(screen, threshold=screen.threshold - WIDENING_OCTAVES * ODDS_PER_OCTAVE))
