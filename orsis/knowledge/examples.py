"""What a classifier is fitted to: feature vectors with their classes, on the scale on which it compares them."""

import re
from dataclasses import dataclass, fields
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from orsis.features.vector import FEATURE_NAMES
from orsis.imaging.levels import Map

# A size counts by its ratio to another, so it is compared as a logarithm.
_SIZES = np.array(
    [
        index
        for index, name in enumerate(FEATURE_NAMES)
        if name == "radius_ratio" or (name.endswith("_px") and not name.endswith("_per_px"))
    ]
)

_OPPOSITES = {"across": "along", "streak": "bar", "width": "length"}
_OPPOSITES |= {after: before for before, after in _OPPOSITES.items()}
_TURNED = np.array(
    [
        FEATURE_NAMES.index(re.sub("|".join(_OPPOSITES), lambda word: _OPPOSITES[word[0]], name))
        for name in FEATURE_NAMES
    ]
)


def turned(values: Map) -> Map:
    """The features of the same objects with the directions across and along the strip exchanged."""
    return values.take(_TURNED, axis=-1)


def comparable(vectors: Map) -> Map:
    """Feature vectors, with their sizes as logarithms."""
    values = vectors.copy()
    values[..., _SIZES] = np.log1p(values[..., _SIZES])
    return values


def natural(values: Map, feature: int) -> Map:
    """One feature's `comparable` values, back in its own unit."""
    return np.expm1(values) if feature in _SIZES else values


@dataclass(frozen=True, eq=False)
class Examples:
    """One row for each object measured on a taught sample, or on an altered copy of it."""

    values: Map  # [example, feature], `comparable`
    classes: NDArray[np.intp]
    weights: Map  # the expert's probability; less for what is only inferred
    samples: NDArray[np.str_]  # the id of the sample; empty for unmarked surface
    scenes: NDArray[np.intp]  # examples of one scene are never on both sides of a test
    primary: NDArray[np.bool_]  # the one example that stands for its sample
    embeddings: Map  # [example, feature of the pretrained network]; without one, there are no columns

    def __len__(self) -> int:
        return len(self.classes)

    def __getitem__(self, rows: NDArray[np.intp] | NDArray[np.bool_]) -> "Examples":
        return Examples(*(getattr(self, field.name)[rows] for field in fields(self)))

    def folds(self, count: int) -> NDArray[np.intp]:
        """Each example's fold. A scene stays whole, and each class's scenes are dealt round."""
        scenes, first, inverse = np.unique(self.scenes, return_index=True, return_inverse=True)
        fold = np.empty(len(scenes), np.intp)
        fold[np.argsort(self.classes[first], kind="stable")] = np.arange(len(scenes)) % count
        return fold[inverse]


class Vote(NamedTuple):
    """What a decision rule makes of one feature vector."""

    scores: list[float]  # one a class
    broad_score: float  # how far the best class as a whole bears the object out; about 1 for a typical example
    novelty: float  # grows with the distance from all that was taught
    most_like: tuple[str, ...] = ()
