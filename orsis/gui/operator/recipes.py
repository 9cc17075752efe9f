"""Editing the line's recipes and alarm rules, with what they would make of the latest stored coils."""

import shutil
from collections.abc import Sequence
from contextlib import closing, suppress
from copy import deepcopy
from pathlib import Path
from typing import Any

from pydantic import BaseModel
from PySide6.QtCore import QSignalBlocker, Qt
from PySide6.QtWidgets import QTreeWidgetItem

from orsis.files.atomic import replacing
from orsis.files.toml import read_text
from orsis.gui import dialogs
from orsis.gui.context import AppContext
from orsis.gui.review.rules_editor import Editor, Field, Keys, KeysForm, check_keys
from orsis.gui.widgets.parts import STRETCH, Button, ElidedLabel, Label, card, column, holding, row
from orsis.gui.widgets.table import Column, Table
from orsis.line.config import LineSettings, anchored, checked_settings, read_settings, write_settings
from orsis.line.ipc.client import LineClient
from orsis.line.preview import Effect, Severities, check_settings, preview, read_severities
from orsis.line.recipes import Name, NotNegative, Recipe, Sensitivity, Zone
from orsis.model.classes import SOUND, UNKNOWN
from orsis.model.defect import DefectKind
from orsis.model.errors import OrsisError
from orsis.model.progress import Progress
from orsis.model.wording import counted
from orsis.records.accounts import Permission, Who, authorise, record_action
from orsis.records.db.archive import Archive
from orsis.records.db.database import Database
from orsis.records.types import Action, ActionKind


class _Line(BaseModel):
    """The keys of `[inspection]` that the editor shows."""

    sensitivity: Sensitivity = 1.0
    large_mm: NotNegative = 25.0


class _Rule(BaseModel):
    name: Name
    classes: list[Name] = []
    kinds: list[DefectKind] = []
    min_length_mm: NotNegative = 0.0


_FORMS: dict[str, tuple[type[BaseModel], Sequence[Field], str]] = {
    "line": (
        _Line,
        (Field("sensitivity", "Sensitivity", float), Field("large_mm", "Major classes alarm from, mm", float)),
        "Holes, edge breaks, lines across the strip and critical classes always alarm. Alarm rules add to these.",
    ),
    "recipe": (
        Recipe,
        (
            Field("name", "Recipe", str),
            Field("products", "Products", list, "the recipe's name; * stands for any text"),
            Field("kdb", "Knowledge DB", str, "the line's"),
            Field("grade", "Grade", str, "by customer and product"),
            Field("sensitivity", "Sensitivity", float, "the line's"),
            Field("min_size_mm", "Least defect size, mm", float),
            Field("exposure_us", "Exposure, µs", float, "the cameras' own"),
        ),
        "Once there is a recipe, a coil whose product has none alarms and is held.",
    ),
    "alarms": (
        _Rule,
        (
            Field("name", "Alarm rule", str),
            Field("classes", "Classes", list, "any"),
            Field("kinds", "Kinds", list, "any"),
            Field("min_length_mm", "Length from, mm", float),
        ),
        "A defect alarms when it meets every condition. Its length is the longer side of its box.",
    ),
    "ignore": (
        Zone,
        (
            Field("edge", "From the edge", {"Both": None, "Operator": "operator", "Drive": "drive"}),
            Field("side", "Side", {"Both": None, "Top": "top", "Bottom": "bottom"}),
            Field("from_mm", "From, mm", float),
            Field("to_mm", "To, mm", float),
        ),
        "A defect wholly inside is stored as dismissed. Holes, edge breaks and critical classes never are.",
    ),
}

_COLUMNS: Sequence[Column[Effect]] = (
    Column("Coil", lambda one: one.coil.title, width_px=170),
    Column("Product", lambda one: one.coil.product, width_px=140),
    Column(
        "Recipe",
        lambda one: (one.recipe.name or "the line's settings") if one.recipe else "none: it would be held",
        tone=lambda one: "" if one.recipe else "warning",
    ),
    Column("Defects", lambda one: f"{one.defects:,}", None, 90, True),
    Column("Left out", lambda one: f"{one.left_out:,}", None, 90, True),
    Column("Alarms then", lambda one: f"{one.alarms_stored:,}", None, 110, True),
    Column(
        "Alarms now",
        lambda one: f"{one.alarms:,}",
        None,
        110,
        True,
        tone=lambda one: "" if one.alarms == one.alarms_stored else "warning",
    ),
)

Place = tuple[int, str, int]
"""The owner (0 is the whole line, then the recipes), the key of one of its lists or nothing, and the index in that."""


def _title(kind: str, keys: Keys) -> str:
    if kind == "ignore":
        limits = (str(keys.get(key) or 0).removesuffix(".0") for key in ("from_mm", "to_mm"))
        return f"Ignore {' to '.join(limits)} mm"
    return "The whole line" if kind == "line" else f"{'Alarm: ' * (kind == 'alarms')}{keys.get('name') or ''}"


class RecipeEditor(Editor):
    """Of the settings file at `path`. If the line is `running` on that file, it takes up what is saved."""

    def __init__(self, context: AppContext, path: Path, running: bool) -> None:
        text, settings = read_text(path), read_settings(path)
        super().__init__(context, "Recipes and alarm rules")
        self._path, self._running, self._opened_text = path, running, text
        self._table, self._database = settings.as_table(), settings.database or ""
        self._owners: list[Keys] = [self._table.pop("inspection", {}), *self._table.pop("recipe", [])]
        self._severities: dict[Path | None, Severities] = {}
        self.tree.setFixedWidth(330)
        classes = sorted({*context.knowledge.base.classes, UNKNOWN} - {SOUND})
        offered: dict[str, Sequence[str]] = {"classes": classes, "kinds": list(DefectKind)}
        self.forms = {
            kind: KeysForm(model, fields, offered, self._changed) for kind, (model, fields, _) in _FORMS.items()
        }
        self.preview = Table(_COLUMNS)
        self._hint = Label("", "caption", wrap=True)
        self._save = Button("Save", self._ask_save, role="primary")
        self._zone = Button("Zone", lambda: self._add("ignore", {"to_mm": 10}), icon="plus", tip="A lane to ignore")
        rule = Button("Alarm", lambda: self._add("alarms", {"name": "New rule", "min_length_mm": 10}), icon="plus")
        self._remover = Button("", self._remove, icon="delete", role="flat", tip="Remove it")
        adders = row(Button("Recipe", self._add_recipe, icon="plus"), rule, self._zone, STRETCH, self._remover, gap=4)
        forms = holding(column(*self.forms.values(), STRETCH, self._hint))
        top = card(row(column(self.tree, adders, grow=self.tree), forms, gap=16, grow=forms))
        top.setFixedHeight(290)
        bottom = card(row(Label("Preview", "heading"), 8, self.summary, STRETCH), self.preview, grow=self.preview)
        file = ElidedLabel(str(path), "muted")
        foot = row(file, Button("Cancel", self.reject), self._save, grow=file)
        self.setLayout(column(top, self.problem, bottom, foot, margin=12, grow=bottom))
        self.resize(1120, 640)

        self._typing.timeout.connect(self._try_out)
        self.tree.currentItemChanged.connect(self._show_form)
        self._list((0, "", 0))
        self._try_out()

    @property
    def _place(self) -> Place:
        return tuple(self.tree.currentIndex().data(Qt.ItemDataRole.UserRole))

    def _at(self, place: Place) -> tuple[str, Keys]:
        owner, key, index = place
        return (key, self._owners[owner][key][index]) if key else ("recipe" if owner else "line", self._owners[owner])

    def _places(self) -> list[Place]:
        return [
            place
            for owner, keys in enumerate(self._owners)
            for place in ((owner, "", 0), *((owner, key, n) for key in _FORMS for n in range(len(keys.get(key) or ()))))
        ]

    def _list(self, chosen: Place) -> None:
        with QSignalBlocker(self.tree):
            self.tree.clear()
            for place in self._places():
                parent = self.tree.topLevelItem(place[0]) if place[1] else self.tree.invisibleRootItem()
                assert parent
                item = QTreeWidgetItem(parent, [_title(*self._at(place))])
                item.setData(0, Qt.ItemDataRole.UserRole, place)
                if place == chosen:
                    self.tree.setCurrentItem(item)
            self.tree.expandAll()
        self._show_form()

    def _show_form(self) -> None:
        kind, keys = self._at(self._place)
        self.forms[kind].show_keys(keys)
        for each, form in self.forms.items():
            form.setVisible(each == kind)
        by_camera = isinstance(keys.get("exposure_us"), dict)  # only the file can give one for each camera
        self.forms["recipe"].inputs["exposure_us"].setEnabled(not by_camera)
        self._hint.setText(_FORMS[kind][2])
        self._zone.setEnabled(self._place[0] > 0)
        self._remover.setEnabled(kind != "line")

    def _add(self, key: str, keys: Keys) -> None:
        owner = self._place[0]
        self._owners[owner][key] = [*(self._owners[owner].get(key) or ()), keys]
        self._list((owner, key, len(self._owners[owner][key]) - 1))
        self._changed()

    def _add_recipe(self) -> None:
        """A copy of the chosen one: products mostly differ in a few values."""
        chosen = deepcopy(self._owners[self._place[0]]) if self._place[0] else {}
        self._owners.append({**chosen, "name": f"Recipe {len(self._owners)}", "products": None})
        self._list((len(self._owners) - 1, "", 0))
        self._changed()

    def _remove(self) -> None:
        owner, key, index = self._place
        del (self._owners[owner][key] if key else self._owners)[index if key else owner]
        self._list((min(owner, len(self._owners) - 1), "", 0))
        self._changed()

    def _changed(self) -> None:
        self._edited = True
        self._save.setEnabled(False)
        self._context.tasks.cancel(self.windowTitle())
        self.tree.model().setData(self.tree.currentIndex(), _title(*self._at(self._place)))
        self._typing.start()

    def _settings(self) -> LineSettings:
        for place in self._places():
            kind, keys = self._at(place)
            shown = {field.key: keys.get(field.key) for field in _FORMS[kind][1]}
            check_keys(shown, *_FORMS[kind][:2], _title(kind, keys))
        table: dict[str, Any] = {**self._table, "inspection": self._owners[0], "recipe": self._owners[1:]}
        return anchored(checked_settings(table), self._path)

    def _try_out(self) -> None:
        try:
            settings = self._settings()
        except OrsisError as error:
            self._refuse(error)
            return

        def work(progress: Progress) -> list[Effect] | OrsisError:
            for kdb in {settings.kdb, *(recipe.kdb or settings.kdb for recipe in settings.recipes)} - {
                *self._severities
            }:
                self._severities[kdb] = read_severities(kdb)
            check_settings(settings, self._severities)
            try:
                with Archive(self._address(), deliver_spooled=False) as archive:
                    return preview(archive, settings, self._severities, progress)
            except OrsisError as error:  # the settings are sound all the same
                return error

        self.problem.say("")
        self.summary.setText("Working…")
        self._context.tasks.run(work, self._show, key=self.windowTitle(), failed=self._refuse)

    def _address(self) -> str:
        """For a task. The running line may have been given another database than its file names."""
        with suppress(OrsisError):
            if self._running:
                return LineClient().database()
        return self._database

    def _show(self, effects: list[Effect] | OrsisError) -> None:
        self._save.setEnabled(True)
        if isinstance(effects, OrsisError):
            self.summary.setText(dialogs.sentence(str(effects)))
            return
        self.preview.show_rows(effects, "No coil has been stored yet")
        then, now = (sum(getattr(one, name) for one in effects) for name in ("alarms_stored", "alarms"))
        words = f"On the latest {counted(len(effects), 'coil')}: {counted(now, 'alarm')}, where there were {then:,}."
        self.summary.setText(f"{words} Knowledge, sensitivity and exposure cannot be previewed.")

    def _refuse(self, error: Exception) -> None:
        self.problem.say(dialogs.sentence(str(error).removeprefix("settings: ")), "danger")
        self.summary.clear()
        self.preview.show_rows([])

    def _ask_save(self) -> None:
        def ask(address: str) -> None:
            self._context.require(Permission.SETTINGS, lambda who: self._write(who, address), address)

        self._context.tasks.run(lambda _: self._address(), ask, cancellable=False)

    def _write(self, who: Who, address: str) -> None:
        settings, path = self._settings(), self._path

        def write(progress: Progress) -> None:
            with closing(Database(address)) as database:
                name = authorise(database, who, Permission.SETTINGS)
                if read_text(path) != self._opened_text:
                    raise OrsisError(f"someone has changed {path} since it was opened here; cancel, and open it again")
                if "#" in self._opened_text:  # comments cannot be carried over
                    shutil.copy(path, path.with_name(f"{path.name}.bak"))
                write_settings(path, settings)
                if not (self._running and LineClient().is_running()):
                    record_action(
                        database, Action(ActionKind.SETTINGS, name, f"the recipes and alarm rules of {path.name}")
                    )
                    return
            try:
                LineClient().reload(who)
            except OrsisError:  # a file that the line refuses would also stop its next start
                with replacing(path) as file:
                    file.write(self._opened_text.encode())
                raise

        def written(_: None) -> None:
            self._context.say(f"Saved. It holds from {'the next coil on' if self._running else 'the next start'}.")
            self.accept()

        self.setEnabled(False)
        self._context.tasks.run(write, written, failed=self._refuse_saving, cancellable=False)
