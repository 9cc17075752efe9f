"""What a line writes down. These types load no database library."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import Any
from uuid import uuid4

from orsis.model.defect import Defect
from orsis.model.errors import OrsisError
from orsis.model.geometry import Box, Scale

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
