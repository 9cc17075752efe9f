"""Results and overlays, written as the command line writes them."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from orsis.gui import dialogs
from orsis.gui.desk import Desk
from orsis.gui.recognise.bench import Bench
from orsis.gui.recognise.source import Source
from orsis.inspection.export import write_results
from orsis.inspection.inspector import Inspector
from orsis.model.defect import Inspection
from orsis.model.errors import OrsisError
from orsis.model.progress import Progress
from orsis.model.wording import counted
from orsis.teaching.least_sure import part_of

_RESULT_KINDS = "CSV spreadsheet (*.csv);;JSON lines (*.jsonl)"


def export_results(desk: Desk, bench: Bench) -> None:
    if inspection := bench.inspection:
        suggested = _beside(desk, f"{Path(inspection.name).stem}-defects.csv")
        _export(desk, "Export results", suggested, _RESULT_KINDS, lambda path, _: write_results(path, [inspection]))


def export_overlay(desk: Desk, bench: Bench) -> None:
    picture, inspection, classes = bench.picture, bench.inspection, desk.knowledge.base.classes
    if picture is None or inspection is None:
        return

    def write(path: Path, progress: Progress) -> None:
        from orsis.imaging.overlay import write_overlay

        write_overlay(path, picture, inspection, classes)

    _export(desk, "Export overlay", _beside(desk, f"{Path(picture.name).stem}-overlay.png"), "PNG image (*.png)", write)


def export_all(desk: Desk, bench: Bench, sources: Sequence[Source]) -> None:
    """Search every image of the filmstrip. Those that cannot be read are named afterwards."""
    scale = bench.scale

    def write(path: Path, progress: Progress) -> list[str]:
        failures: list[str] = []

        def inspections(inspector: Inspector) -> Iterator[Inspection]:
            for done, source in enumerate(sources):
                try:
                    found = inspector.inspect(source.read(scale), part_of(progress, done, len(sources)))
                    yield replace(found, name=str(source.path or found.name))
                except OrsisError as error:
                    failures.append(str(error))

        bench.inspecting(lambda inspector, _: write_results(path, inspections(inspector)))(progress)
        return failures

    _export(desk, "Export results of all images", _beside(desk, "defects.csv"), _RESULT_KINDS, write)


def _beside(desk: Desk, name: str) -> Path:
    return desk.preferences.folder("exports") / name


def _export(
    desk: Desk, title: str, suggested: Path, kinds: str, write: Callable[[Path, Progress], list[str] | None]
) -> None:
    def start(path: Path) -> None:
        def written(failures: list[str] | None) -> None:
            desk.preferences.remember("exports", path)
            desk.say(f"Wrote {path}.")
            if failures:
                title = f"{counted(len(failures), 'image')} could not be inspected"
                desk.show_error(title, f"the results of the others are in {path.name}", "\n".join(failures))

        desk.tasks.run(lambda progress: write(path, progress), written, title=f"Writing {path.name}")

    dialogs.choose_new_file(desk.front, title, suggested, kinds, start)
