"""How well ORSIS names labelled examples that it was not taught."""

import math
from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from orsis.files.labels.marks import Mark
from orsis.knowledge.base import KnowledgeBase
from orsis.model.classes import SOUND, UNKNOWN, class_key
from orsis.model.defect import Decision, Defect, Inspection
from orsis.model.geometry import Box

CALIBRATION_BINS = 10
"""Equal steps of confidence, as is usual for the expected calibration error."""

MISLABELLED_CONFIDENCE = 0.7
"""A sample that is given another class this surely, by rules that never saw it, is worth a second look."""

ENOUGH_SAMPLES = 20
"""A class of fewer is seldom recognised reliably."""

GOOD_RECALL = 0.8
"""A class recognised less often than this needs more examples, however many it has."""

ON_MARK_FRACTION = 0.3
"""A defect is on a mark when they share this much of the smaller box. People's boxes are loose."""


@dataclass(frozen=True)
class Outcome:
    """One example. Where nothing was found, the decision is `sound` and its confidence is NaN."""

    id: str
    truth: str
    decision: Decision

    @property
    def right(self) -> bool:
        return self.decision.class_name == self.truth


@dataclass(frozen=True)
class Evaluation:
    outcomes: tuple[Outcome, ...]
    class_order: tuple[str, ...] = ()

    @cached_property
    def classes(self) -> tuple[str, ...]:
        """The classes that have examples: the rows of the confusion matrix."""
        truths = dict.fromkeys(outcome.truth for outcome in self.outcomes)
        return tuple(name for name in dict.fromkeys([*self.class_order, *truths]) if name in truths)

    @cached_property
    def answers(self) -> tuple[str, ...]:
        """Its columns: `classes`, then the other answers given."""
        return tuple(dict.fromkeys([*self.classes, *sorted({o.decision.class_name for o in self.outcomes})]))

    @cached_property
    def confusion(self) -> NDArray[np.int64]:
        counts = Counter((outcome.truth, outcome.decision.class_name) for outcome in self.outcomes)
        rows = [[counts[truth, answer] for answer in self.answers] for truth in self.classes]
        return np.array(rows, np.int64).reshape(len(self.classes), len(self.answers))

    def recall(self, name: str) -> float | None:
        """The share of this class's examples that were given it."""
        return _share_right(outcome for outcome in self.outcomes if outcome.truth == name)

    def precision(self, name: str) -> float | None:
        """The share of the examples given this class that are of it."""
        return _share_right(outcome for outcome in self.outcomes if outcome.decision.class_name == name)

    @property
    def accuracy(self) -> float:
        return _share_right(self.outcomes) or 0.0

    @property
    def balanced_accuracy(self) -> float:
        """The mean recall, so that a rare class counts as much as a common one."""
        return sum(self.recall(name) or 0.0 for name in self.classes) / max(len(self.classes), 1)

    @property
    def calibration_error(self) -> float:
        """How far confidence is from the share of right answers, on average. `unknown` claims nothing."""
        claims = [o for o in self.outcomes if o.decision.class_name != UNKNOWN and math.isfinite(o.decision.confidence)]
        excess = [0.0] * CALIBRATION_BINS
        for outcome in claims:
            confidence = outcome.decision.confidence
            excess[min(int(confidence * CALIBRATION_BINS), CALIBRATION_BINS - 1)] += confidence - outcome.right
        return float(sum(map(abs, excess)) / max(len(claims), 1))

    @property
    def probably_mislabelled(self) -> tuple[Outcome, ...]:
        """The surest first. The only example of a class is always wrong once held out, which says nothing."""
        sizes = Counter(outcome.truth for outcome in self.outcomes)
        doubtful = (
            outcome
            for outcome in self.outcomes
            if outcome.decision.class_name not in (outcome.truth, UNKNOWN)
            and outcome.decision.confidence >= MISLABELLED_CONFIDENCE
            and sizes[outcome.truth] > 1
        )
        return tuple(sorted(doubtful, key=lambda outcome: -outcome.decision.confidence))


def evaluate(base: KnowledgeBase, decisions: Mapping[str, Decision]) -> Evaluation:
    """From the decisions of a cross-validation, by sample id."""
    outcomes = (Outcome(s.id, s.class_name, decisions[s.id]) for s in base.samples if s.id in decisions)
    return Evaluation(tuple(outcomes), base.classes)


def needing_examples(base: KnowledgeBase, evaluation: Evaluation | None = None) -> dict[str, str]:
    """The classes that more teaching would help, each with the reason."""
    reasons = {}
    for name in base.defect_classes:
        recall = evaluation.recall(name) if evaluation else None
        if base.counts[name] < ENOUGH_SAMPLES:
            reasons[name] = f"has {base.counts[name]} of the {ENOUGH_SAMPLES} examples advised"
        elif recall is not None and recall < GOOD_RECALL:
            reasons[name] = f"only {recall:.0%} of its examples are recognised"
    return reasons


def decision_on(mark: Mark, inspection: Inspection) -> Decision:
    """What an inspection says of a mark: its verdict for a whole picture, else the class of the defect found there."""
    if mark.outline is None:
        backing = [d for d in inspection.defects if class_key(d.class_name) == class_key(inspection.verdict or "")]
        found = max(backing, key=lambda defect: defect.salience, default=None)
    else:
        box = mark.outline.box
        found = max((d for d in inspection.defects if _on(d, box)), key=lambda d: d.box.overlap(box), default=None)
    return found.decision if found else Decision(SOUND, math.nan)


def unmarked_defects(marks: Iterable[Mark], inspection: Inspection) -> int:
    """The defects found clear of every mark."""
    frame = Box(0, 0, inspection.width, inspection.height)
    boxes = [mark.outline.box if mark.outline else frame for mark in marks]
    return sum(not any(_on(defect, box) for box in boxes) for defect in inspection.defects)


def _on(defect: Defect, box: Box) -> bool:
    return defect.box.intersection(box).area_px >= ON_MARK_FRACTION * min(defect.box.area_px, box.area_px)


def _share_right(outcomes: Iterable[Outcome]) -> float | None:
    right = [outcome.right for outcome in outcomes]
    return sum(right) / len(right) if right else None
