"""The switch that adds the pretrained network to the open knowledge DB."""

from pathlib import Path

from PySide6.QtWidgets import QCheckBox

from orsis.gui import dialogs
from orsis.gui.context import AppContext
from orsis.neural.backbone import HUB_MODEL, WEIGHTS_FILE, Backbone, load_backbone


class NetworkSwitch(QCheckBox):
    """It shows what the knowledge DB holds, so it follows undo. Nothing is downloaded without asking."""

    def __init__(self, context: AppContext) -> None:
        super().__init__("Pretrained network")
        self._context = context
        self.setToolTip("A second opinion on each defect's class. Accuracy shows what it gains and costs.")
        self.clicked.connect(self._switch)
        context.knowledge.changed.connect(self._show)
        self._show()

    def _show(self) -> None:
        self.setChecked(self._context.knowledge.base.backbone is not None)

    def _switch(self, wanted: bool) -> None:
        self._show()
        if not wanted:
            self._use(None)
            return
        text = (
            f"Its weights are {HUB_MODEL} on Hugging Face (22 MB). They are kept in the knowledge DB, "
            "so the line's PC needs no internet."
        )
        choices = ("Download", lambda: self._load(None)), ("From a folder…", self._choose_folder), ("Cancel", None)
        dialogs.ask(self._context.front, "Add the pretrained network?", text, *choices)

    def _choose_folder(self) -> None:
        title, start = f"The folder that holds {WEIGHTS_FILE}", self._context.preferences.folder("labelled")
        dialogs.choose_folder(self._context.front, title, start, self._load)

    def _load(self, folder: Path | None) -> None:
        self._context.tasks.run(
            lambda _: load_backbone(folder),
            self._use,
            title="Fetching the network",
            failed=lambda error: self._context.show_error("Cannot add the network", error),
        )

    def _use(self, backbone: Backbone | None) -> None:
        knowledge = self._context.knowledge
        knowledge.edit(f"{'Add' if backbone else 'Remove'} the network", knowledge.base.with_backbone(backbone))
