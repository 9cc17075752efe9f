"""The objects in a folder of unlabelled images that ORSIS is least sure of."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cache, partial
from pathlib import Path

from orsis.gui import dialogs
from orsis.gui.context import AppContext
from orsis.gui.knowledge.waiting import Waiting
from orsis.gui.widgets.gallery import Subject, Tile
from orsis.gui.widgets.parts import Button
from orsis.inspection.inspector import Inspector
from orsis.model.classes import UNKNOWN
from orsis.model.progress import Progress
from orsis.model.wording import counted
from orsis.teaching.active_learning import Doubts, least_sure
from orsis.teaching.candidates import Candidate
from orsis.teaching.unlabelled import Source


class FolderQueue(Waiting):
    def __init__(self, context: AppContext) -> None:
        super().__init__(context, "From unlabelled images", Button("Choose folder", self._choose_folder, icon="folder"))
        self._candidates: Sequence[Candidate] = ()
        self._placeholder = (
            "Choose a folder of images.\nThe objects that ORSIS is least sure of come first, as they teach it most."
        )
        self.caption.setText("Least sure first")

    def refresh(self) -> None:
        colour, tiles = cache(self.context.knowledge.colour), []
        for candidate in filter(self.waits, self._candidates):
            assert candidate.suggestion
            name, confidences = candidate.suggestion.class_name, candidate.suggestion.confidences
            rival = max(confidences.keys() - {name}, key=confidences.__getitem__, default=None)
            subtitle = f"or {rival}" if rival and name != UNKNOWN else candidate.picture.name
            tiles.append(
                Tile(
                    candidate,
                    partial(_own_subject, candidate),
                    name,
                    subtitle,
                    colour(name),
                    tip=candidate.picture.name,
                )
            )
        self.gallery.show_tiles(tiles, self._placeholder)

    def teach(self, keys: Sequence[Candidate]) -> None:
        self.begin_lesson({candidate: candidate for candidate in keys})

    def _choose_folder(self) -> None:
        dialogs.choose_folder(
            self.context.front,
            "A folder of unlabelled images",
            self.context.preferences.folder("unlabelled"),
            self._look_through,
        )

    def _look_through(self, folder: Path) -> None:
        context = self.context
        recogniser, base, settings, scale = (
            context.knowledge.recogniser,
            context.knowledge.base,
            context.settings,
            context.scale,
        )
        synthetic = Source(folder).synthetic

        def look(progress: Progress) -> Doubts:
            with Inspector(recogniser, settings) as inspector:
                return least_sure([folder], inspector, base, scale, progress)

        def show(doubts: Doubts) -> None:
            self._candidates = [replace(candidate, synthetic=synthetic) for candidate in doubts.candidates]
            self.taught, self._placeholder = {}, "No object in that folder is left to teach."
            self.caption.setText(f"Least sure first, from {counted(doubts.images, 'image')} in {folder.name}")
            self.outdate()
            if doubts.failures:
                title = f"{counted(len(doubts.failures), 'image')} could not be read"
                context.show_error(title, "the others were looked through", "\n".join(doubts.failures))

        context.preferences.remember("unlabelled", folder)
        context.tasks.run(look, show, title=f"Looking through {folder.name}", key="least sure")


def _own_subject(candidate: Candidate) -> Subject:
    return candidate.picture, candidate.outline
