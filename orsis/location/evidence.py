"""Untaught evidence of a defect: departures from the sound surface, in units in which 1 is plainly one.

Each kind of evidence must stand out from the spread that it has on this stretch of strip, and be strong enough to
see. The screen and the location use the same limits, the first on cells and the second on places.
"""

import cv2
import numpy as np

from orsis.imaging.levels import Map
from orsis.location.grid import CELL_PLACES, scaled
from orsis.location.screen import Screened, Stat
from orsis.model.geometry import Box
from orsis.model.kernels import kernel

# For each Stat: how many times its usual value, and what least log ratio, is plainly a defect.
TIMES_USUAL = np.array([5.0, 11.0, 3.0, 6.5, 2.4], np.float32)
LEAST_VISIBLE = np.array([0.10, 0.07, 0.025, 0.03, 0.008], np.float32)

BORDER_TIMES_EDGE = 3.5  # one place's gradient must be this much more than a rough area's mean to be a border
SHADE_SIGMA_PLACES = 1.6
LINE_PLACES = 21
ROUGH_PLACES = 11


def limits(screened: Screened) -> Map:
    """For each Stat, the value that is plainly a defect where the gain is 1."""
    usual, least = TIMES_USUAL * screened.sound, LEAST_VISIBLE
    return np.sqrt(usual * usual + least * least)


def cell_evidence(screened: Screened) -> Map:
    """The strongest evidence in each cell."""
    return _strongest(screened.stats, 1 / limits(screened), screened.gain)


def place_evidence(screened: Screened, window: Box) -> Map:
    """The fuzzy union of the paper's `p_obj` (contrast, shade, a line, roughness) and `p_edge`, in a window of cells."""
    places = scaled(window, CELL_PLACES)
    limit = limits(screened).tolist()
    # Clipped, a strong object leaves no halo in the smoothed maps.
    levelled = np.clip(screened.levelled[places.slices], -limit[Stat.PEAK], limit[Stat.PEAK])
    edges = screened.edges[places.slices]
    return _union(
        np.ascontiguousarray(screened.filtered[places.slices]),
        cv2.GaussianBlur(levelled, (7, 7), SHADE_SIGMA_PLACES),
        cv2.blur(levelled, (1, LINE_PLACES)),
        np.ascontiguousarray(edges),
        cv2.blur(np.minimum(edges, 1.6 * limit[Stat.EDGE]), (ROUGH_PLACES, ROUGH_PLACES)),
        np.float32(screened.sound[Stat.EDGE]),
        1 / limits(screened),
        cv2.resize(screened.gain[window.slices], (places.width, places.height)),
    )


@kernel
def _strongest(stats: Map, per_limit: Map, gain: Map) -> Map:
    out = np.zeros(gain.shape, np.float32)
    for y in range(gain.shape[0]):
        row, rough = out[y], gain[y]
        for stat in range(4):
            values, weight = stats[stat, y], per_limit[stat]
            for x in range(row.size):
                row[x] = max(row[x], values[x] * weight / rough[x])
    return out


@kernel
def _union(
    filtered: Map, shade: Map, along: Map, edges: Map, rough: Map, usual_edge: np.float32, per_limit: Map, gain: Map
) -> Map:
    rows, columns = filtered.shape
    out = np.empty((rows, columns), np.float32)
    per_border = per_limit[2] * np.float32(1 / BORDER_TIMES_EDGE)
    per_rough = np.float32(1) / (np.float32(1) / per_limit[2] - usual_edge)
    for y in range(rows):
        for x in range(columns):
            centre = along[y, x]
            left, right = centre - along[y, max(x - 3, 0)], centre - along[y, min(x + 3, columns - 1)]
            ridge = max(min(left, right), min(-left, -right), np.float32(0))
            p_obj = max(abs(filtered[y, x]) * per_limit[0], abs(shade[y, x]) * per_limit[1], ridge * per_limit[3])
            p_edge = min(edges[y, x] * per_border, np.float32(1.2))
            out[y, x] = max(max(p_obj, p_edge) / gain[y, x], (rough[y, x] / gain[y, x] - usual_edge) * per_rough)
    return out
