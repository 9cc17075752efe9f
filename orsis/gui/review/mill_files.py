"""The mill's own files that a review draws on: grading rules, rolls and the report's layout."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from PySide6.QtWidgets import QMenu

from orsis.files.paths import shipped
from orsis.gui import dialogs
from orsis.gui.context import AppContext
from orsis.gui.widgets.parts import Button, literal, plain_tip
from orsis.records.types import Coil


@dataclass(frozen=True)
class MillFile:
    name: str  # of its example under resources, and of its key under [quality] in a line's settings
    title: str

    @property
    def example(self) -> Path:
        return shipped("resources", f"{self.name}.toml")

    def path(self, desk: AppContext, coil: Coil) -> Path | None:
        """The one chosen at this desk, else the one that the line ran with, if this PC has it."""
        if chosen := desk.preferences.text(f"file-{self.name}"):
            return Path(chosen)
        used = coil.settings.get("quality", {}).get(self.name)
        return Path(used) if used and Path(used).is_file() else None

    def use(self, desk: AppContext, path: Path | None) -> None:
        desk.preferences.setValue(f"file-{self.name}", str(path or ""))

    def choose(self, desk: AppContext, then: Callable[[], object]) -> None:
        def chosen(paths: list[Path]) -> None:
            self.use(desk, paths[0])
            desk.preferences.remember("mill-files", paths[0])
            then()

        folder = desk.preferences.folder("mill-files")
        dialogs.choose_files(desk.front, f"Choose the {self.title}", folder, "Settings (*.toml)", chosen)

    def fill_menu(self, menu: QMenu, desk: AppContext, then: Callable[[], object]) -> None:
        def use(path: Path | None) -> None:
            self.use(desk, path)
            then()

        menu.addAction(f"Choose the {self.title}…").triggered.connect(lambda: self.choose(desk, then))
        menu.addAction(f"Use the example {self.title}").triggered.connect(lambda: use(self.example))
        menu.addAction(f"Use the line's own {self.title}, if any").triggered.connect(lambda: use(None))


GRADING, ROLLS = MillFile("grading", "grading rules"), MillFile("rolls", "list of rolls")
TEMPLATE = MillFile("report", "report layout")


class FileButton(Button):
    """Names the file in use, and offers others."""

    def __init__(self, desk: AppContext, kind: MillFile, changed: Callable[[], object]) -> None:
        super().__init__(kind.title.capitalize(), icon="folder")
        self._desk, self._kind = desk, kind
        menu = QMenu(self)
        kind.fill_menu(menu, desk, changed)
        self.setMenu(menu)

    def path_for(self, coil: Coil) -> Path | None:
        path = self._kind.path(self._desk, coil)
        name = f"Example {self._kind.title}" if path == self._kind.example else path and path.name[:32]
        self.setText(literal(f" {name or self._kind.title.capitalize() + '…'}"))
        self.setToolTip(plain_tip(str(path or "")))
        return path
