"""Sliding means, extremes and pyramids for kernels, where a call to OpenCV for each small map costs more."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from orsis.imaging.levels import Map
from orsis.kernels import kernel, plain_int
from orsis.simd import LANES, load, store

# As int64 values, not literals, so that numba compiles one `slide` for all of them.
MEAN, FADING_MEAN, MAXIMUM, MINIMUM = (plain_int(kind) for kind in range(4))
"""Beyond the map's border `FADING_MEAN` takes zeros, and the others a mirror image."""


@kernel
def slide(source: Map, corner: tuple[int, int], reach: tuple[int, int], kind: int, out: Map) -> None:
    """Fill `out` for the part of `source` at this x, y, over boxes that reach this far across and along.

    `out` may be `source` itself.
    """
    rows, columns = source.shape
    height, width = out.shape
    left, stride = corner[0] - reach[0], width + 2 * reach[0]
    first, last = max(-left, 0), min(columns - left, stride)
    padded = np.empty((height + 2 * reach[1]) * stride, np.float32)
    for y in range(height + 2 * reach[1]):
        v = corner[1] - reach[1] + y
        line, row = source[mirrored(v, rows)], padded[y * stride :]
        inside, target = line[left + first :], row[first:]
        for x in range(last - first):
            target[x] = inside[x]
        for x in range(first):
            row[x] = 0 if kind == FADING_MEAN else line[mirrored(left + x, columns)]
        for x in range(last, stride):
            row[x] = 0 if kind == FADING_MEAN else line[mirrored(left + x, columns)]
        if kind == FADING_MEAN and not 0 <= v < rows:
            for x in range(stride):
                row[x] = 0
    # Rows laid end to end make each pass one long loop, however narrow the map.
    tall = np.empty(height * stride, np.float32)
    _combine(padded, stride, reach[1], kind, tall)
    _combine(tall, plain_int(1), reach[0], kind, padded[: tall.size - 2 * reach[0]])
    share = np.float32(1 / ((2 * reach[0] + 1) * (2 * reach[1] + 1)) if kind <= FADING_MEAN else 1)
    for y in range(height):
        row, target = padded[y * stride :], out[y]
        for x in range(width):
            target[x] = row[x] * share


@kernel
def mirrored(index: int, size: int) -> int:
    return min(max(min(abs(index), 2 * size - 2 - index), 0), size - 1)


@kernel
def _combine(values: Map, step: int, reach: int, kind: int, out: Map) -> None:
    for i in range(out.size):
        out[i] = values[i]
    for pair in range(reach):
        a, b = values[(2 * pair + 1) * step :], values[(2 * pair + 2) * step :]
        if kind == MAXIMUM:
            for i in range(out.size):
                out[i] = max(out[i], a[i], b[i])
        elif kind == MINIMUM:
            for i in range(out.size):
                out[i] = min(out[i], a[i], b[i])
        else:
            for i in range(out.size):
                out[i] += a[i] + b[i]


@kernel
def run_slides(maps: Map, steps: np.ndarray) -> None:
    """Each row of `steps` names a source and a target among `maps`, a reach across and along, and a kind."""
    origin = (plain_int(0), plain_int(0))
    for step in steps:
        slide(maps[step[0]], origin, (step[2], step[3]), step[4], maps[step[1]])


@kernel
def fill_mirrored(source: NDArray[Any], left: int, top: int, out: NDArray[Any]) -> None:
    """Fill `out` with the part of `source` at this corner, which is mirrored where that lies beyond its border."""
    rows, columns = source.shape
    first, end = max(-left, 0), min(columns - left, out.shape[1])
    for y in range(out.shape[0]):
        line = mirrored(top + y, rows)
        for x in range(first, end - LANES + 1, LANES):
            store(out, y * out.shape[1] + x, load(source, line * columns + left + x))
        for x in range(first):
            out[y, x] = source[line, mirrored(left + x, columns)]
        for x in range(end - (end - first) % LANES, out.shape[1]):
            out[y, x] = source[line, mirrored(left + x, columns)]


@kernel
def reduced(source: Map) -> Map:
    """The next level of a Gaussian pyramid, as `cv2.pyrDown` gives it."""
    rows, columns = source.shape
    out = np.empty(((rows + 1) // 2, (columns + 1) // 2), np.float32)
    padded = np.empty(columns + 4, np.float32)
    middle, four, six = padded[2:], np.float32(4), np.float32(6)
    for y in range(out.shape[0]):
        a, b, c = source[mirrored(2 * y - 2, rows)], source[mirrored(2 * y - 1, rows)], source[2 * y]
        d, e, row = source[mirrored(2 * y + 1, rows)], source[mirrored(2 * y + 2, rows)], out[y]
        for x in range(columns):
            middle[x] = (a[x] + e[x] + four * (b[x] + d[x]) + six * c[x]) * np.float32(1 / 256)
        for x in range(2):
            padded[x], middle[columns + x] = middle[mirrored(x - 2, columns)], middle[mirrored(columns + x, columns)]
        for x in range(row.size):
            u = 2 * x
            row[x] = padded[u] + padded[u + 4] + four * (padded[u + 1] + padded[u + 3]) + six * padded[u + 2]
    return out
