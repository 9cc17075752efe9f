"""Results and overlays, written as the command line writes them."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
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
from orsis.model.progress import Progress, part_of
from orsis.model.wording import counted
from orsis.teaching.unlabelled import Source

_RESULT_KINDS = "CSV spreadsheet (*.csv);;JSON lines (*.jsonl)"


def export_results(context: AppContext, session: ImageSession) -> None:
    if inspection := session.inspection:
        suggested = _beside(context, f"{Path(inspection.name).stem}-defects.csv")
        _export(context, "Export results", suggested, _RESULT_KINDS, lambda path, _: write_results(path, [inspection]))


def export_overlay(context: AppContext, session: ImageSession) -> None:
    picture, inspection, classes = session.picture, session.inspection, context.knowledge.base.classes
    if picture is None or inspection is None:
        return

    def write(path: Path, progress: Progress) -> None:
        from orsis.imaging.overlay import write_overlay

        write_overlay(path, picture, inspection, classes)

    suggested = _beside(context, overlay_name(Path(picture.name).stem, picture.page))
    _export(context, "Export overlay", suggested, "PNG image (*.png)", write)


def export_all(context: AppContext, session: ImageSession, sources: Sequence[Source]) -> None:
    """Search every image of the filmstrip. Those that cannot be read are named afterwards, and in a spreadsheet."""
    scale = session.scale

    def write(path: Path, progress: Progress) -> list[str]:
        failures: dict[Source, str] = {}

        def inspections(inspector: Inspector) -> Iterator[Inspection]:
            for done, source in enumerate(sources):
                try:
                    found = inspector.inspect(source.read(scale), part_of(progress, done, len(sources)))
                    yield replace(found, name=str(source.path or found.name))
                except OrsisError as error:
                    failures[source] = str(error)

        def rows(inspector: Inspector) -> Iterator[list[object]]:
            for inspection in inspections(inspector):
                yield from csv_rows(inspection)
            for source, reason in failures.items():
                yield failure_row(str(source.path or source.name), reason)

        def write_all(inspector: Inspector, _: Progress) -> None:
            if path.suffix.casefold() == ".csv":
                write_csv(path, CSV_HEADER, rows(inspector))
            else:
                write_results(path, inspections(inspector))

        session.inspecting(write_all)(progress)
        return list(failures.values())

    _export(context, "Export results of all images", _beside(context, "defects.csv"), _RESULT_KINDS, write)


def _beside(context: AppContext, name: str) -> Path:
    return context.preferences.folder("exports") / name


def _export(
    context: AppContext, title: str, suggested: Path, kinds: str, write: Callable[[Path, Progress], list[str] | None]
) -> None:
    def start(path: Path) -> None:
        def written(failures: list[str] | None) -> None:
            context.preferences.remember("exports", path)
            context.say(f"Wrote {path}.")
            if failures:
                title = f"{counted(len(failures), 'image')} could not be inspected"
                context.show_error(title, f"the results of the others are in {path.name}", "\n".join(failures))

        context.tasks.run(lambda progress: write(path, progress), written, title=f"Writing {path.name}")

    dialogs.choose_new_file(context.front, title, suggested, kinds, start)
