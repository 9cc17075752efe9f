"""Build the bundle in dist/orsis, which needs no Python. On Windows, also pack it as dist/setup.exe.

Run it with the Python in which ORSIS and PyInstaller are installed. A bundle runs on the system that built it, and on
later releases of that system.
"""

import os
import shutil
import subprocess
import sys
import tomllib
from pathlib import Path

INSTALLER = Path(__file__).resolve().parent
ROOT = INSTALLER.parent
ICON = ROOT / "resources" / "icons" / "orsis.ico"


def pack_setup(bundle: Path, setup: Path, compressor: str = "lzma") -> None:
    """Compile the Windows installer. NSIS does this on Linux too."""
    usual_place = Path(os.environ.get("PROGRAMFILES(X86)", ""), "NSIS")
    makensis = shutil.which("makensis") or shutil.which("makensis", path=usual_place)
    if not makensis:
        sys.exit(f"{bundle} is built, but setup.exe needs makensis: install NSIS 3")
    version = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["project"]["version"]
    defines = {"VERSION": version, "BUNDLE": bundle, "ICON": ICON, "SETUP": setup, "COMPRESSOR": compressor}
    words = [f"-D{name}={value}" for name, value in defines.items()]
    subprocess.run([makensis, "-V2", "-WX", *words, INSTALLER / "orsis.nsi"], check=True)


def add_linux_files(bundle: Path) -> None:
    shutil.copy(ICON.with_suffix(".svg"), bundle)
    for name in ("install.sh", "orsis.desktop", "orsis-line@.service"):
        shutil.copy(INSTALLER / name, bundle)


def main() -> None:
    work, bundle = ROOT / "build", ROOT / "dist" / "orsis"
    places = ["--workpath", work, "--distpath", bundle.parent]
    subprocess.run([sys.executable, "-m", "PyInstaller", "--noconfirm", *places, INSTALLER / "orsis.spec"], check=True)
    if sys.platform == "win32":
        pack_setup(bundle, bundle.with_name("setup.exe"))
    else:
        add_linux_files(bundle)


if __name__ == "__main__":
    main()
