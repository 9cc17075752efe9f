"""What a line writes down, and what the database gives back. These types load no database library."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import UTC, datetime
from enum import StrEnum
from typing import Any
from uuid import uuid4

from orsis.model.defect import Defect, DefectKind
from orsis.model.errors import OrsisError
from orsis.model.geometry import Box, Outline, Scale
from orsis.model.image import Picture

NAME_LIMIT = 200
"""Characters in a coil ID, a class or a person's name: SQL Server indexes at most 450."""

SIDES = ("top", "bottom")


def now() -> datetime:
    return datetime.now(UTC)


def new_key() -> str:
    """An identity that needs no server to be unique."""
    return uuid4().hex


def checked_name(name: str, what: str) -> str:
    """`name` without the blanks around it, if it can be stored as it is."""
    name = name.strip()
    if not name:
        raise OrsisError(f"{what} is empty")
    if len(name) > NAME_LIMIT:
        raise OrsisError(f"{what} has {len(name)} characters; the limit is {NAME_LIMIT}")
    if any(character < " " for character in name):
        raise OrsisError(f"{what} {name!r} holds a control character")
    return name


@dataclass(frozen=True)
class CoilStart:
    """One run of a coil begins. Every run has its own `key`, so a coil ID used twice overwrites nothing."""

    name: str  # the coil ID
    sides: tuple[str, ...] = ("top",)  # the sides that cameras look at
    scale: Scale | None = None  # of any one camera; None where millimetres are unknown
    settings: Mapping[str, Any] = field(default_factory=dict)  # anything that JSON holds; no passwords
    kdb_revision: str = ""
    source: str = "camera"  # or "replay", "simulator"
    customer: str = ""
    product: str = ""
    line: str = ""  # the name of the line or its PC
    started_at: datetime = field(default_factory=now)
    key: str = field(default_factory=new_key)

    def __post_init__(self) -> None:
        object.__setattr__(self, "name", checked_name(self.name, "the coil ID"))


@dataclass(frozen=True)
class CoilEnd:
    """A run ends. One that never gets this, or gets it with `complete` false, is unfinished."""

    coil: str  # `CoilStart.key`
    lines: int
    length_m: float | None
    complete: bool = True  # False when inspection stops before the tail
    ended_at: datetime = field(default_factory=now)


@dataclass(frozen=True)
class Placement:
    """A defect's box on the coil."""

    start_m: float  # from the head to the box's first line
    length_mm: float  # along the strip
    across_mm: float  # from the operator-side edge to the nearer side of the box
    width_mm: float
    area_mm2: float
    strip_width_mm: float

    @property
    def from_drive_mm(self) -> float:
        """From the drive-side edge to the nearer side of the box."""
        return self.strip_width_mm - self.across_mm - self.width_mm

    @classmethod
    def of(cls, defect: Defect, scale: Scale, operator_first: bool = True) -> "Placement":
        """For one camera that sees the whole width; `operator_first` says that column 0 is on the operator's side."""
        box, (first, after_last) = defect.box, defect.strip_edges
        return cls(
            start_m=box.y * scale.along_mm / 1000,
            length_mm=box.height * scale.along_mm,
            across_mm=(box.x - first if operator_first else after_last - box.right) * scale.across_mm,
            width_mm=box.width * scale.across_mm,
            area_mm2=defect.area_px * scale.along_mm * scale.across_mm,
            strip_width_mm=(after_last - first) * scale.across_mm,
        )


@dataclass(frozen=True, eq=False)
class DefectRecord:
    """A defect, or a segment of one. Segments share their side and `defect.id`, and no other defects do."""

    coil: str
    side: str
    defect: Defect  # y counts from the coil's head
    place: Placement | None  # None exactly when the coil has no scale
    kdb_revision: str
    camera: str = ""
    keep_picture: bool = True
    found_at: datetime = field(default_factory=now)


@dataclass(frozen=True)
class UninspectedRecord:
    coil: str
    side: str
    box: Box
    reason: str
    start_m: float | None = None  # these two are None exactly when the coil has no scale
    end_m: float | None = None
    camera: str = ""


@dataclass(frozen=True)
class AlarmRecord:
    coil: str | None  # None between coils
    kind: str  # such as "defect", "uninspected", "camera" or "repeat"
    message: str
    side: str | None = None
    defect_id: int | None = None
    position_m: float | None = None
    raised_at: datetime = field(default_factory=now)
    key: str = field(default_factory=new_key)


@dataclass(frozen=True)
class Acknowledgement:
    """Someone has seen an alarm. The first acknowledgement stands."""

    alarm: str  # `AlarmRecord.key`
    who: str
    at: datetime = field(default_factory=now)


Record = CoilStart | CoilEnd | DefectRecord | UninspectedRecord | AlarmRecord | Acknowledgement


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
