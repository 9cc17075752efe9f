"""Finding image files, and reading them as upright grey pictures. See docs/formats.md."""

import os
import re
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from dataclasses import replace
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
from numpy.typing import NDArray
from PIL import Image
from PIL.BmpImagePlugin import BmpImageFile
from PIL.JpegImagePlugin import JpegImageFile
from PIL.PngImagePlugin import PngImageFile
from PIL.TiffImagePlugin import TiffImageFile

from orsis.files.images.depth import to_picture
from orsis.files.images.formats import (
    BMP_SIGNATURE,
    JPEG_SIGNATURE,
    MAX_FILE_BYTES,
    ORIENTATION_TAG,
    PNG_SIGNATURE,
    decode_bmp,
    decode_jpeg,
    decode_png,
)
from orsis.model.errors import OrsisError
from orsis.model.geometry import Scale
from orsis.model.image import Picture

IMAGE_SUFFIXES = (".bmp", ".dib", ".jfif", ".jpe", ".jpeg", ".jpg", ".png", ".tif", ".tiff")
MASK_SUFFIX = ".mask.png"
OVERLAY_SUFFIX = ".overlay.png"

COLOUR_FRACTION = 0.1
"""A pixel has colour where its channels differ by this much of the brightest level: more than compression leaves."""

COLOUR_CHECKS = 16
"""The images of a batch that are looked at for colour. They come from few cameras, so a few tell."""

_TIFF_SIGNATURES = (b"II*\0", b"MM\0*", b"II+\0", b"MM\0+")
_SYSTEM_FOLDERS = ("__macosx", "@eadir", "$recycle.bin", "system volume information")


def find_images(paths: Iterable[Path]) -> list[Path]:
    """The files given, and the images anywhere under the folders given, each once, in natural order.

    A path that is missing and a folder that cannot be listed stay in, so that reading them names them.
    """
    found: list[Path] = []
    for path in map(Path, paths):
        found += filter(_is_listed, files_under(path)) if os.path.isdir(path) else [path]  # noqa: PTH112 (never raises)
    return list(dict.fromkeys(found))


def files_under(folder: Path, visited: set[Path] | None = None) -> Iterator[Path]:
    """At any depth, in natural order, without hidden and system files. A folder that cannot be listed is given too."""
    visited = set() if visited is None else visited
    if (real := folder.resolve()) in visited:  # a link that leads back
        return
    visited.add(real)
    try:
        with os.scandir(folder) as listing:
            entries = sorted(listing, key=lambda entry: (_natural_order(entry.name), entry.name))
    except OSError:
        yield folder
        return
    for entry in entries:
        if not entry.name.startswith(".") and entry.name.casefold() not in _SYSTEM_FOLDERS:
            yield from files_under(folder / entry.name, visited) if entry.is_dir() else [folder / entry.name]


def overlay_name(stem: str, page: int) -> str:
    """A name that `find_images` passes over, so that a drawn copy is never inspected or taught as steel."""
    return f"{stem}{f'.page{page}' if page else ''}{OVERLAY_SUFFIX}"


def count_pages(path: Path) -> int:
    """Without decoding. A file that cannot be read has one page, whose reading names the cause."""
    with suppress(Exception), Path(path).open("rb") as file:
        if file.peek(4).startswith(_TIFF_SIGNATURES):
            from orsis.files.images.tiff import count_tiff_pages

            return max(count_tiff_pages(file), 1)
    return 1


def read_picture(path: Path, page: int = 0, *, scale: Scale | None = None, bit_depth: int | None = None) -> Picture:
    with closing(read_pages(path, first_page=page, scale=scale, bit_depth=bit_depth)) as pages:
        picture = next(pages, None)
    if picture is None:
        raise OrsisError(f"{path}: has no page {page}")
    return picture


def read_only_page(path: Path, advice: str, *, scale: Scale | None = None, bit_depth: int | None = None) -> Picture:
    """For callers that would lose any further page. `advice` ends the message that refuses a file with several."""
    with closing(read_pages(path, scale=scale, bit_depth=bit_depth)) as pages:
        picture = next(pages)
        if next(pages, None):
            raise OrsisError(f"{path}: has several pages: {advice}")
    return picture


def read_pages(
    path: Path, *, first_page: int = 0, scale: Scale | None = None, bit_depth: int | None = None
) -> Generator[Picture, None, None]:
    """Every page, whatever the file's ending says. `bit_depth` states the bits in use in 16-bit files."""
    path, page = Path(path), first_page
    if page < 0:
        raise OrsisError(f"{path}: has no page {page}: pages count from 0")
    with _opened(path, lambda: page) as file:
        for levels, stated_bits, saved_scale in _decoded(file, first_page):
            picture = to_picture(levels, stated_bits or bit_depth)
            del levels  # a long colour strip is not held while its grey one is inspected
            yield replace(picture, scale=scale or saved_scale, name=path.name, page=page)
            page += 1


def read_levels(path: Path) -> NDArray[Any]:
    """The first page as it is stored, `[row, column, channel]`: grey, RGB or RGBA, of any number type."""
    with _opened(path) as file, closing(_decoded(file, 0, colour=True)) as pages:
        return np.atleast_3d(next(pages)[0])


def read_palette_indices(path: Path) -> NDArray[np.uint8] | None:
    """None unless the image has a palette. Call `read_levels` first, which holds it to the limits."""
    with _opened(path) as file:
        image = _header(file)
        return np.array(image) if image and image.mode == "P" else None


def is_turned(path: Path) -> bool:
    """Whether a JPEG's or TIFF's orientation makes the picture differ from the stored pixels."""
    with suppress(OrsisError), _opened(path) as file:
        image = _header(file)
        return image is not None and image.format != "PNG" and image.getexif().get(ORIENTATION_TAG) in range(2, 9)
    return False


def first_in_colour(paths: Sequence[Path]) -> Path | None:
    """An image of the batch that loses colour when it is read as grey."""
    for path in paths[:: len(paths) // COLOUR_CHECKS + 1]:
        with suppress(OrsisError), _opened(path) as file:
            if (image := _header(file)) and Image.getmodebase(image.mode) != "L":
                levels = read_levels(path)[::2, ::2, :3]
                if levels.shape[2] == 3 and np.ptp(levels, axis=2).max() > COLOUR_FRACTION * levels.max():
                    return path
    return None


def _header(file: BinaryIO) -> Image.Image | None:
    """Not by `Image.open`, which has a lower limit on size."""
    for kind in (JpegImageFile, PngImageFile, BmpImageFile, TiffImageFile):
        file.seek(0)
        with suppress(SyntaxError, OSError, ValueError):
            return kind(file)
    return None


@contextmanager
def _opened(path: Path, page: Callable[[], int] = int) -> Iterator[BinaryIO]:
    """Decoders raise whatever their parsing runs into, and no damaged file may stop a batch."""
    try:
        with path.open("rb") as file:
            yield file
    except Exception as error:
        raise OrsisError(f"{path}{f', page {page()}' if page() else ''}: {_cause(error)}") from error


def _cause(error: Exception) -> str:
    if isinstance(error, OrsisError):
        return str(error)
    if isinstance(error, MemoryError):
        return "does not fit in this computer's memory"
    if isinstance(error, OSError) and error.strerror:
        return f"cannot be read: {error.strerror}"
    return f"is truncated, damaged or of a kind that cannot be read: {error}"


def _decoded(
    file: BinaryIO, first_page: int, colour: bool = False
) -> Generator[tuple[NDArray[Any], int | None, Scale | None], None, None]:
    """Without `colour`, a decoder may give grey where that is quicker."""
    start = file.read(len(PNG_SIGNATURE))
    file.seek(0)
    if start.startswith(_TIFF_SIGNATURES):
        from orsis.files.images.tiff import decode_tiff

        yield from decode_tiff(file, first_page)
    elif first_page:
        return
    elif not start.startswith((PNG_SIGNATURE, JPEG_SIGNATURE, BMP_SIGNATURE)):
        raise OrsisError("is not a JPEG, BMP, TIFF or PNG image" if start else "is empty")
    elif os.fstat(file.fileno()).st_size > MAX_FILE_BYTES:
        raise OrsisError(f"is larger than the limit of {MAX_FILE_BYTES:,} bytes: save it as TIFF")
    elif start.startswith(JPEG_SIGNATURE):
        yield *decode_jpeg(file.read(), colour), None
    else:
        yield decode_png(file.read(), colour) if start == PNG_SIGNATURE else decode_bmp(file.read()), None, None


def _is_listed(path: Path) -> bool:
    name = path.name.casefold()
    return (name.endswith(IMAGE_SUFFIXES) and not name.endswith((MASK_SUFFIX, OVERLAY_SUFFIX))) or os.path.isdir(path)  # noqa: PTH112


def _natural_order(name: str) -> str:
    """`frame2` comes before `frame10`."""
    return re.sub(r"[0-9]+", lambda digits: digits[0].zfill(24), name.casefold())
