"""Teaching many images at once."""

from collections.abc import Callable, Sequence
from pathlib import Path

from orsis.gui import dialogs
from orsis.gui.context import AppContext
from orsis.gui.recognise.source import Source
from orsis.model.errors import OrsisError
from orsis.model.progress import Progress
from orsis.model.sample import DEFAULT_PROBABILITY
from orsis.model.wording import counted
from orsis.teaching.candidates import Candidate
from orsis.teaching.importing import Labelled, read_labelled


def choose_labelled_folder(desk: AppContext) -> None:
    """A folder of class folders, whose images may have boxes or masks beside them."""

    def chosen(folder: Path) -> None:
        desk.preferences.remember("labelled", folder)
        scale, synthetic = desk.scale, Source(folder).synthetic
        _import(desk, lambda progress: read_labelled([folder], scale=scale, synthetic=synthetic, progress=progress))

    title = "Import a folder that holds one folder for each class"
    dialogs.choose_folder(desk.front, title, desk.preferences.folder("labelled"), chosen)


def teach_whole_images(desk: AppContext, sources: Sequence[Source], class_name: str) -> None:
    scale = desk.scale

    def read(progress: Progress) -> Labelled:
        samples, failures = [], []
        for done, source in enumerate(sources):
            progress(done, len(sources))
            try:
                whole = Candidate(source.read(scale), None, synthetic=source.synthetic)
                samples.append(whole.sample(class_name, DEFAULT_PROBABILITY))
            except OrsisError as error:
                failures.append(str(error))
        return Labelled(tuple(samples), tuple(failures))

    _import(desk, read)


def _import(desk: AppContext, read: Callable[[Progress], Labelled]) -> None:
    def add(labelled: Labelled) -> None:
        knowledge, count = desk.knowledge, counted(len(labelled.samples), "sample")
        knowledge.edit(f"Import {count}", knowledge.base.with_samples(labelled.samples))
        desk.say(f"Taught {count}. Ctrl+S saves, and Ctrl+Z undoes.")
        details = "\n".join((*labelled.failures, *labelled.notes))
        if labelled.failures:
            title = f"{counted(len(labelled.failures), 'file')} could not be used"
            desk.show_error(title, f"the rest gave {count}", details)
        elif labelled.notes or not labelled.samples:
            dialogs.ask(desk.front, f"Taught {count}", "\n".join(map(dialogs.sentence, labelled.notes[:8])))

    desk.tasks.run(read, add, title="Importing")
