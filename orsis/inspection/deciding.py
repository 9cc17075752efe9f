"""Step 5: from the pieces of an object to a named defect."""

from dataclasses import replace

import numpy as np

from orsis.inspection.alarms import DEFAULT_ALARMS, alarm_met
from orsis.inspection.measuring import Measured, focus, measure
from orsis.inspection.tracks import Sighting
from orsis.knowledge.recogniser import Recogniser
from orsis.location.joining import joined_outline
from orsis.model.classes import SOUND, UNKNOWN
from orsis.model.defect import Defect, DefectKind
from orsis.model.geometry import Box, Outline
from orsis.model.settings import InspectionSettings

MIN_AREA_PX = 5  # one place, or the tip of one, is noise
LIKELY_CONFIDENCE = 0.5  # an unknown defect with more for one class also meets that class's alarm rules


def judge_sighting(sighting: Sighting, recogniser: Recogniser, settings: InspectionSettings) -> Defect | None:
    """Trace, measure and decide. The defect has no id or alarm yet. A faint mark of no taught class is none."""
    if sum(np.count_nonzero(part.piece.mask) for part in sighting.parts) < MIN_AREA_PX:
        return None
    outline = joined_outline([part.piece for part in sighting.parts])
    line = focus(outline)[1]
    part = min(sighting.parts, key=lambda part: max(part.piece.box.y - line, line + 1 - part.piece.box.bottom))
    kind = None if part.piece.kind is DefectKind.OBJECT else part.piece.kind
    measured = measure(part.lines, outline.shifted(0, -part.first_line), recogniser, kind=kind)
    if all(part.piece.faint for part in sighting.parts) and not recogniser.sure_class(measured.features.vector):
        return None
    salience = sum(part.piece.salience for part in sighting.parts)
    defect = named(measured, recogniser, settings, part.first_line, salience, sighting.continues)
    return replace(defect, strength=max(part.piece.strength for part in sighting.parts))


def named(
    measured: Measured,
    recogniser: Recogniser,
    settings: InspectionSettings,
    first_line: int = 0,
    salience: float = 0.0,
    continues: bool = False,
) -> Defect:
    decision = recogniser.decide(measured.features, settings.rule)
    if decision.class_name == SOUND and measured.kind in (DefectKind.HOLE, DefectKind.EDGE_BREAK):
        decision = replace(decision, class_name=UNKNOWN, review=True)
    down = np.array([0, first_line], np.int32)
    return Defect(
        id=0,
        kind=measured.kind,
        outline=Outline(_corners(measured.outline) + down, measured.outline.box.shifted(0, first_line)),
        hull=measured.hull + down,
        area_px=measured.area_px,
        decision=decision,
        features=measured.features,
        patch=measured.patch,
        patch_origin=(measured.patch_box.x, measured.patch_box.y + first_line),
        strip_edges=measured.strip_edges,
        continues=continues,
        salience=salience,
    )


def with_alarm(defect: Defect, extent: Box, settings: InspectionSettings) -> Defect:
    """With the alarm rule that it meets. `extent` also spans its earlier segments."""
    if defect.class_name == SOUND:
        return defect
    rules = DEFAULT_ALARMS if settings.alarms is None else settings.alarms
    # An odd tear may be unknown, and is a tear all the same.
    likely = [name for name, share in defect.decision.confidences.items() if share > LIKELY_CONFIDENCE]
    for name in (defect.class_name, *(likely if defect.class_name == UNKNOWN else ())):
        if name != SOUND and (rule := alarm_met(rules, name, defect.kind, extent, defect.patch.scale)):
            return replace(defect, alarm=rule)
    return defect


def _corners(outline: Outline) -> np.ndarray:
    """The same polygon without the points that lie on a straight run."""
    contour = outline.contour
    if len(contour) < 4:
        return contour
    steps = np.diff(contour, axis=0, prepend=contour[-1:], append=contour[:1])
    return contour[(steps[1:] != steps[:-1]).any(axis=1)]
