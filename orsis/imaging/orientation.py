"""The orientation tag that EXIF and TIFF share."""

from typing import Any

from numpy.typing import NDArray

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
