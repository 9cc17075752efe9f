"""A knowledge base tried on labelled images through the whole pipeline, so that a missed defect counts against it."""

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from orsis.inspection.inspector import Inspector
from orsis.knowledge.base import KnowledgeBase
from orsis.model.classes import SOUND, UNKNOWN, class_key
from orsis.model.geometry import Scale
from orsis.model.image import picture_digest
from orsis.model.progress import Progress, no_progress
from orsis.teaching.evaluate import Evaluation, Outcome, decision_on, unmarked_defects
from orsis.teaching.importing import labelled_pictures


@dataclass(frozen=True)
class Trial:
    evaluation: Evaluation  # an outcome's id is its image's path
    pictures: int
    already_taught: int  # pictures left out, since they would flatter the result
    unmarked_defects: int
    failures: tuple[str, ...]


def try_on(
    paths: Iterable[Path],
    base: KnowledgeBase,
    inspector: Inspector,
    scale: Scale | None = None,
    progress: Progress = no_progress,
    bit_depth: int | None = None,
) -> Trial:
    taught = {sample.scene for sample in base.samples}
    spelling = {class_key(name): name for name in (*base.classes, SOUND, UNKNOWN)}
    failures: list[str] = []
    outcomes = []
    pictures = already_taught = unmarked = 0
    for item in labelled_pictures(paths, failures.append, scale=scale, bit_depth=bit_depth, progress=progress):
        if picture_digest(item.picture) in taught:
            already_taught += 1
            continue
        inspection = inspector.inspect(item.picture)
        if inspection.wholly_uninspected:
            failures.append(f"{item.path}: none of it could be inspected")
            continue
        pictures += 1
        unmarked += unmarked_defects(item.marks, inspection)
        for mark in item.marks:
            truth = spelling.setdefault(class_key(str(mark.class_name)), str(mark.class_name))
            outcomes.append(Outcome(str(item.path), truth, decision_on(mark, inspection)))
    return Trial(Evaluation(tuple(outcomes), base.classes), pictures, already_taught, unmarked, tuple(failures))
