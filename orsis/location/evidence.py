"""Untaught evidence of a defect: departures from the sound surface, in units in which 1 is plainly one.

Each kind of evidence must stand out from the spread that it has on this stretch of strip, and be strong enough to
see. The screen judges cells by their statistics; location judges the places of a suspect window.
"""

import numpy as np

from orsis.imaging.levels import Map
from orsis.imaging.sliding import FADING_MEAN, MEAN, run_slides
from orsis.kernels import kernel

# The limit of a kind of evidence is the root of the sum of squares of its row times the usual PEAK, SHADE, ACROSS,
# ALONG and LINE, and 1. So the last column is the least that is visible, as a log ratio.
_CELL_LIMITS = np.array(
    [
        [1, 0, 5.2, 4.8, 0, 0.11],  # PEAK
        [0, 1.7, 1.6, 1.6, 0, 0.10],  # SHADE
        [0, 0, 4.0, 0, 0, 0.03],  # ACROSS
        [0, 0, 0, 3.2, 0, 0.012],  # ALONG
        [0, 0, 0.5, 0, 5.6, 0.022],  # LINE
    ],
    np.float32,
)
_PLACE_LIMITS = np.array(
    [
        [1, 0, 4.3, 6.8, 0, 0.135],  # contrast
        [0, 3, 2.4, 2.4, 0, 0.125],  # shade
        [0, 0, 2.4, 0.3, 0, 0.023],  # roughness across, beyond the usual
        [0, 0, 0.2, 1.45, 0, 0.02],  # roughness along
        [0, 0, 0.5, 0, 6.5, 0.05],  # a line along the strip
        [0, 0, 0.5, 3.6, 0, 0.037],  # a line across it
        [0, 0, 5.8, 5.3, 0, 0.12],  # a border
    ],
    np.float32,
)
MAX_CONTRAST_LIMIT = 0.6  # log ratio: about half or twice the light is a defect, however rough the surface
MAX_EDGE_EVIDENCE = 1.2  # a border closes an outline, but must not outweigh what it surrounds

# Maps 0 to 2 start as the clipped image and its differences across and along. Each step gives: from, to, reach across,
# reach along, kind. They end as a line across the strip, roughness across and along, shade, and a line along it.
_STEPS = np.array(
    [
        (0, 3, 2, 2, MEAN),
        (0, 4, 0, 10, FADING_MEAN),
        (0, 0, 4, 0, FADING_MEAN),
        (1, 1, 3, 3, FADING_MEAN),
        (2, 2, 3, 3, FADING_MEAN),
    ]
)


@kernel
def cell_evidence(stats: Map, sound: Map, usable: Map, gain: Map) -> None:
    """Turn `gain`, which has a value for each cell, into the strongest evidence in that cell."""
    per_limit = _per_limit(_CELL_LIMITS, sound)
    a, b, c, d, e = per_limit[0], per_limit[1], per_limit[2], per_limit[3], per_limit[4]
    for y in range(gain.shape[0]):
        peak, shade, across, along, line, row = stats[0, y], stats[1, y], stats[2, y], stats[3, y], stats[4, y], gain[y]
        for x in range(row.size):
            strongest = max(peak[x] * a, abs(shade[x]) * b, across[x] * c, along[x] * d, line[x] * e)
            row[x] = strongest * usable[y, x] / max(row[x], np.float32(1))


@kernel
def place_evidence(levelled: Map, filtered: Map, edges: Map, sound: Map, say: Map, contrast: Map, out: Map) -> None:
    """The fuzzy union of the paper's `p_obj` (contrast, shade, roughness, a line) and `p_edge` (the Sobel gradient).

    `contrast` gets the first two alone, which spread least beyond an object.
    """
    rows, columns = levelled.shape
    per_limit = _per_limit(_PLACE_LIMITS, sound)
    a, b, c, d = per_limit[0], per_limit[1], per_limit[2], per_limit[3]
    e, f, g = per_limit[4], per_limit[5], per_limit[6]
    # Clipped, a strong object leaves no halo in the smoothed maps.
    maps = _clipped(levelled, np.float32(1) / a)
    run_slides(maps, _STEPS)
    for y in range(rows):
        row, bar, above, below = out[y], maps[0, y], maps[0, max(y - 2, 0)], maps[0, min(y + 2, rows - 1)]
        across, along, shade, line = maps[1, y], maps[2, y], maps[3, y], maps[4, y]
        for x in range(columns):
            contrast[y, x] = max(abs(filtered[y, x]) * a, abs(shade[x]) * b) * say[y, x]
        for x in range(columns):
            p_edge = min(edges[y, x] * g, np.float32(MAX_EDGE_EVIDENCE))
            row[x] = max(_ridge(bar[x], above[x], below[x]) * f, p_edge)
        for x in range(columns - 6):
            row[x + 3] = max(row[x + 3], _ridge(line[x + 3], line[x], line[x + 6]) * e)
        for x in range(columns):
            rough = max((across[x] * say[y, x] - sound[2]) * c, (along[x] * say[y, x] - sound[3]) * d)
            row[x] = max(row[x] * say[y, x], rough, contrast[y, x])


@kernel
def _per_limit(table: Map, sound: Map) -> Map:
    out = np.empty(table.shape[0], np.float32)
    for kind in range(out.size):
        total = table[kind, sound.size] * table[kind, sound.size]
        for stat in range(sound.size):
            term = table[kind, stat] * sound[stat]
            total += term * term
        out[kind] = 1 / min(np.sqrt(total), MAX_CONTRAST_LIMIT)
    return out


@kernel
def _clipped(levelled: Map, limit: np.float32) -> Map:
    rows, columns = levelled.shape
    out = np.empty((5, rows, columns), np.float32)
    for y in range(rows):
        for x in range(columns):
            out[0, y, x] = min(max(levelled[y, x], -limit), limit)
    for y in range(rows):
        above, here, below = out[0, max(y - 1, 0)], out[0, y], out[0, min(y + 1, rows - 1)]
        across, along = out[1, y], out[2, y]
        across[0] = across[columns - 1] = 0
        for x in range(columns - 2):
            across[x + 1] = abs(here[x + 2] - here[x])
        for x in range(columns):
            along[x] = abs(below[x] - above[x])
    return out


@kernel
def _ridge(centre: np.float32, one_side: np.float32, other_side: np.float32) -> np.float32:
    """How far the centre stands out from both sides. A step gives nothing."""
    return max(min(centre - one_side, centre - other_side), min(one_side - centre, other_side - centre))
