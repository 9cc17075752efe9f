"""The strip's picture: what recording it costs at 98 Mpx/s, and how soon the window shows any metre of a 5 km coil.

    python -m benchmarks.strip_picture [--images FOLDER] [--seconds 10] [--full] [--cpu]

Two cameras of 4,096 pixels of 0.25 mm deliver frames of 256 lines, tiled from the images in FOLDER or else synthetic.
The 5 km coil repeats what was recorded, through hard links and an index of full length; `--full` really records it,
which takes minutes and several GB. Showing runs from Enter in "Go to metre" until both sides and their defects have
been painted. On Linux, the pictures are first dropped from the page cache.
"""

import argparse
import os
import time
from pathlib import Path

import numpy as np
from PySide6.QtCore import Qt
from PySide6.QtTest import QTest

from benchmarks.records_data import database
from benchmarks.review import application, visited
from orsis.files.images.depth import to_8_bits
from orsis.files.images.reading import IMAGE_SUFFIXES, read_picture
from orsis.model.geometry import Mounting, Scale
from orsis.model.image import Picture
from orsis.records.strip import store
from orsis.records.strip.picture import CoilPicture
from orsis.records.strip.recorder import StripRecorder
from orsis.records.types import SIDES
from orsis.simulation.strip import draw_still
from tests.gui.driving import click, settle, wait_until
from tests.records import made

WIDTH_PX, FRAME_LINES, PIXELS_PER_S = 4096, 256, 98e6
SCALE, LENGTH_M, DEFECTS = Scale(0.25, 0.25), 5000, 10_000
CAMERAS = [Mounting(side, side, SCALE) for side in SIDES]
FRAMES, VISITS = 128, 30


def frames(folder):
    if folder is None:
        tiles = [draw_still("scale", seed, 1024, 256).picture.pixels for seed in range(16)]
    else:
        paths = sorted(path for path in folder.rglob("*") if path.suffix in IMAGE_SUFFIXES and ".mask" not in path.name)
        tiles = [to_8_bits(read_picture(path)) for path in paths[: 3 * FRAMES]]
    random, tiles = np.random.default_rng(0), [np.resize(tile, (FRAME_LINES, tile.shape[1])) for tile in tiles]
    across = WIDTH_PX // min(tile.shape[1] for tile in tiles) + 1
    for _ in range(FRAMES):
        chosen = random.integers(len(tiles), size=across)
        yield Picture(np.hstack([tiles[index] for index in chosen])[:, :WIDTH_PX].copy())


def record(address, key, pictures, count, live):
    """`count` frames from each camera. Returns the folder, and the longest that a camera's thread was kept."""
    period_s, longest_s = len(CAMERAS) * WIDTH_PX * FRAME_LINES / PIXELS_PER_S, 0.0
    with StripRecorder(address, store.StripSettings(), live) as recorder:
        started = time.perf_counter()
        for number in range(count):
            time.sleep(max(started + number * period_s - time.perf_counter(), 0) if live else 0)
            for place, camera in enumerate(CAMERAS):
                before = time.perf_counter()
                recorder.add(key, camera, number * FRAME_LINES, pictures[(2 * number + place) % FRAMES], (0, WIDTH_PX))
                longest_s = max(longest_s, time.perf_counter() - before)
    return store.coil_folder(recorder.folder, key), longest_s


def repeat_to(folder, lines):
    for index in folder.glob("*.index"):
        blocks = np.fromfile(index, store.BLOCK)
        length, segments = int(blocks["first_line"][-1] + blocks["lines"][-1]), int(blocks["segment"].max()) + 1
        copies = np.tile(blocks, (-(-lines // length), 1))
        for turn, copy in enumerate(copies[1:], 1):
            copy["first_line"] += turn * length
            copy["segment"] += turn * segments
            for segment in range(segments):
                original = store.segment_path(folder, index.stem, segment)
                store.segment_path(folder, index.stem, turn * segments + segment).hardlink_to(original)
        copies[copies["first_line"] < lines].tofile(index)


def drop_from_cache(folder):
    for path in {path.stat().st_ino: path for path in folder.iterdir() if hasattr(os, "posix_fadvise")}.values():
        with path.open("rb") as file:
            os.fsync(file.fileno())
            os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)


def show(address, folder, clock):
    os.environ["ORSIS_DB"] = address
    window, review = visited("Coils")
    page, view, random = review.page, review.page.map, np.random.default_rng(1)

    def timed(act):
        settle(window.context)
        drop_from_cache(folder)
        started = clock()
        act()
        wait_until(lambda: len(view.shown) == len(SIDES) and view.shown["top"].view.along == view.along)
        view.repaint()
        return clock() - started

    def go_to(metre):
        page.map_card.position.setText(f"{metre:.2f}")
        QTest.keyClick(page.map_card.position, Qt.Key.Key_Return)

    started = clock()
    click(review, "Open coil")
    wait_until(page.isVisible)
    print(f"opening the coil: {clock() - started:.2f} s")
    places = random.uniform(50, LENGTH_M - 50, (3, VISITS))
    for title, times in (
        ("going to a metre", [timed(lambda at=at: go_to(at)) for at in places[0]]),
        ("10 m in view", [timed(lambda at=at: view.look((at, at + 10))) for at in places[1]]),
        ("25 m in view", [timed(lambda at=at: view.look((at, at + 25))) for at in places[2]]),
    ):
        print(f"{title}: median {np.median(times):.3f} s, slowest {max(times):.3f} s of {VISITS}")
    window.shut_down()


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--images", type=Path, help="a folder of real frames")
    parser.add_argument("--seconds", type=float, default=10)
    parser.add_argument("--full", action="store_true")
    parser.add_argument("--cpu", action="store_true", help="time the showing by this process's CPU, for a busy machine")
    options = parser.parse_args()
    pictures, _ = list(frames(options.images)), application()
    count = round(options.seconds * PIXELS_PER_S / (len(CAMERAS) * WIDTH_PX * FRAME_LINES))
    lines = round(LENGTH_M * 1000 / SCALE.along_mm)
    with database("sqlite") as address:
        coil, random = made.coil_start("5 km", scale=SCALE), np.random.default_rng(0)
        started = time.process_time()
        folder, longest_s = record(address, coil.key, pictures, count, live=True)
        share, size = (time.process_time() - started) / options.seconds, store.used_bytes(folder.parent)
        length_mm = count * FRAME_LINES * SCALE.along_mm
        kept = [CoilPicture(folder).render(side, (0, length_mm), (0, 1024), (count, 1)).recorded for side in SIDES]
        print(f"recording {options.images or 'synthetic strip'} at 98 Mpx/s: {share:.3f} of a core")
        print(f"  {np.mean(kept):.1%} of the strip kept; a camera's thread waited at most {longest_s * 1000:.1f} ms")
        print(f"  {size / options.seconds * 3.6e-6:.1f} GB an hour, {size / length_mm / 2000:.2f} GB a km of a side")
        if options.full:
            coil = made.coil_start("5 km", scale=SCALE)
            folder, _ = record(address, coil.key, pictures, lines // FRAME_LINES, live=False)
        else:
            repeat_to(folder, lines)
        # `defect_record` counts two pixels to a millimetre.
        places = enumerate(
            zip(np.sort(random.uniform(0, 2 * LENGTH_M - 1, DEFECTS)), random.uniform(0, 1200, DEFECTS), strict=True), 1
        )
        defects = [made.defect_record(coil, number, *place, side=SIDES[number % 2]) for number, place in places]
        made.store(address, [coil, *defects, made.coil_end(coil, LENGTH_M, width_mm=1024)])
        show(address, folder, time.process_time if options.cpu else time.perf_counter)


if __name__ == "__main__":
    main()
