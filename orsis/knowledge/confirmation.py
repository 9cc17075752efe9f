"""A second look at what the screen passes: its tiles see a blur, but a located object has a shape and a contrast."""

import math
from dataclasses import dataclass, replace

import numpy as np

from orsis.features.vector import FEATURE_NAMES
from orsis.imaging.levels import Map
from orsis.knowledge.rules import Rules
from orsis.location.areas import ODDS_PER_OCTAVE
from orsis.location.parameters import DetectorParameters

WIDENING_OCTAVES = 0.35  # the screen passes this much more. On Severstal frames, more than that adds mostly work
GROSS_AREA_PX = 6000  # so large an object needs no more than the screen's own threshold: few false alarms are as large
SUPPORT_OCTAVES = 4.0  # from a sure false alarm to a sure defect. From 3 to 5 does as well

_AREA = FEATURE_NAMES.index("area_px")


@dataclass(frozen=True, eq=False)
class Confirmation:
    rules: Rules  # of two classes: false alarms, and defects
    threshold: float = 0.0  # in octaves of strength, from held-out sound frames

    def support(self, values: Map) -> Map:
        """The octaves of strength that each row of `comparable` features earns: none if it is unlike both classes."""
        scores = self.rules.fire(values)[0]
        return np.float32(SUPPORT_OCTAVES / 2) * (scores[:, 0, 1] - scores[:, 0, 0])

    def strengths(self, screened: Map, values: Map) -> Map:
        """Of objects that have these strengths under the `widened` screen."""
        return confirmed(screened, values, self.support(values) - np.float32(self.threshold))


def confirmed(screened: Map, values: Map, margins: Map) -> Map:
    """The strengths that are left to objects whose support lies `margins` above the threshold."""
    least = np.where(values[:, _AREA] >= math.log1p(GROSS_AREA_PX), np.float32(-WIDENING_OCTAVES), np.float32(-np.inf))
    return screened * np.exp2(np.minimum(np.maximum(margins, least), 0))


def widened(detector: DetectorParameters) -> DetectorParameters:
    """With the screen's lower threshold, for use with a confirmation."""
    screen = detector.screen
    assert screen is not None
    return replace(detector, screen=replace(screen, threshold=screen.threshold - WIDENING_OCTAVES * ODDS_PER_OCTAVE))
