"""The cheap pass over every pixel: the strip's edges, its lighting, statistics for each cell and their usual values."""

import threading
from dataclasses import dataclass

import cv2
import numpy as np
from numpy.typing import NDArray

from orsis.imaging.binning import Binned, bin_pixels
from orsis.imaging.illumination import enlarge, halved, smooth_trend
from orsis.imaging.levels import Map, fast_log
from orsis.kernels import kernel
from orsis.location.blindness import blind_areas
from orsis.location.cells import Stat, cell_statistics, level_cells, mirror_margins
from orsis.location.edges import find_edges
from orsis.location.evidence import cell_evidence
from orsis.location.grid import CELL_PLACES, CELL_PX, box_of
from orsis.model.geometry import Box
from orsis.model.image import Pixels

LIGHT_TILE_CELLS = 2
LIGHT_REACHES = np.array([8, 3, 2, 2, 2], np.float32)  # in tiles: lighting is no finer than the last
LIGHT_OUTLIER = 0.16  # log ratio: a tile this far from the lighting has no say in it
GAIN_TILE_CELLS = 4
GAIN_REACHES = np.array([6, 4], np.float32)
GAIN_OUTLIER = 0.5
MAX_GAIN = 2.0  # surface may be this much rougher than the rest, if it comes on gradually, and still be sound
SOUND_QUANTILE = 0.4  # below the median, as defects may cover half of a small picture
MIN_SPREAD = 5e-4  # log ratio: finer than any sensor, and it keeps a flat picture's ratios finite
SAMPLED_CELLS = 1000  # enough for a quantile within a few per cent


@dataclass(frozen=True, eq=False)
class Screened:
    """A stretch of strip after the screen. Its maps are reused by the next screen on the same thread."""

    binned: Binned  # one value a place; the strip is mirrored over what lies beyond its edges
    white: float  # in `binned`
    left: NDArray[np.int32]  # for each row of cells, the first place on the strip
    right: NDArray[np.int32]  # and the one after the last
    blind: tuple[tuple[Box, str], ...]  # in cells, with the reason
    usable: Map  # 1 for a cell that holds strip and is not blind, else 0
    light: Map  # the lighting's level, one a tile
    stats: Map  # [Stat, cell row, cell column]
    darkest: Map  # how far the darkest place of each cell lies below the lighting
    sound: Map  # each Stat's usual value here
    gain: Map  # one a tile, from 1: how much rougher than usual the sound surface is there
    evidence: Map  # of a defect in each cell; 1 is plainly one

    @property
    def cells(self) -> Box:
        return box_of(self.usable)


_scratch = threading.local()


def screen(pixels: Pixels, white: int) -> Screened:
    """Screen `pixels`, of any size, in which `white` is full scale."""
    height, width = pixels.shape
    rows, columns = -(-height // CELL_PX), -(-width // CELL_PX)
    if (rows * CELL_PX, columns * CELL_PX) != pixels.shape:
        pixels = cv2.copyMakeBorder(pixels, 0, -height % CELL_PX, 0, -width % CELL_PX, cv2.BORDER_REFLECT)
    binned, maps = _memory(rows, columns)
    stats, (lowest, usable, spare) = maps[: len(Stat)], maps[len(Stat) :]
    binned_white = bin_pixels(pixels, white, binned)
    left, right = find_edges(binned)
    mirror_margins(binned, left, right)
    cell_statistics(binned, np.float32(binned_white), stats, lowest)

    first, last = _mark_strip(left, right, usable)
    blind = tuple(blind_areas(stats[Stat.SHADE], first, last))
    for box, _ in blind:
        usable[box.slices] = 0
    light = smooth_trend(*halved(stats[Stat.SHADE], usable), LIGHT_REACHES, LIGHT_OUTLIER)
    enlarge(light, LIGHT_TILE_CELLS, 0, 0, spare)
    level_cells(stats, lowest, spare)

    samples = _sampled(stats, usable)
    rank = int(samples.shape[1] * SOUND_QUANTILE)
    sound = np.maximum(np.partition(samples, rank, axis=1)[:, rank], np.float32(MIN_SPREAD))
    _roughness(stats, sound, spare)
    trend = smooth_trend(*halved(*halved(spare, usable)), GAIN_REACHES, GAIN_OUTLIER)
    # The usual value lies below the mean, by about this much.
    gain = np.minimum(np.exp(np.maximum(trend - np.float32(0.1), np.float32(0))), np.float32(MAX_GAIN))
    enlarge(gain, GAIN_TILE_CELLS, 0, 0, spare)
    cell_evidence(stats, sound, usable, spare)
    return Screened(binned, binned_white, left, right, blind, usable, light, stats, lowest, sound, gain, spare)


def _memory(rows: int, columns: int) -> tuple[Binned, Map]:
    """Maps in this thread's own memory, since fresh pages cost as much as the pass that fills them."""
    if getattr(_scratch, "shape", None) != (rows, columns):
        _scratch.shape = rows, columns
        _scratch.binned = np.empty((rows * CELL_PLACES, columns * CELL_PLACES), np.uint16)
        _scratch.maps = np.empty((len(Stat) + 3, rows, columns), np.float32)
    return _scratch.binned, _scratch.maps


@kernel
def _mark_strip(left: NDArray[np.int32], right: NDArray[np.int32], usable: Map) -> tuple[int, int]:
    """Mark the cells that hold strip, and return the columns of cells between which all rows do."""
    first, last = 0, usable.shape[1]
    for y in range(usable.shape[0]):
        start, stop, row = left[y] // CELL_PLACES, (right[y] + CELL_PLACES - 1) // CELL_PLACES, usable[y]
        for x in range(row.size):
            row[x] = start <= x < stop
        first, last = max(first, start), min(last, stop)
    return first, last


@kernel
def _sampled(stats: Map, usable: Map) -> Map:
    """The statistics of usable cells spread over the stretch; one cell of zeros when there are none."""
    cells = usable.size
    step = cells // SAMPLED_CELLS | 1
    step += 2 * (step > 1 and usable.shape[1] % step == 0)
    samples = np.zeros((stats.shape[0], cells // step + 1), np.float32)
    count = 0
    for cell in range(0, cells, step):
        y, x = divmod(cell, usable.shape[1])
        if usable[y, x]:
            for stat in range(stats.shape[0]):
                samples[stat, count] = abs(stats[stat, y, x])
            count += 1
    return samples[:, : max(count, 1)]


@kernel
def _roughness(stats: Map, sound: Map, out: Map) -> None:
    per_usual = np.float32(1) / (sound[2] + sound[3])
    for y in range(out.shape[0]):
        across, along, row = stats[2, y], stats[3, y], out[y]
        for x in range(row.size):
            row[x] = fast_log(max((across[x] + along[x]) * per_usual, np.float32(0.5)))
