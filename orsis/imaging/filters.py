"""The paper's filters, a row at a time, so that one loop can run them all while the rows are in the cache.

Each takes the rows above, at and below the one that it fills. The first and last columns repeat their neighbours'
results, so that the border shows no false frame.
"""

import numpy as np

from orsis.imaging.levels import Map
from orsis.model.kernels import kernel


@kernel
def fleckless_row(above: Map, here: Map, below: Map, out: Map) -> None:
    """Lower each place that is brighter than all eight of its neighbours: a light fleck. Lines keep their height."""
    for x in range(out.size - 2):
        upper = max(above[x], above[x + 1], above[x + 2])
        lower = max(below[x], below[x + 1], below[x + 2])
        out[x + 1] = min(here[x + 1], max(upper, lower, here[x], here[x + 2]))
    out[0], out[out.size - 1] = out[1], out[out.size - 2]


@kernel
def wiener_row(above: Map, here: Map, below: Map, noise_variance: np.float32, out: Map) -> None:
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
def sobel_row(above: Map, here: Map, below: Map, out: Map) -> None:
    """The length of the Sobel gradient, scaled so that a sharp step reads as its height."""
    two = np.float32(2)
    for x in range(out.size - 2):
        across = above[x + 2] - above[x] + two * (here[x + 2] - here[x]) + below[x + 2] - below[x]
        along = below[x] - above[x] + two * (below[x + 1] - above[x + 1]) + below[x + 2] - above[x + 2]
        out[x + 1] = np.float32(0.25) * np.sqrt(across * across + along * along)
    out[0], out[out.size - 1] = out[1], out[out.size - 2]


@kernel
def local_variances(levels: Map, step: int) -> Map:
    """The variance of 3×3 places, at every `step`-th row and column."""
    out = np.empty(((levels.shape[0] - 3) // step + 1, (levels.shape[1] - 3) // step + 1), np.float32)
    for row in range(out.shape[0]):
        for column in range(out.shape[1]):
            total, squares = 0.0, 0.0
            for y in range(row * step, row * step + 3):
                for x in range(column * step, column * step + 3):
                    total += levels[y, x]
                    squares += levels[y, x] ** 2
            out[row, column] = squares / 9 - (total / 9) ** 2
    return out
