"""kill -9 and a full disk at random points of recording a synthetic coil. It stops at the first loss.

python -m benchmarks.records_faults [--rounds 200] [--database sqlite postgresql]

The disk is made full by a limit on the size of the process's files, and in half the rounds room comes back. With
PostgreSQL the server also crashes at a random point: in every round with a full disk, and in every second kill.
"""

import argparse
import os
import tempfile
from contextlib import ExitStack
from pathlib import Path

import numpy as np

from tests.records import postgres
from tests.records.faults import DEFECTS, run_round


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--rounds", type=int, default=200)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--database", nargs="+", default=["sqlite", "postgresql"], choices=["sqlite", "postgresql"])
    options = parser.parse_args()
    random = np.random.default_rng(options.seed)
    for kind in options.database:
        with ExitStack() as stack:
            folder = os.environ["ORSIS_HOME"] = stack.enter_context(tempfile.TemporaryDirectory())
            cluster = stack.enter_context(postgres.Cluster()) if kind == "postgresql" else None
            address = cluster.new_database() if cluster else str(Path(folder) / "records.db")
            for fault in ("kill", "full"):
                counts = []
                for number in range(options.rounds):
                    outage = (cluster.crash, cluster.start) if cluster and (fault == "full" or number % 2) else ()
                    result = run_round(address, f"{fault} {number}", random, fault, *outage)
                    if result.faults:
                        raise SystemExit(f"{kind}, {fault}, round {number}: {'; '.join(result.faults)}")
                    counts.append((len(result.reported), len(result.stored)))
                reported, stored = np.transpose(counts)
                print(
                    f"{kind}, {fault}: {options.rounds} rounds, {(stored < DEFECTS).sum()} cut short; "
                    f"{reported.sum():,} defects reported, {stored.sum():,} stored, none lost or doubled",
                    flush=True,
                )


if __name__ == "__main__":
    main()
