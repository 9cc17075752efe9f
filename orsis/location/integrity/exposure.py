"""Lines that came and show no surface, as far as they tell it themselves. They are uninspected, never sound."""

from collections.abc import Iterator

import cv2
import numpy as np
from numpy.typing import NDArray

from orsis.imaging.binning import Binned
from orsis.kernels import kernel, plain_int
from orsis.location.integrity.cells import CELL_BINS, ROUGHNESS_PER_SIGMA, Cells, Floats, quantile
from orsis.model.defect import Reason
from orsis.model.geometry import Box

BLACK_GREYS = 6.4  # so few levels hold little but sensor noise
SATURATED_GREYS = 252.5
MAX_BLACK_LEVEL_GREYS = 75.0  # no camera is set to read more than this in the dark
# Light is counted from the backdrop's level up, as a fraction of that on the well-lit strip.
UNLIT_FRACTION = 0.1
DIM_ROWS_FRACTION = 0.2
DIM_COLUMNS_FRACTION = 0.25
DEAD_SEGMENT_FRACTION = 0.45
DIM_GREYS = 45.0  # with more light than this the surface is seen, however bright it is elsewhere
LONG_ROWS = 64  # of cells
MIN_ROWS = 3  # of cells; fewer make a line across the strip
MIN_DIM_COLUMNS = 8  # of cells
MIN_GLARE_CELLS = 16  # each way: a smaller glare is ordinary, and is inspected
MIN_FROZEN_ROWS = 32  # of cells, where only some columns stand still
MIN_STRIPE_ROWS = 64  # of cells, for a narrow glare
NOISELESS_FRACTION = 0.9
STANDSTILL_RATIO = 3.5  # of the roughness across to the change along
MIN_ODD_ROWS = 12  # of cells, for either of these
_PROBE_ROWS = 4  # of cells, for each that is tested

Marks = NDArray[np.uint8]


def blind_areas(
    binned: Binned, cells: Cells, blocks: Floats, profile: Floats, strip: Box, backdrop: float, grey: float
) -> Iterator[tuple[Box, Reason]]:
    """Boxes of cells, with their reasons. `strip` holds the cells of surface. `backdrop` is NaN if it is not seen."""
    rows, columns = cells.mean.shape
    floor = backdrop if backdrop >= 0 else 0.0
    dark_rows, odd_rows, dim_columns, counts = _survey(
        binned, cells.mean, cells.roughness, blocks, profile, strip.x, strip.right, floor, grey
    )
    dark, dim, saturated, still, artificial, lightest, uneven = counts.tolist()
    if dark == rows or (not backdrop >= 0 and lightest < MAX_BLACK_LEVEL_GREYS * grey and _is_only_noise(cells, grey)):
        yield Box(0, 0, columns, rows), Reason.BLACK
        return
    head, tail = _sheet_ends(blocks, CELL_BINS * strip.width / len(blocks), floor, grey) if uneven else (0, 0)
    for top, bottom in ((0, head), (rows - tail, rows)) if head or tail else ():
        dark_rows[top:bottom] = 0
        if top < bottom:
            yield Box(0, top, columns, bottom - top), Reason.SHEET_END
    if dark:
        for box in solid_boxes(dark_rows[:, None] > 0, 1, MIN_ROWS):
            unlit = 2 * np.count_nonzero(dark_rows[box.y : box.bottom] > 1) >= box.height
            yield Box(0, box.y, columns, box.height), Reason.BLACK if unlit else Reason.DIM
    if dim >= MIN_DIM_COLUMNS:
        for box in solid_boxes(dim_columns[None] > 0, MIN_DIM_COLUMNS, 1):
            yield Box(box.x, 0, box.width, rows), Reason.DIM
    mean = cells.mean[strip.slices]
    if saturated >= min(MIN_ROWS, rows) * min(strip.width, MIN_GLARE_CELLS):
        glare = mean >= SATURATED_GREYS * grey
        shapes = [(MIN_GLARE_CELLS, MIN_GLARE_CELLS)]
        shapes += [(strip.width, MIN_ROWS)] * (strip.width >= 2 * MIN_GLARE_CELLS)
        shapes += [(2, MIN_STRIPE_ROWS)] * (rows >= MIN_STRIPE_ROWS)
        yield from _areas(glare, shapes, strip, Reason.SATURATED)
    if still >= 2 * min(rows, strip.width, MIN_FROZEN_ROWS):
        frozen = (cells.roughness[strip.slices] == 0) & (mean < SATURATED_GREYS * grey) & (mean > BLACK_GREYS * grey)
        shapes = [(strip.width * 3 // 4 + 1, 2), (MIN_GLARE_CELLS, 8), (2, MIN_FROZEN_ROWS)]
        yield from _areas(frozen, shapes, strip, Reason.FROZEN)
    if artificial and still:
        odd_rows[(cells.roughness[strip.slices] == 0).mean(axis=1) > 0.9] = 0
    for mark, reason in ((1, Reason.TEST_PATTERN), (2, Reason.FROZEN)) if artificial else ():
        for box in solid_boxes(odd_rows[:, None] == mark, 1, MIN_ODD_ROWS):
            yield Box(0, box.y - _PROBE_ROWS, columns, box.height + 3 * _PROBE_ROWS), reason


def solid_boxes(marked: NDArray[np.bool_], width: int, height: int) -> list[Box]:
    """The boxes round the marked areas that hold a rectangle of this size, or of the map's if that is smaller."""
    width, height = min(width, marked.shape[1]), min(height, marked.shape[0])
    if np.count_nonzero(marked) < width * height:
        return []
    rectangle = np.ones((height, width), np.uint8)
    corners = cv2.erode(
        marked.astype(np.uint8), rectangle, anchor=(0, 0), borderType=cv2.BORDER_CONSTANT, borderValue=(0,)
    )
    stats = cv2.connectedComponentsWithStats(corners)[2]
    return [Box(x, y, w + width - 1, h + height - 1) for x, y, w, h, _ in stats[1:].tolist()]


def _areas(
    marked: NDArray[np.bool_], shapes: list[tuple[int, int]], strip: Box, reason: Reason
) -> Iterator[tuple[Box, Reason]]:
    for width, height in shapes:
        for box in solid_boxes(marked, width, height):
            marked[box.slices] = False
            yield box.shifted(strip.x, 0), reason


def _is_only_noise(cells: Cells, grey: float) -> bool:
    """Whether a dark picture is what a sensor gives unlit: even across, with nothing but white noise along it."""
    mean = cells.mean.astype(np.float32)
    if len(mean) < 3:
        return False
    across = mean.mean(axis=0)
    noise = float(cells.roughness.mean()) / ROUGHNESS_PER_SIGMA / 8  # of a cell's mean
    change = float((mean[2:] - mean[:-2]).std()) / 2**0.5
    return bool(np.ptp(across) < 4 * grey + 0.1 * across.mean()) and change < max(1.15 * noise, 0.2 * grey)


@kernel
def _survey(
    binned: Binned, mean: Binned, roughness: Binned, blocks: Floats, profile: Floats, first: int, last: int,
    floor: float, grey: float,
) -> tuple[Marks, Marks, Marks, NDArray[np.int64]]:  # fmt: skip
    """The dim (1) and unlit (2) rows, the artificial rows, the dim columns, and whether to look closer."""
    rows, columns = mean.shape
    dark_rows, dim_columns, counts = np.zeros(rows, np.uint8), np.zeros(columns, np.uint8), np.zeros(7, np.int64)
    highs, across, best = np.empty(rows, np.float32), np.empty(max(len(blocks), columns), np.float32), 0.0
    for row in range(rows):
        for block in range(len(blocks)):
            across[block] = blocks[block, CELL_BINS * row + 2]
        highs[row] = quantile(across, plain_int(len(blocks)), 0.9)
    for row in range(max(rows - MIN_ROWS, 1)):
        best = max(best, min(highs[row], highs[min(row + MIN_ROWS, rows - 1)]))
    for row in range(rows):
        light = (highs[row] - floor) / max(best - floor, 1.0)
        dark_rows[row] = 2 if highs[row] < BLACK_GREYS * grey or light < UNLIT_FRACTION else light < DIM_ROWS_FRACTION
        counts[0] += dark_rows[row] > 0
    counts[1] = _mark_dim_columns(profile, first, last, floor, best - floor, rows >= LONG_ROWS, grey, dim_columns)
    glaring, black = np.uint16(SATURATED_GREYS * grey), np.uint16(BLACK_GREYS * grey)
    for row in range(rows):
        means, roughs, saturated, still = mean[row, first:last], roughness[row, first:last], np.uint16(0), np.uint16(0)
        for x in range(means.size):
            saturated = np.uint16(saturated + (means[x] >= glaring))
            still = np.uint16(still + ((roughs[x] == 0) & (means[x] > black) & (means[x] < glaring)))
        counts[2] += saturated
        counts[3] += still
    odd_rows = np.zeros(rows, np.uint8)
    counts[4] = _mark_artificial(binned, first, last, plain_int(black), plain_int(glaring), odd_rows)
    counts[5] = best
    counts[6] = min(blocks[0, 0], blocks[0, -1], blocks[-1, 0], blocks[-1, -1]) - floor < DIM_ROWS_FRACTION * best
    return dark_rows, odd_rows, dim_columns, counts


@kernel
def _sheet_ends(blocks: Floats, block_bins: float, floor: float, grey: float) -> tuple[int, int]:
    """The rows of cells at the top and the bottom that reach beyond the end of a sheet.

    A lamp goes out in one line, or fades. The end of a sheet is abrupt and straight, but never quite square.
    """
    rows = blocks.shape[1]
    ends = np.zeros(2, np.int64)
    for end in range(2):
        start, step = end * (rows - 1), 1 - 2 * end
        least, most, before, dark_blocks = rows, 0, -1, 0
        for block in range(len(blocks)):
            line, depth = blocks[block], 0
            limit = 2.5 * line[start] + BLACK_GREYS * grey  # above the backdrop, if that is what the end shows
            while depth < rows - 8 and line[start + step * depth] <= limit:
                depth += 1
            lit = min(line[start + step * min(depth + 3, rows - 1)], line[start + step * min(depth + 7, rows - 1)])
            depth = depth if line[start] - floor < DIM_ROWS_FRACTION * (lit - floor) else 0
            if before >= 0 and abs(depth - before) > 0.1 * block_bins + 1:
                most = 0
                break
            least, most, before, dark_blocks = min(least, depth), max(most, depth), depth, dark_blocks + (depth > 0)
        if dark_blocks >= len(blocks) // 4 and least < most:
            ends[end] = most // CELL_BINS + 1
    return ends[0], ends[1]


@kernel
def _mark_dim_columns(
    profile: Floats, first: int, last: int, floor: float, best: float, long: bool, grey: float, dim: NDArray[np.uint8]
) -> int:
    """Mark and count the columns that are dim all along. In a short picture a stain can be that, so it needs more."""
    count, start = 0, first
    faint = DIM_COLUMNS_FRACTION * best if long else UNLIT_FRACTION * best
    for column in range(first, last + 1):
        light = profile[CELL_BINS * column + 2] - floor if column < last else np.inf
        if light < faint:
            dim[column], count = 1, count + 1
        if light < max(faint, min(DEAD_SEGMENT_FRACTION * best, DIM_GREYS * grey)):
            continue
        # A segment of the lamp that is weak has an abrupt end, which the fall of light towards the sides has not.
        abrupt = False
        for end, step in ((start, -1), (column - 1, 1)):
            if long and column - start >= 2 * MIN_DIM_COLUMNS and first <= end + 3 * step < last:
                inside, outside = profile[CELL_BINS * (end - 3 * step)], profile[CELL_BINS * (end + 3 * step)]
                abrupt |= outside - floor > 2 * (inside - floor)
        for x in range(start, column if abrupt else start):
            dim[x], count = 1, count + 1
        start = column + 1
    return count


@kernel
def _mark_artificial(binned: Binned, first: int, last: int, black: int, glaring: int, marks: Marks) -> int:
    """Mark and count the rows that have no noise, as a test pattern (1), or that show one line over and over (2).

    The samples straddle the blocks of a JPEG file, inside which noise may have been smoothed away.
    """
    count, rows = 0, binned.shape[0]
    for row in range(0, len(marks) - 1, _PROBE_ROWS):
        y = CELL_BINS * row + CELL_BINS - 1
        upper, lower, other = binned[y], binned[y + 1], binned[y + 13 if y + 13 < rows else max(y - 13, 0)]
        samples, smooth, along, across = 0, 0, 0.0, 0.0
        for x in range(CELL_BINS * first + 3, CELL_BINS * last - 1, CELL_BINS * ((last - first) // 64 + 1)):
            a, b, c, d = float(upper[x]), float(upper[x + 1]), float(lower[x]), float(lower[x + 1])
            if black < a < glaring:
                samples, smooth = samples + 1, smooth + (a - b == c - d)
                along, across = along + abs(a - other[x]), across + abs(a - b)
        if samples >= 24 and (smooth >= NOISELESS_FRACTION * samples or across > STANDSTILL_RATIO * along):
            for each in range(row, min(row + _PROBE_ROWS, len(marks))):
                marks[each], count = 1 if smooth >= NOISELESS_FRACTION * samples else 2, count + 1
    return count
