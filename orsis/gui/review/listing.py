"""A table of words that the commands and the report give too."""

from dataclasses import dataclass
from functools import partial

from orsis.gui.widgets.table import Column, Table
from orsis.records.report.wording import Listing

VERDICT_TONES = {"release": "good", "hold": "warning", "reject": "danger"}
_TONES = {**VERDICT_TONES, "NOBODY": "warning", "GROWS": "danger"}
_MEASURED_ROWS = 100
_PADDING_PX = 26


@dataclass(frozen=True, eq=False)
class Entry:
    place: int  # in the listing
    cells: tuple[str, ...]


def _cell(column: int, entry: Entry) -> str:
    return entry.cells[column]


def _tone(column: int, entry: Entry) -> str:
    return _TONES.get(entry.cells[column], "")


class ListingTable(Table):
    """Its rows are `Entry`s. The column titled `widest` takes the room that is left."""

    def __init__(self, name: str, widest: str, hidden: tuple[str, ...] = ()) -> None:
        super().__init__(sortable=False)
        self._widest, self._hidden = widest, hidden
        self.setAccessibleName(name)

    def show_listing(self, listing: Listing, placeholder: str) -> None:
        columns = []
        for place, title in enumerate(listing.header):
            cells = [cells[place] for cells in listing.rows[:_MEASURED_ROWS] + listing.rows[-1:]]
            shown = title[:1].upper() + title[1:]
            width_px = max(map(self.fontMetrics().horizontalAdvance, (shown, *cells))) + _PADDING_PX
            numeric = bool(cells) and all(set(cell) <= set("0123456789,.%-") for cell in cells)
            if title not in self._hidden:
                width = None if title == self._widest else min(width_px, 260)
                columns.append(Column(shown, partial(_cell, place), None, width, numeric, tone=partial(_tone, place)))
        self.show_rows([])
        self.show_columns(columns)
        self.show_rows([Entry(*each) for each in enumerate(listing.rows)], placeholder)
