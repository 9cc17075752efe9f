"""What sound strip and its camera are like."""

from dataclasses import dataclass

from orsis.model.errors import OrsisError
from orsis.model.geometry import Scale

WIDTH_RANGE_PX = (64, 65_536)

NOMINAL_SCALE = Scale(along_mm=0.25, across_mm=0.25)
"""The scale at which the sizes of the simulated defects are stated."""


@dataclass(frozen=True)
class Surface:
    width: int = 4096
    bit_depth: int = 8
    rough: bool = False  # hot-rolled, with a coarse grain; otherwise cold-rolled
    edges: bool = True  # the strip wanders within the view, with dark beyond; otherwise steel fills the view
    scale: Scale = NOMINAL_SCALE  # it sets the size of the defects in pixels

    def __post_init__(self) -> None:
        low, high = WIDTH_RANGE_PX
        if not low <= self.width <= high:
            raise OrsisError(f"simulated strip is from {low} to {high} pixels wide, not {self.width}")
        if not 8 <= self.bit_depth <= 16:
            raise OrsisError(f"simulated strip has from 8 to 16 bits, not {self.bit_depth}")

    @property
    def white(self) -> int:
        return (1 << self.bit_depth) - 1
