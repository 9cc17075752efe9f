"""Teaching many images at once."""

from collections.abc import Callable, Sequence
from pathlib import Path

from orsis.gui import dialogs
from orsis.gui.context import AppContext
from orsis.model.errors import OrsisError
from orsis.model.progress import Progress
from orsis.model.sample import DEFAULT_PROBABILITY
from orsis.model.wording import counted
from orsis.teaching.candidates import Candidate
from orsis.teaching.importing import Labelled, read_labelled
from orsis.teaching.unlabelled import Source


def choose_labelled_folder(context: AppContext) -> None:
    """A folder of class folders, whose images may have boxes or masks beside them."""

    def chosen(folder: Path) -> None:
        context.preferences.remember("labelled", folder)
        scale, synthetic = context.scale, Source(folder).synthetic
        _import(context, lambda progress: read_labelled([folder], scale=scale, synthetic=synthetic, progress=progress))

    title = "Import a folder that holds one folder for each class"
    dialogs.choose_folder(context.front, title, context.preferences.folder("labelled"), chosen)


def teach_whole_images(context: AppContext, sources: Sequence[Source], class_name: str) -> None:
    scale = context.scale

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

    _import(context, read)


def _import(context: AppContext, read: Callable[[Progress], Labelled]) -> None:
    def add(labelled: Labelled) -> None:
        knowledge, count = context.knowledge, counted(len(labelled.samples), "sample")
        knowledge.edit(f"Import {count}", knowledge.base.with_samples(labelled.samples))
        context.say(f"Taught {count}. Ctrl+S saves, and Ctrl+Z undoes.")
        details = "\n".join((*labelled.failures, *labelled.notes))
        if labelled.failures:
            title = f"{counted(len(labelled.failures), 'file')} could not be used"
            context.show_error(title, f"the rest gave {count}", details)
        elif labelled.notes or not labelled.samples:
            dialogs.ask(context.front, f"Taught {count}", "\n".join(map(dialogs.sentence, labelled.notes[:8])))

    context.tasks.run(read, add, title="Importing")
