"""An archive of images spread over a Dask cluster whose workers see the files under the same paths."""

import time
from collections import deque
from collections.abc import Generator, Sequence
from concurrent.futures import CancelledError
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

from orsis.inspection.batch import Failed, Inspected, Job, inspect_files
from orsis.inspection.inspector import Inspector
from orsis.knowledge.file import Cache
from orsis.knowledge.recogniser import Recogniser
from orsis.model.errors import OrsisError
from orsis.model.progress import Progress, no_progress
from orsis.model.settings import InspectionSettings

CONNECT_WAIT_S = 15
"""A scheduler that is up answers at once."""

NO_WORKERS_WAIT_S = 120
"""Long enough for dead workers to be restarted."""

POLL_S = 2
"""How often a wait checks that there are workers left."""

FILES_AHEAD_PER_THREAD = 8
"""Keeps every worker busy while the answers are taken in order, and bounds the results that they hold."""


@dataclass(frozen=True)
class _Work:
    """Sent to each worker once. The inspector is built where it is used, and never travels."""

    cache: Cache
    settings: InspectionSettings
    job: Job

    def __reduce__(self) -> tuple[Any, ...]:
        return _Work, (self.cache, self.settings, self.job)

    @cached_property
    def inspector(self) -> Inspector:
        recogniser = Recogniser.from_cache(self.cache)
        if recogniser is None:
            raise OrsisError("a worker has another version of ORSIS: install the same one on every machine")
        return Inspector(recogniser, self.settings)


def inspect_on_cluster(
    address: str,
    recogniser: Recogniser,
    settings: InspectionSettings,
    paths: Sequence[Path],
    job: Job,
    progress: Progress = no_progress,
) -> Generator[Inspected | Failed, None, None]:
    """The results of `inspect_files`, in the same order. Dask gives a dead worker's files to the others."""
    try:
        from distributed import Client
    except ImportError as error:
        raise OrsisError('a cluster needs Dask: install it with `pip install "orsis[cluster]"`') from error
    try:
        client = Client(address, timeout=CONNECT_WAIT_S, set_as_default=False)
    except (OSError, ValueError) as error:
        raise OrsisError(f"the Dask scheduler at {address} cannot be reached: {error}") from error
    with client:
        # A task, unlike scattered data, is made again when the worker that holds it dies.
        cache = recogniser.to_cache()
        work = client.submit(_Work, cache=cache, settings=replace(settings, threads=1), job=job, pure=False)
        ahead = FILES_AHEAD_PER_THREAD * max(sum(client.nthreads().values()), 2)
        futures: deque[Any] = deque()
        for index, path in enumerate(paths):
            for later in paths[index + len(futures) : index + ahead]:
                futures.append(client.submit(_inspect_file, work, later.absolute(), pure=False, priority=-index))
            for result in _results(client, futures.popleft(), path):
                yield replace(result, path=path)
            progress(index + 1, len(paths))


def _inspect_file(work: _Work, path: Path) -> list[Inspected | Failed]:
    return list(inspect_files(work.inspector, [path], work.job))


def _results(client: Any, future: Any, path: Path) -> list[Inspected | Failed]:
    from distributed import KilledWorker

    manned_at = time.monotonic()
    try:
        while True:
            try:
                return future.result(timeout=POLL_S)
            except TimeoutError:
                if client.nthreads():
                    manned_at = time.monotonic()
                elif time.monotonic() - manned_at > NO_WORKERS_WAIT_S:
                    raise OrsisError(f"the cluster has no workers; stopped before {path}") from None
    except KilledWorker:
        return [Failed(path, f"{path}: every worker that tried it died, perhaps for want of memory")]
    except (CancelledError, OSError) as error:
        raise OrsisError(f"the Dask scheduler was lost; stopped before {path}") from error
    except ImportError as error:
        raise OrsisError(f"ORSIS must be installed on the scheduler and on every worker: {error}") from error
