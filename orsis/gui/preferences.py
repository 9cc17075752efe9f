"""What the window remembers between runs, in an INI file in the user's folder."""

from pathlib import Path

from PySide6.QtCore import QSettings

from orsis.files.paths import user_folder

_RECENT_KEPT = 8


class Preferences(QSettings):
    def __init__(self) -> None:
        super().__init__(str(user_folder() / "window.ini"), QSettings.Format.IniFormat)

    def text(self, key: str, default: str = "") -> str:
        return str(self.value(key, default))

    def recent(self, kind: str) -> list[Path]:
        """The paths last used for `images` or `knowledge`, newest first."""
        names = (self.text(f"recent-{kind}/{place}") for place in range(_RECENT_KEPT))
        return [Path(name) for name in names if name]

    def remember(self, kind: str, path: Path) -> None:
        for place, kept in enumerate(list(dict.fromkeys([path.absolute(), *self.recent(kind)]))[:_RECENT_KEPT]):
            self.setValue(f"recent-{kind}/{place}", str(kept))

    def folder(self, kind: str, default: Path | None = None) -> Path:
        """Where a file chooser starts."""
        return next((path.parent for path in self.recent(kind)), default or Path.home())
