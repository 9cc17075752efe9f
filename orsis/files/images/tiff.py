"""TIFF files, a page at a time."""

import json
import logging
import struct
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
import tifffile
from numpy.typing import NDArray
from tifffile import COMPRESSION, EXTRASAMPLE, PHOTOMETRIC

from orsis.files.images.depth import to_picture
from orsis.files.images.formats import ORIENTATION_TAG, check_size, upright
from orsis.model.errors import OrsisError
from orsis.model.geometry import Scale

MAX_PAGES = 100_000
"""A whole coil saved a frame a page."""

_JPEG_PACKINGS = (COMPRESSION.JPEG, COMPRESSION.OJPEG)
_LABS = (PHOTOMETRIC.CIELAB, PHOTOMETRIC.ICCLAB, PHOTOMETRIC.ITULAB)

# tifffile logs the damage that it steps over. What loses pixels is checked here and reported as an error.
logging.getLogger("tifffile").addHandler(logging.NullHandler())


def decode_tiff(file: BinaryIO, first_page: int = 0) -> Iterator[tuple[NDArray[Any], int | None, Scale | None]]:
    """Each page's upright levels, their bit depth where the file settles it, and the scale if ORSIS saved it."""
    with _opened(file) as tiff:
        count = 0
        for page in _pages(tiff):
            if count + page.imagedepth > first_page:
                _check_whole(page, tiff.filehandle.size)
                for plane in _planes(page)[max(first_page - count, 0) :]:
                    levels, bits = _levels(page, plane)
                    yield upright(levels, page.tags.valueof(ORIENTATION_TAG)), bits, _saved_scale(page)
            count += page.imagedepth
        if not count or _more_pages_promised(tiff):
            raise OrsisError("is truncated or damaged: pages are missing")


def count_tiff_pages(file: BinaryIO) -> int:
    """Pages that are missing count as one more, so that reading that one says so."""
    with _opened(file) as tiff:
        return min(sum(page.imagedepth for page in _pages(tiff)), MAX_PAGES) + _more_pages_promised(tiff)


def saved_start_m(path: Path) -> float | None:
    """None unless the line saved this file."""
    with suppress(OSError, ValueError, TypeError, LookupError, RecursionError), tifffile.TiffFile(path) as tiff:
        return float(json.loads(tiff.pages.first.description)["start_m"])
    return None


def _opened(file: BinaryIO) -> tifffile.TiffFile:
    # Microscope formats make tifffile skip or invent pages; every page that the file lists is wanted.
    return tifffile.TiffFile(file, is_lsm=False, is_ndpi=False, is_scanimage=False)


def _pages(tiff: tifffile.TiffFile) -> Iterator[tifffile.TiffPage]:
    """Thumbnails and transparency masks are not pages."""
    for index, page in enumerate(tiff.pages):
        if index >= MAX_PAGES:
            raise OrsisError(f"has more than the limit of {MAX_PAGES:,} pages")
        assert isinstance(page, tifffile.TiffPage)
        if not page.is_mask and not (page.is_reduced and len(tiff.pages) > 1):
            yield page


def _saved_scale(page: tifffile.TiffPage) -> Scale | None:
    with suppress(ValueError, TypeError, KeyError, RecursionError, OverflowError, OrsisError):
        about = json.loads(page.description)
        return Scale(float(about["mm_along"]), float(about["mm_across"]))
    return None


def _check_whole(page: tifffile.TiffPage, file_bytes: int) -> None:
    if page.dtype is None:
        raise OrsisError(f"has samples of {page.bitspersample} bits in a form that no library reads")
    bytes_a_pixel = page.samplesperpixel * page.imagedepth * page.dtype.itemsize
    check_size(page.imagewidth, page.imagelength, bytes_a_pixel)
    if page.is_tiled:
        check_size(page.tilewidth, page.tilelength, bytes_a_pixel)
    pieces = list(zip(page.dataoffsets, page.databytecounts, strict=False))
    # tifffile fills a piece that is absent with black.
    if len(pieces) < np.prod(page.chunked) or not all(
        start and 0 < size <= file_bytes - start for start, size in pieces
    ):
        raise OrsisError("is truncated: part of its pixels is missing")


def _more_pages_promised(tiff: tifffile.TiffFile) -> bool:
    if int((tiff.imagej_metadata or {}).get("images", 1)) > len(tiff.pages):
        return True
    tiff.filehandle.seek(tiff.pages.next_page_offset or 0)
    link = tiff.filehandle.read(tiff.tiff.offsetsize)
    return len(link) < tiff.tiff.offsetsize or struct.unpack(tiff.tiff.offsetformat, link)[0] != 0


def _planes(page: tifffile.TiffPage) -> NDArray[Any]:
    """`[plane, row, column, channel]`: one plane, but for a volume."""
    stored = page.asarray(squeeze=False)
    return np.moveaxis(stored[..., 0], 0, -1) if len(stored) > 1 else stored[0]


def _levels(page: tifffile.TiffPage, stored: NDArray[Any]) -> tuple[NDArray[Any], int | None]:
    """Grey or RGB levels, black at 0."""
    photometric = page.photometric if "PhotometricInterpretation" in page.tags else PHOTOMETRIC.MINISBLACK
    if photometric == PHOTOMETRIC.PALETTE and page.colormap is not None:
        # Some writers fill the 16-bit palette with 8-bit values.
        colours = page.colormap.T.astype(np.uint8 if page.colormap.max() < 256 else np.uint16)
        palette = to_picture(colours[None], 16)
        indices = stored[..., 0].astype(np.uint8) if stored.dtype == bool else stored[..., 0]
        return palette.pixels[0][indices], palette.bit_depth

    bits = _packed_bits(page)
    if isinstance(page.bitspersample, int) and page.bitspersample < 8:
        stored, bits = stored.astype(np.uint8), None
        stored *= 255 // ((1 << page.bitspersample) - 1)
    if page.extrasamples[:1] == (EXTRASAMPLE.ASSOCALPHA,) and stored.dtype.kind == "u":
        stored = _without_alpha(stored, stored.shape[2] - len(page.extrasamples))
    if photometric == PHOTOMETRIC.RGB or (photometric == PHOTOMETRIC.YCBCR and page.compression in _JPEG_PACKINGS):
        return stored[..., :3], bits
    if photometric in (PHOTOMETRIC.MINISBLACK, PHOTOMETRIC.YCBCR, *_LABS):
        return stored[..., 0], bits or _stated_bits(page, stored)
    if photometric == PHOTOMETRIC.MINISWHITE:
        return _inverted(stored[..., 0], bits), bits
    if photometric == PHOTOMETRIC.SEPARATED and stored.shape[2] >= 4 and stored.dtype.kind == "u":
        paper = ~stored[..., :4]
        return (paper[..., :3] * (paper[..., 3:] / np.float32(np.iinfo(paper.dtype).max))).astype(paper.dtype), bits
    raise OrsisError(f"uses the colour model {getattr(photometric, 'name', photometric)}: save it as grey or RGB")


def _without_alpha(stored: NDArray[Any], alpha: int) -> NDArray[Any]:
    """Colours as they were before the channel `alpha` was multiplied in."""
    white = np.float32(np.iinfo(stored.dtype).max)
    gain = white / np.maximum(stored[..., alpha : alpha + 1], 1)
    return np.rint(np.minimum(stored[..., :alpha] * gain, white)).astype(stored.dtype)


def _packed_bits(page: tifffile.TiffPage) -> int | None:
    return page.bitspersample if page.bitspersample in range(9, 16) else None


def _stated_bits(page: tifffile.TiffPage, stored: NDArray[Any]) -> int | None:
    """Camera software gives a sensor's depth inside 16 bits as the largest value that a sample may have."""
    largest = page.tags.valueof("MaxSampleValue")
    if stored.dtype == np.uint16 and largest in (255, 1023, 4095, 16383) and stored.max() <= largest:
        return int(largest).bit_length()
    return None


def _inverted(levels: NDArray[Any], bits: int | None) -> NDArray[Any]:
    if levels.dtype.kind == "u":
        return (1 << bits) - 1 - levels if bits else ~levels
    picture = to_picture(levels)
    return 1 - picture.pixels / np.float32(picture.white)
