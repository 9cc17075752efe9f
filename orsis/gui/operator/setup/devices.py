"""The GenTL producers on this PC, and the cameras that they offer."""

from pathlib import Path
from typing import NamedTuple

from PySide6.QtCore import Signal
from PySide6.QtWidgets import QTreeWidget, QTreeWidgetItem, QWidget

from orsis.cameras.genicam import list_producers
from orsis.cameras.settings import PRODUCER_PATH, Device, Producer, installed_producers
from orsis.gui import dialogs
from orsis.gui.context import AppContext
from orsis.gui.icons import icon
from orsis.gui.widgets.parts import STRETCH, Button, Label, column, plain_tip, row
from orsis.model.progress import Progress

SEARCH = "producers"
_NONE = f"No GenTL producer was found. Install the camera maker's, which sets {PRODUCER_PATH}, or choose its .cti file."


class FoundCamera(NamedTuple):
    producer: Producer
    device: Device


class DeviceList(QWidget):
    chosen = Signal(object)  # a Found

    def __init__(self, context: AppContext) -> None:
        super().__init__()
        self._context = context
        self._paths: list[Path] = []
        self._found: dict[QTreeWidgetItem | None, FoundCamera] = {}
        self.tree = QTreeWidget()
        self.tree.setHeaderHidden(True)
        self.tree.setRootIsDecorated(False)
        self.tree.setItemsExpandable(False)
        self.tree.setIndentation(0)
        self.tree.setAccessibleName("Cameras found")
        self.note = Label(role="caption", wrap=True)
        self._add = Button("Add to line", self._choose, icon="plus")
        other = Button("Producer…", self._choose_producer, icon="folder", tip="Use a .cti file that is not installed")
        again = Button("", self.search, icon="refresh", role="flat", tip="Search again")
        title = row(Label("Cameras found", "heading"), STRETCH, again)
        self.setLayout(column(title, self.note, self.tree, row(other, self._add), gap=4, grow=self.tree))
        self.tree.itemSelectionChanged.connect(self._offer)
        self.tree.itemDoubleClicked.connect(self._choose)

    def search(self, *also: Path) -> None:
        """Ask the installed producers, and those named now or before."""
        self._paths += also
        paths = list(self._paths)

        def ask(progress: Progress) -> list[Producer]:
            producers = []
            for path in dict.fromkeys([*installed_producers(), *paths]):
                progress(0, 0)
                producers += list_producers([path])
            return producers

        self._show([], "Searching…")
        self._context.tasks.run(ask, lambda producers: self._show(producers, "" if producers else _NONE), key=SEARCH)

    def _show(self, producers: list[Producer], note: str) -> None:
        self._found = {}
        self.tree.clear()
        for producer in producers:
            state = " (failed)" if producer.error else "" if producer.devices else " (no cameras)"
            branch = QTreeWidgetItem(self.tree, [producer.path.name + state])
            branch.setToolTip(0, plain_tip(str(producer.path)))
            note += f"{dialogs.sentence(producer.error)} " if producer.error else ""
            for device in producer.devices:
                item = QTreeWidgetItem(branch, [f"{producer.setting_for(device)}  {device.model}"])
                item.setIcon(0, icon("camera"))
                item.setToolTip(0, plain_tip(f"{device.vendor} {device.model}\n{device.transport}, {device.id}"))
                self._found[item] = FoundCamera(producer, device)
        self.tree.expandAll()
        self.note.setText(note)
        self.note.setVisible(bool(note))
        if self._found:
            self.tree.setCurrentItem(next(filter(None, self._found)))
        self._offer()

    def _offer(self) -> None:
        self._add.setEnabled(self.tree.currentItem() in self._found)

    def _choose(self) -> None:
        if found := self._found.get(self.tree.currentItem()):
            self.chosen.emit(found)

    def _choose_producer(self) -> None:
        kinds = "GenTL producer (*.cti)"
        dialogs.choose_files(self, "Choose a GenTL producer", Path.home(), kinds, lambda paths: self.search(*paths))
