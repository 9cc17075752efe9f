"""Multifractal moments of an object and of its surroundings.

At each level of a pyramid of the log intensity, a set of measures is formed. The norms of degree 1, 2 and 4 of a
measure are its partition function at that scale, and their slopes over the levels are its generalised dimensions.
"""

import numpy as np
from numpy.typing import NDArray

from orsis.imaging.levels import Map
from orsis.imaging.sliding import mirror_padded, reduced
from orsis.kernels import kernel, plain_int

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
_COUNT, _CLUMPED_COUNT = len(MEASURES), len(CLUMPED)
_AT_ONCE = 640  # values: their measures stay in the processor's first cache


def moments(levels: Map, weights: Map) -> Map:
    """The values of `MOMENT_FEATURES` for a patch's `log_levels`, where `weights` is 1 on the object."""
    out = np.empty(len(MOMENT_FEATURES), np.float32)
    _fill_moments(levels, weights, out)
    return out


@kernel
def _fill_moments(levels: Map, weights: Map, out: Map) -> None:
    done = 2 * LEVELS * _COUNT * 3
    norms = out[:done].reshape(2, LEVELS, _COUNT, 3)
    for level in range(LEVELS):
        if level:
            levels, weights = reduced(levels), reduced(weights)
        boxes = _powers(mirror_padded(levels, plain_int(_REACH)), weights, norms[0, level], norms[1, level])
        for m in range(_CLUMPED_COUNT):
            plane = boxes[m]
            for octave in range(LEVELS - 1 - level):
                plane = reduced(plane)
                at = done + 2 * (octave * _CLUMPED_COUNT + m)
                out[at], out[at + 1] = _clumping(plane)
        done += 2 * _CLUMPED_COUNT * (LEVELS - 1 - level)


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
def _powers(padded: Map, weights: Map, on_object: Map, overall: Map) -> Map:
    """Fill in the `NORMS` of each measure, under the weights and over the whole patch.

    It returns the sums of the `CLUMPED` measures over boxes of 2×2.
    """
    (rows, columns), stride = weights.shape, padded.shape[1]
    # Rows laid end to end make each pass one long loop. The values between them belong to no pixel, and weigh nothing.
    step = 2 * max(_AT_ONCE // (2 * stride), 1)
    flat, measures = padded.reshape(padded.size), np.empty((_COUNT + 1, (step + 1) * stride), np.float32)
    real, share = np.zeros(step * stride, np.float32), np.zeros(step * stride, np.float32)
    for y in range(step):
        for x in range(columns):
            real[y * stride + x] = 1
    totals = np.zeros((_COUNT, 6), np.float64)
    boxes = np.zeros((_CLUMPED_COUNT, max(rows // 2, 1), max(columns // 2, 1)), np.float32)
    weight, two = 1e-9, np.uint64(2)
    for top in range(0, rows, step):
        count = min(step, rows - top)
        size, own_weight = count * stride - 2 * _REACH, np.float32(0)
        _fill_measures(flat[top * stride :], stride, size, measures)
        for y in range(count):
            start = np.uint64(y * stride)
            for x in range(np.uint64(columns)):
                share[start + x] = weights[top + y, x]
                own_weight += weights[top + y, x]
        for m in range(_CLUMPED_COUNT):
            measure = m if m < 2 else m + 1
            for y in range(count // 2):
                upper, lower = np.uint64(2 * y * stride), np.uint64((2 * y + 1) * stride)
                for x in range(np.uint64(columns // 2)):
                    a, b = upper + two * x, lower + two * x
                    pair = measures[measure, a] + measures[measure, a + np.uint64(1)]
                    boxes[m, top // 2 + y, x] = pair + measures[measure, b] + measures[measure, b + np.uint64(1)]
        weight += float(own_weight)
        _add_powers(measures, real, size, totals, plain_int(3))
        if own_weight > 0:
            _add_powers(measures, share, size, totals, plain_int(0))
    for m in range(_COUNT):
        object_before = overall_before = 0.0
        for q in range(3):
            mean = totals[m, 3 + q] / (rows * columns)
            object_norm, overall_norm = np.log((totals[m, q] + 1e-9 * mean) / weight) / 2**q, np.log(mean) / 2**q
            on_object[m, q], overall[m, q] = object_norm - object_before, overall_norm - overall_before
            object_before, overall_before = object_norm, overall_norm
    return boxes


@kernel
def _add_powers(measures: Map, weights: Map, size: int, totals: NDArray[np.float64], first: int) -> None:
    """Add each measure's weighted sums of degree 1, 2 and 4 to its `totals`, from this column on."""
    for m in range(_COUNT):
        a = b = c = np.float32(0)
        for i in range(size):
            value = measures[m, i] + np.float32(MIN_MEASURE)
            square = value * value
            a += value * weights[i]
            b += square * weights[i]
            c += square * weights[i] * square
        totals[m, first] += a
        totals[m, first + 1] += b
        totals[m, first + 2] += c


@kernel
def _fill_measures(padded: Map, stride: int, size: int, out: Map) -> None:
    """Fill the start of a row of `out` for each measure. Its last row is room to work in."""
    up, here, down = padded[2 * stride + 2 :], padded[3 * stride + 2 :], padded[4 * stride + 2 :]
    half, zero = np.float32(0.5), np.float32(0)
    across, along, twist, bright, dark, valley, peak, pit, ridge, streak, bar, sums = (
        0,
        1,
        2,
        3,
        4,
        5,
        6,
        7,
        8,
        9,
        10,
        11,
    )
    for x in range(size):
        out[across, x] = half * abs(here[x + 2] - here[x])
        out[along, x] = half * abs(down[x + 1] - up[x + 1])
    for x in range(size):
        sides, corners = here[x] + here[x + 2] + up[x + 1] + down[x + 1], up[x] + up[x + 2] + down[x] + down[x + 2]
        detail = np.float32(0.75) * here[x + 1] - np.float32(0.125) * sides - np.float32(0.0625) * corners
        out[bright, x], out[dark, x] = max(detail, zero), max(-detail, zero)
    for x in range(size):
        mixed = np.float32(0.25) * abs(down[x + 2] - down[x] - up[x + 2] + up[x])
        xx, yy = here[x] + here[x + 2] - here[x + 1] - here[x + 1], up[x + 1] + down[x + 1] - here[x + 1] - here[x + 1]
        radius = np.sqrt(np.float32(0.25) * (xx - yy) * (xx - yy) + mixed * mixed)
        out[twist, x], out[valley, x], out[pit, x] = mixed, half * (xx + yy) + radius, half * (xx + yy) - radius
    for x in range(size):
        out[peak, x], out[valley, x] = max(-out[valley, x], zero), max(out[valley, x], zero)
    for x in range(size):
        out[ridge, x], out[pit, x] = max(-out[pit, x], zero), max(out[pit, x], zero)
    a, b, c, d = padded, padded[stride:], padded[2 * stride :], padded[3 * stride :]
    e, f, g, seventh = padded[4 * stride :], padded[5 * stride :], padded[6 * stride :], np.float32(1 / 7)
    row = out[sums]
    for x in range(size + 2 * _REACH):
        row[x] = a[x] + b[x] + c[x] + d[x] + e[x] + f[x] + g[x]
    for x in range(size):
        out[streak, x] = seventh * abs(row[x + 2] + row[x + 4] - row[x + 3] - row[x + 3])
    for x in range(size + 2 * _REACH):
        row[x] = c[x] + e[x] - d[x] - d[x]
    for x in range(size):
        out[bar, x] = seventh * abs(
            row[x] + row[x + 1] + row[x + 2] + row[x + 3] + row[x + 4] + row[x + 5] + row[x + 6]
        )
