"""Objects put before the metallurgist, and what an answer does to the knowledge base."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace

from orsis.imaging.digest import picture_digest
from orsis.knowledge.base import KnowledgeBase
from orsis.model.defect import Decision, Defect, DefectKind
from orsis.model.geometry import Box, Outline
from orsis.model.picture import Picture
from orsis.model.sample import LabelKind, Sample
from orsis.teaching.sampling import make_sample

SAME_OBJECT_OVERLAP = 0.5
"""Two marks on one image whose boxes overlap this much are one object. Teaching moves outlines a little, and a
correction must replace the earlier sample, not contradict it."""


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
        x, y = (0, 0) if picture else defect.patch_origin
        outline = defect.outline.shifted(-x, -y)
        return cls(picture or defect.patch, outline, LabelKind.LOCATED, defect.kind, defect.decision, synthetic)

    def redrawn(self, outline: Outline | None, loosely: bool = False) -> "Candidate":
        """With a person's outline, or `loosely` their box; with None, the picture as a whole."""
        kind = LabelKind.BOX if loosely else LabelKind.OUTLINE
        return replace(self, outline=outline, label_kind=kind, suggestion=None)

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
    box = candidate.outline.box.intersection(candidate.picture.box) if candidate.outline else None
    return next(filter(_same_object(box), samples_on(base, candidate.picture)), None)


def with_answers(base: KnowledgeBase, samples: Sequence[Sample], withdrawn: Iterable[Sample] = ()) -> KnowledgeBase:
    """`base` with these samples, in place of earlier ones of the same objects and of those `withdrawn`."""
    by_scene = defaultdict(list)
    for earlier in base.samples:
        by_scene[earlier.scene].append(earlier)
    replaced = {sample.id for sample in withdrawn if base.sample(sample.id)}
    for sample in samples:
        replaced.update(earlier.id for earlier in filter(_same_object(_box(sample)), by_scene[sample.scene]))
    replaced -= {sample.id for sample in samples}
    return (base.without_samples(replaced) if replaced else base).with_samples(samples)


def _box(sample: Sample) -> Box | None:
    return sample.outline.box.shifted(*sample.origin) if sample.outline else None


def _same_object(box: Box | None) -> Callable[[Sample], bool]:
    def matches(sample: Sample) -> bool:
        other = _box(sample)
        return box is other if box is None or other is None else box.overlap(other) >= SAME_OBJECT_OVERLAP

    return matches
