"""The selected defect: its picture and facts, and the buttons that correct it and teach from it."""

from collections import defaultdict
from collections.abc import Mapping, Sequence

import numpy as np
from PySide6.QtWidgets import QStackedWidget

from orsis.gui.review.facts import Facts
from orsis.gui.review.open_coil import OpenCoil
from orsis.gui.review.teaching import teach_reviewed
from orsis.gui.widgets.fields import ClassMenu, class_title
from orsis.gui.widgets.gallery import close_up
from orsis.gui.widgets.image_view import ImageView
from orsis.gui.widgets.marks import Mark
from orsis.gui.widgets.parts import STRETCH, Button, ElidedLabel, EmptyState, column, holding, plain_tip, row, set_tone
from orsis.gui.wording import percent, size_words
from orsis.model.classes import UNKNOWN
from orsis.model.defect import DefectKind
from orsis.model.progress import Progress
from orsis.model.wording import counted
from orsis.records.analysis.coil_map import CoilMap
from orsis.records.analysis.defect_table import DefectTable
from orsis.records.db.archive import Archive
from orsis.records.report import wording
from orsis.records.types import Coil, Correction, StoredDefect
from orsis.records.write.review import correct, current_user

_READING = "stored defect"
_TEACH_TIP = "Add it to the open knowledge DB, as the class that it has now"


def _facts(coil_map: CoilMap, defect: StoredDefect, corrections: Sequence[Correction]) -> list[tuple[str, str]]:
    table, last = coil_map.defects, corrections[-1] if corrections else None
    row = int(np.flatnonzero(table.number == defect.number)[0])
    from_drive = table.strip_width[row] - table.across[row] - table.width[row]
    sure = percent(defect.confidence) + (", a near tie" if defect.near_tie else "")
    return [
        ("Number", str(defect.number)),
        ("Place", f"{defect.side}, {wording.along(coil_map, table.start[row])} {coil_map.along_unit}"),
        ("Operator edge", f"{table.across[row]:z,.0f} {coil_map.across_unit}"),
        ("Drive edge", f"{from_drive:z,.0f} {coil_map.across_unit}"),
        ("Size", size_words(defect.outline.box, coil_map.coil.scale)),
        ("Kind", "" if defect.kind == DefectKind.OBJECT else defect.kind),
        ("Alarm", defect.alarm or ""),
        ("Confidence", "" if defect.reviewed else sure),
        ("Found as", f"{defect.found_class}, {percent(defect.found_confidence)}" if last else ""),
        ("Named by", "" if last is None else f"a later .kdb ({last.who})" if last.kdb_revision else last.who),
        ("Picture", "" if defect.picture else "none is kept"),
    ]


class Detail(QStackedWidget):
    def __init__(self, coil: OpenCoil) -> None:
        super().__init__()
        self._coil, self._desk = coil, coil.desk
        self._pictured: tuple[str, int] | None = None
        self.title, self.view, self.facts = ElidedLabel(role="heading"), ImageView(), Facts()
        self.correct = Button("Correct", icon="tag", tip="Give it another class, or dismiss it")
        self.correct.setMenu(ClassMenu(coil.desk, self._correct))
        self.confirm = Button("Confirm", self._confirm, icon="check", tip="The class that it has is right")
        self.teach = Button("Teach", lambda: teach_reviewed(coil), icon="teach")
        contrast = Button(icon="sun", role="flat", tip="Stretch the contrast")
        contrast.setCheckable(True)
        contrast.toggled.connect(self.view.stretch_contrast)
        words = column(row(self.title, contrast, gap=0, grow=self.title), self.facts, STRETCH, gap=6)
        top = row(self.view, words, gap=12)
        top.setStretch(0, 1)
        top.setStretch(1, 1)
        self.addWidget(EmptyState("image", "No defect selected", "Click one on the map or in the gallery."))
        self.addWidget(holding(column(top, row(self.correct, self.confirm, self.teach), grow=top)))
        coil.selected.connect(self._show)
        coil.changed.connect(self._show)

    def _selected(self) -> DefectTable:
        table = self._coil.map.defects
        return table.take(np.isin(table.number, self._coil.numbers))

    def _show(self) -> None:
        self._desk.tasks.cancel(_READING)
        self.setCurrentIndex(bool(self._coil.numbers))
        if not self._coil.numbers:
            return
        chosen, archive, coil, number = self._selected(), self._coil.archive, self._coil.map.coil, self._coil.numbers[0]
        named = ~chosen.of_classes([UNKNOWN])
        self.confirm.setEnabled(not chosen.reviewed.all())
        self.teach.setEnabled(bool((chosen.reviewed & named).any()))
        self.teach.setToolTip(plain_tip(_TEACH_TIP if self.teach.isEnabled() else "First correct or confirm its class"))
        one = len(chosen) == 1
        self.title.setText(
            class_title(chosen.classes[chosen.class_index[0]]) if one else counted(len(chosen), "defect")
        )
        set_tone(self.title, "danger" if one and chosen.alarm[0] else "")
        if self._pictured != (coil.key, number):
            self._pictured = None
            self.view.show_picture(None)
        if not one:
            self.facts.show_facts([(f"{count:,}", name) for name, count in list(chosen.counts().items())[:7]])

        def read(progress: Progress) -> tuple[StoredDefect, list[Correction]]:
            return archive.defect(coil, number), archive.corrections(coil, number)

        self._desk.tasks.run(read, lambda found: self._show_defect(*found), key=_READING, failed=self._refuse)

    def _refuse(self, error: Exception) -> None:
        self._coil.select([])
        self._desk.show_error("The defect cannot be read", error)

    def _show_defect(self, defect: StoredDefect, corrections: Sequence[Correction]) -> None:
        coil_map, outline = self._coil.map, defect.outline_in_picture
        if len(self._coil.numbers) == 1:
            self.facts.show_facts(_facts(coil_map, defect, corrections))
        if (picture := defect.picture) is None:
            return
        if self._pictured is None:  # after a correction, the zoom stays
            self._pictured = (coil_map.coil.key, defect.number)
            self.view.show_picture(picture)
            self.view.frame(close_up(picture, outline).grown(16).intersection(picture.box))
        colours = self._coil.colours
        self.view.show_marks([Mark(0, outline, colours.get(defect.class_name, self._desk.knowledge.colour(UNKNOWN)))])

    def _correct(self, class_name: str) -> None:
        self._name({class_name: list(self._coil.numbers)}, f"now {class_title(class_name).lower()}")

    def _confirm(self) -> None:
        chosen, numbers = self._selected(), defaultdict(list)
        for number, index in zip(chosen.number.tolist(), chosen.class_index.tolist(), strict=True):
            numbers[chosen.classes[index]].append(number)
        self._name(numbers, "confirmed")

    def _name(self, numbers: Mapping[str, Sequence[int]], outcome: str) -> None:
        def store(archive: Archive, coil: Coil, progress: Progress) -> None:
            for class_name, its_numbers in numbers.items():
                correct(archive, coil, its_numbers, class_name, current_user())

        words = f"{counted(len(self._coil.numbers), 'defect')} {outcome}."
        self._coil.write("Correcting", store, lambda _: self._desk.say(words))
