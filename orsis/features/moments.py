"""Multifractal moments of an object and of its surroundings.

At each level of a pyramid of the log intensity, a set of measures is formed. The norms of degree 1, 2 and 4 of a
measure are its partition function at that scale, and their slopes over the levels are its generalised dimensions.
"""

import numpy as np

from orsis.imaging.levels import Map
from orsis.imaging.sliding import fill_mirrored, reduced
from orsis.kernels import inlined, kernel, plain_int
from orsis.simd import LANES, Vector, deinterleaved, filled, load, maximum, sqrt, store, total

LEVELS = 4
MEASURES = {
    "across": "gradient across the strip",
    "along": "gradient along the strip",
    "twist": "mixed derivative",
    "bright": "bright detail",
    "dark": "dark detail",
    "valley": "valleys",
    "peak": "peaks",
    "pit": "pits",
    "ridge": "ridges",
    "streak": "streaks along the strip",
    "bar": "bars across the strip",
}
NORMS = {"mean": "mean", "q2": "q = 2 over q = 1", "q4": "q = 4 over q = 2"}
REGIONS = ("object", "surroundings")

MOMENT_FEATURES = tuple(
    f"{region}_{measure}_{1 << level}px_{norm}"
    for region in REGIONS
    for level in range(LEVELS)
    for measure in MEASURES
    for norm in NORMS
)

CLUMPED = ("across", "along", "bright", "dark")
CLUMPING_FEATURES = tuple(
    f"surroundings_{measure}_{1 << level}px_{direction}{4 << octave}px"
    for level in range(LEVELS - 1)
    for octave in range(level, LEVELS - 1)
    for measure in CLUMPED
    for direction in ("across", "along")
)
MOMENT_FEATURES += CLUMPING_FEATURES

MIN_MEASURE = 2e-4  # log ratio: keeps the logarithms finite on flat and saturated surface
_REACH = 3  # of the widest stencil
_COUNT, _CLUMPED_COUNT, _FEATURE_COUNT = len(MEASURES), len(CLUMPED), len(MOMENT_FEATURES)
_LINES = 32  # at a time: their measures stay in the processor's first cache


@kernel
def moments(levels: Map, weights: Map) -> Map:
    """The values of `MOMENT_FEATURES` for a patch's `log_levels`, where `weights` is 1 on the object."""
    out = np.empty(_FEATURE_COUNT, np.float32)
    done = 2 * LEVELS * _COUNT * 3
    norms = out[:done].reshape(2, LEVELS, _COUNT, 3)
    for level in range(LEVELS):
        if level:
            levels, weights = reduced(levels), reduced(weights)
        boxes = _powers(levels, weights, norms[0, level], norms[1, level])
        for m in range(_CLUMPED_COUNT):
            plane = np.empty((boxes.shape[1], max(levels.shape[1] // 2, 1)), np.float32)
            fill_mirrored(boxes[m], plain_int(0), plain_int(0), plane)
            for octave in range(LEVELS - 1 - level):
                plane = reduced(plane)
                at = done + 2 * (octave * _CLUMPED_COUNT + m)
                out[at], out[at + 1] = _clumping(plane)
        done += 2 * _CLUMPED_COUNT * (LEVELS - 1 - level)
    return out


@kernel
def _clumping(boxes: Map) -> tuple[float, float]:
    """The log of a measure's change from box to box, across and along, over its mean."""
    total = across = along = np.float32(0)
    for y in range(boxes.shape[0]):
        here, before = boxes[y], boxes[max(y - 1, 0)]
        for x in range(here.size):
            total += here[x] + np.float32(4 * MIN_MEASURE)
            along += abs(here[x] - before[x])
        for x in range(here.size - 1):
            across += abs(here[x + 1] - here[x])
    return np.log(across / total + 0.01), np.log(along / total + 0.01)


@kernel
def _powers(levels: Map, weights: Map, on_object: Map, overall: Map) -> Map:
    """Fill in the `NORMS` of each measure, under the weights and over the whole patch.

    It returns the sums of the `CLUMPED` measures over boxes of 2×2, with room to spare at the right.
    """
    (rows, columns), reach = levels.shape, plain_int(_REACH)
    width = -(-columns // LANES) * LANES
    padded, shares = np.empty((rows + 2 * reach, width + 2 * reach), np.float32), np.empty((rows, width), np.float32)
    fill_mirrored(levels, -reach, -reach, padded)
    fill_mirrored(weights, plain_int(0), plain_int(0), shares)
    measures, sums = np.empty((_COUNT, _LINES, LANES), np.float32), np.zeros((2, _COUNT, 3, LANES), np.float32)
    boxes = np.zeros((_CLUMPED_COUNT, max(rows // 2, 1), width // 2 + LANES), np.float32)
    weight, real = 1e-9, np.empty(LANES, np.float32)
    for left in range(0, columns, LANES):
        for lane in range(LANES):
            real[lane] = left + lane < columns
        for top in range(0, rows, _LINES):
            count, own = min(_LINES, rows - top), filled(np.float32(0))
            _fill_measures(padded, (top + reach) * padded.shape[1] + left + reach, count, measures)
            for y in range(top, top + count):
                share = load(shares, y * width + left) * load(real, 0)
                store(shares, y * width + left, share)
                own += share
            weight += total(own)
            for m in range(_COUNT):
                _add_powers(measures, m, count, real, plain_int(0), plain_int(0), sums, _COUNT + m)
                if total(own) > 0:
                    _add_powers(measures, m, count, shares, top * width + left, width, sums, m)
            for m in range(_CLUMPED_COUNT):
                for y in range(count // 2):
                    at = ((m if m < 2 else m + 1) * _LINES + 2 * y) * LANES
                    pair = load(measures, at) + load(measures, at + LANES) - 2 * MIN_MEASURE
                    even, odd = deinterleaved(pair, pair)
                    store(boxes, (m * boxes.shape[1] + top // 2 + y) * boxes.shape[2] + left // 2, even + odd)
    for m in range(_COUNT):
        object_before = overall_before = 0.0
        for q in range(3):
            at = (3 * m + q) * LANES
            mean = total(load(sums, sums.size // 2 + at)) / (rows * columns)
            object_norm, overall_norm = np.log((total(load(sums, at)) + 1e-9 * mean) / weight), np.log(mean)
            object_norm, overall_norm = object_norm / (1 << q), overall_norm / (1 << q)
            on_object[m, q], overall[m, q] = object_norm - object_before, overall_norm - overall_before
            object_before, overall_before = object_norm, overall_norm
    return boxes


@inlined
def _add_powers(measures: Map, m: int, count: int, weights: Map, start: int, step: int, sums: Map, to: int) -> None:
    """Add one measure's weighted sums of degree 1, 2 and 4, over `count` lines, to three vectors of `sums`."""
    to *= 3 * LANES
    first, second, fourth = load(sums, to), load(sums, to + LANES), load(sums, to + 2 * LANES)
    for y in range(count):
        value = load(measures, (m * _LINES + y) * LANES)
        weighted = value * load(weights, start + y * step)
        square = weighted * value
        first, second, fourth = first + weighted, second + square, fourth + square * (value * value)
    store(sums, to, first)
    store(sums, to + LANES, second)
    store(sums, to + 2 * LANES, fourth)


@inlined
def _row_filters(padded: Map, at: int) -> tuple[Vector, Vector, Vector]:
    """Across the strip: the level, and its first and second differences."""
    before, level, after = load(padded, at - 1), load(padded, at), load(padded, at + 1)
    return level, after - before, (before - level) + (after - level)


@inlined
def _seven_across(padded: Map, at: int) -> Vector:
    row = filled(np.float32(0))
    for step in range(-_REACH, _REACH + 1):
        row += load(padded, at + step)
    return row


@inlined
def _fill_measures(padded: Map, at: int, count: int, out: Map) -> None:
    """Fill `out[measure, line, lane]` from this index of `padded` downwards, in the order of `MEASURES`."""
    stride, streak = padded.shape[1], filled(np.float32(0))
    for line in range(-_REACH, _REACH):
        streak += _row_filters(padded, at + line * stride)[2]
    above, row = _seven_across(padded, at - stride), _seven_across(padded, at)
    for line in range(count):
        up, here, down = _row_filters(padded, at - stride), _row_filters(padded, at), _row_filters(padded, at + stride)
        xx, yy, twist = here[2], (up[0] - here[0]) + (down[0] - here[0]), 0.25 * abs(down[1] - up[1])
        detail = -0.25 * yy - 0.125 * xx - 0.0625 * (up[2] + down[2])
        mean, radius = 0.5 * (xx + yy), sqrt(0.25 * (xx - yy) * (xx - yy) + twist * twist)
        streak += _row_filters(padded, at + _REACH * stride)[2]
        below = _seven_across(padded, at + stride)
        slopes = 0.5 * abs(here[1]), 0.5 * abs(down[0] - up[0]), twist
        lines = abs(streak) * (1 / 7), abs((above - row) + (below - row)) * (1 / 7)
        for m, size in enumerate(slopes):
            store(out, (m * _LINES + line) * LANES, size + MIN_MEASURE)
        for pair, signed in enumerate((detail, mean + radius, mean - radius)):
            store(out, ((3 + 2 * pair) * _LINES + line) * LANES, maximum(signed, 0) + MIN_MEASURE)
            store(out, ((4 + 2 * pair) * _LINES + line) * LANES, maximum(0 - signed, 0) + MIN_MEASURE)
        for m, size in enumerate(lines, _COUNT - 2):
            store(out, (m * _LINES + line) * LANES, size + MIN_MEASURE)
        streak, above, row, at = streak - _row_filters(padded, at - _REACH * stride)[2], row, below, at + stride
