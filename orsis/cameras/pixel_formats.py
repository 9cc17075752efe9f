"""From a camera's buffer to grey levels."""

from dataclasses import dataclass

import numpy as np

from orsis.model.errors import OrsisError
from orsis.model.image import Pixels


@dataclass(frozen=True)
class PixelFormat:
    name: str
    bit_depth: int
    stored_bits: int  # a pixel, in the buffer

    @property
    def packed(self) -> bool:
        return self.stored_bits % 8 != 0


# Mono10Packed is absent because harvesters fails to unpack it.
FORMATS = {
    known.name: known
    for known in (
        PixelFormat("Mono8", 8, 8),
        PixelFormat("Mono10", 10, 16),
        PixelFormat("Mono12", 12, 16),
        PixelFormat("Mono14", 14, 16),
        PixelFormat("Mono16", 16, 16),
        PixelFormat("Mono10p", 10, 10),
        PixelFormat("Mono12p", 12, 12),
        PixelFormat("Mono12Packed", 12, 12),
    )
}


def pixel_format(name: str, width: int) -> PixelFormat:
    """The format of that name, if lines of this width can be read in it."""
    known = FORMATS.get(name)
    if known is None:
        raise OrsisError(f"PixelFormat {name} cannot be read: set one of {', '.join(FORMATS)}")
    if width * known.stored_bits % 8:
        raise OrsisError(f"a Width of {width} in {name} does not fill whole bytes: make it a multiple of 4")
    return known


def grey_levels(buffer: bytes | memoryview, form: PixelFormat, width: int, lines: int, padding_bytes: int) -> Pixels:
    """A copy of the first `lines` rows without their padding: the buffer is overwritten once it is queued again."""
    row_bytes = width * form.stored_bits // 8
    rows = np.ndarray((lines, row_bytes), np.uint8, buffer, strides=(row_bytes + padding_bytes, 1)).copy()
    if form.packed:
        from harvesters.util.pfnc import Dictionary

        return Dictionary.get_proxy(symbolic=form.name).expand(rows.ravel()).astype(np.uint16).reshape(lines, width)
    return rows if form.stored_bits == 8 else rows.view(np.uint16)
