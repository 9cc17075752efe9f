"""Small samples of noise, for tests of what holds samples."""

from datetime import UTC, datetime

import numpy as np

from orsis.knowledge.base import KnowledgeBase
from orsis.model.geometry import Box, Outline
from orsis.model.image import Picture
from orsis.model.sample import LabelKind
from orsis.teaching.samples import make_sample

TAUGHT_AT = datetime(2026, 1, 2, 3, 4, 5, tzinfo=UTC)


def noise_sample(seed, class_name, side_px=24, probability=0.95):
    picture = Picture(np.random.default_rng(seed).integers(90, 140, (side_px, side_px), np.uint8), name=f"{seed}.png")
    outline = Outline.of_box(Box(4, 5, 8, 6))
    return make_sample(picture, outline, LabelKind.BOX, class_name, probability, taught_at=TAUGHT_AT)


def base_of(*class_names, side_px=24):
    return KnowledgeBase(samples=tuple(noise_sample(seed, name, side_px) for seed, name in enumerate(class_names)))


def labels(base):
    return {int(sample.picture.name.removesuffix(".png")): sample.class_name for sample in base.samples}
