"""Kill a process, and fill its disk, at random points of saving a `.kdb`, and count what is lost.

    python -m benchmarks.save_faults [--rounds 200]

The full disk is a limit on the size of the saving process's files, so that needs a POSIX system.
"""

import argparse
import random
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

from orsis.knowledge.base import KnowledgeBase
from orsis.knowledge.file import read_kdb, write_kdb
from orsis.model.errors import OrsisError
from orsis.model.image import Picture
from orsis.model.sample import LabelKind
from orsis.teaching.samples import make_sample

LONGEST_LIFE_S = 0.05
"""Several saves, so that a kill may fall anywhere in one."""


def with_one_more(base: KnowledgeBase) -> KnowledgeBase:
    pixels = np.random.default_rng(len(base.samples)).integers(256, size=(64, 64), dtype=np.uint8)
    return base.with_samples([make_sample(Picture(pixels), None, LabelKind.IMAGE, "scale", synthetic=True)])


def keep_saving(path: Path) -> None:
    """Print the number of samples after each save."""
    base = read_kdb(path)
    while True:
        write_kdb(path, base := with_one_more(base))
        print(len(base.samples), flush=True)


def save_on_full_disks(path: Path, rounds: int) -> None:
    """Print for each round whether the save was refused and the file stayed as it was."""
    import resource

    base, before = with_one_more(read_kdb(path)), path.read_bytes()
    for room_bytes in random.Random(0).sample(range(len(before)), rounds):
        resource.setrlimit(resource.RLIMIT_FSIZE, (room_bytes, resource.getrlimit(resource.RLIMIT_FSIZE)[1]))
        try:
            write_kdb(path, base)
            print("acknowledged")
        except OrsisError:
            littered = path.with_name(f".{path.name}.draft").exists()
            print("damaged" if path.read_bytes() != before else "littered" if littered else "whole")


def _saver(*words: object) -> subprocess.Popen[str]:
    command = [sys.executable, "-m", "benchmarks.save_faults", *map(str, words)]
    return subprocess.Popen(command, stdout=subprocess.PIPE, text=True, cwd=Path(__file__).parents[1])


def lost_to_kills(folder: Path, rounds: int) -> int:
    """The rounds after which the file does not open, or lacks a sample whose save had returned."""
    path, chance, lost = folder / "killed.kdb", random.Random(0), 0
    write_kdb(path, KnowledgeBase())
    for _ in range(rounds):
        with _saver("--keep-saving", path) as saver:
            assert saver.stdout
            first = saver.stdout.readline()
            time.sleep(chance.uniform(0, LONGEST_LIFE_S))
            saver.kill()
            acknowledged = int((first + saver.stdout.read()).split()[-1])
        try:
            lost += len(read_kdb(path).samples) < acknowledged
        except OrsisError:
            lost += 1
            write_kdb(path, KnowledgeBase())
    return lost


def lost_to_full_disks(folder: Path, rounds: int) -> int:
    path, base = folder / "full.kdb", KnowledgeBase()
    for _ in range(10):
        base = with_one_more(base)
    write_kdb(path, base)
    with _saver("--fill-disk", path, "--rounds", rounds) as saver:
        return rounds - saver.communicate()[0].split().count("whole")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--rounds", type=int, default=200)
    parser.add_argument("--keep-saving", type=Path, help=argparse.SUPPRESS)
    parser.add_argument("--fill-disk", type=Path, help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.keep_saving:
        keep_saving(options.keep_saving)
    elif options.fill_disk:
        save_on_full_disks(options.fill_disk, options.rounds)
    else:
        with tempfile.TemporaryDirectory() as folder:
            killed = lost_to_kills(Path(folder), options.rounds)
            filled = lost_to_full_disks(Path(folder), options.rounds)
        print(f"killed: lost in {killed} of {options.rounds} rounds; full disk: lost in {filled} of {options.rounds}")
        sys.exit(bool(killed or filled))


if __name__ == "__main__":
    main()
