"""Objects in a map of log odds: each peak with the slopes that fall from it, down to a level of its own."""

import numpy as np
from numpy.typing import NDArray

from orsis.imaging.levels import Map
from orsis.kernels import kernel
from orsis.location.grid import Mask

_OUTSIDE = np.float32(-0.05)


def basin_excess(odds: Map, supported: Mask, background: float, seed: float, rise: float, parting: float) -> Map:
    """How far each place lies above the level of its object; negative outside all objects.

    An object holds a place that is `supported`, and its peak reaches `seed`. Its level lies `rise` of the way from
    `background` to that peak. Two peaks are two objects when the odds between them fall by `parting`.
    """
    flat = odds.reshape(-1)
    above = np.flatnonzero(flat > background)
    return _basins(odds, supported.reshape(-1), above[np.argsort(-flat[above])], background, seed, rise, parting)


@kernel
def _peak_of(owners: NDArray[np.int32], place: int) -> int:
    while owners[place] != place:
        owners[place] = owners[owners[place]]
        place = owners[place]
    return place


@kernel
def _basins(
    odds: Map, supported: Mask, falling: NDArray[np.intp], background: float, seed: float, rise: float, parting: float
) -> Map:
    rows, columns = odds.shape
    flat = odds.reshape(odds.size)
    owners = np.empty(flat.size, np.int32)
    excess = np.empty((rows, columns), np.float32)
    for y in range(rows):
        for x in range(columns):
            owners[y * columns + x] = -1
            excess[y, x] = min(odds[y, x] - np.float32(background), _OUTSIDE)
    for place in falling:
        y, x = divmod(place, columns)
        mine, divides = place, False
        for v in range(max(y - 1, 0), min(y + 2, rows)):
            for u in range(max(x - 1, 0), min(x + 2, columns)):
                if owners[v * columns + u] < 0:
                    continue
                other = _peak_of(owners, v * columns + u)
                if mine == place:
                    mine = other
                elif other != mine:
                    high, low = (mine, other) if flat[mine] >= flat[other] else (other, mine)
                    if flat[low] - flat[place] < parting:
                        owners[low] = mine = high
                    else:
                        divides = True
        owners[place] = mine
        excess[y, x] = -1 if divides else 1
    real = np.zeros(flat.size, np.uint8)
    for place in falling:
        real[_peak_of(owners, place)] |= supported[place]
    for place in falling:
        y, x = divmod(place, columns)
        top = _peak_of(owners, place)
        kept = real[top] and flat[top] >= seed and excess[y, x] > 0
        excess[y, x] = flat[place] - background - rise * (flat[top] - background) if kept else _OUTSIDE
    return excess
