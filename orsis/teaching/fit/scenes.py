"""Samples regrouped by their source image, since a defect marked by one sample is no sound surface for another."""

from collections.abc import Sequence
from dataclasses import dataclass
from statistics import median_low

from orsis.inspection.rescaling import Rescaling
from orsis.model.classes import SOUND
from orsis.model.geometry import Outline, Scale
from orsis.model.image import Picture
from orsis.model.sample import LabelKind, Sample

COVERED_FRACTION = 0.8

SourceKey = tuple[tuple[str, bool, LabelKind, Scale | None], ...]
"""All that location and features depend on in the samples of one source image. Class and probability are not in it."""


@dataclass(frozen=True, eq=False)
class Mark:
    """A sample's label, in the pixels of a scene."""

    sample: str
    kind: LabelKind
    outline: Outline | None
    sound: bool
    own: bool  # False when it only reaches in from another scene of the same source


@dataclass(frozen=True, eq=False)
class Scene:
    """A picture at the taught scale, with every mark that touches it."""

    picture: Picture
    marks: tuple[Mark, ...]

    @property
    def label(self) -> Mark | None:
        """The label of the picture as a whole, unless marks say more."""
        return None if self.outlined else self.marks[0]

    @property
    def outlined(self) -> list[Mark]:
        return [mark for mark in self.marks if mark.outline is not None]

    @property
    def drawn(self) -> bool:
        """Whether a person went over it marking defects, so that the rest is probably sound."""
        return any(mark.kind in (LabelKind.BOX, LabelKind.OUTLINE) and not mark.sound for mark in self.marks)

    @property
    def covered(self) -> bool:
        """Whether one marked defect fills it, so that it shows no sound surface."""
        boxes = [mark.outline.box for mark in self.marks if mark.outline and not mark.sound]
        return any(box.overlap(self.picture.box) >= COVERED_FRACTION for box in boxes)


def taught_scale(samples: Sequence[Sample]) -> Scale | None:
    """The scale that most of the pixels are near, to which the rest are resampled."""
    scales = [sample.picture.scale for sample in samples if sample.picture.scale]
    if not scales:
        return None
    return Scale(median_low(scale.along_mm for scale in scales), median_low(scale.across_mm for scale in scales))


def by_source(samples: Sequence[Sample]) -> dict[SourceKey, list[Sample]]:
    """The samples of each source image, with the source that was taught from last at the end."""
    sources: dict[tuple[str, Scale | None], list[Sample]] = {}
    for sample in samples:
        source = sample.scene, sample.picture.scale
        sources[source] = [*sources.pop(source, ()), sample]
    return {
        tuple((sample.id, sample.class_name == SOUND, sample.kind, sample.picture.scale) for sample in group): group
        for group in sources.values()
    }


def scenes_of(samples: Sequence[Sample], scale: Scale | None) -> list[Scene]:
    """The scenes of one source. A sample whose surroundings another's picture mostly holds shares that picture."""
    scenes, left = [], sorted(samples, key=lambda sample: -sample.picture.box.area_px)
    while left:
        host = left[0]
        frame = host.picture.box.shifted(*host.origin)
        owned = {host.id}
        for sample in left:
            own = sample.picture.box.shifted(*sample.origin)
            needed = sample.outline.box.shifted(*sample.origin).grown(64).intersection(own) if sample.outline else own
            if frame.intersection(needed) == needed:
                owned.add(sample.id)
        left = [sample for sample in left if sample.id not in owned]
        rescaling = Rescaling.between(host.picture.scale, scale)
        marks = []
        for sample in samples:
            outline = sample.outline and sample.outline.shifted(sample.origin[0] - frame.x, sample.origin[1] - frame.y)
            if outline.box.intersection(host.picture.box).area_px if outline else sample.id in owned:
                outline = outline and rescaling.outline(outline)
                marks.append(Mark(sample.id, sample.kind, outline, sample.class_name == SOUND, sample.id in owned))
        scenes.append(Scene(Picture(rescaling.pixels(host.picture.pixels), host.picture.bit_depth), tuple(marks)))
    return scenes
