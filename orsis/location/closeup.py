"""The paper's first two steps in a suspect window: level the lighting, suppress flecks, Wiener, Sobel."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from orsis.imaging.binning import Binned
from orsis.imaging.filters import filter_levels
from orsis.imaging.illumination import enlarge
from orsis.imaging.levels import DARK_OFFSET, Map, fast_log
from orsis.kernels import kernel
from orsis.location.cells import Stat
from orsis.location.evidence import place_evidence
from orsis.location.grid import CELL_PLACES, scaled
from orsis.location.screen import GAIN_TILE_CELLS, LIGHT_TILE_CELLS, Screened
from orsis.model.geometry import Box

NOISE_OF_DIFFERENCE = 1.1  # the Wiener filter takes up to this many times the usual difference for the noise's spread


@dataclass(frozen=True, eq=False)
class Closeup:
    """Maps of the places in a window of cells."""

    levelled: Map  # the log ratio to the lighting
    filtered: Map  # after the Wiener filter
    edges: Map  # after the Sobel filter
    say: Map  # what evidence counts for: 0 where nothing can be inspected, less than 1 where the surface is rough
    contrast: Map  # the part of the evidence that lies just where the object does
    evidence: Map  # of a defect, untaught; 1 is plainly one


def close_up(screened: Screened, window: Box) -> Closeup:
    places = scaled(window, CELL_PLACES)
    levelled, filtered, edges, say, contrast, evidence = np.empty((6, places.height, places.width), np.float32)
    enlarge(screened.light, LIGHT_TILE_CELLS * CELL_PLACES, places.x, places.y, levelled)
    enlarge(screened.gain, GAIN_TILE_CELLS * CELL_PLACES, places.x, places.y, say)
    per_white = np.float32(1 / screened.white)
    _level(screened.binned, per_white, screened.left, screened.right, places.x, places.y, levelled, say)
    for box, _ in screened.blind:
        blind = scaled(box, CELL_PLACES).intersection(places).shifted(-places.x, -places.y).slices
        levelled[blind] = say[blind] = 0
    noise = NOISE_OF_DIFFERENCE * 0.5 * float(screened.sound[Stat.ACROSS] + screened.sound[Stat.ALONG])
    filter_levels(levelled, np.float32(noise * noise), filtered, edges)
    place_evidence(levelled, filtered, edges, screened.sound, say, contrast, evidence)
    return Closeup(levelled, filtered, edges, say, contrast, evidence)


@kernel
def _level(
    binned: Binned,
    per_white: np.float32,
    left: NDArray[np.int32],
    right: NDArray[np.int32],
    x0: int,
    y0: int,
    light: Map,
    gain: Map,
) -> None:
    """Turn `light` into the levels less the lighting, and `gain` into the say of each place."""
    for y in range(light.shape[0]):
        values, row, say = binned[y0 + y][x0:], light[y], gain[y]
        for x in range(row.size):
            row[x] = fast_log(np.float32(values[x]) * per_white + np.float32(DARK_OFFSET)) - row[x]
        first, last = left[(y0 + y) // CELL_PLACES] - x0, right[(y0 + y) // CELL_PLACES] - x0
        for x in range(row.size):
            say[x] = np.float32(first <= x < last) / max(say[x], np.float32(1))
