"""Time and memory at the usual size and at ten times that, and how quickly a file past the limits is refused.

python -m benchmarks.limits
"""

import os
import struct
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import cv2
import psutil
import tifffile

from benchmarks.processes import ORSIS
from orsis.simulation.strip import Strip, draw_still
from orsis.simulation.truth import CLASSES

USUAL_LINES = 8192
USUAL_IMAGES_PER_CLASS = 70
WATCH_EVERY_S = 0.01


def measure(title: str, *words: object, status: int = 0) -> None:
    started, peak_bytes, cpu_s = time.perf_counter(), 0, 0.0
    command = [*ORSIS, *map(str, words)]
    with psutil.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL if status else None) as process:
        while process.poll() is None:
            peak_bytes, cpu_s = max(peak_bytes, process.memory_info().rss), sum(process.cpu_times()[:2])
            time.sleep(WATCH_EVERY_S)
        if process.returncode != status:
            sys.exit(f"{title}: exited with {process.returncode}")
    print(f"{title:44} {time.perf_counter() - started:7.1f} s {cpu_s:7.1f} s CPU {peak_bytes >> 20:6} MiB", flush=True)


def main() -> None:
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        os.environ["ORSIS_HOME"] = scratch
        for times in (1, 10):
            images, count = folder / f"images{times}", USUAL_IMAGES_PER_CLASS * times
            for name in CLASSES:
                (images / name).mkdir(parents=True)
                for seed in range(count):
                    cv2.imwrite(str(images / name / f"{seed}.png"), draw_still(name, seed, 256, 256).picture.pixels)
            kdb, count = folder / f"{times}.kdb", count * len(CLASSES)
            measure(f"teach {count} images of 256×256", "teach", kdb, images, "--synthetic")
            measure(f"  read that file, {kdb.stat().st_size >> 20} MiB", "kdb", "info", kdb)
            measure("  inspect one image with it", "inspect", "--kdb", kdb, images / CLASSES[0] / "0.png")
            measure(f"inspect {count} images", "inspect", "--json", "--kdb", folder / "1.kdb", images)
            tifffile.imwrite(folder / "strip.tif", Strip().lines(0, USUAL_LINES * times))
            measure(f"inspect 4096×{USUAL_LINES * times}", "inspect", "--kdb", folder / "1.kdb", folder / "strip.tif")

        data = bytearray((images / CLASSES[0] / "0.png").read_bytes())
        struct.pack_into(">II", data, 16, 100_000, 100_000)
        (folder / "huge.png").write_bytes(data)
        measure("refuse 100000×100000", "inspect", "--kdb", folder / "1.kdb", folder / "huge.png", status=1)


if __name__ == "__main__":
    main()
