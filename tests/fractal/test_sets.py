import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from orsis import fractal
from orsis.fractal import cantor_dust, estimate_binary, estimate_curve, estimate_points, koch_curve, rasterise
from orsis.model.errors import OrsisError

SET_METHODS = ("mcv", "fcm", "tree", "box", "minkowski", "information", "correlation")
KOCH, TRIANGLE = math.log(4, 3), math.log2(3)
SHAPES = {
    2: np.ones((131, 131), bool),
    TRIANGLE: rasterise(fractal.sierpinski_triangle(10), 300),
    KOCH: rasterise(koch_curve(7), 500),
}


@pytest.mark.parametrize(("removed", "depth", "count"), [(1, 14, 781), (2, 9, 952), (3, 8, 1971)])
def test_mcv_reproduces_table_1(removed, depth, count):
    sample = np.random.default_rng(5000).choice(cantor_dust(removed, 2 * removed + 1, depth), count, replace=False)
    found = estimate_points(sample, "mcv")
    assert found.has_scaling_range
    assert found.dimension == pytest.approx(math.log(removed + 1, 2 * removed + 1), abs=0.015)


@given(st.sampled_from(list(SHAPES)), st.lists(st.integers(0, 70), min_size=4, max_size=4), st.integers(0, 3))
def test_box_counting_is_right_at_any_offset(dimension, margins, turns):
    image = np.pad(np.rot90(SHAPES[dimension], turns), np.reshape(margins, (2, 2)))
    assert estimate_binary(image, "box").dimension == pytest.approx(dimension, abs=0.06)


@pytest.mark.parametrize(("shape", "dimension"), [((300, 170), 2), ((77, 500), 2), ((1, 200), 1)])
def test_box_counting_of_rectangles_is_exact(shape, dimension):
    assert estimate_binary(np.ones(shape)).dimension == pytest.approx(dimension)


@pytest.mark.parametrize("method", SET_METHODS)
def test_each_method_measures_the_koch_curve_as_points_and_as_pixels(method):
    for found in (estimate_points(koch_curve(5), method), estimate_binary(SHAPES[KOCH], method)):
        assert found.has_scaling_range
        assert found.dimension == pytest.approx(KOCH, abs=0.06)


@pytest.mark.parametrize("method", SET_METHODS)
def test_collinear_points_have_dimension_one(method):
    line = np.outer(np.random.default_rng(1).random(1000), [1, 2.1, -3, 0, 0.5])
    assert estimate_points(line, method).dimension == pytest.approx(1, abs=0.08)
    assert estimate_points(line.round(4), method).dimension == pytest.approx(1, abs=0.08)


@pytest.mark.parametrize("method", SET_METHODS)
def test_order_repeats_and_unit_change_nothing(method):
    points = koch_curve(4)
    muddled = np.random.default_rng(2).permutation(np.repeat(points, 3, axis=0)) * 2.0**-30
    assert estimate_points(muddled, method).dimension == pytest.approx(estimate_points(points, method).dimension)


@pytest.mark.parametrize("method", SET_METHODS)
def test_one_point_has_dimension_zero(method):
    for found in (estimate_points(np.full((50, 2), 3.3), method), estimate_binary(np.pad([[9]], 5), method)):
        assert (found.dimension, found.has_scaling_range) == (0, False)


@pytest.mark.parametrize("method", SET_METHODS)
def test_a_sparse_cloud_is_never_given_a_scaling_range(method):
    try:
        assert not estimate_points(np.random.default_rng(3).random((300, 20)), method).has_scaling_range
    except OrsisError as error:
        assert "fewer than two scales" in str(error)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: estimate_points(np.repeat(np.eye(3), 40, axis=0)), "only 3 distinct points"),
        (lambda: estimate_points([[0, 1], [np.nan, 2]]), "NaN"),
        (lambda: estimate_points(np.ones((2, 100))), "each row is a point"),
        (lambda: estimate_points(np.zeros(2_000_001)), "limit"),
        (lambda: estimate_points(koch_curve(3), "spectral"), "height map"),
        (lambda: estimate_binary(np.zeros((20, 20))), "no bright pixels"),
        (lambda: fractal.multifractal_spectrum(-np.ones((20, 20))), "negative"),
        (lambda: fractal.multifractal_spectrum(np.ones((2, 2))), "too small"),
        (lambda: estimate_curve(np.eye(3)), "too small"),
    ],
)
def test_bad_input_is_named(call, message):
    with pytest.raises(OrsisError, match=message):
        call()


def test_bright_pixels_stand_out_from_a_noisy_ground():
    noisy = 3000 + 400.0 * SHAPES[TRIANGLE] + np.random.default_rng(4).normal(0, 15, SHAPES[TRIANGLE].shape)
    assert estimate_binary(noisy).dimension == estimate_binary(SHAPES[TRIANGLE]).dimension


def test_dividers_measure_open_and_closed_curves():
    assert estimate_curve(koch_curve(6), closed=False).dimension == pytest.approx(KOCH, abs=0.02)
    assert estimate_curve(fractal.koch_snowflake(5)).dimension == pytest.approx(KOCH, abs=0.02)


def test_the_spectrum_of_a_cascade_is_that_of_theory():
    shares, masses = np.array([0.4, 0.3, 0.2, 0.1]), np.ones((1, 1))
    for _ in range(7):
        masses = np.kron(masses, shares.reshape(2, 2))
    found = fractal.multifractal_spectrum(masses)
    for q, dimension, alpha, f in zip(found.orders, found.dimensions, found.alpha, found.f, strict=True):
        weights = shares**q / np.sum(shares**q)
        assert (alpha, f) == pytest.approx((-weights @ np.log2(shares), -weights @ np.log2(weights)))
        assert dimension == pytest.approx(alpha if q == 1 else np.log2(np.sum(shares**q)) / (1 - q))


def test_repeated_points_weigh_in_the_measures_but_not_in_the_set():
    repeats = np.array([2 ** bin(place).count("1") for place in range(512)])
    points = np.repeat(np.arange(512), repeats)
    entropy = -(math.log2(1 / 3) + 2 * math.log2(2 / 3)) / 3
    assert estimate_points(points, "box").dimension == pytest.approx(1)
    assert estimate_points(points, "information").dimension == pytest.approx(entropy)
    assert fractal.multifractal_spectrum_of_points(points, [2]).dimensions == pytest.approx([-math.log2(5 / 9)])
