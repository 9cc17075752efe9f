"""The cheap pass over every pixel: level the lighting, Wiener, Sobel, and statistics for each cell."""

import threading
from dataclasses import dataclass
from enum import IntEnum

import cv2
import numpy as np
from numpy.typing import NDArray

from orsis.imaging.filters import fleckless_row, local_variances, sobel_row, wiener_row
from orsis.imaging.levels import Map, binned_levels
from orsis.imaging.lighting import smooth_trend
from orsis.location.grid import CELL_PLACES, CELL_PX, PLACE_PX, scaled
from orsis.location.strip import Strip, find_strip
from orsis.model.kernels import kernel
from orsis.model.picture import Pixels

LIGHT_REACHES = np.array([16, 8, 4, 3, 2, 2], np.float32)  # tiles of 16 pixels: lighting is no finer than the last
LIGHT_OUTLIER = 0.16  # log ratio: a tile this far from the lighting has no say in it
GAIN_REACHES = np.array([8, 4, 4], np.float32)  # tiles of 32 pixels
GAIN_OUTLIER = 0.5
MOST_GAIN = 2.0  # surface may be this much rougher than the rest, if it comes on gradually, and still be sound
NOISE_MARGIN = 1.5  # the Wiener filter takes up to this many times the usual local variance for noise
SOUND_QUANTILE = 0.4  # below the median, as defects may cover half of a small image
LEAST_SPREAD = 5e-4  # log ratio: finer than any sensor, and it keeps a flat image's ratios finite
SAMPLED_CELLS = 1500  # enough for a quantile within 3%
LINE_MEMORY = 0.8  # of a column's running mean, from one row of cells to the next: about 70 lines


class Stat(IntEnum):
    """What the screen keeps of each cell."""

    PEAK = 0  # the largest departure of the filtered image from the lighting
    SHADE = 1  # the mean departure, unsigned
    EDGE = 2  # the mean Sobel gradient
    LINE = 3  # the strongest ridge along the strip
    GRAIN = 4  # the mean of what the Wiener filter removed


@dataclass(frozen=True, eq=False)
class Screened:
    """A stretch of strip after the screen. Its maps are reused by the next screen on the same thread."""

    height_px: int
    width_px: int
    strip: Strip
    light: Map  # the lighting's level, one a tile
    levelled: Map  # the log ratio to the lighting, one a place; 0 where nothing can be inspected
    filtered: Map  # after the Wiener filter
    edges: Map  # after the Sobel filter
    stats: Map  # [Stat, cell row, cell column]
    sound: Map  # each Stat's usual value here
    gain: Map  # one a cell, from 1: how much rougher than usual the sound surface is there


_scratch = threading.local()


def screen(pixels: Pixels, white: int) -> Screened:
    """Screen `pixels`, of any size, in which `white` is full scale."""
    height, width = pixels.shape
    rows, columns = max(-(-height // CELL_PX), 1), max(-(-width // CELL_PX), 1)
    if (rows * CELL_PX, columns * CELL_PX) != pixels.shape:
        pixels = cv2.copyMakeBorder(pixels, 0, rows * CELL_PX - height, 0, columns * CELL_PX - width, cv2.BORDER_REFLECT)
    levelled, filtered, edges = _maps(rows * CELL_PLACES, columns * CELL_PLACES)
    cells = np.empty((rows, columns), np.float32)
    binned_levels(pixels, white, levelled, cells)
    strip = find_strip(levelled, cells)

    usable = strip.usable.astype(np.float32)
    light = _trend(cells, usable, 2, LIGHT_REACHES, LIGHT_OUTLIER)
    _level(levelled, cv2.resize(light, (levelled.shape[1], light.shape[0])), strip.left, strip.right)
    for box, _ in strip.blind:
        levelled[scaled(box, CELL_PLACES).slices] = 0

    stride = int((rows * columns / SAMPLED_CELLS) ** 0.5) + 1
    sampled = strip.usable[::stride, ::stride].view(np.bool_)
    noise = NOISE_MARGIN * _usual(local_variances(levelled, stride * CELL_PLACES)[sampled][None])[0]
    stats = np.empty((len(Stat), rows, columns), np.float32)
    _filter(levelled, np.float32(noise), filtered, edges, stats)
    sound = np.maximum(_usual(stats[:, ::stride, ::stride][:, sampled]), np.float32(LEAST_SPREAD))

    roughness = np.log(np.maximum(stats[Stat.EDGE] / sound[Stat.EDGE], np.float32(0.5)))
    gain = np.exp(_trend(roughness, usable, 4, GAIN_REACHES, GAIN_OUTLIER) - np.float32(0.1))
    gain = cv2.resize(np.minimum(np.maximum(gain, np.float32(1)), np.float32(MOST_GAIN)), (columns, rows))
    return Screened(height, width, strip, light, levelled, filtered, edges, stats, sound, gain)


def at_pixels(places: Map, screened: Screened) -> Map:
    """A map of places, enlarged to the pixels that were screened."""
    return cv2.resize(places, None, fx=PLACE_PX, fy=PLACE_PX)[: screened.height_px, : screened.width_px]


def _maps(rows: int, columns: int) -> Map:
    """Three maps in this thread's memory, since fresh pages cost as much as the filters that fill them."""
    size = 3 * rows * columns
    if getattr(_scratch, "memory", np.empty(0)).size < size:
        _scratch.memory = np.empty(size, np.float32)
    return _scratch.memory[:size].reshape(3, rows, columns)


def _trend(cells: Map, usable: Map, tile_cells: int, reaches: Map, outlier: float) -> Map:
    means, trust = _tile_means(cells, usable, tile_cells)
    return smooth_trend(means, trust, reaches, outlier)


def _usual(samples: Map) -> Map:
    """The sound quantile of each row of samples."""
    if not samples.shape[1]:
        return np.zeros(len(samples), np.float32)
    rank = int(samples.shape[1] * SOUND_QUANTILE)
    return np.partition(samples, rank, axis=1)[:, rank]


@kernel
def _tile_means(cells: Map, usable: Map, tile_cells: int) -> tuple[Map, Map]:
    """The mean of the usable cells of each tile, and their number. The tiles divide the map evenly."""
    rows, columns = cells.shape
    shape = (max(rows // tile_cells, 1), max(columns // tile_cells, 1))
    means, counts = np.zeros(shape, np.float32), np.zeros(shape, np.float32)
    tile_of = np.empty(columns, np.uint32)
    for x in range(columns):
        tile_of[x] = (2 * x + 1) * shape[1] // (2 * columns)
    for y in range(rows):
        row = (2 * y + 1) * shape[0] // (2 * rows)
        sums, count, values, weights = means[row], counts[row], cells[y], usable[y]
        for x in range(columns):
            sums[tile_of[x]] += values[x] * weights[x]
            count[tile_of[x]] += weights[x]
    for y in range(shape[0]):
        for x in range(shape[1]):
            means[y, x] /= max(counts[y, x], np.float32(1))
    return means, counts


@kernel
def _level(levels: Map, light: Map, left: NDArray[np.int32], right: NDArray[np.int32]) -> None:
    """Subtract the lighting, whose rows are interpolated, and clear what lies beyond the edges."""
    rows, last = levels.shape[0], light.shape[0] - 1
    for y in range(rows):
        at = (y + 0.5) * light.shape[0] / rows - 0.5
        tile = max(min(int(at), last - 1), 0)
        upper, lower, share = light[tile], light[min(tile + 1, last)], np.float32(at - tile)
        row = levels[y]
        for x in range(row.size):
            row[x] -= upper[x] + share * (lower[x] - upper[x])
        for x in range(left[y // CELL_PLACES]):
            row[x] = 0
        for x in range(right[y // CELL_PLACES], row.size):
            row[x] = 0


@kernel
def _filter(levelled: Map, noise_variance: np.float32, filtered: Map, edges: Map, stats: Map) -> None:
    """Suppress flecks, then Wiener, Sobel and the statistics, each a row behind the one before."""
    rows, width = levelled.shape
    last = rows - 1
    clean = np.empty((3, width), np.float32)
    sums = np.zeros((5, width), np.float32)
    peak, shade, edge, grain, column_mean = sums[0], sums[1], sums[2], sums[3], sums[4]
    for lead in range(rows + 2):
        if lead < rows:
            above, below = abs(lead - 1), last - abs(last - lead - 1)
            fleckless_row(levelled[above], levelled[lead], levelled[below], clean[lead % 3])
        y = lead - 1
        if 0 <= y < rows:
            above, below = abs(y - 1), last - abs(last - y - 1)
            wiener_row(clean[above % 3], clean[y % 3], clean[below % 3], noise_variance, filtered[y])
        y = lead - 2
        if y < 0:
            continue
        sobel_row(filtered[max(y - 1, 0)], filtered[y], filtered[min(y + 1, last)], edges[y])
        smooth, gradient, raw = filtered[y], edges[y], clean[y % 3]
        for x in range(width):
            peak[x] = max(peak[x], abs(smooth[x]))
            shade[x] += raw[x]
        for x in range(width):
            edge[x] += gradient[x]
            grain[x] += abs(raw[x] - smooth[x])
        if y % CELL_PLACES == CELL_PLACES - 1:
            _close_cells(peak, shade, edge, grain, column_mean, stats, y // CELL_PLACES)


@kernel
def _close_cells(peak: Map, shade: Map, edge: Map, grain: Map, column_mean: Map, stats: Map, row: int) -> None:
    """Turn the column sums of one row of cells into its statistics, and clear them."""
    per_place = np.float32(1 / CELL_PLACES**2)
    for x in range(shade.size):
        column_mean[x] += np.float32(1 - LINE_MEMORY) * (shade[x] * np.float32(1 / CELL_PLACES) - column_mean[x])
    _cell_peaks(peak, stats[0, row])
    for index, sums in ((1, shade), (2, edge), (4, grain)):
        out = stats[index, row]
        for x in range(out.size):
            out[x] = abs(sums[4 * x] + sums[4 * x + 1] + sums[4 * x + 2] + sums[4 * x + 3]) * per_place
        for x in range(sums.size):
            sums[x] = 0
    for x in range(peak.size - 4):
        peak[x + 2] = abs(column_mean[x + 2] - np.float32(0.5) * (column_mean[x] + column_mean[x + 4]))
    _cell_peaks(peak, stats[3, row])


@kernel
def _cell_peaks(values: Map, out: Map) -> None:
    for x in range(out.size):
        out[x] = max(values[4 * x], values[4 * x + 1], values[4 * x + 2], values[4 * x + 3])
    for x in range(values.size):
        values[x] = 0
