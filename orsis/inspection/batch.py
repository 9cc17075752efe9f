"""Many image files inspected at once, and answered in order with bounded memory."""

from collections import deque
from collections.abc import Generator, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

import cv2

from orsis.files.images.reading import count_pages, read_pages
from orsis.inspection.inspector import Inspector
from orsis.model.defect import Inspection
from orsis.model.errors import OrsisError
from orsis.model.geometry import Scale
from orsis.model.image import Picture
from orsis.model.progress import Progress, no_progress, part_of

LARGE_PICTURE_PX = 8 << 20
"""A picture of this area keeps the inspector's threads busy on its own, so no other is held in memory beside it."""


@dataclass(frozen=True)
class Job:
    """How files are read, and what is wanted beside the inspection."""

    scale: Scale | None = None
    bit_depth: int | None = None
    overlay_classes: tuple[str, ...] | None = None  # the knowledge base's, if overlays are wanted


@dataclass(frozen=True)
class Inspected:
    path: Path
    inspection: Inspection
    overlay_png: bytes | None = None


@dataclass(frozen=True)
class Failed:
    path: Path
    message: str  # names the file and the cause


def inspect_files(
    inspector: Inspector, paths: Sequence[Path], job: Job, progress: Progress = no_progress
) -> Generator[Inspected | Failed, None, None]:
    """A result for every page, in order. A file that fails part way gives its good pages first."""
    threads = inspector.workers.count
    waiting: deque[Future[Inspected | Failed]] = deque()

    def answered(keep: int) -> Iterator[Inspected | Failed]:
        while len(waiting) > keep or (waiting and waiting[0].done()):
            yield waiting.popleft().result()

    pool = ThreadPoolExecutor(threads, "orsis-batch")
    try:
        for index, path in enumerate(paths):
            pages = 1 if progress is no_progress else count_pages(path)
            of_file = part_of(progress, index, len(paths))
            for page in _pages(path, job):
                report = part_of(of_file, pages - 1 if isinstance(page, Failed) else page.page, pages)
                if isinstance(page, Failed) or threads == 1 or page.pixels.size >= LARGE_PICTURE_PX:
                    yield from answered(0)
                    yield page if isinstance(page, Failed) else _inspect(inspector, path, page, job, report)
                else:
                    waiting.append(pool.submit(_inspect, inspector, path, page, job, no_progress))
                    yield from answered(2 * threads)
                report(1, 1)
                del page
        yield from answered(0)
    finally:
        pool.shutdown(cancel_futures=True)


def _pages(path: Path, job: Job) -> Iterator[Picture | Failed]:
    try:
        yield from read_pages(path, scale=job.scale, bit_depth=job.bit_depth)
    except OrsisError as error:
        yield Failed(path, str(error))


def _inspect(inspector: Inspector, path: Path, picture: Picture, job: Job, progress: Progress) -> Inspected | Failed:
    try:
        inspection = inspector.inspect(picture, progress)
        if job.overlay_classes is None:
            return Inspected(path, inspection)
        from orsis.imaging.overlay import overlay_png

        return Inspected(path, inspection, overlay_png(picture, inspection, job.overlay_classes))
    except OrsisError as error:
        return Failed(path, f"{path}: {error}")
    except MemoryError:
        return Failed(path, f"{path}: does not fit in this computer's memory")
    except (ArithmeticError, LookupError, ValueError, cv2.error) as error:  # one odd picture does not end an archive
        return Failed(path, f"{path}: could not be inspected, by a fault in ORSIS: {error!r}")
