"""Starting the service so that it outlives the window that asked for it."""

import os
import subprocess
import sys
import threading
import time
from pathlib import Path
from typing import NamedTuple

from orsis.line.ipc.client import LineClient
from orsis.line.ipc.instance import is_claimed
from orsis.line.ipc.link import service_folder
from orsis.model.errors import OrsisError

START_TIMEOUT_S = 300.0  # the first start after installing compiles the kernels


class Replay(NamedTuple):
    path: Path  # an image, or a folder of frames
    mm_per_pixel: float
    speed_m_s: float


def start_service(
    config: Path | None = None, kdb: Path | None = None, db: str | None = None, replay: Replay | None = None
) -> None:
    """Run `orsis line` on these settings, on a replay, or else on the simulator, and wait until it answers.

    `db` serves where the settings name no database.
    """
    if is_claimed():
        raise OrsisError("a line service is already running")
    program = [sys.executable] if getattr(sys, "frozen", False) else [sys.executable, "-m", "orsis"]
    words = ["line", "--quiet"]
    if replay:
        words += ["--replay", str(replay.path.absolute()), f"--mm-per-pixel={replay.mm_per_pixel}"]
        words += [f"--speed={replay.speed_m_s}"]
    else:
        words += ["--config", str(config.absolute())] if config else ["--simulate"]
    words += ["--kdb", str(kdb.absolute())] if kdb else []
    # Other users can read a command line, and an address may hold a password.
    environment = os.environ | {"PYTHONIOENCODING": "utf-8"} | ({"ORSIS_DB": db} if db else {})
    errors_path = service_folder() / "errors.txt"
    with errors_path.open("wb") as errors:
        process = subprocess.Popen(
            program + words,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.DEVNULL,
            stderr=errors,
            env=environment,
            start_new_session=True,
            creationflags=getattr(subprocess, "CREATE_NO_WINDOW", 0)
            | getattr(subprocess, "CREATE_NEW_PROCESS_GROUP", 0),
        )
    threading.Thread(target=process.wait, name="line service reaper", daemon=True).start()
    deadline = time.monotonic() + START_TIMEOUT_S
    while not LineClient().is_running():
        if replay and process.returncode == 0:
            return  # so short that it has ended already
        if process.returncode is not None:
            last_words = errors_path.read_text("utf-8", "replace").strip().splitlines()[-1:]
            raise OrsisError("".join(last_words).removeprefix("orsis: ") or "the line service ended at once")
        if time.monotonic() > deadline:
            process.kill()
            raise OrsisError(f"the line service did not start in {START_TIMEOUT_S:g} s")
        time.sleep(0.1)
