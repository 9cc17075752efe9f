"""A mark on a picture becomes a sample that carries its own pixels."""

import hashlib
import math
from dataclasses import replace
from datetime import UTC, datetime
from itertools import pairwise

import numpy as np

from orsis.knowledge.base import check_class_name, check_probability
from orsis.model.classes import SOUND
from orsis.model.errors import OrsisError
from orsis.model.geometry import Box, Outline
from orsis.model.image import Picture, picture_digest
from orsis.model.sample import DEFAULT_PROBABILITY, MAX_SAMPLE_PIXELS, SURROUNDINGS_PX, LabelKind, Sample

WHOLE_PICTURE_PX = 1280 * 1024
"""The most that is kept of a picture whose defect is known only by its class."""

WHOLE_FRAME_PX = 4096 * 8192
"""A sound or fully labelled image is kept whole up to this area, since all of its surface teaches."""

LIT_FRACTION = 0.5
"""A part darker than this fraction of the picture's bright parts lies off the strip."""

SURVEY_STEP_PX = 4
"""Every fourth row and column is enough to compare the light and the roughness of large parts."""


def make_sample(
    picture: Picture,
    outline: Outline | None,
    kind: LabelKind,
    class_name: str,
    probability: float = DEFAULT_PROBABILITY,
    synthetic: bool = False,
    *,
    taught_at: datetime | None = None,
    fully_labelled: bool = False,
    test: bool = False,
) -> Sample:
    """The sample for `outline`, in the pixels of `picture`, or with `LabelKind.IMAGE` for the whole picture.

    The samples of a sound, fully labelled or test image share the whole picture. Others keep their surroundings.
    """
    class_name, probability = check_class_name(class_name), check_probability(probability)
    scene = picture_digest(picture)
    sound = kind is LabelKind.IMAGE and class_name == SOUND
    whole = test or ((sound or fully_labelled) and picture.box.area_px <= WHOLE_FRAME_PX)
    if kind is LabelKind.IMAGE:
        outline, kept = None, picture.box if whole else _part_to_keep(picture, class_name)
    elif outline is None:
        raise OrsisError(f"a sample marked as {kind.value!r} needs an outline")
    else:
        outline = _clipped(outline, picture.box)
        kept = picture.box if whole else outline.box.grown(SURROUNDINGS_PX).intersection(picture.box)
    if kept.area_px > MAX_SAMPLE_PIXELS:
        advice = "cut this test image into shorter ones" if test else "mark a shorter part of this defect"
        raise OrsisError(f"a sample has at most {MAX_SAMPLE_PIXELS:,} pixels: {advice}")
    # A small view is copied, so that it does not keep a larger picture alive.
    shared = whole or (kept == picture.box and picture.pixels.flags.owndata)
    return Sample(
        id=sample_id(scene, outline),
        scene=scene,
        origin=(kept.x, kept.y),
        picture=picture if shared else picture.cropped(kept),
        outline=outline.shifted(-kept.x, -kept.y) if outline else None,
        kind=kind,
        class_name=class_name,
        probability=probability,
        taught_at=taught_at or datetime.now(UTC).replace(microsecond=0),
        synthetic=synthetic,
        fully_labelled=sound or (fully_labelled and outline is not None),
    )


def sound_samples(picture: Picture, probability: float = DEFAULT_PROBABILITY, synthetic: bool = False) -> list[Sample]:
    """All of a sound picture: one sample, or above `WHOLE_FRAME_PX` one for each band of rows."""
    frame, scene = picture.box, picture_digest(picture)
    bands = math.ceil(frame.height / max(WHOLE_FRAME_PX // frame.width, 1))
    if bands == 1:
        return [make_sample(picture, None, LabelKind.IMAGE, SOUND, probability, synthetic)]
    samples = []
    for top, bottom in pairwise(frame.height * band // bands for band in range(bands + 1)):
        part = picture.cropped(Box.between(0, top, frame.width, bottom))
        (sample,) = sound_samples(part, probability, synthetic)
        samples.append(replace(sample, id=sample_id(scene, None, top), scene=scene, origin=(0, top)))
    return samples


def sample_id(scene: str, outline: Outline | None, top: int = 0) -> str:
    """Of an outline in the source image's pixels, or of the unmarked image from the row `top`."""
    mark = outline.contour.astype("<i4").tobytes() if outline else f"from row {top}".encode() * bool(top)
    return hashlib.sha256(scene.encode() + mark).hexdigest()[:16]


def _clipped(outline: Outline, frame: Box) -> Outline:
    if not outline.box.intersection(frame).area_px:
        raise OrsisError(f"the mark at {list(outline.box)} lies outside the picture of {frame.width}×{frame.height}")
    return Outline.through(np.clip(outline.contour, 0, (frame.width - 1, frame.height - 1)).astype(np.int32))


def _part_to_keep(picture: Picture, class_name: str) -> Box:
    """What to keep of a picture of which only the class is known."""
    if picture.box.area_px <= WHOLE_PICTURE_PX:
        return picture.box
    defect = None if class_name == SOUND else _dominant_defect(picture)
    if defect is None:
        return _typical_part(picture)
    around = defect.grown(SURROUNDINGS_PX).intersection(picture.box)
    width, height = _part_size(around)
    return Box(around.x + (around.width - width) // 2, around.y + (around.height - height) // 2, width, height)


def _dominant_defect(picture: Picture) -> Box | None:
    from orsis.inspection.inspector import Inspector
    from orsis.knowledge.recogniser import Recogniser

    with Inspector(Recogniser.untaught()) as inspector:
        defects = inspector.inspect(picture).defects
    return max(defects, key=lambda defect: defect.salience).box if defects else None


def _typical_part(picture: Picture) -> Box:
    """Of the lit parts, one of the smoother: clear of the strip's edges and of stray marks."""
    frame = picture.box
    width, height = _part_size(frame)
    parts = [
        Box(int(x), int(y), width, height)
        for y in np.linspace(0, frame.height - height, math.ceil(frame.height / height))
        for x in np.linspace(0, frame.width - width, 2 * math.ceil(frame.width / width) - 1)
    ]
    surveys = [picture.pixels[part.slices][::SURVEY_STEP_PX, ::SURVEY_STEP_PX] for part in parts]
    light = np.array([survey.mean() for survey in surveys])
    lit = np.flatnonzero(light >= LIT_FRACTION * np.quantile(light, 0.9))
    by_roughness = sorted(lit.tolist(), key=lambda index: surveys[index].std())
    return parts[by_roughness[len(by_roughness) // 4]]


def _part_size(within: Box) -> tuple[int, int]:
    """The squarest width and height that fit `within` and fill `WHOLE_PICTURE_PX`."""
    height = min(within.height, WHOLE_PICTURE_PX // min(within.width, math.isqrt(WHOLE_PICTURE_PX)))
    return min(within.width, WHOLE_PICTURE_PX // height), height
