"""Connected areas of a map, for use inside kernels."""

import numpy as np
from numpy.typing import NDArray

from orsis.imaging.levels import Map
from orsis.kernels import kernel
from orsis.location.grid import Mask


@kernel
def flood(values: Map, reached: Mask, area: NDArray[np.int32], y: int, x: int, level: float) -> int:
    """List in `area` the row and column of each place above `level` that is connected to this one, and count them.

    They are marked with 1 in `reached`, and places already marked there are passed over.
    """
    rows, columns = values.shape
    area[0, 0], area[0, 1], reached[y, x] = y, x, 1
    size, done = 1, 0
    while done < size:
        y, x = area[done, 0], area[done, 1]
        done += 1
        for v in range(max(y - 1, 0), min(y + 2, rows)):
            for u in range(max(x - 1, 0), min(x + 2, columns)):
                if reached[v, u] == 0 and values[v, u] > level:
                    area[size, 0], area[size, 1], reached[v, u] = v, u, 1
                    size += 1
    return size
