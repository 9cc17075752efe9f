"""Lines across the strip, such as welds and creases: a change of light that comes at once over the whole width."""

import numpy as np
from numpy.typing import NDArray

from orsis.imaging.binning import Binned
from orsis.kernels import kernel, plain_int
from orsis.location.integrity.cells import BIN_PX, CELL_BINS, Floats, quantile
from orsis.model.geometry import Box
from orsis.model.image import Pixels

BLOCKS = 16  # into which the strip's width is cut
MIN_BLOCKS = 12  # show the change; a notch or a stain may hide the rest
MIN_CHANGE = 0.05  # of the light within four lines, in each of those blocks
MIN_MEDIAN_CHANGE = 0.085  # the faintest weld of GC10-DET has 0.1
MIN_DEVIATIONS = 3.5  # of the block's usual change, so that a pattern or a rough surface makes no lines
MAX_SLANT_BINS = 2  # rows from one block to the next
MAX_THICKNESS_PX = 48  # changes that are closer belong to one line


@kernel
def block_levels(binned: Binned, first: int, last: int) -> tuple[Floats, Floats]:
    """The mean of each row of bins in each block between these columns, and the median block of each row of cells."""
    rows = binned.shape[0]
    levels = np.empty((BLOCKS, rows), np.float32)
    width = max((last - first) // BLOCKS, 1)
    for y in range(rows):
        for block in range(BLOCKS):
            start = min(first + block * (last - first) // BLOCKS, last - width)
            part, total = binned[y, start : start + width], np.uint32(0)
            for x in range(part.size):
                total = np.uint32(total + part[x])
            levels[block, y] = np.float32(total) / np.float32(width)
    medians, across = np.empty(rows // CELL_BINS, np.float32), np.empty(BLOCKS, np.float32)
    for row in range(medians.size):
        for block in range(BLOCKS):
            y, line = CELL_BINS * row, levels[block]
            across[block] = 0.25 * (line[y] + line[y + 1] + line[y + 2] + line[y + 3])
        medians[row] = quantile(across, plain_int(BLOCKS), 0.5)
    return levels, medians


def find_cross_lines(pixels: Pixels, levels: Floats, first: int, last: int, grey: float) -> list[Box]:
    """The boxes of the lines in `pixels`, whose surface spans these columns and has these `block_levels`."""
    lines: list[Box] = []
    for top, bottom, first_block, last_block in _changes(levels, grey).tolist():
        left, right = (first + block * (last - first) // BLOCKS for block in (first_block, last_block))
        box = Box.between(left, BIN_PX * top, right, min(BIN_PX * bottom, len(pixels)))
        if lines and box.y - lines[-1].bottom <= MAX_THICKNESS_PX:
            box = box.union(lines.pop())
        lines.append(box)
    return [box for box in lines if not _is_change_of_exposure(pixels, box)]


def _is_change_of_exposure(pixels: Pixels, box: Box) -> bool:
    """A lens spreads a step on the strip over two lines or more. One that is whole in one line is the camera's."""
    rows = pixels[max(box.y - 2, 0) : box.bottom + 2, box.x : box.right].mean(axis=1)
    steps = np.sort(np.abs(np.diff(rows)))
    return bool(steps[-2] < 0.2 * steps[-1])


@kernel
def _changes(levels: Floats, grey: float) -> NDArray[np.int32]:
    """For each change that crosses the strip, its first row of bins and the one after its last, and so its blocks."""
    rows = levels.shape[1]
    changes, least = np.zeros((BLOCKS, rows), np.float32), np.empty(BLOCKS, np.float32)
    for block in range(BLOCKS):
        line, change, usual = levels[block], changes[block], np.float32(0)
        for y in range(1, rows - 1):
            change[y] = 2 * (line[y + 1] - line[y - 1]) / (line[y + 1] + line[y - 1] + np.float32(8 * grey))
            usual += min(abs(change[y]), np.float32(2 * MIN_CHANGE))
        least[block] = max(MIN_CHANGE, MIN_DEVIATIONS * 1.25 * usual / rows)
    found, count, sizes = np.empty((rows, 4), np.int32), 0, np.empty(BLOCKS, np.float32)
    for y in range(1, rows - 1):
        for origin in (BLOCKS // 2, BLOCKS // 4, 3 * BLOCKS // 4):
            if abs(changes[origin, y]) < least[origin]:
                continue
            sign, top, bottom, hits = np.sign(changes[origin, y]), y, y, 1
            left, right = origin, origin
            sizes[0] = abs(changes[origin, y])
            for step in (-1, 1):
                at = y
                for block in range(origin + step, BLOCKS if step > 0 else -1, step):
                    best = at
                    for v in range(max(at - MAX_SLANT_BINS, 0), min(at + MAX_SLANT_BINS + 1, rows)):
                        best = v if sign * changes[block, v] > sign * changes[block, best] else best
                    if sign * changes[block, best] >= least[block]:
                        sizes[hits] = sign * changes[block, best]
                        at, top, bottom, hits = best, min(top, best), max(bottom, best), hits + 1
                        left, right = min(left, block), max(right, block)
            if hits >= MIN_BLOCKS and quantile(sizes, plain_int(hits), 0.5) >= MIN_MEDIAN_CHANGE:
                found[count, 0], found[count, 1], found[count, 2], found[count, 3] = top, bottom + 1, left, right + 1
                count += 1
                break
    return found[:count]
