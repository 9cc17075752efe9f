"""The strip's edges: where the light rises sharply from the smooth backdrop beyond them."""

from typing import NamedTuple

import numpy as np

from orsis.imaging.binning import Binned
from orsis.kernels import kernel, plain_int
from orsis.location.grid import CELL_PX
from orsis.location.integrity.cells import CELL_BINS, ROUGHNESS_PER_SIGMA, Cells, Columns, Floats, quantile

MAX_WANDER = 0.12  # pixels across for each line; an edge that moves inwards faster is broken
RISE_BINS = 8  # the light rises within 16 pixels, which vignetting does not
MIN_RISE = 1.45  # times the backdrop's level
MIN_RISE_GREYS = 6.0
MAX_BACKDROP = 0.66  # of the strip's bright parts
# Of the light inside the edge. The lighter the backdrop, the smoother it must be, or it may be a stain.
BLACK_BACKDROP, DARK_BACKDROP, GREY_BACKDROP = 0.15, 0.3, 0.45
SMOOTH_GREYS = 1.6  # a standard deviation: little more than a sensor's noise
SOFT_BINS = 4.0
CROSSING = 0.3  # of the rise: where the edge is taken to lie
FAINT_RISE = 0.1  # of the rise is enough where the surface at the edge is dark
GUARD_BINS = 2  # the edge's own roughness, which is no surface
_GROUP_BINS = 16  # rows of bins that make one sample of the profile across the strip


class Edge(NamedTuple):
    """One edge. Its columns count bins inwards from its own side of the picture, and are 0 where it is out of view."""

    lit: Columns  # the first lit bin in each row of cells
    envelope: Columns  # the same with the bites bridged, so that they lie on the strip, as defects
    surface: Columns  # the first bin that is clear of the edge's blur
    backdrop: float  # the level beyond it; this and the next are NaN when it is out of view
    blur_bins: float  # its rise over its steepest slope

    @property
    def in_view(self) -> bool:
        return self.backdrop >= 0


def find_edges(binned: Binned, cells: Cells, grey: float) -> tuple[Edge, Edge, Floats]:
    """The left and right edges, and the most light that each column of bins has anywhere."""
    columns, measures, profile = _find_edges(binned, cells.mean, cells.roughness, grey)
    left, right = measures.tolist()
    return Edge(*columns[0], *left), Edge(*columns[1], *right), profile


@kernel
def _find_edges(binned: Binned, mean: Binned, roughness: Binned, grey: float) -> tuple[Columns, Floats, Floats]:
    rows, width = roughness.shape[0], binned.shape[1]
    profiles = _profiles(binned)
    samples = np.empty(64, np.float32)
    for i in range(64):
        samples[i] = profiles[0, (2 * i + 1) * width // 128]
    bright = quantile(samples, plain_int(64), 0.95)
    columns, measures = np.zeros((2, 3, rows), np.int32), np.empty((2, 2), np.float32)
    for side in range(2):
        start, step = (width - 1) * side, 1 - 2 * side
        measures[side, 0] = measures[side, 1] = np.nan
        # An edge that wanders out of sight shows only in the first or the last lines.
        attempt = x = 0
        while attempt < 3:
            x, backdrop, inside = _next_rise(profiles[attempt], start, step, plain_int(x), bright, grey)
            if x < 0 or (attempt and x > MAX_WANDER * binned.shape[0]):
                attempt, x = attempt + 1, 0
                continue
            ratio = backdrop / inside
            dark = ratio < DARK_BACKDROP
            plainly = ratio < BLACK_BACKDROP or (dark and x < 3 * CELL_BINS)
            if plainly or _is_smooth(mean, roughness, side, x, SMOOTH_GREYS * grey * (1 + dark), ratio):
                straight = 0.75 if attempt else 0.9 if inside < 0.4 * bright else 0.1 * (not dark)
                blur = _follow(binned, start, step, 0 if attempt else x, backdrop, inside, straight, columns[side])
                # A soft rise is an edge out of focus, unless what it rises from has a texture.
                if blur >= 0 and (blur < SOFT_BINS or _is_smooth(mean, roughness, side, x, SMOOTH_GREYS * grey, ratio)):
                    measures[side, 0], measures[side, 1] = backdrop, blur
                    break
                for row in range(rows):
                    columns[side, 0, row] = columns[side, 1, row] = columns[side, 2, row] = 0
            x += 1
    return columns, measures, profiles[0]


@kernel
def _profiles(binned: Binned) -> Floats:
    """The light across the picture: the most in any group of lines, that in the first group, and that in the last."""
    rows, width = binned.shape
    profiles, most = np.empty((3, width), np.float32), np.zeros(width, np.uint16)
    kept = False
    for top in range(0, rows, _GROUP_BINS):
        gap = min(rows - top, _GROUP_BINS) // 4
        a, b, c, d = binned[top], binned[top + gap], binned[top + 2 * gap], binned[top + 3 * gap]
        if (kept or top + _GROUP_BINS < rows) and _is_washed_out(a, b, c, d):
            continue
        kept = True
        for x in range(width):
            most[x] = max(most[x], np.uint16(a[x] + b[x] + c[x] + d[x]))
    for x in range(width):
        profiles[0, x] = np.float32(0.25) * most[x]
    for end in range(2):
        top, profile = end * (rows - 4), profiles[1 + end]
        a, b, c, d = binned[top], binned[top + 1], binned[top + 2], binned[top + 3]
        for x in range(width):
            profile[x] = np.float32(0.25) * np.uint16(a[x] + b[x] + c[x] + d[x])
    return profiles


@kernel
def _is_washed_out(*lines: Binned) -> bool:
    """Whether a line has one level at its sides and between them, as a saturated one has. It would hide the edges."""
    washed_out = False
    for line in lines:
        same = True
        for part in range(8):
            same &= line[part * line.size // 8] == line[-1]
        washed_out |= same
    return washed_out


@kernel
def _next_rise(
    profile: Floats, start: int, step: int, first: int, bright: float, grey: float
) -> tuple[int, float, float]:
    """Where, from `first` bins in from `start`, the light rises as at an edge, and the levels on either side; or -1."""
    last, lightest = profile.size - 1, 0.0
    for x in range(last - RISE_BINS):
        outside = float(profile[start + step * x])
        lightest = max(lightest, outside)
        if outside > MAX_BACKDROP * bright:
            break
        near, far = x + RISE_BINS, min(x + RISE_BINS + 4, last)
        inside = float(min(profile[start + step * near], profile[start + step * far]))
        least = max(MIN_RISE * outside, 1.3 * lightest, outside + MIN_RISE_GREYS * grey, 0.1 * bright)
        if x < first or inside < least:
            continue
        # Past a bright scratch the light falls again.
        if profile[start + step * min(x + 4 * RISE_BINS, last)] < least:
            continue
        # A blurred edge goes on rising, and began to rise further out.
        while far + 4 <= last and profile[start + step * (far + 4)] > 1.08 * profile[start + step * far]:
            far += 4
        inside = max(inside, float(min(profile[start + step * far], profile[start + step * min(far + 4, last)])))
        outside = min(outside, float(profile[start + step * max(x - RISE_BINS, 0)]))
        while profile[start + step * x] < outside + CROSSING * (inside - outside):
            x += 1
        return x, outside, inside
    return -1, 0.0, 0.0


@kernel
def _is_smooth(mean: Binned, roughness: Binned, side: int, x: int, noise: float, ratio: float) -> bool:
    """Whether what lies beyond an edge at the bin `x` shows little `noise`, or nothing but that of a noisy camera."""
    rows, columns = roughness.shape
    beyond, inside = max(x // CELL_BINS - 3, 0), min(x // CELL_BINS + 3, columns - 1)
    if side:
        beyond, inside = columns - 1 - beyond, columns - 1 - inside
    backdrop = surface = change = 0.0
    for row in range(rows):
        backdrop += roughness[row, beyond] / (ROUGHNESS_PER_SIGMA * rows)
        surface += roughness[row, inside] / (ROUGHNESS_PER_SIGMA * rows)
        change += abs(float(mean[row, beyond]) - float(mean[(row + 4) % rows, beyond])) / rows
    white_noise = change < 1.4 * 1.13 * backdrop / CELL_PX and backdrop < 1.15 * surface
    return backdrop < noise or (white_noise and ratio < GREY_BACKDROP)


@kernel
def _follow(
    binned: Binned, start: int, step: int, outermost: int, backdrop: float, inside: float, straight: float, out: Columns
) -> float:
    """Fill `out` with the columns of an `Edge` and return its blur, or -1 if less than `straight` of it is whole."""
    rows, width = out.shape[1], binned.shape[1]
    lit, threshold = np.empty(rows, np.int32), backdrop + CROSSING * (inside - backdrop)
    blurs, ramps, count = np.empty(rows, np.float32), np.empty(rows, np.float32), 0
    for row in range(rows):
        upper, lower = binned[row * CELL_BINS + 1], binned[row * CELL_BINS + 2]
        x, faint = max(outermost - RISE_BINS, 0), width
        while x < width and min(upper[start + step * x], lower[start + step * x]) < threshold:
            rise = float(lower[start + step * x]) - float(lower[start + step * max(x - 4, 0)])
            faint = min(faint, x if rise > FAINT_RISE * (inside - backdrop) else width)
            x += 1
        x = width if x == outermost - RISE_BINS > 0 else x  # lit where the backdrop should be: it shows no edge
        lit[row] = faint if x > faint + RISE_BINS else x
        if 0 < x < width - 2 * RISE_BINS and row % 2 == 0:
            steepest, full, ramp = 1.0, float(upper[start + step * (x + 2 * RISE_BINS)]), 0
            for i in range(max(x - 2, 1), x + RISE_BINS):
                steepest = max(steepest, float(upper[start + step * i]) - float(upper[start + step * (i - 1)]))
            while upper[start + step * (x + ramp)] < 0.9 * full:
                ramp += 1
            blurs[count], ramps[count] = (full - backdrop) / steepest, ramp
            count += 1
    wander, reach = MAX_WANDER * CELL_BINS, float(width)
    envelope, near = np.empty(rows, np.float32), np.empty(5, np.float32)
    for row in range(rows):
        for i in range(5):
            near[i] = lit[min(max(row + i - 2, 0), rows - 1)]
        median = quantile(near, plain_int(5), 0.5)
        reach = min(reach + wander * (median < width), median)  # in unlit lines the edge stays where it was
        envelope[row] = reach
    dark = whole = steady = 0
    for row in range(rows - 1, -1, -1):
        envelope[row] = reach = min(reach + wander * (lit[row] < width), envelope[row])
        dark += lit[row] > 0
        whole += 0 < lit[row] <= reach + GUARD_BINS
        steady += 0 < lit[row] < width and abs(lit[row] - lit[max(row - 1, 0)]) <= CELL_BINS
    if whole <= straight * dark or (straight and steady < 0.7 * dark and whole < max(0.2 * dark, 16)):
        return -1.0
    guard = quantile(ramps, plain_int(count), 0.5) + GUARD_BINS
    for row in range(rows):
        out[0, row], out[1, row] = lit[row], int(envelope[row] + 0.5)
        out[2, row] = min(int(envelope[row] + guard + 0.5), width)
    return max(quantile(blurs, plain_int(count), 0.5), 0.0)
