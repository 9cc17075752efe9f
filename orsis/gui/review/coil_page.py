"""One coil: its map above, and all that is known of it in tabs beneath."""

from collections.abc import Callable

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QMenu, QSplitter, QTabWidget, QWidget

from orsis.gui.review.decision_tab import DecisionTab
from orsis.gui.review.defects_tab import DefectsTab
from orsis.gui.review.exporting import export_csv, export_report
from orsis.gui.review.filters import Filters
from orsis.gui.review.map_view import ZOOM_STEP, MapView
from orsis.gui.review.mill_files import TEMPLATE
from orsis.gui.review.open_coil import Focus, OpenCoil
from orsis.gui.review.record_tabs import AlarmsTab, FactsTab, TrendsTab, UninspectedTab
from orsis.gui.review.repeats_tab import RepeatsTab
from orsis.gui.review.search_page import standing_tone
from orsis.gui.review.teaching import choose_and_reclassify
from orsis.gui.widgets.parts import (
    GAP_PX,
    Banner,
    Button,
    ElidedLabel,
    Label,
    Segments,
    card,
    column,
    divider,
    plain_tip,
    row,
    set_tone,
)
from orsis.gui.widgets.tools import keyed
from orsis.model.wording import counted
from orsis.records.analysis.coil_map import CoilMap
from orsis.records.report import wording

_FILTERS_PX = 236
_AROUND = 2000.0  # in the unit across: strip shown on each side of what the map is asked to look at


def doubts(coil_map: CoilMap) -> list[str]:
    """Why the map may look better than the coil is."""
    coil = coil_map.coil
    gaps = [gap for gap in coil_map.uninspected if not gap.acknowledged_at]
    total = f"{wording.along(coil_map, sum(gap.end - gap.start for gap in gaps))} {coil_map.along_unit}"
    found = (
        not coil.finished and "Not inspected to its tail.",
        gaps and f"{counted(len(gaps), 'uninspected length')}, {total}, not acknowledged.",
        coil.lost_records and f"{counted(coil.lost_records, 'record')} lost.",
    )
    return [words for words in found if words]


class CoilPage(QWidget):
    def __init__(self, coil: OpenCoil, back: Callable[[], object]) -> None:
        super().__init__()
        self._coil, self._desk = coil, coil.desk
        self._keep_view, self._from_tail = False, False
        self._focus: Focus | None = None
        self.title, self.about, self.standing = ElidedLabel(role="title"), ElidedLabel(role="muted"), Label(role="pill")
        self.origin = Segments(Button("From head"), Button("From tail"))
        self.map, self.filters, self.doubts = MapView(), Filters(coil), ElidedLabel(tone="warning")
        self.focus = Banner(Button("Show all", lambda: coil.focus_on(None), role="flat"))
        self.defects, self.trends, self.repeats = DefectsTab(coil, self.map), TrendsTab(coil), RepeatsTab(coil)
        self.uninspected, self.alarms = UninspectedTab(coil), AlarmsTab(coil)
        self.decision, self.facts = DecisionTab(coil), FactsTab(coil)
        self.tabs = QTabWidget()
        for name in ("defects", "trends", "repeats", "uninspected", "alarms", "decision", "facts"):
            self.tabs.addTab(getattr(self, name), name.capitalize())
        self._lay_out(back)

        self.origin.chosen.connect(lambda index: coil.measure_from(bool(index)))
        self.map.picked.connect(self._pick)
        self.alarms.defect_opened.connect(self._pick)
        self.decision.cuts_changed.connect(self._show_cuts)
        self.tabs.currentChanged.connect(self._show_cuts)
        coil.replaced.connect(self._begin)
        coil.changed.connect(self._describe)
        coil.filtered.connect(self._draw)
        coil.selected.connect(lambda: self.map.select(coil.numbers))
        coil.look_asked.connect(self._look_at)

    def _lay_out(self, back: Callable[[], object]) -> None:
        coil, desk, view = self._coil, self._desk, self.map
        more, menu = Button("", icon="more", role="flat", tip="More"), QMenu(self)
        TEMPLATE.fill_menu(menu, desk, lambda: None)
        more.setMenu(menu)
        bar = row(
            keyed(Button("", back, icon="back", role="flat", tip="All coils (Alt+←)"), "Alt+Left"),
            self.title,
            self.standing,
            self.about,
            Button("", coil.reload, icon="refresh", role="flat", tip="Read the coil again"),
            Button("Reclassify", lambda: choose_and_reclassify(coil), icon="knowledge", tip="With a newer .kdb"),
            Button("CSV", lambda: export_csv(desk, coil.archive, [coil.map.coil], coil.map.from_tail), icon="export"),
            Button("PDF report", lambda: export_report(desk, coil.archive, coil.map), icon="report"),
            more,
            grow=self.about,
        )
        wheel = "The wheel zooms along the coil, and with Ctrl across it"
        tools = row(
            self.doubts,
            keyed(
                Button("", lambda: view.zoom_by(1 / ZOOM_STEP), icon="zoom-out", role="flat", tip="Zoom out (−)"), "-"
            ),
            keyed(
                Button("", lambda: view.zoom_by(ZOOM_STEP), icon="zoom-in", role="flat", tip=f"Zoom in (+)\n{wheel}"),
                "+",
            ),
            keyed(Button("", view.fit, icon="fit", role="flat", tip="The whole coil (F)"), "F"),
            divider(),
            4,
            self.origin,
            gap=2,
            grow=self.doubts,
        )
        font = view.font()
        font.setPixelSize(12)
        view.setFont(font)
        split = QSplitter(Qt.Orientation.Vertical, childrenCollapsible=False, handleWidth=GAP_PX)
        split.addWidget(card(tools, self.focus, view, gap=4, margin=GAP_PX, grow=view))
        split.addWidget(card(self.tabs, margin=GAP_PX))
        split.setSizes([268, 352])
        filters = card(self.filters, margin=10)
        filters.setFixedWidth(_FILTERS_PX)
        body = row(filters, split, grow=split)
        self.setLayout(column(bar, body, grow=body))

    def _begin(self) -> None:
        self._keep_view = False

    def _describe(self) -> None:
        coil_map, coil = self._coil.map, self._coil.map.coil
        length = f"{coil_map.length:,.0f} {coil_map.along_unit}"
        source = "synthetic strip" if coil.source == "simulator" else ""
        self.title.setText(coil.title)
        self.about.setText(" · ".join(filter(None, (coil.customer, coil.product, length, source))))
        self.standing.setText(wording.standing(coil).capitalize())
        set_tone(self.standing, standing_tone(coil))
        self.doubts.setText(" ".join(doubts(coil_map)))
        self.doubts.setToolTip(plain_tip("\n".join(doubts(coil_map))))
        self.origin.choose(int(coil_map.from_tail))
        self.origin.buttons[1].setEnabled(coil.finished)
        self.origin.setToolTip("" if coil.finished else "The run is unfinished, so the place of its tail is unknown")
        count = len(coil_map.uninspected)
        self.tabs.setTabText(
            self.tabs.indexOf(self.uninspected), f"Uninspected ({count:,})" if count else "Uninspected"
        )

    def _draw(self) -> None:
        coil_map, focus, (first, last) = self._coil.map, self._coil.focus, self.map.along
        turned = self._keep_view and self.map.zoomed and coil_map.from_tail != self._from_tail
        self.map.show_chart(self._coil.chart(), self._keep_view and focus is self._focus)
        if turned:  # the same strip stays in view
            self.map.look((coil_map.length - last, coil_map.length - first))
        if focus and focus is not self._focus:
            self.tabs.setCurrentWidget(self.defects)
        self._keep_view, self._from_tail, self._focus = True, coil_map.from_tail, focus
        self.focus.say(f"Only: {focus.title}" if focus else "")

    def _show_cuts(self) -> None:
        grading = self.decision.grading if self.tabs.currentWidget() is self.decision else None
        cuts = self._coil.map.placed(grading.cuts) if grading else []
        self.map.show_cuts([(cut.start_m, cut.end_m) for cut in cuts])

    def _pick(self, number: int) -> None:
        self.tabs.setCurrentWidget(self.defects)
        self._coil.select([number])

    def _look_at(self, start: float, end: float) -> None:
        around = max(_AROUND / self._coil.shown.length_per_along, (end - start) / 2)
        assert self.map.chart
        self.map.look((start - around, end + around), (0, self.map.chart.width))
