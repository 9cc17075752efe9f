"""The identity of a picture's content."""

import hashlib
from weakref import WeakKeyDictionary

import numpy as np

from orsis.model.picture import Picture

# Teaching many defects of one long strip, and every save, would otherwise hash the same pixels again.
_known: WeakKeyDictionary[Picture, str] = WeakKeyDictionary()


def picture_digest(picture: Picture) -> str:
    """32 hexadecimal digits that depend on the pixels and their depth, and not on the name or the scale."""
    if picture not in _known:
        rows, columns = picture.pixels.shape
        digest = hashlib.sha256(f"{columns}x{rows}x{picture.bit_depth}:".encode())
        digest.update(np.ascontiguousarray(picture.pixels).data)
        _known[picture] = digest.hexdigest()[:32]
    return _known[picture]
