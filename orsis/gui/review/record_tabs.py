"""A coil's trend along its length, its uninspected lengths, its alarms, notes, log and facts."""

from collections.abc import Callable

import numpy as np
from PySide6.QtCore import Signal

from orsis.gui import dialogs
from orsis.gui.review.open_coil import OpenCoil
from orsis.gui.review.parts import Entry, Facts, ListingTable, draw_stacks, stretched
from orsis.gui.widgets.parts import GAP_PX, STRETCH, Button, ElidedLabel, Page, Segments, column, row, scrolling
from orsis.gui.widgets.plot import Plot
from orsis.gui.wording import figure
from orsis.model.defect import Alarm
from orsis.model.errors import OrsisError
from orsis.model.wording import counted
from orsis.records.accounts import Permission, Who
from orsis.records.analysis.trends import Trend, trend_along
from orsis.records.report import wording
from orsis.records.types import Action
from orsis.records.write.review import UNDOABLE, acknowledge_uninspected, add_note, undo

_BINS = 60


class CoilTab(Page):
    """It is brought up to date when the coil has changed and it can be seen."""

    def __init__(self, coil: OpenCoil) -> None:
        super().__init__()
        self.coil, self.context = coil, coil.context
        self.setContentsMargins(0, GAP_PX, 0, 0)
        coil.changed.connect(self.outdate)

    def catch_up(self) -> None:
        if self.coil.is_open:
            super().catch_up()


class TrendsTab(CoilTab):
    def __init__(self, coil: OpenCoil) -> None:
        super().__init__(coil)
        self.plot = Plot()
        self.trend: Trend | None = None
        self.setLayout(column(self.plot))
        coil.filtered.connect(self.outdate)

    def refresh(self) -> None:
        coil_map, unit = self.coil.map, self.coil.map.along_unit
        self.trend = trend = trend_along(coil_map, self.coil.shown, _BINS)
        blind = np.zeros(_BINS, bool)
        for gap in coil_map.uninspected:
            blind |= (trend.edges[1:] > gap.start) & (trend.edges[:-1] < gap.end)
        draw_stacks(self.plot, trend.edges, trend.counts, self.coil.colours, blind)
        note = "; hatched: not wholly inspected" if blind.any() else ""
        self.plot.name_axes(f"{unit} from the {coil_map.origin}{note}", f"Defects in {figure(trend.edges[1])} {unit}")


class UninspectedTab(CoilTab):
    def __init__(self, coil: OpenCoil) -> None:
        super().__init__(coil)
        self.table, self.note = ListingTable("Uninspected lengths", "reason", ("number",)), ElidedLabel(role="muted")
        self._one = Button("Acknowledge…", self._ask_selected, icon="check")
        self._all = Button("Acknowledge all…", self.ask_all)
        self.setLayout(column(self.table, row(self.note, self._one, self._all, grow=self.note), grow=self.table))
        self.table.chosen.connect(self._offer)
        self.table.opened.connect(self._show_on_map)

    def refresh(self) -> None:
        coil_map = self.coil.map
        whole = coil_map.coil.finished and len(coil_map.coil.sides) > 1
        self.table.show_listing(
            wording.uninspected(coil_map),
            "All of this coil was inspected." if whole else "No gap is on record in what was inspected.",
        )
        self._offer(None)

    def ask_all(self) -> None:
        """Only those that the user can see: a running coil may have gained others."""
        self._ask([gap.number for gap in self.coil.map.uninspected if not gap.acknowledged_at])

    def _offer(self, entry: Entry | None) -> None:
        gaps = self.coil.map.uninspected
        gap = gaps[entry.place] if entry else None
        self._one.setEnabled(gap is not None and not gap.acknowledged_at)
        self._all.setEnabled(any(not each.acknowledged_at for each in gaps))
        done = (
            gap and gap.acknowledged_at and f"{wording.moment(gap.acknowledged_at)}, {gap.acknowledged_by}: {gap.note}"
        )
        self.note.setText(done or "An uninspected length holds the coil until someone acknowledges it.")

    def _show_on_map(self, entry: Entry) -> None:
        gap = self.coil.map.uninspected[entry.place]
        self.coil.look_asked.emit(gap.start, gap.end)

    def _ask_selected(self) -> None:
        self._ask([self.coil.map.uninspected[self.table.selected.place].number])

    def _ask(self, numbers: list[int]) -> None:
        self.coil.require(Permission.RELEASE, lambda who: self._ask_note(numbers, who))

    def _ask_note(self, numbers: list[int], who: Who) -> None:
        lengths = counted(len(numbers), "uninspected length")

        def accept(note: str) -> None:
            self.coil.write(
                "Acknowledging",
                lambda archive, coil, _: acknowledge_uninspected(archive, coil, numbers, who, note.strip()),
                lambda _: self.context.say(f"Acknowledged {lengths}."),
            )

        text = "Nothing is known of that strip, and it will no longer hold the coil. "
        text += f"This goes on record under {self.context.who}, with your note."
        dialogs.NamePrompt(self.context.front, f"Acknowledge {lengths}?", text, "Acknowledge", accept).open()


class AlarmsTab(CoilTab):
    defect_opened = Signal(int)

    def __init__(self, coil: OpenCoil) -> None:
        super().__init__(coil)
        self.table = ListingTable("Alarms", "alarm", ("side",))
        self._alarms: list[Alarm] = []
        self.setLayout(column(self.table))
        self.table.opened.connect(self._open)

    def refresh(self) -> None:
        archive, coil_map = self.coil.archive, self.coil.map

        def show(alarms: list[Alarm]) -> None:
            self._alarms = alarms
            self.table.show_listing(wording.alarms(coil_map, alarms), "No alarm was raised on this coil.")

        self.table.show_rows([])
        self.context.tasks.run(lambda _: archive.alarms(coil_map.coil), show, key="coil alarms")

    def _open(self, entry: Entry) -> None:
        alarm, table = self._alarms[entry.place], self.coil.map.defects
        numbers = table.number[table.on_sides([alarm.side or ""]) & (table.defect_id == alarm.defect_id)]
        if len(numbers):
            self.defect_opened.emit(int(numbers.min()))
        elif alarm.position_m is not None and self.coil.map.coil.scale:
            self.coil.look_asked.emit(*[self.coil.map.position(alarm.position_m)] * 2)


def ask_note(coil: OpenCoil, side: str | None = None, along: float | None = None, across: float | None = None) -> None:
    """On the whole coil, or on a place that counts from the head."""

    def store(text: str) -> None:
        if not text.strip():
            raise OrsisError("the note is empty")
        who = coil.who
        coil.write(
            "Adding the note",
            lambda archive, stored, _: add_note(archive, stored, text, who, side, along, across),
            lambda _: coil.context.say("The note is on record."),
        )

    place = "the whole coil"
    if along is not None:
        place = f"the {side} side at {wording.along(coil.map, coil.map.position(along))} {coil.map.along_unit}"
    text = f"On {place}. It goes on record under {coil.context.who}."
    dialogs.NamePrompt(coil.context.front, "Add a note", text, "Add note", store).open()


class NotesTab(CoilTab):
    place_opened = Signal(float)

    def __init__(self, coil: OpenCoil) -> None:
        super().__init__(coil)
        self.table = ListingTable("Notes", "note")
        hint = ElidedLabel("For a note on a place, press N and click on the map.", "muted")
        add = Button("Add a note…", lambda: ask_note(coil), icon="note")
        self.setLayout(column(self.table, row(hint, add, grow=hint), grow=self.table))
        self.table.opened.connect(self._open)

    def _open(self, entry: Entry) -> None:
        if (position := self.coil.notes[entry.place].position) is not None:
            self.place_opened.emit(self.coil.map.position(position))

    def refresh(self) -> None:
        self.table.show_listing(wording.notes(self.coil.map, self.coil.notes), "No notes.")


def undo_action(coil: OpenCoil, action_id: int, then: Callable[[], object] = lambda: None) -> None:
    def undone(action: Action) -> None:
        coil.context.say(f"Undone: {action.kind} {action.what}.")
        then()

    def allowed(who: Who) -> None:
        coil.write("Undoing", lambda archive, stored, _: undo(archive, stored, action_id, who), undone)

    coil.require(Permission.DISMISS, allowed)


class LogTab(CoilTab):
    """Who did what."""

    def __init__(self, coil: OpenCoil) -> None:
        super().__init__(coil)
        self.table = ListingTable("Log", "what", ("action",))
        self.actions_shown: list[Action] = []
        self._undo = Button(
            "Undo it", lambda: undo_action(coil, self.actions_shown[self.table.selected.place].id), icon="undo"
        )
        self.setLayout(column(self.table, row(STRETCH, self._undo), grow=self.table))
        self.table.chosen.connect(self._offer)

    def refresh(self) -> None:
        archive, coil = self.coil.archive, self.coil.map.coil

        def show(actions: list[Action]) -> None:
            self.actions_shown = actions
            self.table.show_listing(wording.actions(actions), "Nobody has changed this coil's records.")

        self.table.show_rows([])
        self._offer(None)
        self.context.tasks.run(lambda _: archive.actions(coil), show, key="coil log")

    def _offer(self, entry: Entry | None) -> None:
        action = self.actions_shown[entry.place] if entry else None
        self._undo.setEnabled(action is not None and action.kind in UNDOABLE and not action.undone)


class FactsTab(CoilTab):
    def __init__(self, coil: OpenCoil) -> None:
        super().__init__(coil)
        self.facts, self.table = Facts(), ListingTable("Summary", "")
        self.sections = Segments(Button("Classes"), Button("Knowledge bases"), Button("Welds"))
        right = column(row(self.sections, STRETCH), self.table, gap=4, grow=self.table)
        self.setLayout(stretched(row(scrolling(column(self.facts, STRETCH)), right, gap=16), 3, 5))
        self.sections.chosen.connect(self.outdate)

    def refresh(self) -> None:
        archive, coil_map = self.coil.archive, self.coil.map
        listing: Callable[[object], wording.Listing] = (
            lambda _: wording.classes(coil_map),
            lambda _: wording.knowledge(coil_map, archive.knowledge(coil_map.coil)),
            lambda _: wording.welds(coil_map, archive.welds(coil_map.coil)),
        )[self.sections.index]
        self.facts.show_facts(wording.facts(coil_map))
        self.table.show_rows([])
        self.context.tasks.run(listing, lambda found: self.table.show_listing(found, "None."), key="coil facts")
