import numpy as np
import pytest

from orsis import fractal
from orsis.model.errors import OrsisError


def test_small_sets_by_hand():
    np.testing.assert_allclose(fractal.cantor_dust(depth=2).ravel() * 18, [1, 5, 13, 17])
    np.testing.assert_allclose(fractal.cantor_dust(2, 5, 1).ravel(), [0.1, 0.5, 0.9])
    np.testing.assert_allclose(fractal.koch_curve(1) * 6, [[0, 0], [2, 0], [3, 3**0.5], [4, 0], [6, 0]])
    np.testing.assert_array_equal(fractal.rasterise(fractal.sierpinski_carpet(1), 3), [[1, 1, 1], [1, 0, 1], [1, 1, 1]])
    assert len(np.unique(fractal.sierpinski_triangle(4), axis=0)) == 81


def test_the_snowflake_closes_with_equal_steps():
    flake = fractal.koch_snowflake(3)
    np.testing.assert_allclose(np.linalg.norm(flake - np.roll(flake, 1, axis=0), axis=1), 1 / 27)


@pytest.mark.parametrize("dimension", [2.1, 2.5, 2.9])
def test_brownian_surfaces_have_the_exact_variogram(dimension):
    surfaces = np.array([fractal.brownian_surface(dimension, 10, seed) for seed in range(1000)])
    for down, right in ((0, 1), (3, 0), (2, 5), (9, 9)):
        differences = surfaces[:, down:, right:] - surfaces[:, : 10 - down, : 10 - right]
        assert np.mean(differences**2) == pytest.approx(np.hypot(down, right) ** (6 - 2 * dimension), rel=0.12)


@pytest.mark.parametrize("make", [fractal.brownian_surface, fractal.musgrave_texture])
def test_surfaces_are_seeded(make):
    np.testing.assert_array_equal(make(2.5, 20, seed=1), make(2.5, 20, seed=1))
    assert not np.allclose(make(2.5, 20, seed=1), make(2.5, 20, seed=2))


@pytest.mark.parametrize(
    "call",
    [
        lambda: fractal.cantor_dust(1, 4),
        lambda: fractal.cantor_dust(depth=60),
        lambda: fractal.koch_curve(-1),
        lambda: fractal.brownian_surface(3),
        lambda: fractal.brownian_surface(2.5, 5000),
        lambda: fractal.musgrave_texture(2.5, lacunarity=1),
        lambda: fractal.rasterise(fractal.koch_curve(1), 0),
    ],
)
def test_impossible_requests_are_refused(call):
    with pytest.raises(OrsisError):
        call()
