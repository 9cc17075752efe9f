"""Roll periods found, and false periods, on synthetic coils.

python -m benchmarks.records_repeats [--coils 100] [--seed 1]
"""

import argparse
import time

import numpy as np

from orsis.records.analysis.repeats import find_repeats
from tests.records.laid_out import clutter, lay_out, roll_marks

LENGTH_M = 2000.0


def marked_coils(random, coils, defects, clustered, marks_range):
    """One roll a coil, of 0.3 to 15 m, with a fifth of its marks missing."""
    right = false = 0
    errors = []
    for _ in range(coils):
        period_mm = float(np.exp(random.uniform(np.log(300), np.log(15_000))))
        marks = min(int(np.exp(random.uniform(*np.log(marks_range)))), int(0.99 * LENGTH_M * 1000 / period_mm))
        first_m = random.uniform(0, LENGTH_M - marks * period_mm / 1000)
        sequence = roll_marks(random, period_mm, marks, first_m, random.uniform(20, 1230))
        places = np.concatenate([sequence, clutter(random, defects, LENGTH_M, clustered)], axis=1)
        off = [abs(repeat.period / period_mm - 1) for repeat in find_repeats(lay_out(*places, LENGTH_M))]
        errors += [error for error in off if error <= 0.01][:1]
        right += any(error <= 0.01 for error in off)
        false += sum(error > 0.01 for error in off)
    return right, false, max(errors, default=np.nan)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--coils", type=int, default=100)
    parser.add_argument("--seed", type=int, default=1)
    options = parser.parse_args()
    random = np.random.default_rng(options.seed)
    print(f"{options.coils} coils a row, each {LENGTH_M:.0f} m, with all the clutter on one side")
    print("clutter            marks       within 1%  worst of those  other periods")
    for defects, clustered in ((200, False), (2000, True), (20_000, False), (20_000, True)):
        for marks in ((12, 20), (20, 2000)):
            right, false, worst = marked_coils(random, options.coils, defects, clustered, marks)
            kind = f"{defects} {'clustered' if clustered else 'uniform'}"
            print(f"{kind:<19}{marks[0]}-{marks[1]:<9}{right / options.coils:9.0%}{worst:16.2%}{false:15}", flush=True)
    print("random defects     false periods  CPU s a coil")
    for defects in (200, 2000, 20_000, 200_000):
        for clustered in (False, True):
            started = time.process_time()
            maps = (lay_out(*clutter(random, defects, LENGTH_M, clustered), LENGTH_M) for _ in range(options.coils))
            false = sum(len(find_repeats(coil_map)) for coil_map in maps)
            kind = f"{defects} {'clustered' if clustered else 'uniform'}"
            print(f"{kind:<19}{false:13}{(time.process_time() - started) / options.coils:14.3f}", flush=True)


if __name__ == "__main__":
    main()
