"""Located objects, with their fragments grouped, as far as one stretch of strip shows them."""

import math
from dataclasses import dataclass, replace
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from orsis.imaging.levels import Map
from orsis.location.grid import PLACE_PX, Mask, box_of, scaled
from orsis.model.defect import DefectKind
from orsis.model.geometry import Box

MAX_GROUPS_PER_MPX = 250  # past this flood, fragments are grouped over twice the gap, and again until it is met
GROUPS_ALWAYS_ALLOWED = 64

Span = tuple[int, int]
"""A first column and the one after the last."""


@dataclass(frozen=True, eq=False)
class Detection:
    """The part of one defect that lies in one band of lines."""

    box: Box
    mask: Mask  # of the box's pixels
    salience: float  # its area weighted by its evidence: the dominant defect has the most
    peak: float  # how far its evidence rises above that at its outline
    kind: DefectKind = DefectKind.OBJECT
    above: Span | None = None  # where it reaches into the band before
    below: Span | None = None  # and the band after
    faint: bool = False  # too faint to report unless it is of a taught class
    strength: float = math.inf  # it is reported where `strength * sensitivity >= 1`

    def shifted(self, lines: int) -> "Detection":
        return replace(self, box=self.box.shifted(0, lines)) if lines else self


def group_pieces(
    excess: Map, corner: tuple[int, int], core: Box, gap_px: int, texture: bool = False
) -> list[Detection]:
    """The pieces in `excess`, a map of places that is positive inside objects, with its corner at this pixel.

    Only the pixels in `core` count. The rest of the map shows which pieces go on beyond it.
    """
    inside = (excess > 0).view(np.uint8)
    most = max(GROUPS_ALWAYS_ALLOWED, MAX_GROUPS_PER_MPX * excess.size * PLACE_PX**2 / 1e6)
    side = gap_px // PLACE_PX | 1
    while True:
        grown = cv2.dilate(inside, np.ones((side, side), np.uint8))
        groups = cv2.findContours(grown, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)[0]
        if len(groups) <= most:
            break
        side = 2 * side + 1
    core, frame = core.shifted(-corner[0], -corner[1]), box_of(excess)
    pieces = []
    for group in reversed(groups):
        reach = Box(*cv2.boundingRect(group)).grown(1).intersection(frame)
        enlarged = scaled(reach, PLACE_PX)
        kept = enlarged.intersection(core)
        if not kept.area_px:
            continue
        mine, own = grown[reach.slices], excess[reach.slices]
        if len(groups) > 1:
            mine = cv2.fillPoly(np.zeros_like(mine), [group], (1,), offset=(-reach.x, -reach.y))
            own = np.where(mine, own, np.minimum(own, np.float32(-0.01)))
        fine = cv2.resize(own, (enlarged.width, enlarged.height))[kept.shifted(-enlarged.x, -enlarged.y).slices]
        mask = (fine > 0).view(np.uint8)
        tight = Box(*cv2.boundingRect(mask))
        if tight.area_px:
            above = fine[mask.view(np.bool_)]
            pieces.append(
                Detection(
                    tight.shifted(kept.x + corner[0], kept.y + corner[1]),
                    mask[tight.slices],
                    above.size + float(above.sum()),
                    float(above.max()),
                    DefectKind.TEXTURE if texture else DefectKind.OBJECT,
                    _span(mine, core.y // PLACE_PX - reach.y, enlarged.x + corner[0]),
                    _span(mine, (core.bottom - 1) // PLACE_PX - reach.y, enlarged.x + corner[0]),
                )
            )
    return pieces


def _span(mine: NDArray[Any], row: int, first_px: int) -> Span | None:
    columns = np.flatnonzero(mine[row]).tolist() if 0 <= row < len(mine) else []
    return (first_px + PLACE_PX * columns[0], first_px + PLACE_PX * (columns[-1] + 1)) if columns else None
