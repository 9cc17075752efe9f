from datetime import UTC, datetime

from benchmarks.line import first_raised
from orsis.model.defect import Alarm


def test_the_alarm_for_a_repeat_is_not_taken_for_its_marks_own():
    raised = [("defect", 7, 100), ("defect", 7, 101), ("repeat", 7, 118), ("repeat", 8, 119), ("flood", None, 120)]
    alarms = [
        Alarm(None, kind, "", "top", defect_id, None, datetime.fromtimestamp(second, UTC))
        for kind, defect_id, second in raised
    ]
    assert first_raised(alarms) == {7: 100}
