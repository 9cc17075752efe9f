"""From unlabelled images, the objects that an answer would teach most about."""

import heapq
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from orsis.files.images.reading import find_images, read_pages
from orsis.inspection.inspector import Inspector
from orsis.knowledge.base import KnowledgeBase
from orsis.model.classes import UNKNOWN
from orsis.model.defect import Decision
from orsis.model.errors import OrsisError
from orsis.model.geometry import Scale
from orsis.model.image import Picture
from orsis.model.progress import Progress, no_progress, part_of
from orsis.model.sample import SURROUNDINGS_PX
from orsis.teaching.candidates import Candidate, taught_as
from orsis.teaching.samples import WHOLE_PICTURE_PX

OFFERED = 200
"""About an hour of teaching. After that the order is out of date, and the folder is best looked through again."""

OFFERED_PER_IMAGE = 3
"""For each `WHOLE_PICTURE_PX` of it. Neighbours are alike, and one bad image must not fill the list."""


@dataclass(frozen=True)
class Doubts:
    candidates: tuple[Candidate, ...]  # the least sure first
    images: int  # that were looked through
    failures: tuple[str, ...]


def sureness(decision: Decision | None) -> float:
    """How far the best class leads the next, from 0 to 1. What is unlike anything taught comes before all."""
    if decision is None or decision.class_name == UNKNOWN:
        return -1.0
    best, second, *_ = [*sorted(decision.confidences.values(), reverse=True), 0.0, 0.0]
    return best - second


def least_sure(
    paths: Sequence[Path],
    inspector: Inspector,
    base: KnowledgeBase,
    scale: Scale | None = None,
    progress: Progress = no_progress,
) -> Doubts:
    """Objects that are already taught are left out. Memory does not grow with the number of images."""
    files = find_images(paths)
    failures: list[str] = []

    def candidates() -> Iterator[Candidate]:
        for done, path in enumerate(files):
            progress(100 * done, 100 * len(files))
            try:
                for picture in read_pages(path, scale=scale):
                    for doubt in _doubts(picture, inspector, base, part_of(progress, done, len(files))):
                        yield replace(doubt, class_hint=path.parent.name)
            except OrsisError as error:
                failures.append(str(error))

    least = heapq.nsmallest(OFFERED, candidates(), key=lambda candidate: sureness(candidate.suggestion))
    return Doubts(tuple(least), len(files) - len(failures), tuple(failures))


def _doubts(picture: Picture, inspector: Inspector, base: KnowledgeBase, progress: Progress) -> Iterator[Candidate]:
    found = inspector.inspect(picture, progress)
    left = min(OFFERED_PER_IMAGE * max(picture.box.area_px // WHOLE_PICTURE_PX, 1), OFFERED)
    for defect in sorted(found.defects + found.dismissed, key=lambda each: (sureness(each.decision), -each.area_px)):
        whole = Candidate.of_defect(defect, picture)
        cut = whole
        if picture.box.area_px > WHOLE_PICTURE_PX:
            kept = defect.box.grown(SURROUNDINGS_PX).intersection(picture.box)
            cut = replace(whole, picture=picture.cropped(kept), outline=defect.outline.shifted(-kept.x, -kept.y))
        if not (taught_as(base, whole) or taught_as(base, cut)):
            yield cut
            if not (left := left - 1):
                return
