"""How well the teaching works: the cross-validated confusion matrix, and what to mend."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import NamedTuple

from PySide6.QtCore import QModelIndex
from PySide6.QtGui import QColor
from PySide6.QtWidgets import QAbstractItemView

from orsis.gui.context import AppContext
from orsis.gui.knowledge.browser import Browser, sample_tiles
from orsis.gui.recognise.decision_pages import RULE_TITLES
from orsis.gui.widgets.page import Page
from orsis.gui.widgets.parts import GAP_PX, STRETCH, Button, ElidedLabel, Label, card, column, row
from orsis.gui.widgets.table import Column, Table, tint
from orsis.gui.wording import percent
from orsis.model.classes import UNKNOWN
from orsis.model.progress import Progress
from orsis.teaching.evaluate import GOOD_RECALL, Evaluation, Outcome, evaluate, needing_examples

_NEEDS_IN_VIEW = 4


class MatrixRow(NamedTuple):
    name: str
    place: int
    counts: tuple[int, ...]
    precision: float | None

    @property
    def recall(self) -> float:
        return self.counts[self.place] / sum(self.counts)


class Check(NamedTuple):
    """An evaluation, with what takes long to read from it."""

    evaluation: Evaluation
    rows: list[MatrixRow]
    doubtful: tuple[Outcome, ...]
    needs: dict[str, str]


class AccuracyPage(Page):
    def __init__(self, context: AppContext) -> None:
        super().__init__()
        self._context, self._knowledge = context, context.knowledge
        self.check: Check | None = None
        self._checked: tuple[str, str] | None = None  # the revision and the rule
        self._cell: tuple[str, str] | None = None
        self.accuracy, self.calibration = Label("–", "figure"), Label("–", "figure")
        self.caption = ElidedLabel(role="caption")
        self._again = Button("Check again", self.refresh, icon="refresh")
        self.matrix = Table(sortable=False)
        self.matrix.setAccessibleName("Confusion matrix")
        self.matrix.setSelectionBehavior(QAbstractItemView.SelectionBehavior.SelectItems)
        self.matrix.verticalHeader().setDefaultSectionSize(34)
        self.browser = Browser(context, narrow=True)
        self.needs = Table(
            [
                Column(
                    "Needs more examples", lambda each: each[0], colour=lambda each: context.knowledge.colour(each[0])
                ),
                Column("Why", lambda each: each[1], tone=lambda _: "muted"),
            ],
            sortable=False,
        )
        self._doubtful = Button("Probably mislabelled", self._show_doubtful, icon="warning")
        figures = row(
            column(self.accuracy, Label("Balanced accuracy", "caption"), gap=0),
            column(self.calibration, Label("Error in confidence", "caption"), gap=0),
            STRETCH,
            row(self._again, self._doubtful),
            gap=28,
        )
        matrix = card(figures, self.caption, self.matrix, grow=self.matrix)
        self._needs_card = card(self.needs, margin=4)
        left = column(matrix, self._needs_card, grow=matrix)
        right = card(self.browser, margin=GAP_PX)
        right.setMinimumWidth(492)
        layout = row(left, right)
        layout.setStretch(0, 3)
        layout.setStretch(1, 2)
        self.setLayout(layout)

        self.matrix.selectionModel().currentChanged.connect(self._choose_cell)
        self.browser.gallery.opened.connect(context.show_sample)
        context.knowledge.changed.connect(self._stop)
        context.knowledge.fitted.connect(self.outdate)
        context.settings_changed.connect(self._stop)

    def refresh(self) -> None:
        knowledge, rule, base = self._knowledge, self._context.settings.rule, self._knowledge.base
        checkable = sum(count > 1 for count in base.counts.values()) > 1
        if not checkable:
            self.check = self._checked = None

        def check(progress: Progress) -> Check:
            with knowledge.learner(progress) as learner:
                found = evaluate(base, learner.cross_validate(base, rule, progress=progress))
            counts = zip(found.classes, found.confusion.tolist(), strict=True)
            rows = [
                MatrixRow(name, place, tuple(each), found.precision(name)) for place, (name, each) in enumerate(counts)
            ]
            return Check(found, rows, found.probably_mislabelled, needing_examples(base, found))

        def checked(found: Check) -> None:
            self.check, self._checked = found, (base.revision, rule)
            self._show()

        def refused(error: Exception) -> None:
            self._show()
            self._context.show_error("Cannot check the teaching", error)

        wanted = checkable and self._checked != (base.revision, rule)
        if wanted and not knowledge.pending and not self._context.tasks.busy_with("check"):
            self._context.tasks.run(
                check, checked, title="Checking the teaching", key="check", failed=refused, stopped=self._show
            )
        self._show()

    def _stop(self) -> None:
        """A check of what is no longer there would only hold up the learner."""
        self._context.tasks.cancel("check")
        self.outdate()

    def _show(self) -> None:
        check, knowledge, rule = self.check, self._knowledge, self._context.settings.rule
        working = knowledge.pending or self._context.tasks.busy_with("check")
        stale = check is not None and self._checked != (knowledge.base.revision, rule)
        self._again.setVisible(not working and (stale or check is None) and len(knowledge.base.classes) > 1)
        self._doubtful.setVisible(check is not None)
        self.accuracy.setText(f"{check.evaluation.balanced_accuracy:.1%}" if check else "–")
        self.calibration.setText(f"{check.evaluation.calibration_error:.1%}" if check else "–")
        if stale:
            self.caption.setText("Checking again…" if working else "These figures are from before your last change.")
        else:
            self.caption.setText(f"Each sample is named by {RULE_TITLES[rule].lower()} that were not taught its image.")
        self.matrix.show_rows(
            [], "Checking…" if working else "Teach two classes, with a few samples each, to check them."
        )
        self.matrix.show_columns(self._columns(check) if check else [])
        needs = check.needs if check else needing_examples(knowledge.base)
        self.needs.show_rows(list(needs.items()))
        self.needs.setFixedHeight(32 + 26 * min(len(needs), _NEEDS_IN_VIEW))
        self._needs_card.setVisible(bool(needs))
        if check:
            self.matrix.show_rows(check.rows)
            self._doubtful.setText(f" Probably mislabelled ({len(check.doubtful)})")
            truth, answer = self._cell or ("", "")
            if truth in check.evaluation.classes and answer in check.evaluation.answers:
                place = check.evaluation.classes.index(truth), check.evaluation.answers.index(answer) + 1
                self.matrix.setCurrentIndex(self.matrix.model().index(*place))
                return
        self._show_doubtful()

    def _columns(self, check: Check) -> list[Column[MatrixRow]]:
        colour = self._knowledge.colour
        columns: list[Column[MatrixRow]] = [
            Column("Taught as ↓   Named →", lambda each: each.name, colour=lambda each: colour(each.name))
        ]
        for place, name in enumerate(check.evaluation.answers):
            columns.append(
                Column(name, partial(_count, place), width_px=42, shade=partial(_shade, place), badge=colour(name))
            )
        columns.append(
            Column("Recall", lambda each: percent(each.recall), width_px=64, numeric=True, tone=_recall_tone)
        )
        columns.append(Column("Precision", lambda each: percent(each.precision), width_px=78, numeric=True))
        return columns

    def _choose_cell(self, index: QModelIndex) -> None:
        if self.check is None or not index.isValid():
            return
        evaluation, truth = self.check.evaluation, self.check.rows[index.row()].name
        if 1 <= index.column() <= len(evaluation.answers):
            answer = evaluation.answers[index.column() - 1]
            self._cell = truth, answer
            title = f"{truth}, named {'rightly' if answer == truth else answer}"
            outcomes = [each for each in evaluation.outcomes if (each.truth, each.decision.class_name) == self._cell]
        else:
            title = f"{truth}, named wrongly"
            outcomes = [each for each in evaluation.outcomes if each.truth == truth and not each.right]
        self._show_outcomes(title, outcomes, "There are none.")

    def _show_doubtful(self) -> None:
        self._cell = None
        self.matrix.select(None)
        placeholder = (
            "No sample looks mislabelled.\nClick a cell of the matrix to see its samples." if self.check else ""
        )
        self._show_outcomes("Probably mislabelled", self.check.doubtful if self.check else (), placeholder)

    def _show_outcomes(self, title: str, outcomes: Sequence[Outcome], placeholder: str) -> None:
        found = {sample: each for each in outcomes if (sample := self._knowledge.base.sample(each.id))}
        tiles = []
        for tile, outcome in zip(sample_tiles(self._knowledge, found), found.values(), strict=True):
            name, sure = outcome.decision.class_name, percent(outcome.decision.confidence)
            verdict = sure if outcome.right else f"→ {name}"
            tip = f"{tile.subtitle}\nNamed {name}" + ("" if name == UNKNOWN else f", {sure}")
            tiles.append(replace(tile, subtitle=verdict, tone="" if outcome.right else "warning", tip=tip))
        self.browser.show_tiles(title, tiles, placeholder)


def _count(place: int, each: MatrixRow) -> str:
    return str(each.counts[place] or "")


def _shade(place: int, each: MatrixRow) -> QColor:
    share = each.counts[place] / sum(each.counts)
    return tint("accent", share) if place == each.place else tint("warning", share**0.5)


def _recall_tone(each: MatrixRow) -> str:
    return "warning" if each.recall < GOOD_RECALL else ""
