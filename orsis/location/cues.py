"""What taught location sees: contrast and roughness at several scales, against the sound surface.

Place cues see a few pixels round a place. Cell cues see far, and come from the screen's statistics of the whole
stretch, so they do not depend on the window.
"""

from dataclasses import dataclass

import cv2
import numpy as np

from orsis.imaging.levels import Map, fast_log
from orsis.imaging.lighting import enlarge
from orsis.location.cells import Stat
from orsis.location.closeup import Closeup
from orsis.location.screen import LIGHT_TILE_CELLS, Screened
from orsis.model.geometry import Box
from orsis.model.kernels import kernel

PLACE_CUES = 16
CELL_CUES = 40
SURFACE_CUES = slice(-4, None)  # the last cell cues, which a whole stretch shares: how rough its sound surface is

LEAST_CONTRAST = 0.01  # log ratio: keeps the cues of a very smooth surface from magnifying nothing
LEAST_USUAL = 0.002
REACH_CELLS = 12  # of the widest cell cue
_SQUARES = {side: np.ones((side, side), np.uint8) for side in (5, 7, 9, 17)}


@dataclass(frozen=True, eq=False)
class Cues:
    """For one window."""

    places: Map  # [cue, row, column]
    cells: Map  # [cue, row, column], for the window and the cells round it
    corner: tuple[int, int]  # x, y of the window among those cells


def window_cues(screened: Screened, window: Box, closeup: Closeup) -> Cues:
    unit = float(screened.sound[Stat.ACROSS] + screened.sound[Stat.ALONG]) + LEAST_CONTRAST
    near = window.grown(1).intersection(screened.cells)
    cells = _cell_cues(screened, near, unit)
    return Cues(_place_cues(closeup, unit), cells, (window.x - near.x, window.y - near.y))


def _place_cues(closeup: Closeup, unit: float) -> Map:
    cues = np.empty((PLACE_CUES, *closeup.evidence.shape), np.float32)
    level, across, along = cues[0], cues[3], cues[4]
    _first_cues(closeup.levelled, closeup.filtered, closeup.evidence, np.float32(1 / unit), cues)
    cv2.blur(across, (7, 7), dst=across)
    cv2.blur(along, (7, 7), dst=along)
    cv2.GaussianBlur(closeup.edges * np.float32(2 / unit), (5, 5), 1.0, dst=cues[5])
    smooth = cv2.GaussianBlur(level, (5, 5), 1.0, dst=cues[6])
    cv2.blur(smooth, (7, 7), dst=cues[7])
    cv2.dilate(cv2.dilate(smooth, _SQUARES[5], dst=cues[8]), _SQUARES[7], dst=cues[9])
    cv2.erode(cv2.erode(smooth, _SQUARES[5], dst=cues[10]), _SQUARES[7], dst=cues[11])
    cv2.blur(cv2.blur(level, (1, 13), dst=cues[12]), (7, 1), dst=cues[13])
    cv2.blur(cv2.blur(level, (13, 1), dst=cues[14]), (1, 7), dst=cues[15])
    _squash(cues.reshape(-1))
    return cues


def _cell_cues(screened: Screened, near: Box, unit: float) -> Map:
    far = near.grown(REACH_CELLS).intersection(screened.cells)
    usual = screened.sound + np.float32(LEAST_USUAL)
    light = np.empty((far.height, far.width), np.float32)
    enlarge(screened.light, LIGHT_TILE_CELLS, far.x, far.y, light)
    # Four maps to an array, which OpenCV filters in one call.
    surface, strengths = _cell_maps(
        screened.stats,
        screened.darkest,
        screened.evidence,
        screened.usable,
        light,
        usual,
        np.float32(1 / unit),
        far.x,
        far.y,
    )
    smooth = cv2.GaussianBlur(strengths, (5, 5), 1.0)
    groups = (
        cv2.GaussianBlur(surface, (5, 5), 1.0),
        cv2.blur(surface, (1, 9)),
        cv2.blur(surface, (9, 1)),
        cv2.blur(cv2.blur(surface, (7, 7)), (7, 7)),
        smooth,
        cv2.blur(cv2.blur(strengths, (7, 7)), (7, 7)),
        cv2.dilate(strengths, _SQUARES[5]),
        cv2.dilate(smooth, _SQUARES[17]),
        cv2.morphologyEx(smooth, cv2.MORPH_CLOSE, _SQUARES[9]),
    )
    cues = np.empty((CELL_CUES, near.height, near.width), np.float32)
    inner = near.shifted(-far.x, -far.y).slices
    cues[: 4 * len(groups)] = np.concatenate([group[inner] for group in groups], axis=2).transpose(2, 0, 1)
    cues[4 * len(groups) :] = np.log(usual[Stat.SHADE :])[:, None, None]
    return cues


@kernel
def _signed_log(value: np.float32) -> np.float32:
    """Compress a value to the logarithm of its size, so that faint and strong defects share a range."""
    size = fast_log(np.float32(1) + abs(value))
    return size if value > 0 else -size


@kernel
def _squash(values: Map) -> None:
    for i in range(values.size):
        values[i] = _signed_log(values[i])


@kernel
def _first_cues(levelled: Map, filtered: Map, evidence: Map, per_unit: np.float32, cues: Map) -> None:
    rows, columns = levelled.shape
    two = np.float32(2)
    for y in range(rows):
        above, here, below = levelled[max(y - 1, 0)], levelled[y], levelled[min(y + 1, rows - 1)]
        for x in range(columns):
            cues[0, y, x] = here[x] * per_unit
            cues[1, y, x] = filtered[y, x] * per_unit
            cues[2, y, x] = evidence[y, x] * two
        for x in range(columns):
            cues[3, y, x] = abs(here[min(x + 1, columns - 1)] - here[max(x - 1, 0)]) * per_unit * two
            cues[4, y, x] = abs(below[x] - above[x]) * per_unit * two


@kernel
def _cell_maps(
    stats: Map, darkest: Map, evidence: Map, usable: Map, light: Map, usual: Map, per_unit: np.float32, x0: int, y0: int
) -> Map:
    """Two arrays of `[row, column, map]`: the surface's shade, roughness and lines, and the strengths of departures."""
    rows, columns = light.shape
    out = np.empty((2, rows, columns, 4), np.float32)
    for y in range(rows):
        for x in range(columns):
            v, u = y0 + y, x0 + x
            say, surface, strengths = usable[v, u], out[0, y, x], out[1, y, x]
            surface[0] = say * _signed_log(stats[1, v, u] * per_unit)
            for stat in range(2, 5):
                surface[stat - 1] = say * fast_log(stats[stat, v, u] / usual[stat] + np.float32(0.3))
            strengths[0] = fast_log(np.float32(1) + evidence[v, u])
            strengths[1] = say * fast_log(stats[0, v, u] * per_unit + np.float32(0.3))
            strengths[2] = say * _signed_log(darkest[v, u] * per_unit)
            strengths[3] = light[y, x] + say * stats[1, v, u]
    return out
