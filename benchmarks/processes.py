"""Timing whole processes."""

import os
import subprocess
import sys
import time
from collections.abc import Sequence

ORSIS = (sys.executable, "-m", "orsis")


def seconds_to_run(command: Sequence[object], **environment: str) -> float:
    start = time.perf_counter()
    done = subprocess.run(list(map(str, command)), env=os.environ | environment, capture_output=True, text=True)
    if done.returncode:
        sys.exit(f"{' '.join(map(str, command))} failed:\n{done.stderr}")
    return time.perf_counter() - start
