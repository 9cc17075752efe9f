"""Multifractal moments of an object and of its surroundings.

At each level of a pyramid of the log intensity, a set of measures is formed. The norms of degree 1, 2 and 4 of a
measure are its partition function at that scale, and their slopes over the levels are its generalised dimensions.
"""

import numpy as np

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
_COUNT = len(MEASURES)


def moments(levels: Map, weights: Map) -> Map:
    """The values of `MOMENT_FEATURES` for a patch's `log_levels`, where `weights` is 1 on the object."""
    out = np.empty(len(MOMENT_FEATURES), np.float32)
    _pyramid(
        levels, weights, out[: -len(CLUMPING_FEATURES)].reshape(2, LEVELS, _COUNT, 3), out[-len(CLUMPING_FEATURES) :]
    )
    return out


@kernel
def _pyramid(levels: Map, weights: Map, norms: Map, clumping: Map) -> None:
    done = 0
    for level in range(LEVELS):
        if level:
            levels, weights = reduced(levels), reduced(weights)
        boxes = _powers(mirror_padded(levels, plain_int(_REACH)), weights, norms[0, level], norms[1, level])
        for m in range(len(CLUMPED)):
            plane = boxes[m]
            for octave in range(LEVELS - 1 - level):
                plane = reduced(plane)
                at = done + 2 * (octave * len(CLUMPED) + m)
                clumping[at], clumping[at + 1] = _clumping(plane)
        done += 2 * len(CLUMPED) * (LEVELS - 1 - level)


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
    rows, columns = weights.shape
    measures = np.empty((_COUNT + 1, padded.shape[1]), np.float32)
    totals = np.zeros((_COUNT, 6), np.float64)
    boxes = np.zeros((len(CLUMPED), max(rows // 2, 1), max(columns // 2, 1)), np.float32)
    weight = 1e-9
    for y in range(rows):
        _measure_row(padded, y, measures)
        if y < rows // 2 * 2:
            for m in range(len(CLUMPED)):
                box, values = boxes[m, y // 2], measures[m if m < 2 else m + 1]
                for x in range(columns // 2):
                    box[x] += values[2 * x] + values[2 * x + 1]
        share = weights[y]
        row_weight = np.float32(0)
        for x in range(columns):
            row_weight += share[x]
        weight += float(row_weight)
        for m in range(_COUNT):
            values = measures[m]
            a = b = c = d = e = f = np.float32(0)
            for x in range(columns):
                value = values[x] + np.float32(MIN_MEASURE)
                square = value * value
                a += value * share[x]
                b += square * share[x]
                c += square * square * share[x]
                d += value
                e += square
                f += square * square
            totals[m, 0] += a
            totals[m, 1] += b
            totals[m, 2] += c
            totals[m, 3] += d
            totals[m, 4] += e
            totals[m, 5] += f
    for m in range(_COUNT):
        object_before = overall_before = 0.0
        for q in range(3):
            mean = totals[m, 3 + q] / (rows * columns)
            object_norm, overall_norm = np.log((totals[m, q] + 1e-9 * mean) / weight) / 2**q, np.log(mean) / 2**q
            on_object[m, q], overall[m, q] = object_norm - object_before, overall_norm - overall_before
            object_before, overall_before = object_norm, overall_norm
    return boxes


@kernel
def _measure_row(padded: Map, y: int, out: Map) -> None:
    """Fill the start of a row of `out` for each measure. Its last row is room to work in."""
    columns = padded.shape[1] - 2 * _REACH
    up, here, down = padded[y + 2][2:], padded[y + 3][2:], padded[y + 4][2:]
    half, zero = np.float32(0.5), np.float32(0)
    across, along, twist, bright, dark = out[0], out[1], out[2], out[3], out[4]
    valley, peak, pit, ridge, streak, bar = out[5], out[6], out[7], out[8], out[9], out[10]
    for x in range(columns):
        across[x] = half * abs(here[x + 2] - here[x])
        along[x] = half * abs(down[x + 1] - up[x + 1])
        twist[x] = np.float32(0.25) * abs(down[x + 2] - down[x] - up[x + 2] + up[x])
    for x in range(columns):
        sides, corners = here[x] + here[x + 2] + up[x + 1] + down[x + 1], up[x] + up[x + 2] + down[x] + down[x + 2]
        detail = np.float32(0.75) * here[x + 1] - np.float32(0.125) * sides - np.float32(0.0625) * corners
        bright[x], dark[x] = max(detail, zero), max(-detail, zero)
    for x in range(columns):
        xx, yy = here[x] + here[x + 2] - here[x + 1] - here[x + 1], up[x + 1] + down[x + 1] - here[x + 1] - here[x + 1]
        radius = np.sqrt(np.float32(0.25) * (xx - yy) * (xx - yy) + twist[x] * twist[x])
        valley[x], pit[x] = half * (xx + yy) + radius, half * (xx + yy) - radius
    for x in range(columns):
        peak[x], ridge[x] = max(-valley[x], zero), max(-pit[x], zero)
        valley[x], pit[x] = max(valley[x], zero), max(pit[x], zero)
    a, b, c, d, e, f, g = (
        padded[y],
        padded[y + 1],
        padded[y + 2],
        padded[y + 3],
        padded[y + 4],
        padded[y + 5],
        padded[y + 6],
    )
    sums, seventh = out[_COUNT], np.float32(1 / 7)
    for x in range(a.size):
        sums[x] = a[x] + b[x] + c[x] + d[x] + e[x] + f[x] + g[x]
    for x in range(columns):
        streak[x] = seventh * abs(sums[x + 2] + sums[x + 4] - sums[x + 3] - sums[x + 3])
    for x in range(a.size):
        sums[x] = c[x] + e[x] - d[x] - d[x]
    for x in range(columns):
        bar[x] = seventh * abs(
            sums[x] + sums[x + 1] + sums[x + 2] + sums[x + 3] + sums[x + 4] + sums[x + 5] + sums[x + 6]
        )
