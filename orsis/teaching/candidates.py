"""Objects put before the metallurgist, and what an answer does to the knowledge base."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

import cv2
import numpy as np
from numpy.typing import NDArray

from orsis.knowledge.base import KnowledgeBase
from orsis.model.defect import Decision, Defect, DefectKind
from orsis.model.geometry import Box, Outline
from orsis.model.image import Picture, picture_digest
from orsis.model.sample import LabelKind, Sample
from orsis.teaching.samples import make_sample

SAME_OBJECT_OVERLAP = 0.5
"""Two marks on one image that overlap this much are one object. Teaching moves outlines a little, and a correction
must replace the earlier sample, not contradict it."""

# Outlines are compared at this size and with this thickness, so that a thin scratch that has moved still matches.
_COMPARED_PX, _COMPARED_THICKNESS_PX = 64, 5


@dataclass(frozen=True, eq=False)
class Candidate:
    """Something to name. With no outline it is the picture as a whole."""

    picture: Picture
    outline: Outline | None  # in the picture's pixels
    label_kind: LabelKind = LabelKind.LOCATED
    defect_kind: DefectKind = DefectKind.OBJECT
    suggestion: Decision | None = None
    synthetic: bool = False
    note: str = ""  # where it comes from, if its picture's name does not say
    class_hint: str = ""  # offered as the name of a new class

    @classmethod
    def of_defect(cls, defect: Defect, picture: Picture | None = None, synthetic: bool = False) -> "Candidate":
        """A defect on the picture that it was found in, or else on its own patch."""
        x, y = defect.patch_origin
        outline = defect.outline if picture else defect.outline.shifted(-x, -y)
        return cls(picture or defect.patch, outline, LabelKind.LOCATED, defect.kind, defect.decision, synthetic)

    def redrawn(self, outline: Outline | None, loosely: bool = False) -> "Candidate":
        """With a person's outline, or `loosely` their box; with None, the picture as a whole."""
        kind = LabelKind.BOX if loosely else LabelKind.OUTLINE
        return replace(self, outline=outline, label_kind=kind, defect_kind=DefectKind.OBJECT, suggestion=None)

    def sample(self, class_name: str, probability: float) -> Sample:
        kind = self.label_kind if self.outline else LabelKind.IMAGE
        return make_sample(self.picture, self.outline, kind, class_name, probability, self.synthetic)


def mark_in_scene(sample: Sample) -> Outline | None:
    """A sample's outline in the pixels of the image that it was cut from."""
    return sample.outline.shifted(*sample.origin) if sample.outline else None


def samples_on(base: KnowledgeBase, picture: Picture) -> list[Sample]:
    scene = picture_digest(picture)
    return [sample for sample in base.samples if sample.scene == scene]


def taught_as(base: KnowledgeBase, candidate: Candidate) -> Sample | None:
    """The sample that already stands for this object."""
    earlier = samples_on(base, candidate.picture)
    return next((each for each in earlier if _stands_for(each, candidate.outline, candidate.label_kind)), None)


def with_answers(base: KnowledgeBase, samples: Sequence[Sample], withdrawn: Iterable[Sample] = ()) -> KnowledgeBase:
    """`base` with these samples, in place of earlier ones of the same objects and of those `withdrawn`."""
    by_scene = defaultdict(list)
    for earlier in base.samples:
        by_scene[earlier.scene].append(earlier)
    replaced = {sample.id for sample in withdrawn if base.sample(sample.id)}
    for sample in samples:
        outline = mark_in_scene(sample)
        replaced.update(each.id for each in by_scene[sample.scene] if _stands_for(each, outline, sample.kind))
    replaced -= {sample.id for sample in samples}
    return (base.without_samples(replaced) if replaced else base).with_samples(samples)


def _stands_for(sample: Sample, outline: Outline | None, kind: LabelKind) -> bool:
    if sample.outline is None or outline is None:
        return sample.outline is outline
    box = sample.outline.box.shifted(*sample.origin)
    if box.overlap(outline.box) < SAME_OBJECT_OVERLAP:
        return False
    if LabelKind.BOX in (kind, sample.kind):
        return True
    frame = box.union(outline.box)
    first, second = _filled(sample.outline.shifted(*sample.origin), frame), _filled(outline, frame)
    return bool((first & second).sum() >= SAME_OBJECT_OVERLAP * (first | second).sum())


def _filled(outline: Outline, frame: Box) -> NDArray[np.uint8]:
    canvas = np.zeros((_COMPARED_PX, _COMPARED_PX), np.uint8)
    points = [((outline.contour - frame[:2]) * (_COMPARED_PX / max(frame.width, frame.height))).astype(np.int32)]
    cv2.fillPoly(canvas, points, 1)
    cv2.polylines(canvas, points, True, 1, _COMPARED_THICKNESS_PX)
    return canvas
