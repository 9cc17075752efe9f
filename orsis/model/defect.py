"""What an inspection finds."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import StrEnum

from orsis.model.geometry import Box, Outline, Points, Scale
from orsis.model.image import Picture


class DecisionRule(StrEnum):
    """The two fuzzy decision rules."""

    RULES = "rules"
    MEMBERSHIP = "membership"


class DefectKind(StrEnum):
    """What a defect is by its geometry, whatever its class."""

    OBJECT = "object"
    TEXTURE = "texture"
    HOLE = "hole"
    EDGE_BREAK = "edge break"


@dataclass(frozen=True)
class Decision:
    """A class, how sure ORSIS is of it, and why."""

    class_name: str
    confidence: float
    rule: DecisionRule = DecisionRule.RULES
    confidences: Mapping[str, float] = field(default_factory=dict)  # of every taught class
    review: bool = False  # a near tie: the paper's overlap
    most_like: tuple[str, ...] = ()  # ids of the taught samples whose rules fired most


@dataclass(frozen=True, eq=False)
class Defect:
    """One defect, or one segment of a long one, in the pixels of the strip."""

    id: int  # from 1; the segments of a long defect share it
    kind: DefectKind
    outline: Outline
    hull: Points
    area_px: int
    decision: Decision
    features: Mapping[str, float]
    patch: Picture  # the defect, or the middle of a large one, with its surroundings
    patch_origin: tuple[int, int]  # x, y of the patch's corner on the strip
    strip_edges: tuple[int, int]  # the strip's first column here, and the one after its last
    alarm: str | None = None  # the name of the alarm rule that it meets
    continues: bool = False  # another segment follows
    salience: float = 0.0  # its area weighted by its evidence; it ranks the defects of one picture

    @property
    def box(self) -> Box:
        return self.outline.box

    @property
    def class_name(self) -> str:
        return self.decision.class_name


@dataclass(frozen=True)
class Uninspected:
    """Strip about which nothing is known."""

    box: Box
    reason: str


@dataclass(frozen=True)
class Alarm:
    """A defect has met an alarm rule. It is raised once a defect, and may come while that is still running."""

    rule: str
    defect_id: int
    class_name: str
    box: Box  # as far as the defect has been seen


Finding = Defect | Uninspected | Alarm


@dataclass(frozen=True, eq=False)
class Inspection:
    """The result for one picture."""

    name: str
    page: int
    width: int
    height: int
    scale: Scale | None
    verdict: str | None  # the dominant class
    defects: tuple[Defect, ...]
    uninspected: tuple[Uninspected, ...]
    wholly_uninspected: bool
    dismissed: tuple[Defect, ...]  # matches with the class `sound`, kept for review
    synthetic: bool  # decided by a knowledge base that holds synthetic samples

    @property
    def alarm(self) -> bool:
        return any(defect.alarm for defect in self.defects)
