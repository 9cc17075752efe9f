"""What the simulator drew, and how a set of findings compares with it."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from orsis.model.geometry import Box

SCALE = "scale"

CLASSES = (SCALE, "non-metallic pats", "shrunken leaf", "file mark", "cleavage crack", "tear", "cusping")
"""The paper's classes, in the order of its teaching dialog."""

HOLE = "hole"
EDGE_BREAK = "edge break"
SCRATCH = "scratch"
ROLL_MARK = "roll mark"

# A found box that merely grazes a defect, or swallows it in one many times its size, has not located it.
MATCHING_OVERLAP = 0.2


@dataclass(frozen=True, eq=False)
class TrueDefect:
    """A defect as it was drawn, in the pixels of the strip."""

    class_name: str
    box: Box
    mask: NDArray[np.uint8]  # the size of the box: 1 on the defect, 0 off it

    @property
    def length_px(self) -> int:
        return max(self.box.width, self.box.height)


def share_found(truth: Sequence[TrueDefect], boxes: Sequence[Box]) -> float:
    """The fraction of the true defects that `boxes` locate. The pieces of a defect count together."""
    pieces = (_touching(defect.box, boxes) for defect in truth)
    found = sum(_located(defect.box, touching) for defect, touching in zip(truth, pieces, strict=True))
    return found / len(truth) if truth else 1.0


def false_boxes(truth: Sequence[TrueDefect], boxes: Iterable[Box]) -> list[Box]:
    """The boxes that touch no true defect."""
    true_boxes = [defect.box for defect in truth]
    return [box for box in boxes if not _touching(box, true_boxes)]


def _touching(box: Box, others: Iterable[Box]) -> list[Box]:
    top, bottom = box.y, box.bottom
    return [other for other in others if other.y < bottom and other.bottom > top and box.intersection(other).area_px]


def _located(box: Box, pieces: Sequence[Box]) -> bool:
    if not pieces:
        return False
    whole = pieces[0]
    for piece in pieces:
        whole = whole.union(piece)
    return max(box.overlap(candidate) for candidate in (whole, *pieces)) >= MATCHING_OVERLAP
