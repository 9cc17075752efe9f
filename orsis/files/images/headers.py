"""What the first bytes of an image file say, so that one past the limits is refused before it is decoded."""

import struct
from typing import Any

from numpy.typing import NDArray

from orsis.model.errors import OrsisError

MAX_PIXELS = 1 << 30
"""Of one page: three times a strip of 4096×81920."""

MAX_SIDE_PX = 1_000_000
"""The most that libpng reads."""

MAX_DECODED_BYTES = 4 << 30
"""Of one page in memory, in its own colours and depth."""

MAX_FILE_BYTES = 2_000_000_000
"""Of a JPEG, PNG or BMP file, which is read whole. A TIFF is read a page at a time and may have any size."""

PNG_SIGNATURE = b"\x89PNG\r\n\x1a\n"

_PNG_CHANNELS = {0: 1, 2: 3, 3: 3, 4: 3, 6: 3}  # by colour type, as decoded
_OS2_HEADER_BYTES = 12


def check_size(width: int, height: int, bytes_a_pixel: int) -> None:
    if width <= 0 or height <= 0:
        raise OrsisError(f"is damaged: it claims a size of {width}×{height}")
    if width * height > MAX_PIXELS or max(width, height) > MAX_SIDE_PX:
        raise OrsisError(
            f"{width}×{height} is past the limit of {MAX_PIXELS:,} pixels and {MAX_SIDE_PX:,} a side: "
            "save the strip in shorter pieces"
        )
    if width * height * bytes_a_pixel > MAX_DECODED_BYTES:
        raise OrsisError(f"takes more than the limit of {MAX_DECODED_BYTES >> 30} GiB once decoded: save it as grey")


def png_size(data: bytes) -> tuple[int, int] | None:
    """Width and height, or None if `data` does not start as a PNG does."""
    if len(data) < 26 or not data.startswith(PNG_SIGNATURE) or data[12:16] != b"IHDR":
        return None
    width, height = struct.unpack_from(">II", data, 16)
    return width, height


def check_png(data: bytes) -> None:
    size = png_size(data)
    if size is None or data.rfind(b"IEND\xaeB`\x82") < 0:
        raise OrsisError("is truncated: the PNG has no end")
    check_size(*size, _PNG_CHANNELS.get(data[25], 1) * (2 if data[24] == 16 else 1))


def has_bit_fields(data: bytes) -> bool:
    """Whether `data` is a BMP that lays its colours out by masks."""
    return data.startswith(b"BM") and data[14] != _OS2_HEADER_BYTES and data[30:34] == b"\x03\0\0\0"


def check_bmp(data: bytes) -> None:
    if len(data) < 30:
        raise OrsisError("is truncated: the BMP has no pixels")
    start, header_bytes = struct.unpack_from("<II", data, 10)
    old = header_bytes == _OS2_HEADER_BYTES
    width, height, _, bits = struct.unpack_from("<HHHH" if old else "<iiHH", data, 18)
    check_size(width, abs(height), 3)
    run_length_coded = not old and data[30:31] in (b"\x01", b"\x02")
    if run_length_coded:
        needed = int.from_bytes(data[34:38], "little")
    else:
        needed = abs(height) * ((width * bits + 31) // 32 * 4)
    if len(data) < start + needed:
        raise OrsisError(f"is truncated: the BMP has {len(data):,} of its {start + needed:,} bytes")


ORIENTATION_TAG = 274

# For each value: whether rows and columns swap, and then the direction of the rows and of the columns.
_TURNS = {
    2: (False, 1, -1),
    3: (False, -1, -1),
    4: (False, -1, 1),
    5: (True, 1, 1),
    6: (True, 1, -1),
    7: (True, -1, -1),
    8: (True, -1, 1),
}


def upright(levels: NDArray[Any], orientation: object) -> NDArray[Any]:
    """A view of `levels` as a viewer shows them. A value outside the standard leaves them as they are."""
    if not isinstance(orientation, int) or orientation not in _TURNS:
        return levels
    swapped, down, across = _TURNS[orientation]
    return (levels.swapaxes(0, 1) if swapped else levels)[::down, ::across]
