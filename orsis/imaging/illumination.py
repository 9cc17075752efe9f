"""The smooth trend of a map, such as the lighting, fitted so that defects do not pull it."""

import numpy as np

from orsis.imaging.levels import Map
from orsis.kernels import kernel


@kernel
def smooth_trend(values: Map, trust: Map, reaches: Map, outlier: float) -> Map:
    """Fit a smooth surface to `values` where `trust` is above zero.

    It starts from the mean slopes across and along, which smoothing alone would flatten at the borders.
    Each round smooths what is left over, with the next of `reaches` (in steps, from stiff to supple). A value that
    departs by more than `outlier` has no weight, so a soft change is absorbed from its rim inwards, while a patch with
    a sharp border, however large or long, stays out.
    """
    rows, columns = values.shape
    trend = np.empty((rows, columns), np.float32)
    left_over = np.empty((rows, columns), np.float32)
    weights = np.empty((rows, columns), np.float32)
    across, along = _profiles(values, trust, np.float32(1 / outlier))
    total, count = np.float32(0), np.float32(1e-9)
    for y in range(rows):
        for x in range(columns):
            total += (values[y, x] - across[x] - along[y]) * trust[y, x]
            count += trust[y, x]
    for y in range(rows):
        for x in range(columns):
            trend[y, x] = total / count + across[x] + along[y]
    for reach in reaches:
        total = np.float32(0)
        for y in range(rows):
            for x in range(columns):
                total += abs(values[y, x] - trend[y, x]) * trust[y, x]
        inverse_cut = np.float32(1 / min(max(outlier, 3 * float(total / count)), 2.5 * outlier))
        for y in range(rows):
            for x in range(columns):
                departure = values[y, x] - trend[y, x]
                weight = _agreement(departure * inverse_cut) * trust[y, x]
                weights[y, x], left_over[y, x] = weight + np.float32(1e-4), departure * weight
        _spread(left_over, weights, np.float32(reach / (reach + 1)))
        for y in range(rows):
            for x in range(columns):
                trend[y, x] += left_over[y, x] / weights[y, x]
    return trend


@kernel
def _agreement(departure: np.float32) -> np.float32:
    """Tukey's biweight: 1 for no departure, and 0 from a departure of 1."""
    inside = max(np.float32(1) - departure * departure, np.float32(0))
    return inside * inside


@kernel
def _profiles(values: Map, trust: Map, per_step: np.float32) -> tuple[Map, Map]:
    """The mean profile across the map and along it, without the steps that defects make."""
    rows, columns = values.shape
    across, along = np.zeros((2, columns), np.float32), np.zeros((2, rows), np.float32)
    for y in range(rows):
        here, before, sure, sure_before = values[y], values[max(y - 1, 0)], trust[y], trust[max(y - 1, 0)]
        slopes, weights = across[0], across[1]
        for x in range(columns - 1):
            agreement = _agreement((here[x + 1] - here[x]) * per_step) * sure[x] * sure[x + 1]
            slopes[x + 1] += (here[x + 1] - here[x]) * agreement
            weights[x + 1] += agreement
        slope = weight = np.float32(0)
        for x in range(columns):
            agreement = _agreement((here[x] - before[x]) * per_step) * sure[x] * sure_before[x]
            slope += (here[x] - before[x]) * agreement
            weight += agreement
        along[0, y], along[1, y] = slope, weight
    return _climb(across), _climb(along)


@kernel
def _climb(sums: Map) -> Map:
    """Add up the running median of five slopes, given as weighted sums and their weights. The first is not used."""
    size = sums.shape[1]
    slopes, profile = np.empty(size, np.float32), np.zeros(size, np.float32)
    count = 0
    for i in range(1, size):
        if sums[1, i] > 0:
            slopes[count] = sums[0, i] / sums[1, i]
            count += 1
    done = 0
    for i in range(1, size if count >= 5 else 0):
        first = min(max(done - 2, 0), count - 5)
        a, b, c, d, e = slopes[first], slopes[first + 1], slopes[first + 2], slopes[first + 3], slopes[first + 4]
        low, high = max(min(a, b), min(c, d)), min(max(a, b), max(c, d))
        profile[i] = profile[i - 1] + (max(min(low, high), min(max(low, high), e)) if sums[1, i] > 0 else 0)
        done += sums[1, i] > 0
    return profile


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


@kernel
def halved(values: Map, trust: Map) -> tuple[Map, Map]:
    """The trusted mean of each 2×2 values, and their total trust. An odd last row or column stands alone."""
    rows, columns = values.shape
    means = np.empty(((rows + 1) // 2, (columns + 1) // 2), np.float32)
    totals = np.empty(means.shape, np.float32)
    for y in range(means.shape[0]):
        below = min(2 * y + 1, rows - 1)
        a, b, p, q, mean, total = values[2 * y], values[below], trust[2 * y], trust[below], means[y], totals[y]
        mean[mean.size - 1] = a[columns - 1] * p[columns - 1] + b[columns - 1] * q[columns - 1]
        total[mean.size - 1] = p[columns - 1] + q[columns - 1]
        for x in range(columns // 2):
            u, v = 2 * x, 2 * x + 1
            mean[x] = a[u] * p[u] + a[v] * p[v] + b[u] * q[u] + b[v] * q[v]
            total[x] = p[u] + p[v] + q[u] + q[v]
        for x in range(mean.size):
            mean[x] /= total[x] + np.float32(1e-9)
    return means, totals


@kernel
def enlarge(coarse: Map, factor: int, left: int, top: int, out: Map) -> None:
    """Fill `out` with the part at this corner of `coarse` made `factor` times finer. Slopes go on past its border."""
    rows, columns = coarse.shape
    firsts, shares = np.empty(out.shape[1], np.uint32), np.empty(out.shape[1], np.float32)
    for x in range(shares.size):
        at = (left + x + 0.5) / factor - 0.5
        firsts[x] = max(min(int(at), columns - 2), 0)
        shares[x] = at - firsts[x]
    upper, lower = np.empty(shares.size, np.float32), np.empty(shares.size, np.float32)
    ready, beside = -2, np.uint32(columns > 1)
    for y in range(out.shape[0]):
        at = (top + y + 0.5) / factor - 0.5
        first = max(min(int(at), rows - 2), 0)
        while ready < first + 1:
            ready = max(ready + 1, first)
            upper, lower, source = lower, upper, coarse[min(ready, rows - 1)]
            for x in range(shares.size):
                lower[x] = source[firsts[x]] + shares[x] * (source[firsts[x] + beside] - source[firsts[x]])
        row, share = out[y], np.float32(at - first)
        for x in range(row.size):
            row[x] = upper[x] + share * (lower[x] - upper[x])
