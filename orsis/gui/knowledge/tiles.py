"""Taught samples as tiles of a gallery."""

from collections.abc import Iterable
from functools import cache, partial

from orsis.gui.open_knowledge import OpenKnowledge
from orsis.gui.widgets.gallery import Subject, Tile
from orsis.model.sample import Sample


def sample_tiles(knowledge: OpenKnowledge, samples: Iterable[Sample]) -> list[Tile]:
    """Each tile's key is its sample's id."""
    colour = cache(knowledge.colour)
    return [
        Tile(sample.id, partial(_subject, sample), sample.class_name, sample.picture.name, colour(sample.class_name))
        for sample in samples
    ]


def _subject(sample: Sample) -> Subject:
    return sample.picture, sample.outline
