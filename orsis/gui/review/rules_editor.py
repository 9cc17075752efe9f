"""Editing the grading rules, with what they would make of the latest stored coils."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from copy import deepcopy
from dataclasses import dataclass
from datetime import datetime
from functools import partial
from pathlib import Path
from typing import Any

from pydantic import BaseModel, ValidationError
from PySide6.QtCore import QSignalBlocker, Qt, QTimer
from PySide6.QtWidgets import QFormLayout, QLineEdit, QMenu, QTreeWidget, QTreeWidgetItem, QWidget

from orsis.files.toml import read_text
from orsis.gui import dialogs
from orsis.gui.context import AppContext
from orsis.gui.review.files import GRADING
from orsis.gui.review.open_coil import OpenCoil
from orsis.gui.review.parts import TYPING_MS, VERDICT_TONES, TextField, parse_number
from orsis.gui.widgets.fields import Chooser
from orsis.gui.widgets.parts import STRETCH, Banner, Button, Label, card, column, holding, literal, row
from orsis.gui.widgets.table import Column, Table
from orsis.model.classes import SOUND
from orsis.model.defect import DefectKind
from orsis.model.errors import OrsisError
from orsis.model.progress import Progress
from orsis.model.wording import counted
from orsis.records.accounts import Permission, Who, authorise, record_action
from orsis.records.analysis.grading import Grading, grade
from orsis.records.analysis.grading_rules import Grade, GradingRules, Rule, parse_rules, rules_from, write_rules
from orsis.records.db.archive import CoilQuery
from orsis.records.report import wording
from orsis.records.types import SIDES, Action, ActionKind, Coil, Verdict

PREVIEW_COILS = 30  # about a shift's

Keys = dict[str, Any]
"""A grade or a rule, as the file holds it."""


@dataclass(frozen=True)
class Field:
    key: str
    title: str
    kind: type | dict[str, object]  # `str`, `float` or `list`, or the titles of the values to choose from
    empty: str = ""  # what leaving it empty means, if that is not a default number


_GRADE_FIELDS = (
    Field("name", "Grade", str),
    Field("customers", "Customers", list, "any"),
    Field("products", "Products", list, "any"),
    Field("inspected_sides", "Sides to inspect", list, "both"),
    Field("hold_near_ties", "Near ties", {"Hold the coil": None, "Count as named": False}),
    Field("edge_zone_mm", "Edge zone, mm", float),
    Field("crop_head_m", "Head crop, m", float),
    Field("crop_tail_m", "Tail crop, m", float),
    Field("cut_margin_m", "Cut margin, m", float),
    Field("min_piece_m", "Shortest piece, m", float),
    Field("max_cut_percent", "Reject if cut over, %", float),
)
_ZONES = ("edge", "centre", "operator edge", "drive edge")
_RULE_FIELDS = (
    Field("name", "Rule", str),
    Field("verdict", "Verdict", {verdict.capitalize(): verdict.value for verdict in Verdict}),
    Field("classes", "Classes", list, "any"),
    Field("kinds", "Kinds", list, "any"),
    Field("sides", "Sides", list, "both"),
    Field("zone", "Zone", {"Whole width": None, **{zone.capitalize(): zone for zone in _ZONES}}),
    Field("repeating", "Repeating", {"Either": None, "Only repeating": True, "Only not repeating": False}),
    Field("min_size_mm", "Size from, mm", float),
    Field("max_size_mm", "Size below, mm", float, "no limit"),
    Field("min_area_mm2", "Area from, mm²", float),
    Field("max_area_mm2", "Area below, mm²", float, "no limit"),
    Field("allow", "Defects allowed", float),
    Field("per_m", "In any length of, m", float, "the whole coil"),
    Field("cut", "List to be cut", {"If it holds or rejects": None, "Always": True, "Never": False}),
)


def _typed(field: Field, text: str) -> object:
    """What cannot be read is kept as text, for the check to name."""
    if field.kind is list:
        return [name.strip() for name in text.split(";") if name.strip()] or None
    if field.kind is float and text.strip():
        with suppress(OrsisError):
            number = parse_number(text)
            return int(number) if number.is_integer() else number
    return text.strip() or None


def _shown(value: object) -> str:
    if isinstance(value, list):
        return "; ".join(value)
    return "" if value is None else f"{value:.12g}" if isinstance(value, float) else str(value)


def check_keys(keys: Keys, model: type[BaseModel], fields: Sequence[Field], where: str) -> None:
    """Raises in the editor's words, and not the file's."""
    try:
        model.model_validate({key: value for key, value in keys.items() if value is not None and key != "rule"})
    except ValidationError as error:
        problem, titles = error.errors()[0], {field.key: field.title for field in fields}
        key = str(problem["loc"][0]) if problem["loc"] else ""
        words = problem["msg"].removeprefix("Value error, ").removeprefix("Input ")
        words = " ".join(f"“{titles[word]}”" if "_" in word and word in titles else word for word in words.split())
        if isinstance(keys.get(key), str) and any(field.key == key and field.kind is float for field in fields):
            parse_number(keys[key])
        raise OrsisError(f"{where}: {f'“{titles[key]}”: ' if key else ''}{words}") from None


class KeysForm(QWidget):
    """Edits the keys that it is shown, in place."""

    def __init__(
        self,
        model: type[BaseModel],
        fields: Sequence[Field],
        offered: dict[str, Sequence[str]],
        changed: Callable[[], object],
    ) -> None:
        super().__init__()
        self.keys: Keys = {}
        self.inputs: dict[str, QLineEdit | Chooser] = {}
        self._changed = changed
        forms = [QFormLayout(horizontalSpacing=10, verticalSpacing=5) for _ in range(2)]
        for place, field in enumerate(fields):
            parts: list[QWidget] = [self._input(field, _shown(model.model_fields[field.key].default))]
            if names := offered.get(field.key):
                parts.append(self._adder(field, names))
            forms[2 * place >= len(fields)].addRow(Label(field.title, "muted"), row(*parts, gap=0))
        layout = row(*(column(form, STRETCH) for form in forms), gap=18)
        layout.setStretch(0, 3)
        layout.setStretch(1, 2)
        self.setLayout(layout)

    def show_keys(self, keys: Keys) -> None:
        self.keys = keys
        for key, widget in self.inputs.items():
            with QSignalBlocker(widget):
                if isinstance(widget, Chooser):
                    values = [widget.itemData(index) for index in range(widget.count())]
                    widget.setCurrentIndex(values.index(keys.get(key)) if keys.get(key) in values else 0)
                else:
                    widget.setText(_shown(keys.get(key)))
                    widget.setCursorPosition(0)

    def _input(self, field: Field, default: str) -> QWidget:
        if isinstance(field.kind, dict):
            self.inputs[field.key] = chooser = Chooser(field.title)
            for title, value in field.kind.items():
                chooser.addItem(title, value)
            chooser.currentIndexChanged.connect(lambda: self._set(field.key, chooser.currentData()))
        else:
            empty = field.empty or (default if field.kind is float else "")
            self.inputs[field.key] = line = TextField(field.title, empty)
            line.setToolTip("Put a semicolon between names" if field.kind is list else "")
            line.textChanged.connect(lambda text: self._set(field.key, _typed(field, text)))
        return self.inputs[field.key]

    def _adder(self, field: Field, names: Sequence[str]) -> Button:
        def add(name: str) -> None:
            self._set(field.key, list(dict.fromkeys([*(self.keys.get(field.key) or ()), name])))
            self.show_keys(self.keys)

        button, menu = Button(icon="plus", role="flat", tip=f"Add to the {field.title.lower()}"), QMenu(self)
        for name in names:
            menu.addAction(literal(name)).triggered.connect(lambda _=False, name=name: add(name))
        button.setMenu(menu)
        return button

    def _set(self, key: str, value: object) -> None:
        self.keys[key] = value
        self._changed()


@dataclass(frozen=True, eq=False)
class Regrading:
    coil: Coil
    before: str  # the verdict of the rules as they were opened
    after: Grading

    @property
    def changed(self) -> bool:
        return self.before != self.after.verdict


def _verdict_column(title: str, verdict: Callable[[Regrading], str], width_px: int = 90) -> Column[Regrading]:
    return Column(title, verdict, width_px=width_px, tone=lambda one: VERDICT_TONES.get(verdict(one), "muted"))


_COLUMNS: Sequence[Column[Regrading]] = (
    Column("Coil", lambda one: one.coil.title, width_px=150),
    Column("Grade", lambda one: one.after.grade_name, width_px=120),
    _verdict_column("On record", lambda one: wording.decision_status(one.coil), 130),
    _verdict_column("Before", lambda one: one.before),
    _verdict_column("After", lambda one: str(one.after.verdict)),
    Column("First reason", lambda one: one.after.reasons[0].text),
)


class Editor(dialogs.Dialog):
    """Of a file of the mill's: a tree of its parts, and a preview that follows the typing."""

    def __init__(self, context: AppContext, title: str) -> None:
        super().__init__(context.front, title)
        self._context, self._edited = context, False
        self.tree, self.problem, self.summary = QTreeWidget(), Banner(), Label(role="muted")
        self.tree.setAccessibleName(title)
        self.tree.setHeaderHidden(True)
        self._typing = QTimer(self, singleShot=True, interval=TYPING_MS)
        self.finished.connect(self._stop)

    def reject(self) -> None:
        if self._edited:
            dialogs.ask(self, "Discard the changes?", "", ("Discard", lambda: self.done(0)), ("Keep editing", None))
        else:
            super().reject()

    def _stop(self) -> None:
        self._typing.stop()
        self._context.tasks.cancel(self.windowTitle())

    def _refuse_saving(self, error: Exception) -> None:
        self.setEnabled(True)
        self.problem.say(dialogs.sentence(str(error)), "danger")


class RulesEditor(Editor):
    """Without a `path` it begins from the example, and saving asks for a file."""

    def __init__(self, coil: OpenCoil, path: Path | None, saved: Callable[[], object]) -> None:
        opened = parse_rules(read_text(path or GRADING.example), path or GRADING.example)
        super().__init__(coil.context, "Grading rules")
        self._coil, self._saved, self._opened = coil, saved, opened
        self._path = None if path == GRADING.example else path
        self._grades = [{"rule": [], **one.model_dump(mode="json", exclude_defaults=True)} for one in opened.grades]
        self._before: dict[str, str] = {}  # verdicts by the coil's key
        self.tree.setFixedWidth(250)
        classes = sorted({*self._context.knowledge.base.defect_classes, *coil.counts} - {SOUND})
        offered: dict[str, Sequence[str]] = {"classes": classes, "kinds": [kind.value for kind in DefectKind]}
        offered |= {"sides": SIDES, "inspected_sides": SIDES}
        self.grade_form = KeysForm(Grade, _GRADE_FIELDS, offered, self._changed)
        self.rule_form = KeysForm(Rule, _RULE_FIELDS, offered, self._changed)
        self.preview = Table(_COLUMNS)
        self._save = Button("Save" if self._path else "Save as…", self._ask_save, role="primary")
        adders = (Button("Rule", self._add_rule, icon="plus"), Button("Grade", self._add_grade, icon="plus"))
        remove = Button("", self._remove, icon="delete", role="flat", tip="Remove it")
        left = column(self.tree, row(*adders, STRETCH, remove, gap=4), grow=self.tree)
        hint = "All of a grade's rules apply, and the gravest verdict stands. A defect under no rule holds the coil."
        forms = holding(column(self.grade_form, self.rule_form, STRETCH, Label(hint, "caption", wrap=True)))
        top = card(row(left, forms, gap=16, grow=forms))
        top.setFixedHeight(350)
        heading = row(Label("Preview", "heading"), 8, self.summary, STRETCH)
        bottom = card(heading, self.preview, grow=self.preview)
        foot = row(Label(str(self._path or "From the example rules"), "muted"), STRETCH, Button("Cancel", self.reject))
        foot.addWidget(self._save)
        self.setLayout(column(top, self.problem, bottom, foot, margin=12, grow=bottom))
        self.resize(1080, 690)

        self._typing.timeout.connect(self._try_out)
        self.tree.currentItemChanged.connect(self._show_form)
        self._list(0)
        self._try_out()

    @property
    def _item(self) -> QTreeWidgetItem:
        item = self.tree.currentItem()
        assert item
        return item

    @property
    def _place(self) -> tuple[int, int | None]:
        """The chosen grade, and its chosen rule if any."""
        return tuple(self._item.data(0, Qt.ItemDataRole.UserRole))

    def _list(self, chosen_grade: int, chosen_rule: int | None = None) -> None:
        with QSignalBlocker(self.tree):
            self.tree.clear()
            for number, keys in enumerate(self._grades):
                parent = QTreeWidgetItem(self.tree, [keys.get("name") or ""])
                rules = [(QTreeWidgetItem(parent, [rule.get("name") or ""]), n) for n, rule in enumerate(keys["rule"])]
                for item, rule in ((parent, None), *rules):
                    item.setData(0, Qt.ItemDataRole.UserRole, (number, rule))
                    if (number, rule) == (chosen_grade, chosen_rule):
                        self.tree.setCurrentItem(item)
            self.tree.expandAll()
        self._show_form()

    def _show_form(self) -> None:
        number, rule = self._place
        self.grade_form.show_keys(self._grades[number])
        self.rule_form.show_keys({} if rule is None else self._grades[number]["rule"][rule])
        self.grade_form.setVisible(rule is None)
        self.rule_form.setVisible(rule is not None)

    def _add_rule(self) -> None:
        rules = self._grades[self._place[0]]["rule"]
        rules.append({"name": "New rule", "verdict": Verdict.HOLD.value})
        self._list(self._place[0], len(rules) - 1)
        self._changed()

    def _add_grade(self) -> None:
        """A copy of the chosen one: grades mostly differ in a few limits."""
        chosen = self._grades[self._place[0]]
        self._grades.append({**deepcopy(chosen), "name": f"Copy of {chosen.get('name')}"})
        self._list(len(self._grades) - 1)
        self._changed()

    def _remove(self) -> None:
        number, rule = self._place
        if rule is not None:
            del self._grades[number]["rule"][rule]
        elif len(self._grades) > 1:
            del self._grades[number]
        self._list(min(number, len(self._grades) - 1))
        self._changed()

    def _changed(self) -> None:
        form = self.grade_form if self._place[1] is None else self.rule_form
        self._item.setText(0, form.keys.get("name") or "")
        self._edited = True
        self._save.setEnabled(False)
        self._context.tasks.cancel(self.windowTitle())
        self._typing.start()

    def _rules(self) -> GradingRules:
        for keys in self._grades:
            check_keys(keys, Grade, _GRADE_FIELDS, f"grade {keys.get('name') or ''}")
            for rule in keys["rule"]:
                check_keys(rule, Rule, _RULE_FIELDS, f"grade {keys['name']}, rule {rule.get('name') or ''}")
        return rules_from(self._grades)

    def _try_out(self) -> None:
        archive, open_coil, before = self._coil.archive, self._coil.map.coil, self._before
        try:
            rules = self._rules()
        except OrsisError as error:
            self._refuse(error)
            return

        def preview(progress: Progress) -> tuple[list[Regrading], list[OrsisError]]:
            coils = {coil.key: coil for coil in (open_coil, *archive.search(CoilQuery(limit=PREVIEW_COILS)))}
            outcomes, problems = list[Regrading](), []
            for coil in coils.values():
                progress(len(outcomes), len(coils))
                coil_map = archive.open(coil)
                with suppress(OrsisError):
                    before[coil.key] = before.get(coil.key) or grade(archive, coil_map, self._opened).verdict.value
                try:
                    outcomes.append(
                        Regrading(coil_map.coil, before.get(coil.key, "–"), grade(archive, coil_map, rules))
                    )
                except OrsisError as error:  # such as a class that this coil's knowledge base lacks
                    problems.append(error)
            return outcomes, problems

        self.problem.say("")
        self.summary.setText("Grading…")
        self._context.tasks.run(preview, lambda found: self._show(*found), key=self.windowTitle(), failed=self._refuse)

    def _show(self, outcomes: list[Regrading], problems: list[OrsisError]) -> None:
        self.preview.show_rows(sorted(outcomes, key=lambda one: not one.changed))
        changed = [one for one in outcomes if one.changed]
        freed = sum(one.after.verdict == Verdict.RELEASE for one in changed)
        words = f"{len(changed)} of the latest {counted(len(outcomes), 'coil')} would get another verdict"
        self.summary.setText(
            words + (f", and {freed} more would be released" if freed else "") + ". Nothing is stored."
        )
        if problems:
            self.problem.say(f"{counted(len(problems), 'coil')} cannot be graded: {problems[0]}", "warning")
        self._save.setEnabled(True)

    def _refuse(self, error: Exception) -> None:
        self.problem.say(dialogs.sentence(str(error)), "danger")
        self.summary.clear()
        self.preview.show_rows([])
        self._save.setEnabled(False)

    def _ask_save(self) -> None:
        def allowed(who: Who) -> None:
            if self._path:
                self._write(who, self._path)
            else:
                suggested = self._context.preferences.folder("mill-files") / "grading.toml"
                dialogs.choose_new_file(
                    self, "Save the rules", suggested, "Settings (*.toml)", partial(self._write, who)
                )

        self._coil.require(Permission.SETTINGS, allowed)

    def _write(self, who: Who, path: Path) -> None:
        rules, database, copy = self._rules(), self._coil.archive.database, None
        if path == self._path and "#" in self._opened.text:
            copy = path.with_name(f"{path.stem} until {datetime.now():%Y-%m-%d %H%M%S}{path.suffix}")

        def write(progress: Progress) -> None:
            name = authorise(database, who, Permission.SETTINGS)
            if path == self._path and read_text(path) != self._opened.text:
                raise OrsisError(f"someone has changed {path} since it was opened here; cancel, and open it again")
            if copy:
                write_rules(copy, self._opened)
            write_rules(path, rules)
            record_action(database, Action(ActionKind.SETTINGS, name, f"grading rules {path.name}"))

        def written(_: None) -> None:
            GRADING.use(self._context, path)
            self._context.say(f"Saved {path}." + (f" The comments that it had are in {copy.name}." if copy else ""))
            self.accept()
            self._saved()

        self.setEnabled(False)
        self._context.tasks.run(write, written, failed=self._refuse_saving, cancellable=False)
