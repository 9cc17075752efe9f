"""Pictures, outlines and features as bytes. Nothing is lost, so a stored defect can be measured again."""

import hashlib
import json
from collections.abc import Iterable, Mapping, Sequence
from functools import lru_cache

import imagecodecs
import numpy as np

from orsis.model.errors import OrsisError
from orsis.model.geometry import Outline
from orsis.model.image import Picture, Pixels

# Differences along each row, little-endian, then Zstandard: as small as PNG on steel, in an eighth of the time.
_CODECS = {"delta8-zstd": "u1", "delta16-zstd": "<u2"}


def pack_pixels(pixels: Pixels) -> tuple[str, bytes]:
    """The codec's name and the data."""
    codec = f"delta{8 * pixels.itemsize}-zstd"
    differences = pixels.astype(_CODECS[codec], order="C")
    np.subtract(pixels[:, 1:], pixels[:, :-1], out=differences[:, 1:])
    return codec, bytes(imagecodecs.zstd_encode(differences.tobytes(), level=1))


def unpack_pixels(codec: str, data: bytes, width: int, height: int) -> Pixels:
    if codec not in _CODECS:
        raise OrsisError(f"a picture is stored as {codec!r}, which needs a newer ORSIS")
    try:
        differences = np.frombuffer(imagecodecs.zstd_decode(data), _CODECS[codec]).reshape(height, width)
    except (RuntimeError, ValueError) as error:
        raise OrsisError(f"a stored picture is damaged: {error}") from error
    return np.cumsum(differences, axis=1, dtype=differences.dtype)


def pack_outline(outline: Outline) -> bytes:
    """The steps from point to point, starting at the corner of the outline's box."""
    steps = outline.contour.astype("<i4")
    steps[1:] -= outline.contour[:-1]
    steps[0] -= outline.box[:2]
    return bytes(imagecodecs.zstd_encode(steps.tobytes(), level=1))


def unpack_outline(data: bytes, x: int, y: int) -> Outline:
    steps = np.frombuffer(imagecodecs.zstd_decode(data), "<i4").reshape(-1, 2)
    return Outline.through(np.cumsum(steps, axis=0, dtype=np.int32)).shifted(x, y)


@lru_cache(maxsize=64)
def feature_set(names: tuple[str, ...]) -> tuple[str, str]:
    """A digest of the names, and the names as JSON."""
    text = json.dumps(names)
    return hashlib.sha256(text.encode()).hexdigest()[:32], text


def known_features(features: Mapping[str, float]) -> Mapping[str, float]:
    """Those that are measured already. The rest are measured from the stored picture, when they are read."""
    return getattr(features, "known", features)


def all_feature_names(known: Iterable[str]) -> tuple[str, ...]:
    """Those that can be read of a defect, given those that are stored, while it has its picture."""
    from orsis.features.vector import FEATURE_NAMES, QUICK_FEATURES  # it loads numba

    names = tuple(known)
    return tuple(FEATURE_NAMES) if names == tuple(QUICK_FEATURES) else names


def all_features(known: Mapping[str, float], picture: Picture, outline: Outline) -> Mapping[str, float]:
    """The outline is in the picture's pixels."""
    from orsis.features.vector import Features

    return Features.resumed(known, picture, outline) if len(all_feature_names(known)) > len(known) else known


def pack_features(features: Mapping[str, float]) -> bytes:
    return np.fromiter(features.values(), "<f8", len(features)).tobytes()


def unpack_features(data: bytes, names: Sequence[str]) -> dict[str, float]:
    return dict(zip(names, np.frombuffer(data, "<f8").tolist(), strict=True))
