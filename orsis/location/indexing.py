"""The paper's iterative object location (Section III)."""

import numpy as np
from numpy.typing import NDArray

from orsis.imaging.levels import Map
from orsis.kernels import kernel
from orsis.location.areas import flood

RIM_PLACES = 5  # round an indexed object, its own blur: not evidence of another
FLECK_PLACES = 4  # a bright object of no more places than this is a light fleck
SPECK_PLACES = 1  # and a dark one, dust or a dead pixel
MAX_BLUR_PLACES = 100
CUT_FRACTION = 0.7  # of `L_obj`: a line that straddles two rows shows at half its contrast, and must stay whole
MAX_ROUNDS = 4  # each round lowers the level by about half, so more would add nothing


@kernel
def index_objects(evidence: Map, contrast: Map, levelled: Map, background: float, seed: float) -> tuple[Map, bool]:
    """How far each place lies above the level of its object, negative outside all objects; and whether there are any.

    In each connected area above `background` (`L_bgr`), what lies above the min-max level `L_obj` is an object. It
    is taken out and the rest is searched again, until nothing that is left reaches `seed`. The first round goes
    by `contrast` alone. Flecks and specks are cleared from `evidence`.
    """
    rows, columns = evidence.shape
    excess = np.empty((rows, columns), np.float32)
    for y in range(rows):
        for x in range(columns):
            excess[y, x] = min(evidence[y, x] - np.float32(background), np.float32(-1e-3))
    # 0: not yet reached. 1: in an area. From 2: indexed, or on an object's rim, in that round less 2.
    state = np.zeros((rows, columns), np.uint8)
    area = np.empty((rows * columns, 2), np.int32)
    found = False
    row_peaks, column_peaks = np.zeros(rows, np.float32), np.zeros(columns, np.float32)
    for y in range(rows):
        for x in range(columns):
            if evidence[y, x] < seed or state[y, x]:
                continue
            size = flood(evidence, state, area, y, x, background)
            if _is_speck(levelled, area[:size]):
                for i in range(size):
                    evidence[area[i, 0], area[i, 1]] = 0
                continue
            found = True
            for turn in range(2, 2 + MAX_ROUNDS):
                values, peak = contrast if turn == 2 else evidence, np.float32(0)
                for i in range(size):
                    v, u = area[i, 0], area[i, 1]
                    if state[v, u] == 1 and values[v, u] > background:
                        row_peaks[v] = max(row_peaks[v], values[v, u])
                        column_peaks[u] = max(column_peaks[u], values[v, u])
                        peak = max(peak, values[v, u])
                l_obj = max(_min_max(row_peaks, background), _min_max(column_peaks, background))
                level = np.float32(max(CUT_FRACTION * l_obj, background))
                if peak >= seed:
                    _take(values, state, area[:size], level, turn, excess)
                elif turn > 2:
                    break
    return excess, found


@kernel
def _is_speck(levelled: Map, area: NDArray[np.int32]) -> bool:
    """Whether the area is only the blur round a light fleck, or round dust or a dead pixel."""
    if area.shape[0] > MAX_BLUR_PLACES:
        return False
    peak = np.float32(0)
    for i in range(area.shape[0]):
        level = levelled[area[i, 0], area[i, 1]]
        peak = level if abs(level) > abs(peak) else peak
    count = 0
    for i in range(area.shape[0]):
        count += levelled[area[i, 0], area[i, 1]] / peak > 0.35
    return count <= (FLECK_PLACES if peak > 0 else SPECK_PLACES)


@kernel
def _min_max(peaks: Map, background: float) -> float:
    """`L_x` or `L_y`: midway between the least and the mean of the lines' maxima. It clears `peaks`.

    The lines just outside the area count for the least, so that is the background.
    """
    total, count = 0.0, 0
    for i in range(peaks.size):
        total += peaks[i]
        count += peaks[i] > 0
        peaks[i] = 0
    return 0.5 * (background + total / max(count, 1))


@kernel
def _take(
    evidence: Map, state: NDArray[np.uint8], area: NDArray[np.int32], level: np.float32, turn: int, excess: Map
) -> None:
    """Index the free places of `area` that lie above `level`, and set their rim aside."""
    rows, columns = evidence.shape
    for i in range(area.shape[0]):
        y, x = area[i, 0], area[i, 1]
        if evidence[y, x] <= level or (state[y, x] != 1 and state[y, x] != turn):
            continue
        # The rim of a place whose earlier neighbours are indexed is theirs, but for its far corner.
        covered = y > 0 and x > 0 and min(evidence[y - 1, x], evidence[y, x - 1]) > level
        first = RIM_PLACES if covered else -RIM_PLACES
        state[y, x], excess[y, x] = turn, evidence[y, x] - level
        for v in range(max(y + first, 0), min(y + RIM_PLACES + 1, rows)):
            for u in range(max(x + first, 0), min(x + RIM_PLACES + 1, columns)):
                if state[v, u] == 1:
                    state[v, u] = turn
                    excess[v, u] = evidence[v, u] - level
                elif excess[v, u] < 0 and (state[v, u] or evidence[v, u] < level):
                    excess[v, u] = evidence[v, u] - level
