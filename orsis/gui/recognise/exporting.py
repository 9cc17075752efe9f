"""Results and overlays, written as the command line writes them."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

from orsis.files.csv import write_csv
from orsis.files.images.reading import overlay_name
from orsis.gui import dialogs
from orsis.gui.context import AppContext
from orsis.gui.recognise.session import ImageSession
from orsis.inspection.export import CSV_HEADER, csv_rows, failure_row, write_results
from orsis.inspection.inspector import Inspector
from orsis.model.defect import Inspection
from orsis.model.errors import OrsisError
from orsis.model.geometry import Scale
from orsis.model.progress import Progress, part_of
from orsis.model.wording import counted
from orsis.teaching.unlabelled import ImageSource

_RESULT_KINDS = "CSV spreadsheet (*.csv);;JSON lines (*.jsonl)"


def export_results(context: AppContext, session: ImageSession) -> None:
    if inspection := session.inspection:
        name = f"{Path(inspection.name).stem}-defects.csv"
        _export(context, "Export results", name, _RESULT_KINDS, lambda path, _: write_results(path, [inspection]))


def export_overlay(context: AppContext, session: ImageSession) -> None:
    picture, inspection, classes = session.picture, session.inspection, context.knowledge.base.classes
    if picture is None or inspection is None:
        return

    def write(path: Path, progress: Progress) -> None:
        from orsis.imaging.overlay import write_overlay

        write_overlay(path, picture, inspection, classes)

    name = overlay_name(Path(picture.name).stem, picture.page)
    _export(context, "Export overlay", name, "PNG image (*.png)", write)


def export_all(context: AppContext, sources: Sequence[ImageSource]) -> None:
    """Search every image of the filmstrip. Those that cannot be read are named afterwards, and in a spreadsheet."""

    def write(path: Path, progress: Progress) -> list[str]:
        return context.inspecting(partial(_write_all, path, sources, context.scale))(progress)

    _export(context, "Export results of all images", "defects.csv", _RESULT_KINDS, write)


def _write_all(
    path: Path, sources: Sequence[ImageSource], scale: Scale | None, inspector: Inspector, progress: Progress
) -> list[str]:
    """Gives the failures."""
    failures: dict[ImageSource, str] = {}

    def inspections() -> Iterator[Inspection]:
        for done, source in enumerate(sources):
            try:
                found = inspector.inspect(source.read(scale), part_of(progress, done, len(sources)))
                yield replace(found, name=str(source.path or found.name))
            except OrsisError as error:
                failures[source] = str(error)

    def rows() -> Iterator[list[object]]:
        for inspection in inspections():
            yield from csv_rows(inspection)
        for source, reason in failures.items():
            yield failure_row(str(source.path or source.name), reason)

    if path.suffix.casefold() == ".csv":
        write_csv(path, CSV_HEADER, rows())
    else:
        write_results(path, inspections())
    return list(failures.values())


def _export(
    context: AppContext, title: str, name: str, kinds: str, write: Callable[[Path, Progress], list[str] | None]
) -> None:
    def start(path: Path) -> None:
        def written(failures: list[str] | None) -> None:
            context.preferences.remember("exports", path)
            context.say(f"Wrote {path}.")
            if failures:
                title = f"{counted(len(failures), 'image')} could not be inspected"
                context.show_error(title, f"the results of the others are in {path.name}", "\n".join(failures))

        context.tasks.run(lambda progress: write(path, progress), written, title=f"Writing {path.name}")

    dialogs.choose_new_file(context.front, title, context.preferences.folder("exports") / name, kinds, start)
