"""What taught location sees: contrast and roughness at several scales, against the sound surface.

Place cues see a few pixels round a place. Cell cues see far, and come from the screen's statistics of the whole
stretch, so they do not depend on the window.
"""

from dataclasses import dataclass

import numpy as np

from orsis.imaging.illumination import enlarge
from orsis.imaging.levels import Map, fast_log
from orsis.imaging.sliding import HIGHEST, LOWEST, MEAN, run_slides, slide
from orsis.kernels import kernel, plain_int
from orsis.location.cells import Stat
from orsis.location.closeup import Closeup
from orsis.location.screen import LIGHT_TILE_CELLS, Screened
from orsis.model.geometry import Box

MIN_CONTRAST = 0.01  # log ratio: keeps the cues of a very smooth surface from magnifying nothing
MIN_USUAL = 0.002

# Place cues 0 to 5 start as the levelled and filtered image, the evidence, the differences across and along, and the
# Sobel gradient. Each step gives: from, to, reach across, reach along, kind.
_PLACE_STEPS = np.array(
    [
        (3, 3, 3, 3, MEAN),
        (4, 4, 3, 3, MEAN),
        (5, 5, 1, 1, MEAN),
        (0, 6, 1, 1, MEAN),
        (6, 7, 3, 3, MEAN),
        (6, 8, 2, 2, HIGHEST),
        (8, 9, 3, 3, HIGHEST),
        (6, 10, 2, 2, LOWEST),
        (10, 11, 3, 3, LOWEST),
        (0, 12, 0, 6, MEAN),
        (12, 13, 3, 0, MEAN),
        (0, 14, 6, 0, MEAN),
        (14, 15, 0, 3, MEAN),
    ]
)
PLACE_CUES = 16

# Cell maps 0 to 3 are the surface's shade, differences and lines; 4 to 7 the evidence, the peak, the darkest place and
# the unlevelled shade. Two more hold the evidence and the unlevelled shade, with their gaps closed.
_SURFACE, _STRENGTHS = range(4), range(4, 8)
_CLOSING_STEPS = np.array([(4, 8, 4, 4, HIGHEST), (8, 8, 4, 4, LOWEST), (7, 9, 4, 4, HIGHEST), (9, 9, 4, 4, LOWEST)])
# Each cell cue gives: from, reach across, reach along, kind.
_CELL_STEPS = np.array(
    [
        *((source, *reach, MEAN) for source in _SURFACE for reach in ((1, 1), (0, 4), (4, 0), (4, 4))),
        *((source, reach, reach, MEAN) for source in _STRENGTHS for reach in (1, 4)),
        *((source, reach, reach, HIGHEST) for source in _STRENGTHS for reach in (2, 8)),
        (4, 0, 4, MEAN),
        (4, 4, 0, MEAN),
        (8, 1, 1, MEAN),
        (9, 1, 1, MEAN),
    ]
)
REACH_CELLS = 9  # of the widest cell cue
SURFACE_CUES = slice(len(_CELL_STEPS), None)  # the last cell cues, which a stretch shares: its usual statistics
CELL_CUES = len(_CELL_STEPS) + 4


@dataclass(frozen=True, eq=False)
class Cues:
    """For one window."""

    places: Map  # [cue, row, column]
    cells: Map  # [cue, row, column], for the window and the cells round it
    corner: tuple[int, int]  # x, y of the window among those cells


def window_cues(screened: Screened, window: Box, closeup: Closeup) -> Cues:
    per_unit = np.float32(1 / (screened.sound[Stat.ACROSS] + screened.sound[Stat.ALONG] + MIN_CONTRAST))
    near = window.grown(1).intersection(screened.cells)
    far = near.grown(REACH_CELLS).intersection(screened.cells)
    maps = np.empty((10, far.height, far.width), np.float32)
    cells = np.empty((CELL_CUES, near.height, near.width), np.float32)
    sources = (screened.stats, screened.darkest, screened.evidence, screened.usable, screened.light, screened.sound)
    _cell_cues(*sources, per_unit, (far.x, far.y), maps, (near.x - far.x, near.y - far.y), cells)
    places = _place_cues(closeup.levelled, closeup.filtered, closeup.edges, closeup.evidence, per_unit)
    return Cues(places, cells, (window.x - near.x, window.y - near.y))


@kernel
def _signed_log(value: np.float32) -> np.float32:
    """Compress a value to the logarithm of its size, so that faint and strong defects share a range."""
    size = fast_log(np.float32(1) + abs(value))
    return size if value > 0 else -size


@kernel
def _place_cues(levelled: Map, filtered: Map, edges: Map, evidence: Map, per_unit: np.float32) -> Map:
    rows, columns = levelled.shape
    cues = np.empty((PLACE_CUES, rows, columns), np.float32)
    two = np.float32(2)
    for y in range(rows):
        above, here, below = levelled[max(y - 1, 0)], levelled[y], levelled[min(y + 1, rows - 1)]
        for x in range(columns):
            cues[0, y, x] = here[x] * per_unit
            cues[1, y, x] = filtered[y, x] * per_unit
            cues[2, y, x] = evidence[y, x] * two
            cues[3, y, x] = abs(here[min(x + 1, columns - 1)] - here[max(x - 1, 0)]) * per_unit * two
            cues[4, y, x] = abs(below[x] - above[x]) * per_unit * two
            cues[5, y, x] = edges[y, x] * per_unit * two
    run_slides(cues, _PLACE_STEPS)
    flat = cues.reshape(cues.size)
    for i in range(flat.size):
        flat[i] = _signed_log(flat[i])
    return cues


@kernel
def _cell_cues(
    stats: Map,
    darkest: Map,
    evidence: Map,
    usable: Map,
    light: Map,
    sound: Map,
    per_unit: np.float32,
    far: tuple[int, int],
    maps: Map,
    near: tuple[int, int],
    cues: Map,
) -> None:
    """Fill `maps`, which lie at `far` on the stretch, and from them `cues`, which lie at `near` in the maps."""
    enlarge(light, plain_int(LIGHT_TILE_CELLS), far[0], far[1], maps[7])
    floor = np.float32(0.3)
    for y in range(maps.shape[1]):
        v = far[1] + y
        say, shade, dark, strongest = (
            usable[v][far[0] :],
            stats[1, v][far[0] :],
            darkest[v][far[0] :],
            evidence[v][far[0] :],
        )
        for stat in (0, 2, 3, 4):
            values, out = stats[stat, v][far[0] :], maps[stat - 1 if stat else 5, y]
            gain = np.float32(1 / (sound[stat] + MIN_USUAL)) if stat else per_unit
            for x in range(out.size):
                out[x] = say[x] * fast_log(values[x] * gain + floor)
        for x in range(maps.shape[2]):
            maps[0, y, x] = say[x] * _signed_log(shade[x] * per_unit)
            maps[4, y, x] = _signed_log(strongest[x])
            maps[6, y, x] = say[x] * _signed_log(dark[x] * per_unit)
            maps[7, y, x] += say[x] * shade[x]
    run_slides(maps, _CLOSING_STEPS)
    for cue in range(len(_CELL_STEPS)):
        step = _CELL_STEPS[cue]
        slide(maps[step[0]], near, (step[1], step[2]), step[3], cues[cue])
    for stat in range(1, sound.size):
        plane = cues[len(_CELL_STEPS) + stat - 1].reshape(cues.shape[1] * cues.shape[2])
        for i in range(plane.size):
            plane[i] = fast_log(sound[stat] + np.float32(MIN_USUAL))
