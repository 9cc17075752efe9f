"""Sets and surfaces of known dimension."""

import math

import numpy as np

from orsis.fractal.inputs import Array, Floats
from orsis.model.errors import OrsisError

# Bounds the memory of a generated set at a few hundred megabytes.
MAX_GENERATED_POINTS = 1 << 24
# Pixels a side. The exact surface is cut from a torus up to six times as wide.
MAX_BROWNIAN_SIDE = 1024
# Octaves run until their cells are this many times finer than a pixel. Finer ones would only add faint noise.
_FINEST_CELLS_PER_PIXEL = 4
# Closer octaves than this only add to the time.
_MIN_LACUNARITY = 1.1
# The period of the noise lattice, as in Perlin's.
_LATTICE = 256


def cantor_dust(removed: int = 1, divisions: int = 3, depth: int = 10) -> Floats:
    """The middles, shape (n, 1), of what is left of [0, 1] when every second piece is removed, `depth` times over.

    The dimension is ln(divisions - removed) / ln(divisions). The paper's dusts are 1/3, 2/5 and 3/7.
    """
    if removed < 1 or divisions != 2 * removed + 1:
        raise OrsisError(f"removing every second piece makes dusts 1/3, 2/5, 3/7 and so on, not {removed}/{divisions}")
    return _iterated(np.arange(0.0, divisions, 2)[:, None], divisions, depth, np.array([0.5]))


def sierpinski_triangle(depth: int = 8) -> Floats:
    """3**depth points, shape (n, 2), in a triangle of unit side. The dimension is ln 3 / ln 2."""
    corners = np.array([[0, 0], [1, 0], [0.5, math.sqrt(0.75)]])
    return _iterated(corners, 2, depth, corners.mean(axis=0))


def sierpinski_carpet(depth: int = 5) -> Floats:
    """8**depth points, shape (n, 2), in the unit square. The dimension is ln 8 / ln 3."""
    cells = np.array([(x, y) for y in range(3) for x in range(3) if (x, y) != (1, 1)], np.float64)
    return _iterated(cells, 3, depth, np.array([0.5, 0.5]))


def koch_curve(depth: int = 6) -> Floats:
    """4**depth + 1 corners in order, shape (n, 2), from (0, 0) to (1, 0). The dimension is ln 4 / ln 3."""
    _check_depth(4, depth)
    turn = np.exp(1j * math.pi / 3)
    curve = np.zeros(1, complex)
    for _ in range(depth):
        curve = np.concatenate([curve, 1 + curve * turn, 1 + turn + curve / turn, 2 + curve]) / 3
    curve = np.append(curve, 1)
    return np.column_stack([curve.real, curve.imag])


def koch_snowflake(depth: int = 5) -> Floats:
    """Three Koch curves joined into a closed contour, shape (n, 2)."""
    side = koch_curve(depth)[:-1] @ np.array([1, 1j])
    turn = np.exp(-2j * math.pi / 3)
    flake = np.concatenate([side, 1 + side * turn, 1 + turn + side * turn**2])
    return np.column_stack([flake.real, flake.imag])


def rasterise(points: Floats, side: int) -> Array:
    """A boolean picture of (n, 2) points, `side` pixels along their longer extent."""
    extent = float(np.ptp(points, axis=0).max()) or 1.0
    if side < 1 or side * side > MAX_GENERATED_POINTS:
        raise OrsisError(f"a side of {side} pixels is outside 1 to {math.isqrt(MAX_GENERATED_POINTS)}")
    x, y = np.rint((points - points.min(axis=0)) * ((side - 1) / extent)).astype(np.int64).T
    picture = np.zeros((y.max() + 1, x.max() + 1), bool)
    picture[y, x] = True
    return picture


def brownian_surface(dimension: float, side: int = 100, seed: int = 0) -> Floats:
    """An exact fractional Brownian surface: heights r pixels apart differ with variance r^(6 - 2·dimension).

    This is Stein's circulant embedding: a stationary field, plus a random plane.
    """
    alpha = 2 * _hurst(dimension, side, MAX_BROWNIAN_SIDE)
    if alpha <= 1.5:
        reach, tail, square = 1.0, 0.0, alpha / 2
    else:
        reach = 2.0
        tail = alpha * (2 - alpha) / (3 * reach * (reach**2 - 1))
        square = (alpha - tail * (reach - 1) ** 2 * (reach + 2)) / 2
    constant = tail * (reach - 1) ** 3 + 1 - square
    # The covariance is exact up to a distance of 1, which is the surface's diagonal.
    pixel = 1 / (side * math.sqrt(2))
    torus = 32 * math.ceil(2 * reach / pixel / 32)
    steps = pixel * np.minimum(np.arange(torus), torus - np.arange(torus))
    r = np.hypot(steps[:, None], steps)
    covariance = np.where(
        r <= 1, constant - r**alpha + square * r**2, tail * np.maximum(reach - r, 0) ** 3 / np.maximum(r, 1)
    )
    gain = np.sqrt(np.maximum(np.fft.rfft2(covariance).real, 0))
    random = np.random.default_rng(seed)
    field = np.fft.irfft2(gain * np.fft.rfft2(random.standard_normal(r.shape)), r.shape)[:side, :side]
    along, across = math.sqrt(2 * square) * random.standard_normal(2)
    position = pixel * np.arange(side)
    return (field - field[0, 0] + along * position[:, None] + across * position) / math.sqrt(2 * pixel**alpha)


def musgrave_texture(dimension: float, side: int = 100, lacunarity: float = 2.0, seed: int = 0) -> Floats:
    """Musgrave's texture: octaves of gradient noise, each `lacunarity` times finer and lacunarity^-H as high."""
    hurst = _hurst(dimension, side, math.isqrt(MAX_GENERATED_POINTS))
    if not lacunarity >= _MIN_LACUNARITY:
        raise OrsisError(f"a lacunarity must be at least {_MIN_LACUNARITY}, not {lacunarity}")
    random = np.random.default_rng(seed)
    heights = np.zeros((side, side))
    cells = 1.0
    while cells <= _FINEST_CELLS_PER_PIXEL * side:
        # The half cell keeps a fine octave from meeting every pixel at the same phase.
        span = cells + 0.5 if cells % side == 0 else cells
        heights += cells**-hurst * _gradient_noise(np.linspace(0, span, side, endpoint=False), random)
        cells *= lacunarity
    return heights


def _gradient_noise(positions: Floats, random: np.random.Generator) -> Floats:
    gradients = random.standard_normal((2, _LATTICE, _LATTICE))
    rows, y = np.divmod(positions[:, None] + random.uniform(0, _LATTICE), 1)
    columns, x = np.divmod(positions + random.uniform(0, _LATTICE), 1)
    noise = np.zeros((len(positions), len(positions)))
    for down in (0, 1):
        for right in (0, 1):
            along, across = gradients[:, (rows.astype(int) + down) % _LATTICE, (columns.astype(int) + right) % _LATTICE]
            noise += _fade(y - down) * _fade(x - right) * (along * (y - down) + across * (x - right))
    return noise


def _fade(offset: Floats) -> Floats:
    return 1 - offset**2 * (3 - 2 * np.abs(offset))


def _hurst(dimension: float, side: int, max_side: int) -> float:
    if not 2 < dimension < 3:
        raise OrsisError(f"a surface's dimension lies between 2 and 3, not at {dimension}")
    if not 2 <= side <= max_side:
        raise OrsisError(f"a side of {side} pixels is outside 2 to {max_side}")
    return 3 - dimension


def _iterated(shifts: Floats, shrink: int, depth: int, start: Floats) -> Floats:
    _check_depth(len(shifts), depth)
    points = start[None]
    for _ in range(depth):
        points = ((shifts[:, None] + points) / shrink).reshape(-1, len(start))
    return points


def _check_depth(copies: int, depth: int) -> None:
    deepest = int(math.log2(MAX_GENERATED_POINTS) / math.log2(copies))
    if not 0 <= depth <= deepest:
        raise OrsisError(f"a depth of {depth} is outside 0 to {deepest}")
