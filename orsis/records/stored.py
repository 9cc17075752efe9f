"""What the database gives back."""

from collections.abc import Mapping
from dataclasses import dataclass
from datetime import datetime
from enum import StrEnum
from typing import Any

from orsis.model.defect import DefectKind
from orsis.model.geometry import Box, Outline, Scale
from orsis.model.picture import Picture
from orsis.records.entries import Placement


class Verdict(StrEnum):
    """From the mildest to the gravest."""

    RELEASE = "release"
    HOLD = "hold"
    REJECT = "reject"

    @property
    def gravity(self) -> int:
        return list(Verdict).index(self)


@dataclass(frozen=True)
class Coil:
    """One run of a coil through a line."""

    id: int
    key: str
    name: str  # the coil ID
    run: int  # from 1, among the `runs` that share the name
    runs: int
    customer: str
    product: str
    line: str
    source: str
    sides: tuple[str, ...]
    scale: Scale | None
    kdb_revision: str
    settings: Mapping[str, Any]
    started_at: datetime
    ended_at: datetime | None
    finished: bool  # inspected to its tail
    lines: int
    length_m: float | None
    defect_count: int  # as the line found them
    lost_records: int  # that the line wrote and the database never got
    changes: int
    verdict: Verdict | None  # of the latest decision
    outdated: bool  # the records have changed since that decision

    @property
    def title(self) -> str:
        return self.name if self.runs == 1 else f"{self.name} (run {self.run} of {self.runs})"


@dataclass(frozen=True, eq=False)
class StoredDefect:
    """A defect, or a segment of one. The outline and the picture's origin are in the strip's pixels."""

    number: int  # its row within the coil
    defect_id: int
    side: str
    camera: str
    kind: DefectKind
    class_name: str  # as it stands, after corrections
    confidence: float
    near_tie: bool
    reviewed: bool  # a person has named it
    found_class: str  # as the line decided, with `kdb_revision`
    found_confidence: float
    kdb_revision: str
    found_at: datetime
    alarm: str | None
    place: Placement | None  # from the head
    outline: Outline
    area_px: int
    features: Mapping[str, float]
    picture: Picture | None  # None if it was pruned, dropped in a flood, or not asked for
    picture_origin: tuple[int, int]

    @property
    def outline_in_picture(self) -> Outline:
        return self.outline.shifted(-self.picture_origin[0], -self.picture_origin[1])


@dataclass(frozen=True)
class UninspectedLength:
    number: int
    side: str
    camera: str
    reason: str
    start: float  # in the map's unit, and from its end
    end: float
    box: Box
    acknowledged_by: str | None
    acknowledged_at: datetime | None
    note: str | None


@dataclass(frozen=True)
class StoredAlarm:
    kind: str
    message: str
    side: str | None
    defect_id: int | None
    position_m: float | None  # from the head
    raised_at: datetime
    acknowledged_by: str | None
    acknowledged_at: datetime | None


@dataclass(frozen=True)
class Correction:
    """A later class: a person's or, with a `kdb_revision`, that of a newer knowledge base."""

    class_name: str
    confidence: float
    who: str
    kdb_revision: str | None
    note: str
    made_at: datetime


@dataclass(frozen=True)
class Reason:
    verdict: Verdict
    text: str
    numbers: tuple[int, ...] = ()  # of the defects behind it, largest first; of very many, only the largest


@dataclass(frozen=True)
class Cut:
    """A length to take out. Gradings and decisions give it from the head."""

    start_m: float
    end_m: float
    why: str


@dataclass(frozen=True)
class CoilDecision:
    """A verdict on record, with all that it rested on."""

    id: int
    coil_name: str
    verdict: Verdict
    graded: Verdict  # what the rules gave
    who: str
    made_at: datetime
    note: str
    grade_name: str
    rules: str  # the whole grading file
    settings: Mapping[str, Any]
    sides: tuple[str, ...]
    reasons: tuple[Reason, ...]
    cuts: tuple[Cut, ...]
    outdated: bool  # the coil's records have changed since
