"""Why the selected defect has its name: confidences, like samples, features and memberships."""

from dataclasses import replace
from typing import NamedTuple

from PySide6.QtCore import Signal

from orsis.features.names import describe
from orsis.features.paper import PAPER_FEATURES
from orsis.gui.context import AppContext
from orsis.gui.knowledge.browser import sample_tiles
from orsis.gui.recognise.session import ImageSession
from orsis.gui.widgets.fields import Chooser
from orsis.gui.widgets.gallery import Gallery
from orsis.gui.widgets.page import Page
from orsis.gui.widgets.parts import STRETCH, Label, Part, column, row, scrolling
from orsis.gui.widgets.plot import Bar, Bars, MembershipPlot
from orsis.gui.widgets.table import Column, Table
from orsis.gui.wording import figure
from orsis.model.classes import UNKNOWN
from orsis.model.defect import DecisionRule, Defect

RULE_TITLES = {DecisionRule.RULES: "Fuzzy rules", DecisionRule.MEMBERSHIP: "Weighted memberships"}
_MOST_LIKE_SHOWN = 3


class DefectPage(Page):
    """One tab about the selected defect."""

    def __init__(self, context: AppContext, session: ImageSession) -> None:
        super().__init__()
        self.context, self.session = context, session
        session.selected_changed.connect(self.outdate)

    def fill(self, *parts: Part, grow: Part = None) -> None:
        self.setLayout(column(10, *parts, grow=grow))

    def refresh(self) -> None:
        if self.session.selected:
            self.show_defect(self.session.selected)

    def show_defect(self, defect: Defect) -> None:
        raise NotImplementedError


class ClassPage(DefectPage):
    def __init__(self, context: AppContext, session: ImageSession) -> None:
        super().__init__(context, session)
        self.remark, self.bars = Label(role="muted", wrap=True), Bars()
        self.rule = Chooser("Decision rule")
        self.rule.addItems(list(RULE_TITLES.values()))
        self.rule.activated.connect(
            lambda at: context.use_settings(replace(context.settings, rule=list(RULE_TITLES)[at]))
        )
        self.most_like = Gallery(context.tasks, side_px=102, one_row=True)
        self.most_like.setAccessibleName("Most like")
        self.most_like.opened.connect(context.show_sample)
        self._like_title = Label("Most like these taught samples", "caption")
        body = scrolling(column(self.bars, 6, self._like_title, self.most_like, 4, self.remark, STRETCH, gap=4))
        self.fill(body, row(Label("Decided by", "muted"), self.rule, grow=self.rule), grow=body)

    def show_defect(self, defect: Defect) -> None:
        knowledge, decision = self.context.knowledge, defect.decision
        ranked = sorted(decision.confidences.items(), key=lambda pair: -pair[1])
        self.bars.show_bars([Bar(name, share, knowledge.colour(name)) for name, share in ranked])
        self.rule.setCurrentText(RULE_TITLES[decision.rule if ranked else self.context.settings.rule])
        like = [sample for sample in map(knowledge.base.sample, decision.most_like) if sample][:_MOST_LIKE_SHOWN]
        self.most_like.show_tiles(sample_tiles(knowledge.base.classes, like))
        self.most_like.setVisible(bool(like))
        self._like_title.setVisible(bool(like))
        if not ranked:
            remark = "Nothing is taught yet, so no defect has a name. Press Teach to name this one."
        elif decision.class_name == UNKNOWN:
            remark = "It is unlike anything taught. Teach it, and ORSIS will know the next one."
        elif knowledge.recogniser.synthetic:
            remark = "Named from synthetic samples. Teach your own steel before you rely on it."
        else:
            remark = "Two classes fit almost equally well: please check it." if decision.review else ""
        self.remark.setText(remark)
        self.remark.setVisible(bool(remark))


def feature_weights(context: AppContext, class_name: str) -> dict[str, float]:
    """Each feature's weight for a class, the greatest being 1. For a class that was not taught, over all classes."""
    recogniser = context.knowledge.recogniser
    if not recogniser.classes:
        return {}
    taught = class_name in recogniser.classes
    weights = recogniser.weights[recogniser.classes.index(class_name)] if taught else recogniser.weights.mean(axis=0)
    return dict(zip(recogniser.feature_names, (weights / (weights.max() or 1)).tolist(), strict=True))


class Measurement(NamedTuple):
    name: str
    title: str
    value: float
    unit: str


class FeaturesPage(DefectPage):
    feature_opened = Signal(str)

    def __init__(self, context: AppContext, session: ImageSession) -> None:
        super().__init__(context, session)
        self.group = Chooser("Group of features")
        self.group.activated.connect(self.outdate)
        self.table = Table(
            [
                Column("Feature", lambda each: each.title),
                Column("Value", lambda each: each.value, lambda each: figure(each.value), 78, numeric=True),
                Column("Unit", lambda each: each.unit, width_px=56, tone=lambda _: "muted"),
            ]
        )
        self.table.opened.connect(lambda each: self.feature_opened.emit(each.name))
        self.fill(self.group, self.table, grow=self.table)

    def show_defect(self, defect: Defect) -> None:
        described = {name: describe(name) for name in defect.features}
        if not self.group.count():
            self.group.addItem("All features", "")
            for group in dict.fromkeys(info.group for info in described.values()):
                self.group.addItem(group.capitalize(), group)
        rows = [
            Measurement(name, info.title, defect.features[name], info.unit)
            for name, info in described.items()
            if self.group.currentData() in ("", info.group)
        ]
        scrolled = self.table.verticalScrollBar().value()
        self.table.show_rows(rows)
        self.table.verticalScrollBar().setValue(scrolled)


class MembershipPage(DefectPage):
    def __init__(self, context: AppContext, session: ImageSession) -> None:
        super().__init__(context, session)
        self._chosen = ""
        self.feature = Chooser("Feature")
        self.feature.setToolTip("Shape and fractal features, then texture; those that weigh most for this class first")
        self.feature.activated.connect(lambda: self.choose(self.feature.currentData()))
        self.plot, self.bars, self.value = MembershipPlot(), Bars(), Label(role="caption")
        self.plot.setMinimumHeight(190)
        body = scrolling(column(self.plot, self.value, self.bars, gap=4, grow=self.plot))
        self.fill(self.feature, body, grow=body)

    def choose(self, feature: str) -> None:
        self._chosen = feature
        self.outdate()

    def show_defect(self, defect: Defect) -> None:
        weights = feature_weights(self.context, defect.class_name)
        self.feature.clear()
        shown = [name for name in weights if name in defect.features]
        for name in sorted(shown, key=lambda name: (name not in PAPER_FEATURES, -weights[name])):
            self.feature.addItem(describe(name).title, name)
        self.feature.setCurrentIndex(max(self.feature.findData(self._chosen), 0))
        feature = self.feature.currentData()
        value = defect.features.get(feature)
        bars = self.plot.show_feature(self.context.knowledge, feature, value, defect.class_name)
        self.bars.show_bars(sorted(bars, key=lambda bar: -bar.share))
        if value is None:
            self.value.setText("Teach a class to see its membership functions.")
        else:
            self.value.setText(f"Membership at this defect's value, {figure(value)}")
