"""The five steps, on one band of lines. Bands do not depend on one another, so threads can take one each."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property, reduce
from typing import NamedTuple, cast

import numpy as np
from numpy.typing import NDArray

from orsis.features.paper_geometry import pixels_within
from orsis.features.vector import Features
from orsis.inspection.alarms import AlarmPolicy, possible_classes
from orsis.inspection.bands import Band
from orsis.inspection.measuring import Measured, focus, measure
from orsis.inspection.rescaling import Rescaling, at_taught_scale
from orsis.inspection.surface import search_surface
from orsis.knowledge.recogniser import Recogniser
from orsis.location.detection import Detection, joined_outline
from orsis.location.integrity.breaches import apart_from
from orsis.location.integrity.check import find_strip
from orsis.location.integrity.strip import Strip, cut_to
from orsis.location.tracers import thread_hull
from orsis.model.classes import SOUND, UNKNOWN
from orsis.model.defect import Decision, Defect, DefectKind
from orsis.model.geometry import Box, Outline, Points
from orsis.model.settings import InspectionSettings

MIN_AREA_PX = 5  # on the surface, less is noise


@dataclass(frozen=True, eq=False)
class Pipeline:
    """The knowledge and the settings that the steps work with."""

    recogniser: Recogniser
    settings: InspectionSettings

    @cached_property
    def alarms(self) -> AlarmPolicy:
        return AlarmPolicy(self.settings, self.recogniser.severities)

    def sensitivity(self, classes: Sequence[str]) -> float:
        """For an object that may be of any of these classes."""
        own, usual = self.recogniser.class_sensitivities, self.recogniser.sensitivity
        return self.settings.sensitivity * max(own.get(name, usual) for name in classes)

    @cached_property
    def greatest_sensitivity(self) -> float:
        return self.sensitivity([UNKNOWN, *self.recogniser.class_sensitivities])


class Scene(NamedTuple):
    """A band after step 1, in the camera's pixels and in those of the size that was taught."""

    band: Band
    strip: Strip
    taught_band: Band
    taught_strip: Strip

    @classmethod
    def of(cls, band: Band, recogniser: Recogniser) -> "Scene":
        strip = find_strip(band.picture, band.view)
        return cls(band, strip, *at_taught_scale(band, strip, recogniser.scale))


class Part(NamedTuple):
    """A detection, with its lines counted from the strip's head, and the band that it lies in."""

    detection: Detection
    scene: Scene


@dataclass(frozen=True, eq=False)
class BandResult:
    scene: Scene
    defects: list[Defect]  # those that lie wholly in the band, without ids; some are of the class `sound`
    open_parts: list[Part]  # of those that reach into another band
    maps: list[NDArray[np.uint8]] | None  # of `scene.taught_strip.view`: filtered, edges and membership


def inspect_band(band: Band, pipeline: Pipeline, keep_maps: bool = False) -> BandResult:
    """Find and name the defects in a band. `Band(picture, picture.box)` is a whole picture."""
    recogniser = pipeline.recogniser
    maps: list[NDArray[np.uint8]] | None = [] if keep_maps else None

    # 1. Integrity, untaught and at the camera's own resolution: edges, blind parts, holes and lines across.
    scene = Scene.of(band, recogniser)

    # 2. Screen the surface, and 3. locate the objects where the screen fires.
    taught, sensitivity = scene.taught_band, pipeline.greatest_sensitivity
    objects = search_surface(taught.picture, taught.core, scene.taught_strip, recogniser, sensitivity, maps)
    if taught is not band:
        back = Rescaling.onto(taught.picture.box, band.picture.box)
        objects = [back.detection(found, band.core) for found in objects]

    # 4. Trace and measure each, and 5. name it. One that crosses a border waits for the rest of it.
    defects, open_parts = [], []
    detections = [*cut_to(band.core, scene.strip.detections), *apart_from(scene.strip, objects)]
    for found in sorted(detections, key=lambda found: (found.box.y, found.box.x)):
        part = Part(found.shifted(band.first_line), scene)
        if (found.above and band.core.y) or (found.below and band.core.bottom < band.picture.box.height):
            open_parts.append(part)
        elif defect := judge_parts([part], pipeline):
            defects.append(defect)
    return BandResult(scene, defects, open_parts, maps)


def judge_parts(
    parts: Sequence[Part], pipeline: Pipeline, extent: Box | None = None, keep: bool = False
) -> Defect | None:
    """Steps 4 and 5 on the parts of one object, whose earlier segments lie in `extent`.

    The answer is None for one that is too faint to report, unless told to `keep` it.
    """
    detections = [part.detection for part in parts]
    kinds = {found.kind for found in detections}
    kind = DefectKind.EDGE_BREAK if DefectKind.EDGE_BREAK in kinds else detections[0].kind
    keep |= kind.integrity
    if not keep and sum(np.count_nonzero(found.mask) for found in detections) < MIN_AREA_PX:
        return None
    if kind.integrity and not kind.missing_metal:
        outline = Outline.of_box(reduce(Box.union, (found.box for found in detections)))
    else:
        outline = joined_outline(detections)
    scene = parts[0].scene if len(parts) == 1 else _nearest(parts, focus(outline)[1]).scene
    salience, strength = sum(found.salience for found in detections), max(found.strength for found in detections)
    novel, departure = all(found.novel for found in detections), max(found.departure for found in detections)
    measured = _measure(scene, outline, kind, pipeline)
    if departure < strength and not kind.integrity:  # only the strength beyond its untaught departure is in doubt
        strength = max(departure, pipeline.recogniser.confirmed(strength, measured.features))
    if not keep and strength * pipeline.greatest_sensitivity < 1:
        return None
    defect = _name(scene, outline, kind, measured, pipeline, extent, salience, strength, novel)
    if keep:
        return defect
    faint = all(found.faint for found in detections)
    if faint and not pipeline.recogniser.is_sure(cast(Features, defect.features)):
        return None
    return defect if defect.strength * pipeline.sensitivity(possible_classes(defect.decision)) >= 1 else None


def judge_outline(scene: Scene, outline: Outline, kind: DefectKind, pipeline: Pipeline) -> Defect:
    """Measure and name what lies in a given outline, whose lines count from the strip's head."""
    return _name(scene, outline, kind, _measure(scene, outline, kind, pipeline), pipeline)


def _measure(scene: Scene, outline: Outline, kind: DefectKind, pipeline: Pipeline) -> Measured:
    """Step 4. The features are those at the taught scale, and all else is in the camera's pixels."""
    picture, taught = scene.band.picture, scene.taught_band.picture
    local, rescaling = outline.shifted(0, -scene.band.first_line), Rescaling.onto(picture.box, taught.box)
    measured = measure(taught, scene.taught_strip, rescaling.outline(local), kind, pipeline.recogniser.patch_px)
    if not rescaling:
        return measured
    box = Rescaling.onto(taught.box, picture.box).box(measured.patch_box, picture.box)
    return Measured(
        thread_hull(local.contour), pixels_within(local.contour), measured.features, picture.cropped(box), box
    )


def _name(
    scene: Scene,
    outline: Outline,
    kind: DefectKind,
    measured: Measured,
    pipeline: Pipeline,
    extent: Box | None = None,
    salience: float = 0.0,
    strength: float = np.inf,
    novel: bool = False,
) -> Defect:
    """Step 5. A `novel` object is `unknown` unless it matches a class clearly. The network has no part in integrity."""
    picture, first_line = scene.band.picture, scene.band.first_line
    decision = pipeline.recogniser.decide(measured.features, pipeline.settings.rule, not kind.integrity)
    if (decision.class_name == SOUND and kind.integrity) or (
        novel and not pipeline.recogniser.is_sure(measured.features)
    ):
        decision = replace(decision, class_name=UNKNOWN, review=True)
    classes = possible_classes(decision)
    alarm = pipeline.alarms.rule_met(classes, kind, extent or outline.box, picture.scale)
    return Defect(
        id=0,
        kind=kind,
        outline=Outline(_corners(outline.contour), outline.box),
        hull=measured.hull + np.array([0, first_line], np.int32),
        area_px=measured.area_px,
        decision=_not_dismissed(decision, classes) if alarm else decision,
        features=measured.features,
        patch=measured.patch,
        patch_origin=(measured.patch_box.x, measured.patch_box.y + first_line),
        strip_edges=scene.strip.edges(outline.box.shifted(0, -first_line)),
        alarm=alarm,
        salience=salience,
        strength=strength,
        severity=pipeline.alarms.severity(classes, kind),
    )


def _nearest(parts: Sequence[Part], line: int) -> Part:
    return min(parts, key=lambda part: max(part.detection.box.y - line, line + 1 - part.detection.box.bottom))


def _not_dismissed(decision: Decision, classes: Sequence[str]) -> Decision:
    """A near tie between `sound` and a class that alarms is reported as that class."""
    if decision.class_name != SOUND:
        return decision
    return replace(decision, class_name=classes[1], confidence=decision.confidences[classes[1]])


def _corners(contour: Points) -> Points:
    """The same polygon without the points that lie on a straight run."""
    if len(contour) < 4:
        return contour
    steps = np.concatenate((contour[-1:], contour, contour[:1])).view(np.int64).ravel()  # one number a point
    return contour[steps[2:] - steps[1:-1] != steps[1:-1] - steps[:-2]]
