"""The weight of each feature for each class, and the membership functions behind it."""

from typing import NamedTuple

from PySide6.QtGui import QColor
from PySide6.QtWidgets import QLineEdit

from orsis.features.names import describe
from orsis.gui.context import AppContext
from orsis.gui.widgets.parts import GAP_PX, STRETCH, Label, Page, card, column, row, scrolling
from orsis.gui.widgets.plot import Bar, Bars, MembershipPlot
from orsis.gui.widgets.table import Column, Table, tint


class FeatureRow(NamedTuple):
    name: str
    title: str
    weights: tuple[float, ...]  # for each class, as a fraction of that class's greatest


class MembershipsPage(Page):
    def __init__(self, context: AppContext) -> None:
        super().__init__()
        self._knowledge = context.knowledge
        self._feature = ""
        self.search = QLineEdit(placeholderText="Find a feature", clearButtonEnabled=True)
        self.search.setFixedWidth(200)
        self.table = Table()
        self.table.setAccessibleName("Feature weights")
        head = row(
            5,
            Label("Feature weights", "heading"),
            Label("100 is a class's most telling feature", "caption"),
            STRETCH,
            self.search,
        )
        self.title, self.bars = Label(role="heading", wrap=True), Bars()
        self.plot = MembershipPlot(context.knowledge.colour)
        self.plot.setMinimumHeight(240)
        caption = Label("A feature tells classes apart where their curves do not overlap.", "caption", wrap=True)
        body = scrolling(column(self.plot, Label("Its weight for each class", "caption"), self.bars, grow=self.plot))
        layout = row(
            card(head, self.table, margin=GAP_PX, grow=self.table), card(self.title, caption, body, gap=6, grow=body)
        )
        layout.setStretch(0, 3)
        layout.setStretch(1, 2)
        self.setLayout(layout)
        self.search.textChanged.connect(self.outdate)
        self.table.chosen.connect(self._show_feature)
        context.knowledge.fitted.connect(self.outdate)

    def refresh(self) -> None:
        recogniser, rows = self._knowledge.recogniser, []
        if recogniser.classes:
            fractions = recogniser.weights / recogniser.weights.max(axis=1, keepdims=True).clip(min=1e-12)
            for name, weights in zip(recogniser.feature_names, fractions.T.tolist(), strict=True):
                if self.search.text().casefold() in (title := describe(name).title).casefold():
                    rows.append(FeatureRow(name, title, tuple(weights)))
        rows.sort(key=lambda each: -sum(each.weights))
        columns = [_class_column(at, name, self._knowledge.colour(name)) for at, name in enumerate(recogniser.classes)]
        self.table.show_rows([])
        self.table.show_columns([Column("Feature", lambda each: each.title), *columns])
        self.table.show_rows(rows, "No feature has that name." if recogniser.classes else "Teach some classes first.")
        chosen = next((each for each in rows if each.name == self._feature), rows[0] if rows else None)
        self.table.select(chosen)
        self._show_feature(chosen)

    def _show_feature(self, chosen: FeatureRow | None) -> None:
        knowledge = self._knowledge
        self._feature = chosen.name if chosen else self._feature
        self.title.setText(chosen.title if chosen else "Membership functions")
        self.plot.show_feature(knowledge.recogniser, chosen.name if chosen else None)
        weights = zip(knowledge.recogniser.classes, chosen.weights if chosen else (), strict=False)
        self.bars.show_bars([Bar(name, weight, knowledge.colour(name)) for name, weight in weights])


def _class_column(place: int, name: str, colour: QColor) -> Column[FeatureRow]:
    return Column(
        name,
        lambda each: each.weights[place],
        lambda each: f"{100 * each.weights[place]:.0f}",
        width_px=46,
        shade=lambda each: tint("accent", each.weights[place]),
        badge=colour,
    )
