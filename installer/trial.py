"""What every install of ORSIS must do, tried as a user would, from a folder outside the checkout."""

import json
import os
import subprocess
import sys
import time
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

TIMEOUT_S = 600


def require(condition: object, failure: str) -> None:
    if not condition:
        sys.exit(f"FAILED: {failure}")


def make_read_only(package: Path) -> None:
    """A file in the place of each `__pycache__` stops an administrator too, which permissions do not."""
    for source in package.rglob("*.py"):
        source.with_name("__pycache__").touch()


@dataclass(frozen=True)
class AppContext:
    """A new user, with nothing cached and nothing that points to the checkout."""

    home: Path
    environment: Mapping[str, str]

    @classmethod
    def at(cls, home: Path, **changes: str) -> "AppContext":
        home.mkdir()
        kept = {name: value for name, value in os.environ.items() if not name.startswith(("PYTHON", "NUMBA", "XDG"))}
        places = {"HOME": str(home), "XDG_CACHE_HOME": str(home / "cache"), "ORSIS_HOME": str(home / "orsis")}
        return cls(home, kept | places | {"QT_QPA_PLATFORM": "offscreen"} | changes)

    def run(self, title: str, *command: object, folder: Path | None = None) -> subprocess.CompletedProcess[str]:
        start = time.perf_counter()
        words, folder = list(map(str, command)), folder or self.home
        done = subprocess.run(
            words, cwd=folder, env=self.environment, capture_output=True, text=True, timeout=TIMEOUT_S
        )
        require(done.returncode == 0, f"{title}: exit status {done.returncode}\n{done.stdout}{done.stderr}")
        print(f"{time.perf_counter() - start:6.1f} s  {title}", flush=True)
        return done


def try_load_graf(desk: AppContext, orsis: Path, package: Path) -> None:
    """The default knowledge base names a sample. The first run says that it compiles, and the next does not."""
    command = orsis, "LoadGraf", "--json", package / "bundled" / "sample_images" / "tear.tif"
    first = desk.run("LoadGraf, nothing cached", *command)
    require(json.loads(first.stdout)["verdict"] == "tear", f"the sample tear was not named: {first.stdout}")
    require("compiling" in first.stderr, "the first run did not say that it compiles")
    second = desk.run("LoadGraf again, from another folder", *command, folder=desk.home.parent)
    require("compiling" not in second.stderr, "the kernels were not cached")
    # Features may differ in their last bit: a kernel that another calls is optimised again into the caller's cache.
    found = [[(each["class"], each["box"]) for each in json.loads(run.stdout)["defects"]] for run in (first, second)]
    require(found[0] == found[1], "the cached kernels gave another result")
    require(not (desk.home / "orsis" / "refitted").exists(), "def.kdb holds a stale fit: run `orsis samples`")


def try_records(desk: AppContext, orsis: Path, package: Path) -> None:
    """A replayed coil reaches a new database, and comes out as a report."""
    strip = package / "bundled" / "sample_images" / "strip.tif"
    replay = desk.run("a replayed coil", orsis, "line", "--replay", strip, "--coil", "trial", "--json")
    classes = {json.loads(line).get("class") for line in replay.stdout.splitlines()}
    require("tear" in classes, f"the line did not store the tear: {replay.stdout}")
    desk.run("its report", orsis, "coil", "report", "trial", "--pdf", "trial.pdf")
    require((desk.home / "trial.pdf").read_bytes().startswith(b"%PDF"), "the report is not a PDF file")
