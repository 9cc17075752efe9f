"""Where ORSIS keeps the files that it ships and those that it writes."""

import os
from pathlib import Path

_PACKAGE = Path(__file__).resolve().parents[1]


def shipped(*parts: str) -> Path:
    """A file under `kdb`, `resources` or `sample_images`: inside an installed package, beside it in a checkout."""
    bundled = _PACKAGE / "bundled"
    return (bundled if bundled.is_dir() else _PACKAGE.parent).joinpath(*parts)


def default_kdb() -> Path:
    """The synthetic knowledge base that ships with ORSIS."""
    return shipped("kdb", "def.kdb")


def user_folder() -> Path:
    """The folder for this user's records, settings and logs. `ORSIS_HOME` overrides the platform's choice."""
    import platformdirs

    folder = Path(os.environ.get("ORSIS_HOME") or platformdirs.user_data_dir("orsis", appauthor=False))
    folder.mkdir(parents=True, exist_ok=True)
    return folder
