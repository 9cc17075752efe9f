"""JPEG files. Most decoders fill a missing part with flat grey, which would pass as sound steel; this one refuses."""

import struct
from io import BytesIO
from typing import Any, NamedTuple

import numpy as np
import simplejpeg
from numpy.typing import NDArray

from orsis.files.images.headers import ORIENTATION_TAG, check_size, upright
from orsis.model.errors import OrsisError

_FRAMES = frozenset(range(0xC0, 0xD0)) - {0xC4, 0xC8, 0xCC}
_LOSSLESS, _SCAN, _EXIF = 0xC3, 0xDA, 0xE1
_END = b"\xff\xd9"

# libjpeg's warnings about oddities of cameras and editors that lose no pixel. Every other warning does.
_HARMLESS = ("extraneous bytes", "unknown JFIF revision", "Unknown Adobe color transform", "Invalid SOS parameters")


class _Header(NamedTuple):
    frame: int
    bits: int
    height: int
    width: int
    channels: int
    exif: bytes
    scan_start: int


def decode_jpeg(data: bytes) -> tuple[NDArray[Any], int]:
    """The upright levels, and their bit depth."""
    header = _header(data)
    check_size(header.width, header.height, header.channels)
    if data.find(_END, header.scan_start) < 0:
        raise OrsisError("is truncated: the JPEG has no end")
    levels: NDArray[Any]
    if header.bits != 8 or header.frame == _LOSSLESS:
        import imagecodecs

        levels = imagecodecs.jpeg8_decode(data)
    else:
        try:
            levels = simplejpeg.decode_jpeg(data, "GRAY", strict=True)[..., 0]
        except ValueError as error:
            if not any(words in str(error) for words in (*_HARMLESS, "subsampling")):
                raise OrsisError(f"is truncated or damaged: {error}") from error
            levels = _tolerant(data)
    return upright(levels, _orientation(header.exif)), header.bits


def _header(data: bytes) -> _Header:
    position, frame, exif = 2, None, b""
    while (position := data.find(b"\xff", position)) >= 0 and position + 10 <= len(data):
        marker, length = struct.unpack_from(">BH", data, position + 1)
        if marker in (0x00, 0xFF):  # padding
            position += 1
            continue
        if marker == _SCAN and frame:
            return frame._replace(exif=exif, scan_start=position)
        if marker in _FRAMES:
            bits, height, width, channels = struct.unpack_from(">BHHB", data, position + 4)
            frame = _Header(marker, bits, height, width, channels, b"", 0)
        elif marker == _EXIF and not exif and data.startswith(b"Exif\0", position + 4):
            exif = data[position + 4 : position + 2 + length]
        position += 2 + length
    raise OrsisError("is truncated: the JPEG has no pixels")


def _tolerant(data: bytes) -> NDArray[Any]:
    from PIL import JpegImagePlugin

    with JpegImagePlugin.JpegImageFile(BytesIO(data)) as image:
        image.draft("L", None)
        return np.array(image.convert("L"))


def _orientation(exif: bytes) -> object:
    if not exif:
        return None
    from PIL import Image

    tags = Image.Exif()
    try:
        tags.load(exif)
    except (SyntaxError, ValueError, struct.error):  # viewers show such a file as it is stored
        return None
    return tags.get(ORIENTATION_TAG)
