"""How publishing a .kdb would change the recall of each class."""

from dataclasses import dataclass
from pathlib import Path

from orsis.files.labels.marks import Mark
from orsis.inspection.inspector import Inspector
from orsis.knowledge.base import KnowledgeBase
from orsis.model.classes import class_key
from orsis.model.defect import Decision
from orsis.model.progress import Progress, no_progress, part_of
from orsis.model.sample import Sample
from orsis.teaching.evaluate import decision_on
from orsis.teaching.fit.learner import Learner
from orsis.teaching.session.store import open_base, open_recogniser


@dataclass(frozen=True)
class RecallChange:
    class_name: str
    samples: int
    before: float | None  # None where that knowledge base lacks the class
    after: float | None


def recall_changes(running: Path, candidate: Path, progress: Progress = no_progress) -> tuple[RecallChange, ...]:
    """Both are scored on the same samples, and neither on one that it was taught.

    The samples are the candidate's, and those of any class that it has dropped. A sample that a knowledge base holds
    is judged by cross-validation, and any other by that knowledge base as it stands.
    """
    old, new = open_base(running), open_base(candidate)
    dropped = [name for name in old.classes if new.find_class(name) is None]
    samples = [*new.samples, *(sample for name in dropped for sample in old.samples_of(name))]
    learner = Learner()
    after = learner.cross_validate(new, progress=part_of(progress, 0, 3))
    before = learner.cross_validate(old, progress=part_of(progress, 1, 3)) if old.samples else {}
    unseen = [sample for sample in samples if sample.id not in before and old.find_class(sample.class_name)]
    with Inspector(open_recogniser(running)) as inspector:
        for done, sample in enumerate(unseen, 1):
            before[sample.id] = _decision(inspector, sample)
            part_of(progress, 2, 3)(done, len(unseen))
    changes = []
    for name in (*new.classes, *dropped):
        if members := [sample for sample in samples if sample.class_name == name]:
            changes.append(
                RecallChange(name, len(members), _recall(old, members, before), _recall(new, members, after))
            )
    return tuple(changes)


def _decision(inspector: Inspector, sample: Sample) -> Decision:
    if sample.outline is None:
        return decision_on(Mark(None, sample.kind, sample.class_name), inspector.inspect(sample.picture))
    return inspector.judge(sample.picture, sample.outline).decision


def _recall(base: KnowledgeBase, members: list[Sample], decisions: dict[str, Decision]) -> float | None:
    key = class_key(members[0].class_name)
    if base.find_class(key) is None:
        return None
    return sum(
        sample.id in decisions and class_key(decisions[sample.id].class_name) == key for sample in members
    ) / len(members)
