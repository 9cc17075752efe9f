"""What the operator's screen costs beside a line at full speed: its share of one core, and its memory.

    python -m benchmarks.operator_screen [--seconds 60] [--rate 24000] [--defects 0.5] [--size 1366 768]

The service runs in a process of its own, on one simulated camera of 4,096 pixels. Nobody acknowledges its alarms, so
the horn plays, into a silent device, and the list of alarms is as long as it gets.
"""

import argparse
import multiprocessing
import os
import tempfile
import time

import miniaudio
import psutil
from PySide6.QtCore import QEventLoop, QTimer

from benchmarks.review import application, visited
from orsis.cameras.simulator import SimulatedSource
from orsis.gui.operator import horn
from orsis.line.assembly import SIMULATOR, Camera, Line
from orsis.line.ipc.client import LineClient
from orsis.line.service import LineService
from orsis.model.geometry import Mounting
from orsis.simulation.plan import Plan
from orsis.simulation.strip import Strip
from orsis.simulation.surface import Surface
from tests.gui.driving import wait_until

SETTLING_S = 10  # until the strip that is kept for a freeze has reached its limit


def serve(lines_per_s, defects_per_mpx):
    surface = Surface()
    source = SimulatedSource(Strip(surface, Plan(defects_per_mpx)), lines_per_s * surface.scale.along_mm / 1000, 256)
    line = Line((Camera(Mounting("top", "top", surface.scale), source),), SIMULATOR, synthetic=True)
    with LineService(line, serve=True) as service:
        service.wait()


def run_for(seconds):
    loop = QEventLoop()
    QTimer.singleShot(round(1000 * seconds), loop.quit)
    loop.exec()


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--seconds", type=float, default=60)
    parser.add_argument("--rate", type=int, default=24_000, help="lines a second")
    parser.add_argument("--defects", type=float, default=0.5, help="a megapixel")
    parser.add_argument("--size", type=int, nargs=2, default=(1366, 768))
    options = parser.parse_args()
    horn.BACKENDS = [miniaudio.Backend.NULL]
    with tempfile.TemporaryDirectory() as folder:
        os.environ["ORSIS_HOME"] = folder
        platform = application().platformName()
        window, screen = visited("Line")
        window.resize(*options.size)
        service = multiprocessing.get_context("spawn").Process(target=serve, args=(options.rate, options.defects))
        service.start()
        try:
            wait_until(lambda: screen.status)
            run_for(SETTLING_S)
            first, memory, used_s = LineClient().status(), psutil.Process().memory_info().rss, time.process_time()
            run_for(options.seconds)
            used_s, last = time.process_time() - used_s, LineClient().status()
            memory_mb = [size / 2**20 for size in (memory, psutil.Process().memory_info().rss)]
        finally:
            window.shut_down()
            LineClient().shut_down()
            service.join()
    lines = (last.cameras[0].lines_seen - first.cameras[0].lines_seen) / options.seconds
    defects = (sum(last.coil.counts.values()) - sum(first.coil.counts.values())) / options.seconds
    print(f"{lines:,.0f} lines and {defects:.1f} defects a second, in a window of {options.size} on {platform}")
    print(f"the window: {used_s / options.seconds:.1%} of one core; {memory_mb[0]:.0f} MB, then {memory_mb[1]:.0f} MB")


if __name__ == "__main__":
    main()
