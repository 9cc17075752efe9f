"""Judging a stored coil's pictures again with another knowledge base."""

import os
from collections import Counter
from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

import sqlalchemy as sa

from orsis.inspection.inspector import Inspector
from orsis.knowledge.recogniser import Recogniser
from orsis.model.classes import SOUND, UNKNOWN, class_key
from orsis.model.defect import DecisionRule, DefectKind
from orsis.model.errors import OrsisError
from orsis.model.progress import Progress, no_progress
from orsis.model.settings import InspectionSettings
from orsis.records.db.archive import Archive, in_chunks
from orsis.records.db.schema import defects
from orsis.records.types import Coil, StoredDefect
from orsis.records.write.review import NewClass, checked_person, note_change, set_classes

_PICTURES_AT_ONCE = 64


@dataclass(frozen=True)
class Reclassified:
    judged: int
    changed: Mapping[tuple[str, str], int]  # segments, by old and new class
    kept_reviewed: int  # a person's class outranks any knowledge base's
    without_picture: int


def reclassify(
    archive: Archive,
    coil: Coil,
    recogniser: Recogniser,
    who: str,
    progress: Progress = no_progress,
    store: bool = True,
    rule: DecisionRule = DecisionRule.RULES,
) -> Reclassified:
    """All the new classes are stored together at the end, so a cancelled run changes nothing."""
    who = checked_person(who)
    if recogniser.synthetic and coil.source == "camera":
        raise OrsisError(
            f"a synthetic knowledge base cannot name the defects of coil {coil.title}, which is real strip"
        )
    table = archive.open(coil).defects
    numbers = sorted(table.number[~table.reviewed].tolist())
    changes: list[NewClass] = []
    old_classes: dict[int, str] = {}
    settings = InspectionSettings(rule=rule, alarms=(), threads=1, all_features=False)
    with Inspector(recogniser, settings) as inspector, ThreadPoolExecutor(os.cpu_count()) as pool:
        for done, chunk in enumerate(in_chunks(numbers, _PICTURES_AT_ONCE)):
            progress(done * _PICTURES_AT_ONCE, len(numbers))
            stored = archive.defects(coil, chunk)
            old_classes.update((defect.number, defect.class_name) for defect in stored)
            changes += filter(None, pool.map(lambda defect: _judged(inspector, defect), stored))
    progress(len(numbers), len(numbers))
    without_picture = len(numbers) - len(changes)
    if store and changes:
        changes = _store(archive, coil, changes, who, recogniser.revision)
    moves = ((old_classes[change.number], change.class_name) for change in changes)
    changed = Counter((old, new) for old, new in moves if class_key(old) != class_key(new))
    return Reclassified(len(changes), changed, len(table) - len(changes) - without_picture, without_picture)


def _judged(inspector: Inspector, defect: StoredDefect) -> NewClass | None:
    if defect.picture is None:
        return None
    decision = inspector.judge(defect.picture, defect.outline_in_picture, defect.kind).decision
    if class_key(decision.class_name) == SOUND and defect.kind in (DefectKind.HOLE, DefectKind.EDGE_BREAK):
        return NewClass(defect.number, UNKNOWN, 0.0)  # only a person may dismiss missing metal
    return NewClass(defect.number, decision.class_name, float(decision.confidence), bool(decision.review))


def _store(archive: Archive, coil: Coil, changes: list[NewClass], who: str, revision: str) -> list[NewClass]:
    with archive.database.writing() as connection:
        note_change(connection, coil)
        # Someone may have corrected a defect while the pictures were being judged.
        reviewed = sa.select(defects.c.number).where(defects.c.coil_id == coil.id, defects.c.reviewed == sa.true())
        kept = set(connection.scalars(reviewed))
        changes = [change for change in changes if change.number not in kept]
        for chunk in in_chunks(changes):
            set_classes(connection, coil, chunk, who, kdb_revision=revision)
    return changes
