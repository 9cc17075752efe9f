"""Holes and edge breaks: where the camera sees past the strip.

What shows through a hole is even, and the light rises at once at its rim. So each dark place is filled up to a little
above its own level, which keeps a hole apart from any stain or scratch that it touches, and then its rim is measured.
"""

from typing import NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from orsis.imaging.binning import Binned
from orsis.kernels import kernel, plain_int
from orsis.location.integrity.cells import BIN_PX, CELL_BINS, Cells, Columns, Floats, quantile
from orsis.model.geometry import Box

# The level inside over that of the surface round it. The figures part the holes of CR7-DET and GC10-DET from the
# stains, specks and tread plate of Severstal's frames: `benchmarks/integrity.py` shows both sides.
BLACK_RATIO = 0.125  # no steel is this dark, whatever its shape
DARK_RATIO = 0.36  # a small hole may be this light, if it is round and very even
GREY_RATIO = 0.6  # and a large one, or one that shows the backdrop, this light
BLACK_GREYS = 12.0  # on dim strip, a place with no more than a camera's black level needs only `DARK_RATIO`
# How far the level inside lies from the backdrop's, over the contrast between surface and backdrop.
BACKDROP_MATCH = 0.06
BACKDROP_MISMATCH = 0.3  # oil, however round and even
MIN_BINS = 2
MIN_INNER_BINS = 6
MIN_DARK_BINS = 32
MIN_GREY_BINS = 100
MIN_CONTRAST_GREYS = 6.0
EVEN, VERY_EVEN = 0.09, 0.035  # the standard deviation inside, over the contrast
NOISE_GREYS = 1.6  # the standard deviation of a bin that shows only a sensor's noise
CLEAN_RIM = 0.85  # the darker quarter of the rim, over the surface
MIN_SHARPNESS = 0.5  # of the rise over ten pixels comes within four, round three quarters of the rim
MIN_ROUNDNESS = 0.42  # 16 area / perimeter², counted in bins: 1 for a square, 0.79 for a disc

_RIM_SAMPLES = 256
_PROBE_BINS = 16
_MAX_FILLS = 0xFFFF
_FIELDS = 13


class Opening(NamedTuple):
    """A place without metal. Its boxes and lengths count bins."""

    box: Box
    area: int
    level: float
    rim: float  # the darker part of the surface round it
    plain: bool  # it is black, or shows the backdrop; the others are told by their round shape
    contacts: tuple[int, int, int, int]  # the length along which it meets the left, right, upper and lower bounds
    depth: int  # how far it reaches from the nearer of the left and right bounds
    filled: NDArray[np.uint8]  # of its box

    def mask(self, levels: NDArray[np.generic], per_bin: float) -> tuple[Box, NDArray[np.uint8]]:
        """Its box and mask in the pixels `levels`, one unit of which makes `per_bin` in a bin."""
        box = Box(*(BIN_PX * side for side in self.box.grown(1)))
        near = cv2.dilate(np.pad(self.filled, 1), None).repeat(BIN_PX, 0).repeat(BIN_PX, 1)  # type: ignore[call-overload]
        kept = box.intersection(Box(0, 0, levels.shape[1], levels.shape[0]))
        dark = np.less(levels[kept.slices], (self.level + self.rim) / 2 / per_bin)
        mask = near[kept.shifted(-box.x, -box.y).slices] & dark
        tight = Box(*cv2.boundingRect(mask))
        return tight.shifted(kept.x, kept.y), mask[tight.slices]


def find_openings(
    binned: Binned, cells: Cells, left: Columns, right: Columns, backdrop: float, grey: float
) -> list[Opening]:
    """The openings between the bins `left` and `right`. `backdrop` is NaN where no edge is in view."""
    records, filled = _find_openings(binned, cells.mean, cells.darkest, cells.brightest, left, right, backdrop, grey)
    openings: list[Opening] = []
    for record in sorted(records.tolist(), key=lambda record: -record[4]):
        x0, y0, x1, y1, area, plain, depth, *contacts = map(int, record[:11])
        box = Box.between(x0, y0, x1, y1)
        # A hole with a shadow in it is filled twice.
        if not any(box.intersection(other.box) == box for other in openings[:8]):
            level, rim = record[11:]
            sides = contacts[0], contacts[1], contacts[2], contacts[3]
            openings.append(Opening(box, area, level, rim, bool(plain), sides, depth, filled[box.slices]))
    return openings


@kernel
def _find_openings(
    binned: Binned, mean: Binned, darkest: Binned, brightest: Binned, left: Columns, right: Columns, backdrop: float,
    grey: float,
) -> tuple[Floats, NDArray[np.uint8]]:  # fmt: skip
    """A record of each opening, and a map of the bins of all."""
    seeds = _seeds(binned, mean, darkest, brightest, left, right, backdrop, grey)
    rows, columns = binned.shape if len(seeds) else (0, 0)
    stamps, filled = np.zeros((rows, columns), np.uint16), np.zeros((0, 0), np.uint8)
    spans, rims = np.empty((rows * (columns // 2 + 1), 3), np.int32), np.empty((2, _RIM_SAMPLES), np.float32)
    records, count = np.empty((len(seeds), _FIELDS), np.float32), 0
    for index in range(min(len(seeds), _MAX_FILLS)):
        y, x, limit = int(seeds[index, 0]), int(seeds[index, 1]), seeds[index, 2]
        earlier = int(stamps[y, x]) - 1
        if earlier >= 0 and 0.75 * limit < seeds[earlier, 2] < 1.33 * limit:
            continue
        size = _fill(binned, left, right, y, x, int(limit), stamps, index + 1, spans)
        if _measure(binned, left, right, spans[:size], int(limit), backdrop, grey, rims, records[count]):
            filled = filled if count else np.zeros((rows, columns), np.uint8)
            count += 1
            for span in range(size):
                for u in range(spans[span, 1], spans[span, 2]):
                    filled[spans[span, 0], u] = 1
    return records[:count], filled


@kernel
def _seeds(
    binned: Binned, mean: Binned, darkest: Binned, brightest: Binned, left: Columns, right: Columns, backdrop: float,
    grey: float,
) -> Floats:  # fmt: skip
    """The row, the column and the level to fill up to, for the cells that may hold a part of a hole."""
    rows, columns = mean.shape
    seeds, count = np.empty((rows * columns, 3), np.float32), 0
    tall, around = np.zeros(columns + 4, np.uint16), np.empty(columns, np.uint16)
    suspect = np.zeros((columns + 7) // 8 * 8, np.uint8)
    eights = suspect.view(np.uint64)
    # What lies under `share` of the light around plus `offset` may be the backdrop.
    known = backdrop >= 0
    share, offset = np.float32(0.1 * known), np.float32(0.9 * backdrop if known else 0)
    for row in range(rows):
        a, b, c = mean[max(row - 2, 0)], mean[max(row - 1, 0)], mean[row]
        d, e = mean[min(row + 1, rows - 1)], mean[min(row + 2, rows - 1)]
        lows, highs = darkest[row], brightest[row]
        for x in range(columns):
            tall[x + 2] = max(max(max(a[x], b[x]), max(d[x], e[x])), c[x])
        for x in range(columns):
            around[x] = max(max(max(tall[x], tall[x + 1]), max(tall[x + 3], tall[x + 4])), tall[x + 2])
        for x in range(columns):
            low, high, light = np.float32(lows[x]), np.float32(highs[x]), np.float32(around[x])
            even = (high < np.float32(GREY_RATIO + 0.05) * light) & (np.float32(5) * (high - low) < light - high)
            through = (low < share * light + offset) & (low < np.float32(GREY_RATIO + 0.05) * light)
            suspect[x] = np.uint8(even) | np.uint8(2 * (through | (low < np.float32(DARK_RATIO) * light)))
        for eight in range(eights.size):
            for column in range(8 * eight, 8 * eight + 8 * (eights[eight] != 0)):
                first, last = max(CELL_BINS * column, left[row]), min(CELL_BINS * column + CELL_BINS, right[row])
                if not suspect[column] or first >= last:
                    continue
                y, x = CELL_BINS * row, first
                for v in range(CELL_BINS * row, CELL_BINS * row + CELL_BINS):
                    for u in range(first, last):
                        if binned[v, u] < binned[y, x]:
                            y, x = v, u
                level, near = float(c[column] if suspect[column] & 1 else binned[y, x]), float(around[column])
                limit = level + max(0.2 * (min(near, 4 * level + 24 * grey) - level), 2 * grey)
                plain = level < max(BLACK_RATIO * near, BLACK_GREYS * grey) or level < share * near + offset
                if level < (GREY_RATIO + 0.05) * near and (plain or _may_be_round(binned, y, x, level, limit)):
                    seeds[count, 0], seeds[count, 1], seeds[count, 2] = y, x, limit
                    count += 1
    return seeds[:count]


@kernel
def _may_be_round(binned: Binned, y: int, x: int, level: float, limit: float) -> bool:
    """A quick look along two chords, which spares the filling of thin shadows and soft stains."""
    rows, columns = binned.shape
    sharp = blunt = 0
    for dy in range(2):
        dx, before, after = 1 - dy, 0, 0
        for sign in (-1, 1):
            reach, v, u = 0, y + sign * dy, x + sign * dx
            while reach < _PROBE_BINS and 0 <= v < rows and 0 <= u < columns and binned[v, u] <= limit:
                reach, v, u = reach + 1, v + sign * dy, u + sign * dx
            v, u = v + sign * dy, u + sign * dx
            if reach < _PROBE_BINS and 0 <= v < rows and 0 <= u < columns:
                steep = (GREY_RATIO + 0.1) * binned[v, u] > level
                sharp, blunt = sharp + steep, blunt + (not steep)
            before, after = after, reach
        if before + after < 1 + dy:
            return False
        y, x = y + dy * (after - before) // 2, x + dx * (after - before) // 2
    return sharp > blunt


@kernel
def _fill(
    binned: Binned, left: Columns, right: Columns, y: int, x: int, limit: int, stamps: Binned, stamp: int,
    spans: NDArray[np.int32],
) -> int:  # fmt: skip
    """Stamp the bins up to `limit` that are joined to this one, and list them as spans: row, first, one past last."""
    count = done = 0
    above, below, first, last = y, y, x, x + 1
    while True:
        for v in range(above, below + 1, 2):
            if not 0 <= v < binned.shape[0]:
                continue
            row, marks, low, high = binned[v], stamps[v], left[v // CELL_BINS], right[v // CELL_BINS]
            u, stop = max(first, low), min(last, high)
            while u < stop:
                if row[u] <= limit and marks[u] != stamp:
                    start = u
                    while start > low and row[start - 1] <= limit:
                        start -= 1
                    while u < high and row[u] <= limit:
                        u += 1
                    for i in range(start, u):
                        marks[i] = stamp
                    spans[count, 0], spans[count, 1], spans[count, 2] = v, start, u
                    count += 1
                u += 1
        if done == count:
            return count
        above, below, first, last = spans[done, 0] - 1, spans[done, 0] + 1, spans[done, 1] - 1, spans[done, 2] + 1
        done += 1


@kernel
def _measure(
    binned: Binned, left: Columns, right: Columns, spans: NDArray[np.int32], limit: int, backdrop: float, grey: float,
    rims: Floats, record: Floats,
) -> bool:  # fmt: skip
    """Whether the filled spans are an opening. If so, `record` describes it."""
    rows, columns = binned.shape
    x0, y0, x1, y1 = columns, rows, 0, 0
    area = perimeter = inner = samples = depth = 0
    to_left = to_right = to_top = to_bottom = 0
    total = inner_total = inner_squares = 0.0
    stride = 1
    for span in range(len(spans)):
        y, first, last = spans[span, 0], spans[span, 1], spans[span, 2]
        low, high = left[y // CELL_BINS], right[y // CELL_BINS]
        x0, y0, x1, y1 = min(x0, first), min(y0, y), max(x1, last), max(y1, y + 1)
        area, depth = area + last - first, max(depth, min(last - low, high - first))
        to_left, to_right = to_left + (first == low), to_right + (last == high)
        to_top, to_bottom = to_top + (last - first) * (y == 0), to_bottom + (last - first) * (y == rows - 1)
        row, upper, lower = binned[y], binned[max(y - 1, 0)], binned[min(y + 1, rows - 1)]
        for x in range(first, last):
            total += row[x]
            sides = (upper[x] > limit) | (lower[x] > limit) << 1 | (low < x == first) << 2 | (high > x + 1 == last) << 3
            if not sides:
                inner, inner_total, inner_squares = inner + 1, inner_total + row[x], inner_squares + float(row[x]) ** 2
                continue
            for side in range(4):
                if not sides >> side & 1:
                    continue
                perimeter += 1
                if perimeter & (stride - 1):
                    continue
                if samples == _RIM_SAMPLES:  # every other one is kept
                    samples, stride = samples // 2, 2 * stride
                    for i in range(samples):
                        rims[0, i], rims[1, i] = rims[0, 2 * i], rims[1, 2 * i]
                dy, dx = (side == 1) - (side == 0), (side == 3) - (side == 2)
                for ring, reach in enumerate((2, 5)):
                    v, u = min(max(y + reach * dy, 0), rows - 1), min(max(x + reach * dx, 0), columns - 1)
                    rims[ring, samples] = binned[v, u]
                samples += 1
    if area < MIN_BINS or not samples:
        return False
    level = inner_total / inner if inner else total / area
    near = quantile(rims[0], plain_int(samples), 0.5)
    if level > GREY_RATIO * near:
        return False
    rim, far = quantile(rims[0], plain_int(samples), 0.25), quantile(rims[1], plain_int(samples), 0.5)
    surface = min(near, far)  # a glint at the rim is no measure of the surface
    contrast, contacts = surface - level, to_left + to_right + to_top + to_bottom
    if level > GREY_RATIO * surface or contrast < MIN_CONTRAST_GREYS * grey:
        return False
    unevenness = np.sqrt(max(inner_squares / inner - level**2, 0.0)) / contrast if inner else 0.0
    # A hole in a narrow, dark stain has light surface soon beyond its rim, and is sharp all the same.
    sharp = rim - level >= MIN_SHARPNESS * (far - level) or (level < 0.2 * rim and rim - level > 2 * BLACK_GREYS * grey)
    is_round = 16 * area >= MIN_ROUNDNESS * (perimeter + contacts / 2) ** 2
    off_backdrop = (level - backdrop) / (surface - backdrop)
    black = level <= BLACK_RATIO * surface or (is_round and level <= min(BLACK_GREYS * grey, DARK_RATIO * surface))
    large, very_even = area >= MIN_GREY_BINS, unevenness <= min(VERY_EVEN, NOISE_GREYS * grey / contrast)
    # A speck is too small to show that it is even, so it must be black indeed, and lie on clean surface.
    speck = level <= BLACK_GREYS * grey and rim >= CLEAN_RIM * max(near, far) and unevenness <= VERY_EVEN
    plain = (black and (large or speck or (very_even and inner >= MIN_INNER_BINS))) or abs(off_backdrop) <= BACKDROP_MATCH
    grey_hole = large or (area >= MIN_DARK_BINS and very_even and not contacts and level <= DARK_RATIO * surface)
    for field, value in enumerate((x0, y0, x1, y1, area, int(plain), depth, to_left, to_right, to_top, to_bottom)):
        record[field] = value
    record[11], record[12] = level, rim
    return sharp and unevenness <= EVEN and (plain or (is_round and grey_hole and not off_backdrop > BACKDROP_MISMATCH))
