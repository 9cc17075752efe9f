"""Finding image files, and reading them as upright grey pictures. See docs/formats.md."""

import os
import re
from collections.abc import Generator, Iterable, Iterator
from contextlib import closing, suppress
from dataclasses import replace
from pathlib import Path
from typing import Any, BinaryIO

import cv2
import numpy as np
from numpy.typing import NDArray

from orsis.files.images.depth import to_picture
from orsis.files.images.headers import MAX_FILE_BYTES, PNG_SIGNATURE, check_bmp, check_png, has_bit_fields
from orsis.model.errors import OrsisError
from orsis.model.geometry import Scale
from orsis.model.image import Picture

IMAGE_SUFFIXES = (".bmp", ".dib", ".jfif", ".jpe", ".jpeg", ".jpg", ".png", ".tif", ".tiff")
MASK_SUFFIX = ".mask.png"
OVERLAY_SUFFIX = ".overlay.png"

_TIFF_SIGNATURES = (b"II*\0", b"MM\0*", b"II+\0", b"MM\0+")
_JPEG_SIGNATURE = b"\xff\xd8\xff"
_SYSTEM_FOLDERS = ("__macosx", "@eadir", "$recycle.bin", "system volume information")


def find_images(paths: Iterable[Path]) -> list[Path]:
    """The files given, and the images anywhere under the folders given, each once, in natural order.

    A path that is missing and a folder that cannot be listed stay in, so that reading them names them.
    """
    found: list[Path] = []
    for path in map(Path, paths):
        found += _images_under(path, set()) if os.path.isdir(path) else [path]  # noqa: PTH112 (never raises)
    return list(dict.fromkeys(found))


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
    try:
        with path.open("rb") as file:
            for levels, stated_bits in _decoded(file, first_page):
                picture = to_picture(levels, stated_bits or bit_depth)
                del levels  # a long colour strip is not held while its grey one is inspected
                yield replace(picture, scale=scale, name=path.name, page=page)
                page += 1
    # Decoders raise whatever their parsing runs into, and no damaged file may stop a batch.
    except Exception as error:
        raise OrsisError(f"{path}{f', page {page}' if page else ''}: {_cause(error)}") from error


def _cause(error: Exception) -> str:
    if isinstance(error, OrsisError):
        return str(error)
    if isinstance(error, MemoryError):
        return "does not fit in this computer's memory"
    if isinstance(error, OSError) and error.strerror:
        return f"cannot be read: {error.strerror}"
    return f"is truncated, damaged or of a kind that cannot be read: {error}"


def _decoded(file: BinaryIO, first_page: int) -> Iterator[tuple[NDArray[Any], int | None]]:
    start = file.read(len(PNG_SIGNATURE))
    file.seek(0)
    if start.startswith(_TIFF_SIGNATURES):
        from orsis.files.images.tiff import decode_tiff

        yield from decode_tiff(file, first_page)
    elif first_page:
        return
    elif not start.startswith((PNG_SIGNATURE, _JPEG_SIGNATURE, b"BM")):
        raise OrsisError("is not a JPEG, BMP, TIFF or PNG image" if start else "is empty")
    elif os.fstat(file.fileno()).st_size > MAX_FILE_BYTES:
        raise OrsisError(f"is larger than the limit of {MAX_FILE_BYTES:,} bytes: save it as TIFF")
    elif start.startswith(_JPEG_SIGNATURE):
        from orsis.files.images.jpeg import decode_jpeg

        yield decode_jpeg(file.read())
    else:
        yield _decode_png_or_bmp(file.read()), None


def _decode_png_or_bmp(data: bytes) -> NDArray[Any]:
    (check_png if data.startswith(PNG_SIGNATURE) else check_bmp)(data)
    if has_bit_fields(data):  # OpenCV assumes the usual masks, and garbles the others
        import imagecodecs

        return imagecodecs.bmp_decode(data)
    levels = cv2.imdecode(np.frombuffer(data, np.uint8), cv2.IMREAD_ANYDEPTH | cv2.IMREAD_ANYCOLOR)
    if levels is None:
        raise OrsisError("is truncated or damaged: its pixels cannot be decoded")
    return levels if levels.ndim == 2 else cv2.cvtColor(levels, cv2.COLOR_BGR2GRAY)


def _images_under(folder: Path, visited: set[Path]) -> Iterator[Path]:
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
        name = entry.name.casefold()
        if name.startswith(".") or name in _SYSTEM_FOLDERS:
            continue
        if entry.is_dir():
            yield from _images_under(folder / entry.name, visited)
        elif name.endswith(IMAGE_SUFFIXES) and not name.endswith((MASK_SUFFIX, OVERLAY_SUFFIX)):
            yield folder / entry.name


def _natural_order(name: str) -> str:
    """`frame2` comes before `frame10`."""
    return re.sub(r"[0-9]+", lambda digits: digits[0].zfill(24), name.casefold())
