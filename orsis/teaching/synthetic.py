"""The default knowledge base, taught from the simulator."""

from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path

import numpy as np

from orsis.features.paper_geometry import pixels_within
from orsis.knowledge.base import KnowledgeBase
from orsis.knowledge.file import read_kdb, write_kdb
from orsis.location.tracers import thread_hull, trace_contour
from orsis.model.errors import OrsisError
from orsis.model.geometry import Outline
from orsis.model.image import Picture
from orsis.model.progress import Progress, no_progress
from orsis.model.sample import LabelKind, Sample
from orsis.simulation.plan import Plan, ScaleCover
from orsis.simulation.samples import SAMPLE_SEED
from orsis.simulation.strip import Strip, draw_still
from orsis.simulation.surface import Surface
from orsis.simulation.truth import CLASSES, SCALE, TrueDefect
from orsis.teaching.fit.learner import Learner
from orsis.teaching.samples import make_sample

SAMPLES_PER_CLASS = 20

# Room for the longest defect and steel round it, and too long to be taken for a close-up, which is measured whole.
# Noise does not compress, so this sets the size of the file.
_WIDTH_PX, _LINES = 208, 264
# Scale is also taught as a cover with no outline, this many times.
_COVERS = 4
# A fixed date keeps the file the same each time that it is made.
_TAUGHT_AT = datetime(2027, 1, 1, tzinfo=UTC)
# An outline may leave out this share of a defect, as loose flakes. If it leaves out more, the hull is taught.
_LOOSE_FRACTION = 0.1


def synthetic_base(samples_a_class: int = SAMPLES_PER_CLASS) -> KnowledgeBase:
    """The paper's classes, on rough and smooth strip alike. It has no scale, since no real steel was measured."""
    seeds = range(SAMPLE_SEED + 1, SAMPLE_SEED + 1 + samples_a_class)
    defects = [_defect(class_name, seed) for class_name in CLASSES for seed in seeds]
    return KnowledgeBase(CLASSES, (*defects, *map(_cover, seeds[:_COVERS])))


def write_synthetic_kdb(path: Path, samples_a_class: int = SAMPLES_PER_CLASS, progress: Progress = no_progress) -> None:
    """Teach and save. A file that holds real teaching is never replaced."""
    if path.exists() and not all(sample.synthetic for sample in read_kdb(path).samples):
        raise OrsisError(f"{path}: holds samples of real steel, so it is left alone: choose another folder")
    base = synthetic_base(samples_a_class)
    write_kdb(path, base, Learner().fit(base, progress).to_cache())


def _defect(class_name: str, seed: int) -> Sample:
    still = draw_still(class_name, seed, _WIDTH_PX, _LINES, rough=bool(seed % 2))
    return _sample(still.picture, _outline(still.defects[0]), LabelKind.OUTLINE, class_name)


def _cover(seed: int) -> Sample:
    """Every other pair is scale that has not finished building up."""
    cover = ScaleCover(first_line=-3000, build_up_lines=4500 * (seed // 2 % 2))
    strip = Strip(Surface(_WIDTH_PX, rough=bool(seed % 2), edges=False), Plan(0, scale_cover=cover), seed)
    picture = strip.picture(_LINES, name=f"synthetic cover of scale {seed}")
    return _sample(picture, Outline.of_box(picture.box), LabelKind.BOX, SCALE)


def _sample(picture: Picture, outline: Outline, kind: LabelKind, class_name: str) -> Sample:
    return make_sample(replace(picture, scale=None), outline, kind, class_name, synthetic=True, taught_at=_TAUGHT_AT)


def _outline(defect: TrueDefect) -> Outline:
    contour = trace_contour(defect.mask)
    if pixels_within(contour) < (1 - _LOOSE_FRACTION) * np.count_nonzero(defect.mask):
        contour = thread_hull(np.argwhere(defect.mask.T).astype(np.int32))
    return Outline.through(contour).shifted(defect.box.x, defect.box.y)
