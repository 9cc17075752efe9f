"""The arrays that the estimators share, and the checks at the library's door."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from orsis.model.errors import OrsisError

Array = NDArray[Any]
Floats = NDArray[np.float64]
Labels = NDArray[np.int64]
"""One cluster index a point."""

# 8,192 pixels square. The hungriest method then needs about 3 GB.
MAX_VALUES = 1 << 26
# A covariance has the square of this many entries, and the time of MCV grows likewise.
MAX_AXES = 64
# Squares and sums of squares must stay finite.
_MAX_MAGNITUDE = 1e100


def checked_numbers(values: ArrayLike, what: str) -> Array:
    """A non-empty array of finite real numbers, in its own type."""
    try:
        array = np.asarray(values)
    except ValueError as error:
        raise OrsisError(f"the {what} are not a rectangular array") from error
    if array.dtype.kind not in "biuf":
        raise OrsisError(f"the {what} must be real numbers, not {array.dtype}")
    if not array.size:
        raise OrsisError(f"there are no {what}")
    if array.size > MAX_VALUES:
        raise OrsisError(f"the {what} hold {array.size:,} values; the limit is {MAX_VALUES:,}")
    if array.dtype.kind == "f":
        if not (finite := np.isfinite(array)).all():
            first = np.argwhere(~finite)[0].tolist()
            raise OrsisError(f"{(~finite).sum():,} of the {what} are NaN or infinite, the first at index {first}")
        if max(float(array.max()), -float(array.min())) > _MAX_MAGNITUDE:
            raise OrsisError(f"the {what} exceed {_MAX_MAGNITUDE:g}; if such a value marks missing data, remove it")
    return array


def checked_points(points: ArrayLike) -> Floats:
    """Shape (n, L), one row a point. A flat array is n points on a line."""
    array = checked_numbers(points, "coordinates")
    if array.ndim not in (1, 2):
        raise OrsisError(f"points need one row each, not an array of shape {array.shape}")
    array = array.reshape(len(array), -1)
    if array.shape[1] > MAX_AXES:
        raise OrsisError(f"each row is a point, and may have up to {MAX_AXES} coordinates, not {array.shape[1]}")
    return np.require(array, np.float64, ["C", "W"])
