"""Lines across the strip, such as welds and creases: a change of light that comes at once over the whole width."""

from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from orsis.imaging.binning import Binned
from orsis.kernels import kernel, plain_int
from orsis.location.grid import BIN_PX
from orsis.location.integrity.cells import CELL_BINS, Floats, quantile
from orsis.model.geometry import Box
from orsis.model.image import Pixels

BLOCKS = 16  # into which the strip's width is cut
MIN_BLOCKS = 12  # show the change; a notch or a stain may hide the rest
MIN_CHANGE = 0.05  # of the light within four lines, in each of those blocks
MIN_MEDIAN_CHANGE = 0.085  # the faintest weld of GC10-DET has 0.1
MIN_DEVIATIONS = 3.5  # of the block's usual change, so that a rough surface makes no lines
MIN_UNBROKEN = 0.75  # of its length shows the change; a row of the nodes of tread plate has gaps
MAX_SLANT_BINS = 2  # rows from one block to the next
MAX_THICKNESS_PX = 48  # changes that are closer belong to one line
MAX_BROAD_PX = 128  # and so do two bare steps that are closer than this


@kernel
def block_levels(binned: Binned, first: int, last: int) -> tuple[Floats, Floats]:
    """The level of each row of bins in each block between these columns, and the light on each row of cells."""
    rows = binned.shape[0]
    levels = np.empty((BLOCKS, rows), np.float32)
    for block in range(BLOCKS):
        start, width = _block(first, last, block)
        for y in range(rows):
            part, total = binned[y, start : start + width], np.uint32(0)
            for x in range(part.size):
                total = np.uint32(total + part[x])
            levels[block, y] = np.float32(total) / np.float32(width)
    lights, across = np.empty(rows // CELL_BINS, np.float32), np.empty(BLOCKS, np.float32)
    for row in range(lights.size):
        for block in range(BLOCKS):
            y, line = CELL_BINS * row, levels[block]
            across[block] = 0.25 * (line[y] + line[y + 1] + line[y + 2] + line[y + 3])
        lights[row] = quantile(across, plain_int(BLOCKS), 0.75)
    return levels, lights


@kernel
def _block(first: int, last: int, block: int) -> tuple[int, int]:
    """The first column and the width of the sample that stands for a block. Whole vectors are summed much faster."""
    width = max((last - first) // BLOCKS, 1)
    width = min(width // 32 * 32, 64) if width >= 32 else width
    return min(first + block * (last - first) // BLOCKS, last - width), width


def find_cross_lines(pixels: Pixels, binned: Binned, levels: Floats, first: int, last: int, grey: float) -> list[Box]:
    """The boxes of the lines in `pixels`, whose surface has these `block_levels` between these columns of bins."""
    lines: list[Box] = []
    for top, bottom, first_block, last_block in _changes(binned, levels, first, last, grey).tolist():
        left, right = (first + block * (last - first) // BLOCKS for block in (first_block, last_block))
        box = Box.between(BIN_PX * left, BIN_PX * top, BIN_PX * right, BIN_PX * bottom)
        box = box.intersection(Box(0, 0, pixels.shape[1], len(pixels)))
        if box.area_px:
            joins = lines and box.y - lines[-1].bottom <= MAX_THICKNESS_PX
            lines.append(box.union(lines.pop()) if joins else box)
    steps = [box for box in lines if _is_change_of_exposure(pixels, box)]
    broad = [first.union(second) for first, second in pairwise(steps) if second.y - first.y <= MAX_BROAD_PX]
    return [box for box in lines if box not in steps] + broad


def _is_change_of_exposure(pixels: Pixels, box: Box) -> bool:
    """A lens spreads a step on the strip over two lines or more. One that is whole in one line is the camera's."""
    rows = pixels[max(box.y - 2, 0) : box.bottom + 2, box.x : box.right].mean(axis=1)
    steps = np.sort(np.abs(np.diff(rows)))
    return len(steps) < 2 or bool(steps[-2] < 0.2 * steps[-1])


@kernel
def _changes(binned: Binned, levels: Floats, first: int, last: int, grey: float) -> NDArray[np.int32]:
    """For each change that crosses the strip, its first row of bins and the one after its last, and so its blocks."""
    rows = levels.shape[1]
    changes, least = np.zeros((BLOCKS, rows), np.float32), np.empty(BLOCKS, np.float32)
    for block in range(BLOCKS):
        line, change, usual = levels[block], changes[block], np.float32(0)
        for y in range(1, rows - 1):
            change[y] = 2 * (line[y + 1] - line[y - 1]) / (line[y + 1] + line[y - 1] + np.float32(8 * grey))
            usual += min(abs(change[y]), np.float32(2 * MIN_CHANGE))
        least[block] = max(MIN_CHANGE, MIN_DEVIATIONS * 1.25 * usual / rows)
    found, count = np.empty((rows, 4), np.int32), 0
    path, sizes = np.empty(BLOCKS, np.int64), np.empty(BLOCKS, np.float32)
    for y in range(1, rows - 1):
        for origin in (BLOCKS // 2, BLOCKS // 4, 3 * BLOCKS // 4):
            if abs(changes[origin, y]) < least[origin] or _trace(changes, least, origin, y, path) < MIN_BLOCKS:
                continue
            top, bottom, left, right, hits, unbroken = y, y, origin, origin, 0, 0.0
            for block in range(BLOCKS):
                at = path[block]
                if at >= 0:
                    top, bottom, left, right = min(top, at), max(bottom, at), min(left, block), max(right, block)
                    start, width = _block(first, last, block)
                    unbroken += _unbroken(binned, at, start, width, levels[block, at + 1] - levels[block, at - 1])
                    sizes[hits] = abs(changes[block, at])
                    hits += 1
            if unbroken >= MIN_UNBROKEN * hits and quantile(sizes, plain_int(hits), 0.5) >= MIN_MEDIAN_CHANGE:
                found[count, 0], found[count, 1] = top, bottom + 1
                found[count, 2], found[count, 3] = left, right + 1
                count += 1
                break
    return found[:count]


@kernel
def _trace(changes: Floats, least: Floats, origin: int, y: int, path: NDArray[np.int64]) -> int:
    """Follow a change to both sides. `path` gets its row in each block or -1, and the result counts the blocks."""
    sign, hits = np.sign(changes[origin, y]), 1
    path[origin] = y
    for step in (-1, 1):
        at = y
        for block in range(origin + step, BLOCKS if step > 0 else -1, step):
            best = at
            for v in range(max(at - MAX_SLANT_BINS, 0), min(at + MAX_SLANT_BINS + 1, changes.shape[1])):
                best = v if sign * changes[block, v] > sign * changes[block, best] else best
            path[block] = -1
            if sign * changes[block, best] >= least[block]:
                path[block] = at = best
                hits += 1
    return hits


@kernel
def _unbroken(binned: Binned, y: int, start: int, width: int, change: float) -> float:
    """The fraction of the cells in these columns that show a third of this `change` across the row `y`."""
    cells, showing = max(width // CELL_BINS, 1), 0
    for cell in range(cells):
        step = 0.0
        for x in range(start + CELL_BINS * cell, start + min(CELL_BINS * cell + CELL_BINS, width)):
            step += float(binned[y + 1, x]) - float(binned[y - 1, x])
        showing += 3 * step / change > CELL_BINS
    return showing / cells
