"""The review desk: a list of coils, and one of them open."""

from collections.abc import Callable

from PySide6.QtGui import QShowEvent
from PySide6.QtWidgets import QStackedWidget

from orsis.gui.context import AppContext, Workspace
from orsis.gui.review.address import CONNECTING, DatabaseDialog, remember_address, remembered_address
from orsis.gui.review.coil_page import CoilPage
from orsis.gui.review.open_coil import OpenCoil
from orsis.gui.review.search_page import SearchPage
from orsis.gui.widgets.parts import MARGIN_PX, column
from orsis.model.progress import Progress
from orsis.records.db.archive import Archive
from orsis.records.types import Coil


class ReviewWorkspace(Workspace):
    def __init__(self, desk: AppContext) -> None:
        super().__init__(desk)
        self._archives: list[Archive] = []  # a task may still be using an earlier one, so all are closed at the end
        self.coil = OpenCoil(desk, self)
        self.search = SearchPage(desk, lambda: DatabaseDialog(desk, self._choose).open(), self._refresh)
        self.page = CoilPage(self.coil, self._show_search)
        self._pages = QStackedWidget()
        self._pages.addWidget(self.search)
        self._pages.addWidget(self.page)
        self.setLayout(column(self._pages, margin=MARGIN_PX))
        self.search.opened.connect(self._open)
        self.coil.opened.connect(lambda: self._pages.setCurrentWidget(self.page))

    def showEvent(self, event: QShowEvent) -> None:
        if not self.coil.is_open and not self.desk.tasks.busy_with(CONNECTING):
            self._refresh()

    def shut_down(self) -> None:
        for archive in self._archives:
            archive.close()

    def _refresh(self) -> None:
        if self.search.archive:
            self.search.search()
        else:
            self._connect(remembered_address(self.desk), lambda: None, self.search.refuse)

    def _choose(self, address: str, done: Callable[[], object], failed: Callable[[Exception], object]) -> None:
        def connected() -> None:
            remember_address(self.desk, address)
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

        self.desk.tasks.run(connect, connected, key=CONNECTING, failed=failed)

    def _open(self, coil: Coil) -> None:
        assert self.search.archive
        self.coil.open(self.search.archive, coil)

    def _show_search(self) -> None:
        self.coil.close()
        self._pages.setCurrentWidget(self.search)
        self.search.search()


def create_workspace(desk: AppContext) -> Workspace:
    return ReviewWorkspace(desk)
