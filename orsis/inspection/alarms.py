"""Which defects alarm."""

from collections.abc import Sequence

from orsis.model.classes import UNKNOWN, class_key
from orsis.model.defect import DefectKind
from orsis.model.errors import OrsisError
from orsis.model.geometry import Box, Scale
from orsis.model.settings import AlarmRule

DEFAULT_ALARMS = (
    AlarmRule("hole", kinds=(DefectKind.HOLE,)),
    AlarmRule("edge break", kinds=(DefectKind.EDGE_BREAK,)),
    AlarmRule("tear", classes=("tear",)),
    AlarmRule("cleavage crack", classes=("cleavage crack",)),
    AlarmRule("large unknown", classes=(UNKNOWN,), min_length_mm=25.0, min_length_px=100),
)
"""A default rule whose class is not taught is simply never met."""


def check_alarms(rules: Sequence[AlarmRule], classes: Sequence[str]) -> None:
    """Refuse a rule that could never be met, since its silence would pass for good strip."""
    known = {UNKNOWN, *map(class_key, classes)}
    for rule in rules:
        for name in rule.classes:
            if class_key(name) not in known:
                raise OrsisError(
                    f"alarm rule {rule.name!r} names the class {name!r}, which the knowledge base lacks; "
                    f"its classes are: {', '.join(classes) or 'none'}"
                )


def alarm_met(
    rules: Sequence[AlarmRule], class_name: str, kind: DefectKind, box: Box, scale: Scale | None
) -> str | None:
    """The name of the first rule that this defect meets."""
    key = class_key(class_name)
    for rule in rules:
        if (rule.kinds and kind not in rule.kinds) or (rule.classes and key not in map(class_key, rule.classes)):
            continue
        if scale is not None and rule.min_length_mm:
            long_enough = max(box.width * scale.across_mm, box.height * scale.along_mm) >= rule.min_length_mm
        else:
            long_enough = max(box.width, box.height) >= rule.min_length_px
        if long_enough:
            return rule.name
    return None
