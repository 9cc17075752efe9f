"""The paper's filters, fused in one loop that runs them all while the rows are in the cache.

Each filter takes the rows above, at and below the one that it fills. The first and last columns repeat their
neighbours' results, so that the border shows no false frame.
"""

import numpy as np

from orsis.imaging.levels import Map
from orsis.kernels import kernel


@kernel
def _fleckless_row(above: Map, here: Map, below: Map, out: Map) -> None:
    """Lower each bin that is brighter than all eight of its neighbours: a light fleck. Lines keep their height."""
    for x in range(out.size - 2):
        upper = max(above[x], above[x + 1], above[x + 2])
        lower = max(below[x], below[x + 1], below[x + 2])
        out[x + 1] = min(here[x + 1], max(upper, lower, here[x], here[x + 2]))
    out[0], out[out.size - 1] = out[1], out[out.size - 2]


@kernel
def _wiener_row(above: Map, here: Map, below: Map, noise_variance: np.float32, out: Map) -> None:
    """The adaptive 3×3 Wiener filter: smooth where the variance is that of noise, keep detail where it is more."""
    noise = max(noise_variance, np.float32(1e-12))
    for x in range(out.size - 2):
        a, b, c = above[x], above[x + 1], above[x + 2]
        d, e, f = here[x], here[x + 1], here[x + 2]
        g, h, i = below[x], below[x + 1], below[x + 2]
        mean = (a + b + c + d + e + f + g + h + i) * np.float32(1 / 9)
        squares = (a * a + b * b + c * c + d * d + e * e + f * f + g * g + h * h + i * i) * np.float32(1 / 9)
        out[x + 1] = e - (e - mean) * noise / max(squares - mean * mean, noise)
    out[0], out[out.size - 1] = out[1], out[out.size - 2]


@kernel
def _sobel_row(above: Map, here: Map, below: Map, out: Map) -> None:
    """The length of the Sobel gradient, scaled so that a sharp step reads as its height."""
    two = np.float32(2)
    for x in range(out.size - 2):
        across = above[x + 2] - above[x] + two * (here[x + 2] - here[x]) + below[x + 2] - below[x]
        along = below[x] - above[x] + two * (below[x + 1] - above[x + 1]) + below[x + 2] - above[x + 2]
        out[x + 1] = np.float32(0.25) * np.sqrt(across * across + along * along)
    out[0], out[out.size - 1] = out[1], out[out.size - 2]


@kernel
def filter_levels(levels: Map, noise_variance: np.float32, filtered: Map, edges: Map) -> None:
    """Suppress the flecks in `levels`, in place, then Wiener, then Sobel, each a row behind the one before."""
    rows, last = levels.shape[0], levels.shape[0] - 1
    raw = np.empty((2, levels.shape[1]), np.float32)
    for lead in range(rows + 2):
        if lead < rows:
            here = raw[lead % 2]
            for x in range(here.size):
                here[x] = levels[lead, x]
            above = raw[(lead + 1) % 2] if lead else levels[1]
            _fleckless_row(above, here, levels[lead + 1] if lead < last else above, levels[lead])
        y = lead - 1
        if 0 <= y < rows:
            _wiener_row(levels[abs(y - 1)], levels[y], levels[last - abs(last - y - 1)], noise_variance, filtered[y])
        y = lead - 2
        if y >= 0:
            _sobel_row(filtered[max(y - 1, 0)], filtered[y], filtered[min(y + 1, last)], edges[y])
