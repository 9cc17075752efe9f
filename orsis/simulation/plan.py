"""Which defects a simulated strip carries."""

import math
from dataclasses import dataclass

from orsis.model.errors import OrsisError
from orsis.simulation.truth import CLASSES, EDGE_BREAK, HOLE, ROLL_MARK, SCRATCH

DRAWABLE = (*CLASSES, HOLE, EDGE_BREAK, SCRATCH, ROLL_MARK)

# At this density the defects already cover the strip.
MAX_DEFECTS_PER_MPX = 500.0


@dataclass(frozen=True)
class Placed:
    """One defect, centred on column `x` and line `y`. An edge break goes to the nearer edge."""

    class_name: str
    x: int
    y: int
    length_px: int | None = None  # roughly; None lets the seed choose


@dataclass(frozen=True)
class Scratch:
    """A scratch along the strip."""

    x: int
    first_line: int = 0
    lines: int | None = None  # None: it never ends


@dataclass(frozen=True)
class RollMarks:
    """The print that a damaged roll leaves at each turn."""

    x: int
    period_lines: int
    first_line: int = 0  # the first print is centred half a period later
    count: int | None = None  # None: they never end

    def __post_init__(self) -> None:
        if self.period_lines < 1:
            raise OrsisError(f"roll marks need a period of at least 1 line, not {self.period_lines}")


@dataclass(frozen=True)
class ScaleCover:
    """Scale over the whole width: at full strength from `first_line`, or after building up from nothing."""

    first_line: int = 0
    build_up_lines: int = 0
    lines: int | None = None  # None: it never ends


@dataclass(frozen=True)
class Dirt:
    """Stains, streaks and specks, which are no defects. At the default contrast they stand out as plainly as some."""

    per_mpx: float = 20.0
    contrast: float = 0.2  # the fraction of the light that the darkest stain takes

    def __post_init__(self) -> None:
        if not (0 <= self.per_mpx <= MAX_DEFECTS_PER_MPX and 0 <= self.contrast <= 0.5):
            raise OrsisError(f"dirt has up to {MAX_DEFECTS_PER_MPX:g} marks a megapixel, and a contrast of up to 0.5")


LIGHT_DIRT = Dirt(per_mpx=2.0, contrast=0.04)
"""It can be seen, but untaught location passes over it."""


@dataclass(frozen=True)
class Plan:
    """Defects scattered at random over the strip, and others at stated places."""

    defects_per_mpx: float = 0.5
    classes: tuple[str, ...] = CLASSES  # of the scattered ones
    placed: tuple[Placed, ...] = ()
    scratches: tuple[Scratch, ...] = ()
    roll_marks: tuple[RollMarks, ...] = ()
    scale_cover: ScaleCover | None = None
    dirt: Dirt | None = None

    def __post_init__(self) -> None:
        if not (math.isfinite(self.defects_per_mpx) and 0 <= self.defects_per_mpx <= MAX_DEFECTS_PER_MPX):
            raise OrsisError(
                f"defects a megapixel must be from 0 to {MAX_DEFECTS_PER_MPX:g}, not {self.defects_per_mpx}"
            )
        if self.defects_per_mpx and not self.classes:
            raise OrsisError("scattered defects need at least one class")
        for name in (*self.classes, *(defect.class_name for defect in self.placed)):
            if name not in DRAWABLE:
                raise OrsisError(f"the simulator cannot draw {name!r}; it draws {', '.join(DRAWABLE)}")


SOUND_STRIP = Plan(defects_per_mpx=0)
