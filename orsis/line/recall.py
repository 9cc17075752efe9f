"""How publishing a .kdb would change the recall of each class."""

from pathlib import Path

from orsis.model.progress import Progress, no_progress
from orsis.teaching.comparison import ClassChange, compare


def recall_changes(running: Path, candidate: Path, progress: Progress = no_progress) -> tuple[ClassChange, ...]:
    return compare(running, candidate, progress).classes
