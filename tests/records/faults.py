"""Rounds of recording a coil in a process that is killed, or whose disk fills, at a random point.

Run as a module, this is that process. It prints the id of each defect that it is told is stored.
"""

import os
import subprocess
import sys
import threading
import time
from pathlib import Path
from typing import NamedTuple

import numpy as np

from orsis.model.image import Picture
from orsis.records.db.archive import Archive
from orsis.records.types import CoilDefect
from orsis.records.write.recorder import GATHER_S, Recorder
from tests.records.made import coil_end, coil_start, defect_record

DEFECTS = 300
COIL_S = 0.4


class Round(NamedTuple):
    reported: list[int]  # ids
    stored: list[int]  # of those whose pictures are intact
    damaged: int
    finished: bool
    room_again: bool

    @property
    def faults(self):
        whole = len(self.stored) == DEFECTS
        found = {
            "a picture is damaged": self.damaged,
            "a defect is missing or doubled": self.stored != list(range(1, len(self.stored) + 1)),
            "a defect that was reported is lost": self.reported != self.stored[: len(self.reported)],
            "a part of a coil passes for the whole": self.finished and not whole,
            "the line did not catch up when there was room again": self.room_again and not whole,
        }
        return [words for words, happened in found.items() if happened]


def patch_of(id):
    return Picture(np.random.default_rng(id).integers(0, 256, (48, 48), dtype=np.uint8))


def record_coil(address, name, full_from, free_from, room_bytes):
    """The disk is full from one defect's id to another's: no file may be written beyond `room_bytes`."""
    import resource

    def report(records):
        os.write(1, "".join(f"{one.defect.id}\n" for one in records if isinstance(one, CoilDefect)).encode())

    _, most = resource.getrlimit(resource.RLIMIT_FSIZE)
    coil = coil_start(name)
    recorder = Recorder(address, report)
    os.write(1, b"0\n")
    recorder.record(coil)
    for id in range(1, DEFECTS + 1):
        if id in (full_from, free_from):
            resource.setrlimit(resource.RLIMIT_FSIZE, (room_bytes if id == full_from else most, most))
        recorder.record(defect_record(coil, id, at_m=id, patch=patch_of(id)))
        time.sleep(COIL_S / DEFECTS)
    recorder.record(coil_end(coil))
    recorder.close(timeout_s=1 if full_from and not free_from else 120)


def run_round(address, name, random, fault, meanwhile=lambda: None, afterwards=lambda: None):
    """`fault` is "kill" or "full". Returns what the line reported, and what the database then holds."""
    full_from = free_from = 0
    if fault == "full":
        full_from = int(random.integers(1, DEFECTS - 1))
        free_from = int(random.integers(full_from + 1, DEFECTS)) * (random.random() < 0.5)
    limits = map(str, (full_from, free_from, int(2 ** random.uniform(0, 19))))
    command = [sys.executable, "-m", "tests.records.faults", address, name, *limits]
    with subprocess.Popen(
        command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, cwd=Path(__file__).parents[2]
    ) as line:
        assert line.stdout.readline() == b"0\n", line.stderr.read()
        other_fault = threading.Timer(random.uniform(0, COIL_S), meanwhile)
        other_fault.start()
        printed = b""
        if fault == "kill":
            printed = b"".join(line.stdout.readline() for _ in range(random.integers(DEFECTS)))
            time.sleep(random.uniform(0, 2 * GATHER_S))
            line.kill()
        printed, errors = printed + line.stdout.read(), line.stderr.read()
        other_fault.join()
    assert b"Traceback" not in errors, errors.decode()
    afterwards()
    reported = [int(word) for word in printed.split(b"\n")[:-1]]
    with Archive(address) as archive:
        runs = archive.runs(name)
        stored = archive.defects(runs[0], archive.open(runs[0]).defects.number) if runs else []
    intact = [one.defect.id for one in stored if (one.picture.pixels == patch_of(one.defect.id).pixels).all()]
    finished, damaged = any(run.finished for run in runs), len(stored) - len(intact)
    return Round(reported, intact, damaged, finished, bool(free_from))


if __name__ == "__main__":
    record_coil(*sys.argv[1:3], *map(int, sys.argv[3:]))
