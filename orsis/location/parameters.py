"""What teaching tells location, as plain data: the paper's feedback from the knowledge base."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from orsis.imaging.levels import Map
from orsis.location.departure import NO_LIMITS


@dataclass(frozen=True, eq=False)
class Network:
    """A network with one hidden layer of ramps, which gives the log odds of a defect.

    Read as fuzzy rules, a hidden unit is an antecedent and its output weight is the consequent.
    """

    weights: Map  # [hidden unit, feature]; the units come in fours
    offsets: Map  # [hidden unit]
    outputs: Map  # [hidden unit]
    bias: float

    @classmethod
    def mean_of(cls, networks: Sequence["Network"]) -> "Network":
        return cls(
            np.concatenate([network.weights for network in networks]),
            np.concatenate([network.offsets for network in networks]),
            np.concatenate([network.outputs for network in networks]) / np.float32(len(networks)),
            float(np.mean([network.bias for network in networks])),
        )


@dataclass(frozen=True, eq=False)
class Screen:
    """The taught screen. Its `network` judges only the tiles that the far smaller `gate` lets through."""

    gate: Network
    network: Network
    threshold: float  # the log odds at which a tile fires
    calibrated: bool = False  # the threshold comes from held-out sound frames
    unmarked: bool = False  # it also learnt from images of which only the class is known
    min_departure: float = 0.0  # every taught defect departs well beyond this, so calmer tiles need no moments
    novelty: Network | None = None  # tells flaws of no class from what sound frames showed, on the tiles that depart
    novelty_threshold: float = math.inf  # the pooled novelty at which a tile is plainly a defect

    @property
    def tentative(self) -> bool:
        """Whether it knows so little of sound surface that what it alone finds must also match a class clearly."""
        return self.unmarked and not self.calibrated


@dataclass(frozen=True, eq=False)
class DetectorParameters:
    """The defaults are those of untaught location."""

    limits: Map = field(default_factory=NO_LIMITS.copy)  # of each departure, on sound surface
    screen: Screen | None = None
    pixel_classifier: Network | None = None  # it outlines what the screen finds
