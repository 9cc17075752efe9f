"""Choosing the database. Its password is used, and never kept or shown."""

import os
import re
from collections.abc import Callable
from pathlib import Path

from PySide6.QtWidgets import QFormLayout, QLineEdit

from orsis.gui import dialogs
from orsis.gui.context import AppContext
from orsis.gui.widgets.parts import STRETCH, Button, Label, column, row
from orsis.line.config import default_settings_path, read_settings
from orsis.model.errors import OrsisError
from orsis.records.db.database import PASSWORD_VARIABLE, parse_address

_PREFERENCE = "database"
CONNECTING = "database"
_SECRET_KEYS = re.compile("pass|pwd|odbc_connect", re.IGNORECASE)


def remembered_address(desk: AppContext) -> str:
    """Empty for the user's own records. Until one is chosen, it is that of `orsis coil`, or of this PC's line."""
    if desk.preferences.contains(_PREFERENCE):
        return desk.preferences.text(_PREFERENCE)
    return os.environ.get("ORSIS_DB") or _line_database() or ""


def _line_database() -> str | None:
    try:
        return read_settings(default_settings_path()).database
    except OrsisError:  # most desks have no line
        return None


def remember_address(desk: AppContext, address: str) -> None:
    desk.preferences.setValue(_PREFERENCE, without_password(address))


def without_password(address: str) -> str:
    if not address:
        return ""
    url = parse_address(address)
    if url.get_backend_name() == "sqlite":
        return str(url.database)
    url = url._replace(password=None).difference_update_query([key for key in url.query if _SECRET_KEYS.search(key)])
    return address.strip().partition("://")[0] + "://" + url.render_as_string().partition("://")[2]


class DatabaseDialog(dialogs.Dialog):
    """It stays open until `connect` succeeds. That takes the address, and what to call on success and on failure."""

    def __init__(
        self, desk: AppContext, connect: Callable[[str, Callable[[], object], Callable[[Exception], object]], object]
    ) -> None:
        super().__init__(desk.front, "Choose a database")
        self._connect = connect
        self.address = QLineEdit(placeholderText="Empty: the records on this PC")
        self.password = QLineEdit(echoMode=QLineEdit.EchoMode.Password, placeholderText="For a server; it is not kept")
        self.address.setAccessibleName("Address")
        self.password.setAccessibleName("Password")
        self.refusal = Label(tone="danger", wrap=True)
        self._open = Button("Open", self._try, role="primary")
        self._open.setDefault(True)
        try:
            self.address.setText(without_password(remembered_address(desk)))
        except OrsisError as error:
            self._refuse(error)
        forms = "An SQLite file, postgresql://USER@HOST/NAME or mssql://USER@HOST/NAME."
        form = QFormLayout()
        form.addRow(Label("Address", "muted"), row(self.address, Button("File…", self._choose_file, icon="folder")))
        form.addRow(Label("Password", "muted"), self.password)
        hint = Label(f"{forms} To be spared the password, set {PASSWORD_VARIABLE}.", "caption", wrap=True)
        buttons = row(STRETCH, Button("Cancel", self.reject), self._open)
        self.setLayout(
            column(Label("Choose a database", "heading"), form, hint, self.refusal, STRETCH, buttons, margin=20)
        )
        self.resize(600, 270)
        self.rejected.connect(lambda: desk.tasks.cancel(CONNECTING))

    def _choose_file(self) -> None:
        kinds = "SQLite database (*.db *.sqlite *.sqlite3)"
        dialogs.choose_files(
            self, "Open a database", Path.home(), kinds, lambda paths: self.address.setText(str(paths[0]))
        )

    def _try(self) -> None:
        address = self.address.text().strip().strip('"')  # Windows copies a path with its quotes
        try:
            if self.password.text() and (url := parse_address(address)).get_backend_name() != "sqlite":
                address = url.set(password=self.password.text()).render_as_string(hide_password=False)
        except OrsisError as error:
            self._refuse(error)
            return
        self.refusal.clear()
        self._open.setEnabled(False)
        self._connect(address, self.accept, self._refuse)

    def _refuse(self, error: Exception) -> None:
        self.refusal.setText(dialogs.sentence(str(error)))
        self._open.setEnabled(True)
