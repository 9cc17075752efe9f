"""The defects of stored coils, as detections to sort."""

import random
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import partial

from PySide6.QtWidgets import QLineEdit, QListWidget

from orsis.features.vector import QUICK_FEATURES
from orsis.gui import dialogs
from orsis.gui.context import AppContext
from orsis.gui.widgets.parts import STRETCH, Button, Label, column, row
from orsis.inspection.inspector import Inspector
from orsis.model.errors import OrsisError
from orsis.model.geometry import Scale
from orsis.model.image import Picture
from orsis.model.progress import Progress, no_progress
from orsis.model.wording import counted
from orsis.records.db.archive import Archive, CoilQuery, in_chunks
from orsis.records.types import Coil
from orsis.teaching.unlabelled import MAX_DETECTIONS, Detections, MeasuredObject

_PICTURES_AT_ONCE = 128


@dataclass(frozen=True, slots=True)
class StoredPatch:
    """The picture of a stored defect, as a `Readable`."""

    archive: Archive
    coil: Coil = field(compare=False)
    batch: str
    number: int

    @property
    def name(self) -> str:
        return f"{self.batch}, defect {self.number}"

    @property
    def synthetic(self) -> bool:
        return self.coil.source == "simulator"

    def read(self, scale: Scale | None = None) -> Picture:
        if picture := self.archive.defect(self.coil, self.number).picture:
            return picture
        raise OrsisError(f"the picture of {self.name} is no longer kept")


def stored_detections(
    archive: Archive,
    coils: Sequence[Coil],
    inspector: Inspector,
    progress: Progress = no_progress,
    limit: int = MAX_DETECTIONS,
) -> Detections:
    """The defects that have a picture and that nobody has reviewed. Past the `limit`, each coil gives its share."""
    waiting = [
        (coil, table.number[~table.reviewed].tolist()) for coil in coils if (table := archive.open(coil).defects)
    ]
    chosen, left, backbone = [], limit, inspector.recogniser.backbone
    for done, (coil, numbers) in enumerate(sorted(waiting, key=lambda pair: len(pair[1]))):
        count = min(len(numbers), left // (len(waiting) - done))
        chosen.append((coil, sorted(random.Random(0).sample(numbers, count))))
        left -= count

    def found() -> Iterator[tuple[StoredPatch, list[MeasuredObject]]]:
        done = 0
        for coil, numbers in chosen:
            for chunk in in_chunks(numbers, _PICTURES_AT_ONCE):
                progress(done := done + len(chunk), limit - left)
                for stored in archive.defects(coil, chunk):
                    if picture := stored.picture:
                        outline, features = stored.outline_in_picture, stored.defect.features
                        if not all(name in features for name in QUICK_FEATURES):  # another release stored it
                            features = inspector.judge(picture, outline, stored.defect.kind).features
                        patch = StoredPatch(archive, coil, f"Coil {coil.title}", stored.number)
                        embedding = backbone.embed(picture, outline.box) if backbone else None
                        yield patch, [MeasuredObject(outline, stored.defect.kind, features, picture.scale, embedding)]

    return Detections.gather(found(), limit=limit)


class CoilsDialog(dialogs.Dialog):
    """Chooses coils from the database that Coils shows. It stays open in `archives`: pictures are read when shown."""

    def __init__(
        self,
        context: AppContext,
        archives: dict[str, Archive],
        load: Callable[[str, Callable[[Progress], Detections]], object],
    ) -> None:
        super().__init__(context.front, "Stored coils")
        self._context, self._archives, self._address, self._load = context, archives, context.database, load
        self._coils: list[Coil] = []
        self.search = QLineEdit(placeholderText="Coil, customer, product or line", clearButtonEnabled=True)
        self.list = QListWidget()
        self.list.setSelectionMode(QListWidget.SelectionMode.ExtendedSelection)
        self.list.setAccessibleName("Coils")
        self.caption = Label(role="caption", wrap=True)
        self._sort = Button("Sort their defects", self._choose, role="primary")
        self._sort.setEnabled(False)
        foot = row(STRETCH, Button("Cancel", self.reject), self._sort)
        self.setLayout(column(Label("Stored coils", "title"), self.search, self.list, self.caption, foot, margin=16))
        self.resize(620, 520)
        self.search.textChanged.connect(self._list)
        self.list.itemSelectionChanged.connect(lambda: self._sort.setEnabled(bool(self.list.selectedIndexes())))
        self.finished.connect(lambda: context.tasks.cancel("coils to sort"))
        self._list()

    def _refuse(self, error: Exception) -> None:
        self.caption.setText(dialogs.sentence(str(error)) + " The database is chosen in Coils.")

    def _list(self) -> None:
        def show(coils: list[Coil]) -> None:
            self._coils = coils
            self.list.clear()
            self.list.addItems(
                [f"{c.title}   {c.started_at.astimezone():%d %b %Y, %H:%M}   {c.product}" for c in coils]
            )
            self.list.selectAll()
            self.caption.setText("The newest first. Ctrl and Shift select several." if coils else "No coil was found.")

        archives, address, query = self._archives, self._address, CoilQuery(self.search.text())

        def search(progress: Progress) -> list[Coil]:
            if address not in archives:
                archives[address] = Archive(address or None)
            return archives[address].search(query)

        self._context.tasks.run(search, show, key="coils to sort", failed=self._refuse)

    def _choose(self) -> None:
        coils = [self._coils[index.row()] for index in self.list.selectedIndexes()]
        gather = self._context.inspecting(partial(stored_detections, self._archives[self._address], coils))
        self.accept()
        self._load(counted(len(coils), "coil"), gather)
