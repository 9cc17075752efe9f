"""The PDF report and the CSV file."""

import re
from collections.abc import Callable, Sequence
from pathlib import Path

from PySide6.QtWidgets import QCheckBox

from orsis.gui import dialogs
from orsis.gui.context import AppContext
from orsis.gui.review.mill_files import ROLLS, TEMPLATE
from orsis.model.progress import Progress
from orsis.model.wording import counted
from orsis.records.analysis.coil_map import CoilMap
from orsis.records.analysis.rolls import read_rolls
from orsis.records.db.archive import Archive
from orsis.records.report.export import write_csv
from orsis.records.types import Coil

_FOLDER = "coil-exports"


def export_report(desk: AppContext, archive: Archive, coil_map: CoilMap) -> None:
    rolls, template = (kind.path(desk, coil_map.coil) for kind in (ROLLS, TEMPLATE))

    def write(path: Path, progress: Progress) -> None:
        from orsis.records.report.pdf import write_report  # reportlab is slow to load

        write_report(archive, coil_map, path, read_rolls(rolls) if rolls else (), template)

    _save(desk, "Writing the report", f"{_stem([coil_map.coil])}.pdf", "PDF report (*.pdf)", write)


def export_csv(desk: AppContext, archive: Archive, coils: Sequence[Coil], from_tail: bool) -> None:
    box = QCheckBox("Add a column for each feature")

    def choose() -> None:
        features = box.isChecked()

        def write(path: Path, progress: Progress) -> None:
            write_csv(archive, coils, path, from_tail, features, progress)

        _save(desk, "Exporting", f"{_stem(coils)}.csv", "Spreadsheet (*.csv)", write)

    title = f"Export coil {coils[0].title}" if len(coils) == 1 else f"Export {counted(len(coils), 'coil')}"
    text = f"Every defect and uninspected length gets a row, measured from the {'tail' if from_tail else 'head'}."
    if unfinished := sum(not coil.finished for coil in coils):
        text += f" Of {counted(unfinished, 'unfinished run')}, the rest of the strip is listed as uninspected."
    dialogs.Message(desk.front, title, text, [("Cancel", None), ("Export…", choose)], body=box).open()


def _stem(coils: Sequence[Coil]) -> str:
    return "coils" if len(coils) > 1 else re.sub(r"[^\w-]+", "_", coils[0].title).strip("_") or "coil"


def _save(desk: AppContext, title: str, name: str, kinds: str, write: Callable[[Path, Progress], None]) -> None:
    def chosen(path: Path) -> None:
        desk.preferences.remember(_FOLDER, path)
        desk.tasks.run(lambda progress: write(path, progress), lambda _: desk.say(f"Saved {path}"), title=title)

    dialogs.choose_new_file(desk.front, "Save as", desk.preferences.folder(_FOLDER) / name, kinds, chosen)
