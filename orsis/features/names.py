"""What each feature is called on screen."""

import re
from typing import NamedTuple

from orsis.features.moments import MEASURES, NORMS
from orsis.features.paper import PAPER_LABELS
from orsis.features.vector import PLAIN_LABELS


class FeatureInfo(NamedTuple):
    title: str
    unit: str
    group: str  # geometry, intensity, fractal, object moments or surroundings moments


def describe(name: str) -> FeatureInfo:
    if label := PAPER_LABELS.get(name) or PLAIN_LABELS.get(name):
        return FeatureInfo(*label)
    region, measure, size, norm = name.split("_")
    statistic = NORMS.get(norm) or re.sub(r"(\D+)(\d+)px", r"clumping \1 over \2 px", norm)
    title = f"{region.capitalize()}: {MEASURES[measure]} at {size.removesuffix('px')} px, {statistic}"
    return FeatureInfo(title, "log", f"{region} moments")
