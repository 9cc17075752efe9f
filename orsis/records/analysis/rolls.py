"""The mill's rolls, and the period at which each one marks the finished strip."""

import math
from collections.abc import Iterable
from pathlib import Path
from typing import Annotated, Literal, Self

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, model_validator

from orsis.files.toml import parse_toml, read_text
from orsis.model.classes import class_key

Name = Annotated[str, Field(min_length=1, max_length=200)]
Positive = Annotated[float, Field(gt=0, le=1e9)]
ANY_CASE = BeforeValidator(lambda word: class_key(word) if isinstance(word, str) else word)
Side = Annotated[Literal["top", "bottom"], ANY_CASE]


class StrictTable(BaseModel):
    """A table of one of the mill's files: a misspelt key, or a value of another type, is an error."""

    model_config = ConfigDict(extra="forbid", frozen=True, strict=True, allow_inf_nan=False, str_strip_whitespace=True)


class Roll(StrictTable):
    name: Name
    diameter_mm: Positive  # when new
    min_diameter_mm: Positive | None = None  # after its last regrinding
    elongation: Positive = 1.0  # of the strip between this roll and the cameras
    max_elongation: Positive | None = None  # where it varies with the product
    side: Side | None = None  # None: a pair, one on each side
    tolerance_percent: Annotated[float, Field(ge=0, le=50)] = 1.0  # for slip, and the error of the measured length

    @model_validator(mode="after")
    def _ranges_are_in_order(self) -> Self:
        if (self.min_diameter_mm or 0) > self.diameter_mm:
            raise ValueError("min_diameter_mm is above diameter_mm")
        if (self.max_elongation or math.inf) < self.elongation:
            raise ValueError("max_elongation is below elongation")
        return self

    @property
    def period_range_mm(self) -> tuple[float, float]:
        slack = self.tolerance_percent / 100
        return (
            math.pi * (self.min_diameter_mm or self.diameter_mm) * self.elongation * (1 - slack),
            math.pi * self.diameter_mm * (self.max_elongation or self.elongation) * (1 + slack),
        )


class _RollsFile(StrictTable):
    version: Literal[1]
    roll: list[Roll] = Field(min_length=1)


def read_rolls(path: Path) -> tuple[Roll, ...]:
    return tuple(parse_toml(read_text(path), _RollsFile, path, version=1).roll)


def fitting_rolls(rolls: Iterable[Roll], period_mm: float, side: str) -> tuple[Roll, ...]:
    return tuple(
        roll
        for roll in rolls
        if roll.side in (None, side) and roll.period_range_mm[0] <= period_mm <= roll.period_range_mm[1]
    )
