"""The smooth trend of a map, such as the lighting, fitted so that defects do not pull it."""

import numpy as np

from orsis.imaging.levels import Map
from orsis.model.kernels import kernel


@kernel
def smooth_trend(values: Map, trust: Map, reaches: Map, outlier: float) -> Map:
    """Fit a smooth surface to `values` where `trust` is above zero.

    Each round smooths what is left over, with the next of `reaches` (in places, from stiff to supple). A place that
    departs by more than `outlier` has no say, so a soft change is absorbed from its rim inwards, while a patch with
    a sharp border, however large or long, stays out.
    """
    rows, columns = values.shape
    trend = np.empty((rows, columns), np.float32)
    left_over = np.empty((rows, columns), np.float32)
    say = np.empty((rows, columns), np.float32)
    total, count = np.float32(0), np.float32(1e-9)
    for y in range(rows):
        for x in range(columns):
            total += values[y, x] * trust[y, x]
            count += trust[y, x]
    for y in range(rows):
        for x in range(columns):
            trend[y, x] = total / count
    for reach in reaches:
        total = np.float32(0)
        for y in range(rows):
            for x in range(columns):
                total += abs(values[y, x] - trend[y, x]) * trust[y, x]
        inverse_cut = np.float32(1 / max(outlier, 3 * total / count))
        for y in range(rows):
            for x in range(columns):
                departure = values[y, x] - trend[y, x]
                inside = max(np.float32(1) - (departure * inverse_cut) ** 2, np.float32(0))
                say[y, x] = inside * inside * trust[y, x] + np.float32(1e-4)
                left_over[y, x] = departure * inside * inside * trust[y, x]
        _spread(left_over, say, np.float32(reach / (reach + 1)))
        for y in range(rows):
            for x in range(columns):
                trend[y, x] += left_over[y, x] / say[y, x]
    return trend


@kernel
def _spread(first: Map, second: Map, keep: np.float32) -> None:
    """Smooth two maps in place with a two-sided exponential, up to a factor that they share."""
    rows, columns = first.shape
    for y in range(rows):
        a, b = first[y], second[y]
        run_a, run_b = np.float32(0), np.float32(0)
        for x in range(columns):
            a[x] = run_a = a[x] + keep * run_a
            b[x] = run_b = b[x] + keep * run_b
        # The forward tail past the border returns in closed form, which keeps the kernel symmetric there.
        run_a, run_b = run_a * keep / (np.float32(1) - keep * keep), run_b * keep / (np.float32(1) - keep * keep)
        for x in range(columns - 1, -1, -1):
            a[x] = run_a = a[x] + keep * run_a
            b[x] = run_b = b[x] + keep * run_b
    for plane in (first, second):
        for y in range(1, rows):
            here, before = plane[y], plane[y - 1]
            for x in range(columns):
                here[x] += keep * before[x]
        for x in range(columns):
            plane[rows - 1, x] /= np.float32(1) - keep * keep
        for y in range(rows - 2, -1, -1):
            here, before = plane[y], plane[y + 1]
            for x in range(columns):
                here[x] += keep * before[x]
