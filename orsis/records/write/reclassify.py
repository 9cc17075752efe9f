"""Judging a stored coil's pictures again with another knowledge base."""

import os
from collections import Counter
from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

import numpy as np
import sqlalchemy as sa

from orsis.inspection.inspector import Inspector
from orsis.knowledge.recogniser import Recogniser
from orsis.model.classes import SOUND, UNKNOWN, class_key
from orsis.model.defect import DecisionRule
from orsis.model.errors import OrsisError
from orsis.model.progress import Progress, no_progress
from orsis.model.settings import InspectionSettings
from orsis.model.wording import counted
from orsis.records.accounts import Permission, Who, authorise
from orsis.records.db.archive import Archive, in_chunks
from orsis.records.db.batch import knowledge_row
from orsis.records.db.counts import lock_coil
from orsis.records.db.schema import defects, knowledge
from orsis.records.types import Action, ActionKind, Coil, CoilDefect, KnowledgeUse
from orsis.records.write.review import NewClass, set_classes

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
    who: Who,
    progress: Progress = no_progress,
    store: bool = True,
    rule: DecisionRule = DecisionRule.RULES,
    kdb_name: str = "",
) -> Reclassified:
    """All the new classes are stored together at the end, so a cancelled run changes nothing."""
    name = authorise(archive.database, who, Permission.DISMISS if store else None)
    if recogniser.synthetic and coil.source == "camera":
        raise OrsisError(
            f"a synthetic knowledge base cannot name the defects of coil {coil.title}, which is real strip"
        )
    table = archive.open(coil).defects
    numbers = sorted(table.number[~table.reviewed].tolist())
    alarmed = set(table.number[np.isin(table.identity, table.identity[table.alarm])].tolist())
    changes: list[NewClass] = []
    old_classes: dict[int, str] = {}
    settings = InspectionSettings(rule=rule, alarms=(), threads=1)
    with Inspector(recogniser, settings) as inspector, ThreadPoolExecutor(os.cpu_count()) as pool:
        for done, chunk in enumerate(in_chunks(numbers, _PICTURES_AT_ONCE)):
            progress(done * _PICTURES_AT_ONCE, len(numbers))
            stored = [one for one in archive.defects(coil, chunk) if not one.dismissed or _looked_sound(one)]
            old_classes.update((defect.number, defect.class_name) for defect in stored)
            changes += filter(None, pool.map(lambda one: _judged(inspector, one, one.number in alarmed), stored))
    progress(len(numbers), len(numbers))
    without_picture = len(old_classes) - len(changes)
    if store and changes:
        changes = _store(
            archive,
            coil,
            changes,
            name,
            KnowledgeUse(coil.key, recogniser.revision, kdb_name, tuple(recogniser.classes), later=True),
        )
    moves = ((old_classes[change.number], change.class_name) for change in changes)
    changed = Counter((old, new) for old, new in moves if class_key(old) != class_key(new))
    reviewed = int(table.reviewed.sum()) + len(old_classes) - without_picture - len(changes)
    return Reclassified(len(changes), changed, reviewed, without_picture)


def _looked_sound(dismissed: CoilDefect) -> bool:
    """Whether another knowledge base can tell otherwise. What was dismissed as part of a weld stays so."""
    return bool(dismissed.picture and dismissed.found and dismissed.found.class_name == SOUND)


def _judged(inspector: Inspector, stored: CoilDefect, alarmed: bool) -> NewClass | None:
    """Only a person may call a serious defect sound, or give one that alarmed another class."""
    if stored.picture is None:
        return None
    decision = inspector.judge(stored.picture, stored.outline_in_picture, stored.defect.kind).decision
    new, old = class_key(decision.class_name), class_key(stored.class_name)
    if new == SOUND and (alarmed or stored.defect.kind.integrity):
        return NewClass(stored.number, UNKNOWN, 0.0, reviewed=False)
    doubtful = bool(decision.review) or (alarmed and (new != old or stored.defect.decision.review))
    return NewClass(stored.number, decision.class_name, float(decision.confidence), doubtful, reviewed=False)


def _store(archive: Archive, coil: Coil, changes: list[NewClass], who: str, use: KnowledgeUse) -> list[NewClass]:
    with archive.database.writing() as connection:
        lock_coil(connection, coil.id)
        # Someone may have corrected a defect while the pictures were being judged.
        reviewed = sa.select(defects.c.number).where(defects.c.coil_id == coil.id, defects.c.reviewed == sa.true())
        kept = set(connection.scalars(reviewed))
        changes = [change for change in changes if change.number not in kept]
        set_classes(
            connection, coil, changes, Action(ActionKind.RECLASSIFY, who, counted(len(changes), "defect")), use.revision
        )
        connection.execute(knowledge.insert().values(coil_id=coil.id, **knowledge_row(use)))
    return changes
