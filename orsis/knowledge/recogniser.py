"""All that is fitted from a knowledge base: what inspection needs, without the samples' pixels."""

from dataclasses import dataclass, field

import numpy as np

from orsis.features.paper import PAPER_FEATURES
from orsis.features.vector import FEATURE_NAMES
from orsis.imaging.levels import Map
from orsis.knowledge.classifier import Classifier
from orsis.knowledge.examples import comparable, natural
from orsis.knowledge.file import Cache
from orsis.knowledge.memberships import CURVE_POINTS
from orsis.knowledge.serialise import flattened, rebuilt
from orsis.location.tuning import Tuning
from orsis.model.classes import UNKNOWN
from orsis.model.defect import Decision, DecisionRule
from orsis.model.geometry import Scale

FIT_KEY = "fit-7"
"""Names the code that fits. It changes whenever location, a feature or a rule does, so that stored fits are remade."""

DEFAULT_SURROUNDINGS_PX = 128


@dataclass(frozen=True, eq=False)
class Recogniser:
    classes: tuple[str, ...] = ()
    revision: str = ""  # of the knowledge base that it was fitted from
    synthetic: bool = False
    scale: Scale | None = None  # of the pixels that it was fitted on
    surroundings_px: int = DEFAULT_SURROUNDINGS_PX  # the least side of the patch that an object is measured in
    tuning: Tuning = field(default_factory=Tuning)
    textures: tuple[str, ...] = ()  # the classes that have no outline
    classifier: Classifier | None = None

    @classmethod
    def untaught(cls) -> "Recogniser":
        """It locates defects, and calls them all unknown."""
        return cls()

    @classmethod
    def from_cache(cls, cache: Cache) -> "Recogniser | None":
        return rebuilt(cls, cache.arrays) if cache.key == FIT_KEY else None

    def to_cache(self) -> Cache:
        return Cache(FIT_KEY, flattened(self))

    def decide(self, vector: Map, rule: DecisionRule) -> Decision:
        if self.classifier is None:
            return Decision(UNKNOWN, 1.0, rule)
        return self.classifier.decide(comparable(vector), rule)

    def sure_class(self, vector: Map) -> str | None:
        """The class of something too faint to be a defect on its evidence alone, if it plainly is of a taught one."""
        return None if self.classifier is None else self.classifier.sure_class(comparable(vector))

    def idle_features(self, rule: DecisionRule) -> frozenset[str]:
        """The paper's features whose weight under this rule is zero."""
        if self.classifier is None:
            return frozenset(PAPER_FEATURES)
        heard = self.classifier.emphasis > 0
        if rule is DecisionRule.MEMBERSHIP:
            heard |= self.classifier.memberships.weights.any(axis=0)
        return frozenset(name for name, say in zip(PAPER_FEATURES, heard, strict=False) if not say)

    @property
    def feature_names(self) -> tuple[str, ...]:
        return FEATURE_NAMES

    @property
    def weights(self) -> Map:
        """The paper's weight matrix, `[class, feature]`. The row of a class without samples is zero."""
        weights = np.zeros((len(self.classes), len(FEATURE_NAMES)), np.float32)
        if self.classifier is not None:
            for name, row in zip(self.classifier.classes, self.classifier.memberships.weights, strict=True):
                if name in self.classes:
                    weights[self.classes.index(name)] = row
        return weights

    def membership_curve(self, class_name: str, feature: str) -> tuple[Map, Map]:
        """A feature's values, in its own unit, and the class's membership at each; none if it has no samples."""
        if self.classifier is None or class_name not in self.classifier.classes:
            return np.zeros(0, np.float32), np.zeros(0, np.float32)
        memberships, index = self.classifier.memberships, FEATURE_NAMES.index(feature)
        values = memberships.low[index] + memberships.step[index] * np.arange(CURVE_POINTS, dtype=np.float32)
        return natural(values, index), memberships.curves[self.classifier.classes.index(class_name), index]
