"""The review desk: choosing the database, its coils, and one of them open."""

import os
import re
from collections.abc import Callable
from pathlib import Path

from PySide6.QtGui import QShowEvent
from PySide6.QtWidgets import QFormLayout, QLineEdit, QStackedWidget

from orsis.gui import dialogs
from orsis.gui.context import AppContext, Workspace
from orsis.gui.review.coil_page import CoilPage
from orsis.gui.review.open_coil import OpenCoil
from orsis.gui.review.search_page import SearchPage
from orsis.gui.widgets.parts import MARGIN_PX, STRETCH, Button, Label, column, row
from orsis.line.config import default_settings_path, read_settings
from orsis.model.errors import OrsisError
from orsis.model.progress import Progress
from orsis.records.db.archive import Archive
from orsis.records.db.database import PASSWORD_VARIABLE, parse_address
from orsis.records.types import Coil

_PREFERENCE = "database"
CONNECTING = "database"
_SECRET_KEYS = re.compile("pass|pwd|odbc_connect", re.IGNORECASE)


def remembered_address(context: AppContext) -> str:
    """Empty for the user's own records. Until one is chosen, it is that of `orsis coil`, or of this PC's line."""
    if context.preferences.contains(_PREFERENCE):
        return context.preferences.text(_PREFERENCE)
    return os.environ.get("ORSIS_DB") or _line_database() or ""


def _line_database() -> str | None:
    try:
        return read_settings(default_settings_path()).database
    except OrsisError:  # most desks have no line
        return None


def remember_address(context: AppContext, address: str) -> None:
    context.preferences.setValue(_PREFERENCE, without_password(address))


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
        self, context: AppContext, connect: Callable[[str, Callable[[], object], Callable[[Exception], object]], object]
    ) -> None:
        super().__init__(context.front, "Choose a database")
        self._connect = connect
        self.address = QLineEdit(placeholderText="Empty: the records on this PC")
        self.password = QLineEdit(echoMode=QLineEdit.EchoMode.Password, placeholderText="For a server; it is not kept")
        self.address.setAccessibleName("Address")
        self.password.setAccessibleName("Password")
        self.refusal = Label(tone="danger", wrap=True)
        self._open = Button("Open", self._try, role="primary")
        self._open.setDefault(True)
        try:
            self.address.setText(without_password(remembered_address(context)))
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
        self.rejected.connect(lambda: context.tasks.cancel(CONNECTING))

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


class ReviewWorkspace(Workspace):
    def __init__(self, context: AppContext) -> None:
        super().__init__(context)
        self._archives: list[Archive] = []  # a task may still be using an earlier one, so all are closed at the end
        self.coil = OpenCoil(context, self)
        self.search = SearchPage(context, lambda: DatabaseDialog(context, self._choose).open(), self._refresh)
        self.page = CoilPage(self.coil, self._show_search)
        self._pages = QStackedWidget()
        self._pages.addWidget(self.search)
        self._pages.addWidget(self.page)
        self.setLayout(column(self._pages, margin=MARGIN_PX))
        self.search.opened.connect(self._open)
        self.coil.opened.connect(lambda: self._pages.setCurrentWidget(self.page))

    def showEvent(self, event: QShowEvent) -> None:
        if not self.coil.is_open and not self.context.tasks.busy_with(CONNECTING):
            self._refresh()

    def shut_down(self) -> None:
        for archive in self._archives:
            archive.close()

    def _refresh(self) -> None:
        if self.search.archive:
            self.search.search()
        else:
            self._connect(remembered_address(self.context), lambda: None, self.search.refuse)

    def _choose(self, address: str, done: Callable[[], object], failed: Callable[[Exception], object]) -> None:
        def connected() -> None:
            remember_address(self.context, address)
            done()

        self._connect(address, connected, failed)

    def _connect(self, address: str, done: Callable[[], object], failed: Callable[[Exception], object]) -> None:
        def connect(progress: Progress) -> Archive:
            archive = Archive(address or None)
            self._archives.append(archive)
            return archive

        def connected(archive: Archive) -> None:
            self.coil.close()
            if self.search.archive:
                self.search.archive.close()
            self.search.use(archive)
            done()

        self.context.tasks.run(connect, connected, key=CONNECTING, failed=failed)

    def _open(self, coil: Coil) -> None:
        assert self.search.archive
        self.coil.open(self.search.archive, coil)

    def _show_search(self) -> None:
        self.coil.close()
        self._pages.setCurrentWidget(self.search)
        self.search.search()


def create_workspace(context: AppContext) -> Workspace:
    return ReviewWorkspace(context)
