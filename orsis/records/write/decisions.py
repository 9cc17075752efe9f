"""Putting a verdict on record. No decision is ever changed: a later one follows it."""

import json
from dataclasses import asdict

import sqlalchemy as sa

from orsis.model.errors import OrsisError
from orsis.records.analysis.grading import Grading
from orsis.records.db.archive import Archive
from orsis.records.db.schema import coils, decisions
from orsis.records.types import CoilDecision, Verdict, now
from orsis.records.write.batch import storable
from orsis.records.write.review import checked_person


class CoilChanged(OrsisError):
    """The grading no longer describes the coil."""


def decide(
    archive: Archive, grading: Grading, who: str, verdict: Verdict | None = None, note: str = ""
) -> CoilDecision:
    """Record the rules' verdict, or a person's `verdict` in its place, which needs a `note` saying why."""
    coil, verdict = grading.coil, Verdict(verdict or grading.verdict)
    if verdict != grading.verdict and not note.strip():
        raise OrsisError(
            f"the rules say {grading.verdict}; to {verdict} coil {coil.title} instead, give a note saying why"
        )
    row = {
        "coil_id": coil.id,
        "coil_changes": coil.changes,
        "verdict": verdict.value,
        "graded": grading.verdict.value,
        "who": checked_person(who),
        "made_at": now(),
        "note": storable(note.strip()),
        "grade_name": storable(grading.grade_name),
        "rules": storable(grading.rules),
        "settings": json.dumps(dict(coil.settings)),
        "sides": ",".join(coil.sides),
        "reasons": json.dumps([asdict(reason) for reason in grading.reasons]),
        "cuts": json.dumps([asdict(cut) for cut in grading.cuts]),
    }
    with archive.database.writing() as connection:
        # Writing the count back locks the coil's row, on every database, until the decision is in.
        unchanged = coils.update().where(coils.c.id == coil.id, coils.c.changes == coil.changes)
        if not connection.execute(unchanged.values(changes=coil.changes)).rowcount:
            raise CoilChanged(f"the records of coil {coil.title} have changed since it was graded; grade it again")
        connection.execute(decisions.insert().values(row))
        made = connection.scalar(sa.select(sa.func.max(decisions.c.id)).where(decisions.c.coil_id == coil.id))
    return next(decision for decision in archive.decisions(coil) if decision.id == made)
