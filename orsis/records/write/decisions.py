"""Putting a verdict on record. No decision is ever changed: a later one follows it."""

import json
from dataclasses import asdict

from orsis.model.errors import OrsisError
from orsis.records.accounts import AUTOMATIC, Permission, Who, authorise_in, log_action
from orsis.records.analysis.grading import Grading
from orsis.records.db.archive import Archive
from orsis.records.db.counts import lock_coil
from orsis.records.db.schema import clipped, decisions, storable
from orsis.records.types import Action, ActionKind, CoilDecision, Verdict, now
from orsis.records.write.review import ReasonNeeded


class CoilChanged(OrsisError):
    """The grading no longer describes the coil."""


def decide(
    archive: Archive, grading: Grading, who: Who | None, verdict: Verdict | None = None, note: str = ""
) -> CoilDecision:
    """Record the rules' verdict, or a person's `verdict` in its place, which needs a `note` saying why.

    `who` is None when the line grades a coil by itself.
    """
    coil, verdict = grading.coil, Verdict(verdict or grading.verdict)
    if verdict != grading.verdict and not note.strip():
        said = f"the rules say {grading.verdict}" if grading.rules else "there are no grading rules"
        raise ReasonNeeded(f"{said}; to {verdict} coil {coil.title}, give a note saying why")
    row = {
        "coil_id": coil.id,
        "coil_changes": coil.changes,
        "verdict": verdict.value,
        "graded": grading.verdict.value,
        "made_at": now(),
        "note": storable(note.strip()),
        "grade_name": clipped(grading.grade_name),
        "rules": storable(grading.rules),
        "settings": json.dumps(dict(coil.settings)),
        "sides": ",".join(coil.sides),
        "reasons": json.dumps([asdict(reason) for reason in grading.reasons]),
        "cuts": json.dumps([asdict(cut) for cut in grading.cuts]),
    }
    permission = Permission.RELEASE if verdict == Verdict.RELEASE else None
    with archive.database.writing() as connection:
        name = AUTOMATIC if who is None else authorise_in(connection, who, permission)
        if lock_coil(connection, coil.id, changed=False).changes != coil.changes:
            raise CoilChanged(f"the records of coil {coil.title} have changed since it was graded; grade it again")
        made = connection.scalar(decisions.insert().values(who=name, **row).returning(decisions.c.id))
        if who is not None:
            what = verdict + ("" if verdict == grading.verdict else f", where the rules say {grading.verdict}")
            log_action(connection, Action(ActionKind.DECIDE, name, what, note), coil.id)
    return next(decision for decision in archive.decisions(coil) if decision.id == made)
