"""One coil: its filter at the left, its map above, and all that is known of it in tabs beneath."""

from collections.abc import Callable

from PySide6.QtCore import QSignalBlocker, Qt
from PySide6.QtWidgets import (
    QFormLayout,
    QHeaderView,
    QMenu,
    QSpinBox,
    QSplitter,
    QTabWidget,
    QTreeWidget,
    QTreeWidgetItem,
    QWidget,
)

from orsis.gui.review.decision_tab import DecisionTab
from orsis.gui.review.defects_tab import DefectsTab
from orsis.gui.review.files import TEMPLATE, export_csv, export_report
from orsis.gui.review.map_view import ZOOM_STEP, MapView
from orsis.gui.review.open_coil import Focus, OpenCoil
from orsis.gui.review.record_tabs import AlarmsTab, FactsTab, TrendsTab, UninspectedTab
from orsis.gui.review.repeats_tab import RepeatsTab
from orsis.gui.review.search_page import standing_tone
from orsis.gui.review.teaching import choose_and_reclassify
from orsis.gui.widgets.fields import Chooser, DecimalField
from orsis.gui.widgets.parts import (
    GAP_PX,
    STRETCH,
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
    swatch,
)
from orsis.gui.widgets.tools import keyed
from orsis.model.classes import SOUND, class_key
from orsis.model.wording import counted
from orsis.records.analysis.coil_map import CoilMap
from orsis.records.analysis.defect_table import DefectFilter
from orsis.records.report import wording
from orsis.records.types import SIDES

_SHOWN = ("All defects", "Alarms", "To review")
_CHECKED, _UNCHECKED = Qt.CheckState.Checked, Qt.CheckState.Unchecked


class Filters(QWidget):
    def __init__(self, coil: OpenCoil) -> None:
        super().__init__()
        self._coil = coil
        self._hidden = {SOUND}  # class keys, so that a class that a correction brings in is shown
        self.classes = QTreeWidget(columnCount=2)
        self.classes.setHeaderHidden(True)
        self.classes.setRootIsDecorated(False)
        self.classes.setAccessibleName("Classes")
        self.classes.setSelectionMode(QTreeWidget.SelectionMode.NoSelection)
        self.classes.setStyleSheet("QTreeView::item { padding: 3px 0; }")
        header = self.classes.header()
        header.setStretchLastSection(False)
        header.setMinimumSectionSize(20)
        header.setSectionResizeMode(0, QHeaderView.ResizeMode.Stretch)
        header.setSectionResizeMode(1, QHeaderView.ResizeMode.ResizeToContents)
        self.shown, self.side = Chooser("Show"), Chooser("Side")
        self.shown.addItems(_SHOWN)
        self.shown.setToolTip(plain_tip("To review: unknown defects and near ties that nobody has looked at"))
        self.side.addItems(["Both sides", *(f"{side.capitalize()} side" for side in SIDES)])
        self.least_size = DecimalField("Least size", 0, 1e6, 1, 1)
        self.least_confidence = QSpinBox(maximum=100, singleStep=5, suffix=" %")
        self.least_confidence.setAccessibleName("Least confidence")
        form = QFormLayout(verticalSpacing=6)
        for title, field in (("Size ≥", self.least_size), ("Confidence ≥", self.least_confidence)):
            field.setMinimumWidth(80)
            form.addRow(Label(title, "muted"), field)
            field.valueChanged.connect(self._apply)
        heading = row(Label("Filter", "heading"), STRETCH, Button("Reset", self._reset, role="flat"))
        self.setLayout(column(heading, self.classes, self.shown, self.side, form, gap=6, grow=self.classes))

        self.classes.itemChanged.connect(self._ticked)
        self.classes.itemDoubleClicked.connect(self._only)
        self.shown.currentIndexChanged.connect(self._apply)
        self.side.currentIndexChanged.connect(self._apply)
        coil.replaced.connect(self._clear)
        coil.changed.connect(self._list_classes)
        coil.filtered.connect(lambda: self.setEnabled(coil.focus is None))

    def _clear(self) -> None:
        self._hidden = {SOUND}
        with QSignalBlocker(self.shown), QSignalBlocker(self.side):
            self.shown.setCurrentIndex(0)
            self.side.setCurrentIndex(0)
        for field in (self.least_size, self.least_confidence):
            with QSignalBlocker(field):
                field.setValue(0)

    def _reset(self) -> None:
        self._clear()
        self._list_classes()
        self._apply()

    def _list_classes(self) -> None:
        with QSignalBlocker(self.classes), QSignalBlocker(self.least_size):
            self.least_size.setSuffix(f" {self._coil.map.across_unit}")
            self.classes.clear()
            for name, count in self._coil.counts.items():
                item = QTreeWidgetItem(self.classes, ["dismissed" if name == SOUND else name, f"{count:,}"])
                item.setData(0, Qt.ItemDataRole.UserRole, class_key(name))
                item.setIcon(0, swatch(self._coil.colours[name]))
                item.setToolTip(0, plain_tip(f"{name}\nA double click shows this class alone"))
                item.setTextAlignment(1, Qt.AlignmentFlag.AlignRight | Qt.AlignmentFlag.AlignVCenter)
                item.setCheckState(0, _UNCHECKED if class_key(name) in self._hidden else _CHECKED)
        self._coil.filter = self._wanted()

    def _ticked(self, item: QTreeWidgetItem) -> None:
        key = item.data(0, Qt.ItemDataRole.UserRole)
        (self._hidden.discard if item.checkState(0) == _CHECKED else self._hidden.add)(key)
        self._apply()

    def _only(self, chosen: QTreeWidgetItem) -> None:
        key = chosen.data(0, Qt.ItemDataRole.UserRole)
        self._hidden = {SOUND, *map(class_key, self._coil.counts)} - {key}
        with QSignalBlocker(self.classes):
            for item in self.classes.findItems("", Qt.MatchFlag.MatchContains):
                item.setCheckState(0, _CHECKED if item is chosen else _UNCHECKED)
        self._apply()

    def _wanted(self) -> DefectFilter:
        side = self.side.currentIndex()
        return DefectFilter(
            classes=[name for name in self._coil.map.defects.classes if class_key(name) not in self._hidden],
            sides=[SIDES[side - 1]] if side else None,
            min_size=self.least_size.value(),
            min_confidence=self.least_confidence.value() / 100,
            alarms_only=self.shown.currentText() == "Alarms",
            to_review=self.shown.currentText() == "To review",
        )

    def _apply(self) -> None:
        self._coil.use_filter(self._wanted())


_FILTERS_PX = 236
_AROUND = 2000.0  # in the unit across: strip shown on each side of what the map is asked to look at


def doubts(coil_map: CoilMap) -> list[str]:
    """Why the map may look better than the coil is."""
    coil = coil_map.coil
    gaps = [gap for gap in coil_map.uninspected if not gap.acknowledged_at]
    total = f"{wording.along(coil_map, sum(gap.end - gap.start for gap in gaps))} {coil_map.along_unit}"
    found = (
        not coil.finished and "Not inspected to its tail.",
        len(coil.sides) == 1 and f"Only the {coil.sides[0]} side has a camera.",
        gaps and f"{counted(len(gaps), 'uninspected length')}, {total}, not acknowledged.",
        coil.lost_records and f"{counted(coil.lost_records, 'record')} lost.",
    )
    return [words for words in found if words]


class CoilPage(QWidget):
    def __init__(self, coil: OpenCoil, back: Callable[[], object]) -> None:
        super().__init__()
        self._coil, self._context = coil, coil.context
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
        coil, context, view = self._coil, self._context, self.map
        more, menu = Button("", icon="more", role="flat", tip="More"), QMenu(self)
        TEMPLATE.fill_menu(menu, context, lambda: None)
        more.setMenu(menu)
        bar = row(
            keyed(Button("", back, icon="back", role="flat", tip="All coils (Alt+←)"), "Alt+Left"),
            self.title,
            self.standing,
            self.about,
            Button("", coil.reload, icon="refresh", role="flat", tip="Read the coil again"),
            Button("Reclassify", lambda: choose_and_reclassify(coil), icon="knowledge", tip="With a newer .kdb"),
            Button(
                "CSV", lambda: export_csv(context, coil.archive, [coil.map.coil], coil.map.from_tail), icon="export"
            ),
            Button("PDF report", lambda: export_report(context, coil.archive, coil.map), icon="report"),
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
