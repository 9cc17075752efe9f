"""Makes the manual's pictures of the operator's screen and the camera set-up, from synthetic strip.

python -m docs.screenshots_line [FOLDER]      the camera is the tests' replay producer, which needs a C compiler
"""

import os
import sys
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

import miniaudio

from docs.screenshots import FOLDER, save, shown_window
from orsis.cameras.settings import PRODUCER_PATH
from orsis.cameras.simulator import SimulatedSource
from orsis.gui.operator import horn
from orsis.gui.operator.headline import RED
from orsis.gui.operator.setup.dialog import CameraDialog
from orsis.line.assembly import simulated_line
from orsis.line.ipc.messages import Order
from orsis.line.service import LineService
from orsis.simulation.plan import Placed, Plan
from orsis.simulation.strip import Strip
from orsis.simulation.surface import Surface
from tests.cameras.mill import FOLDER_VARIABLE, Mill, build_producer
from tests.gui.driving import click, click_row, dialog, settle, wait_until

SPEED_M_S = 0.8
TEAR_M = 31.0
MARKS = ("scale", "non-metallic pats", "shrunken leaf", "file mark", "cusping")
NODES = "PixelFormat = Mono8\nWidth = 2048\nHeight = 256"


def line_with_a_tear():
    line, surface = simulated_line(), Surface()
    tear = Placed("tear", 2500, round(TEAR_M * 1000 / surface.scale.along_mm), 200)
    plans = Plan(0.09, MARKS, placed=(tear,)), Plan(0.06, MARKS)
    sources = (SimulatedSource(Strip(surface, plan, seed), SPEED_M_S) for seed, plan in enumerate(plans))
    cameras = tuple(replace(camera, source=source) for camera, source in zip(line.cameras, sources, strict=True))
    return replace(line, cameras=cameras)


def operating(folder: Path) -> None:
    with shown_window("dark") as window:
        window.visit("Line")
        screen = wait_until(lambda: window.workspaces.get("Line"))
        with LineService(line_with_a_tear(), Order("H48224", "Northern Pressings", "DC04 1.2 mm"), serve=True):
            wait_until(lambda: any(tile.key.alarm for tile in screen.live.latest.tiles))
            wait_until(lambda: screen.headline.ground == RED and window.context.tasks.idle)
            click(screen, "Freeze")
            settle(window.context)
            wait_until(lambda: screen.headline.ground == RED)
            save(window, folder / "operating-alarm.png")

            window.use_theme("light")
            click(screen, "Acknowledge")
            click_row(screen.live.latest, [bool(tile.key.alarm) for tile in screen.live.latest.tiles].index(True))
            wait_until(lambda: screen.defect.view.raster and not screen.alarm_state.situation.alarms)
            save(window, folder / "operating-defect.png")


def camera_set_up(folder: Path) -> None:
    with shown_window("dark") as window, TemporaryDirectory() as name:
        os.environ[FOLDER_VARIABLE] = os.environ[PRODUCER_PATH] = name
        mill = Mill(Path(name), build_producer(Path(name)))
        mill.show(Strip(Surface(2048), Plan(0)).lines(0, 1024))
        mill.run(2000)
        window.visit("Line")
        click(wait_until(lambda: window.workspaces.get("Line")), "Set up cameras")
        setup = dialog(CameraDialog)
        settle(window.context)
        click(setup, "Add to line")
        for key in ("mm_along", "mm_across"):
            setup.form.numbers[key].setValue(0.25)
        setup.form.nodes.setPlainText(NODES)
        click(setup, "Live view")
        wait_until(lambda: setup.profile.profile)
        settle(window.context)
        save(setup, folder / "operating-cameras.png")
        setup.discard()


def main() -> None:
    folder = Path(sys.argv[1]) if len(sys.argv) > 1 else FOLDER
    folder.mkdir(parents=True, exist_ok=True)
    horn.BACKENDS = [miniaudio.Backend.NULL]
    camera_set_up(folder)
    operating(folder)


if __name__ == "__main__":
    main()
