"""Texture regions: surface that has no outline, but is rougher than sound steel or like a taught texture."""

import numpy as np

from orsis.imaging.levels import Map, fast_log
from orsis.kernels import kernel
from orsis.location.cells import Stat
from orsis.location.grid import CELL_PX
from orsis.location.screen import Screened
from orsis.location.tuning import Textures
from orsis.model.geometry import Box

MOTTLE_BLOCK_PX = 128
NEARER_SOUND = 2.0  # a block is sound when its squared distance from a taught texture is this many times greater
MIN_USABLE_FRACTION = 0.5  # of a block's cells, for its statistics to mean anything
SHADE_OF_NOISE = 0.15  # a cell's shade, as a share of its differences, where the surface shows only white noise

# A stretch may be this many times as mottled as the taught sound surface, or as the coil's head, and still be sound.
TIMES_TAUGHT = 2.0
TIMES_HEAD = 2.5
MIN_MOTTLE = 0.012  # log ratio: fainter mottle is never reported
UNTAUGHT_MOTTLE = 0.035  # and stronger mottle always is, unless it was taught as sound


def mottle(stats: Map) -> Map:
    """The shade that sensor noise does not explain, for values in the order of `Stat`."""
    shade, noise = stats[Stat.SHADE], SHADE_OF_NOISE * np.minimum(stats[Stat.ACROSS], stats[Stat.ALONG])
    return np.sqrt(np.maximum(shade * shade - noise * noise, 0))


def mottle_bound(taught: float, head: float | None) -> float:
    """The sound model follows the strip up to this mottle, so that scale never becomes normal."""
    bound = TIMES_TAUGHT * taught if taught else UNTAUGHT_MOTTLE
    return max(bound if head is None else min(bound, TIMES_HEAD * head), MIN_MOTTLE)


def blocks(screened: Screened, block_px: int) -> list[Box]:
    """The strip as even blocks of cells of about this size, less those that are mostly unusable."""
    usable = screened.usable
    on_strip = np.flatnonzero(usable.any(axis=0))
    if not on_strip.size:
        return []
    xs, ys = (
        [first + length * i // count for i in range(count + 1)]
        for first, length in ((int(on_strip[0]), int(on_strip[-1] - on_strip[0]) + 1), (0, len(usable)))
        for count in [max(round(length * CELL_PX / block_px), 1)]
    )
    counts = np.add.reduceat(np.add.reduceat(usable, ys[:-1], 0), xs[:-1], 1).tolist()
    return [
        Box(xs[i], ys[j], width, height)
        for j in range(len(ys) - 1)
        for i in range(len(xs) - 1)
        for width, height in [(xs[i + 1] - xs[i], ys[j + 1] - ys[j])]
        if counts[j][i] >= MIN_USABLE_FRACTION * width * height
    ]


def mottled_blocks(screened: Screened, bound: float) -> list[Box]:
    """Where the stretch as a whole is past the bound, its blocks that are not clearly within it."""
    if mottle(screened.sound) <= bound:
        return []
    shades = np.abs(screened.stats[Stat.SHADE])
    return [block for block in blocks(screened, MOTTLE_BLOCK_PX) if 2 * shades[block.slices].mean() > 1.5 * bound]


def signatures(screened: Screened, where: list[Box], cells: Map | None = None) -> Map:
    """For each block, the mean and the spread of the logarithm of each statistic, over these or all usable cells."""
    return _signatures(
        screened.stats, screened.usable if cells is None else cells, np.array(where, np.int64).reshape(-1, 4)
    )


def taught_blocks(screened: Screened, textures: Textures) -> list[Box]:
    """The blocks that come near a taught texture, and nearer to it than to taught sound surface."""
    evidence = screened.evidence
    if evidence.max() < textures.least_evidence:
        return []
    where = [
        box for box in blocks(screened, textures.block_px) if evidence[box.slices].max() >= textures.least_evidence
    ]
    points = np.einsum("ij,jk->ik", signatures(screened, where) - textures.centre, textures.projection)
    distances = nearest_distances(points, textures.defective)
    near = (distances < textures.reach) & (distances < NEARER_SOUND * nearest_distances(points, textures.sound))
    return [where[index] for index in np.flatnonzero(near)]


@kernel
def nearest_distances(points: Map, others: Map) -> Map:
    """The squared distance from each point to the nearest of `others`; infinity when there are none."""
    out = np.empty(points.shape[0], np.float32)
    for i in range(points.shape[0]):
        out[i] = np.inf
        for j in range(others.shape[0]):
            total = np.float32(0)
            for axis in range(points.shape[1]):
                total += (points[i, axis] - others[j, axis]) ** 2
            out[i] = min(out[i], total)
    return out


@kernel
def _signatures(stats: Map, usable: Map, where: np.ndarray) -> Map:
    out = np.empty((where.shape[0], 2 * stats.shape[0]), np.float32)
    for block in range(where.shape[0]):
        left, top, right = where[block, 0], where[block, 1], where[block, 0] + where[block, 2]
        for stat in range(stats.shape[0]):
            count, total, squares = np.float32(1e-6), np.float32(0), np.float32(0)
            for y in range(top, top + where[block, 3]):
                values, weights = stats[stat, y][left:right], usable[y][left:right]
                for x in range(values.size):
                    weight, value = weights[x], fast_log(abs(values[x]) + np.float32(0.003))
                    count += weight
                    total += weight * value
                    squares += weight * value * value
            out[block, 2 * stat] = total / count
            out[block, 2 * stat + 1] = np.sqrt(max(squares / count - (total / count) ** 2, np.float32(0)))
    return out
