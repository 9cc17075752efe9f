import math

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pytest import approx

from orsis.features.paper import PAPER_FEATURES, PAPER_LABELS, paper_features
from orsis.features.paper_geometry import pixel_by_pixel, pixels_within
from orsis.location.tracers import thread_hull, trace_contour
from orsis.model.geometry import Box, Outline

Y, X = np.mgrid[-50:51, -50:51]
R = np.hypot(X, Y) / 40
DISC = R <= 1


def measure(mask, levels=None, contour=None, **options):
    mask = np.asarray(mask, np.uint8)
    levels = np.asarray(1 - 0.5 * mask if levels is None else levels, np.float32)
    contour = trace_contour(mask) if contour is None else contour
    values = paper_features(levels, mask, contour, thread_hull(contour), **options)
    return dict(zip(PAPER_FEATURES, values, strict=True))


def rough_surface(dimension, seed, side=64):
    """Levels whose power spectrum is the paper's k^(-2q), with q = 4 - D."""
    frequency = np.hypot(*np.meshgrid(np.fft.fftfreq(side), np.fft.fftfreq(side)))
    frequency[0, 0] = np.inf
    noise = np.fft.fft2(np.random.default_rng(seed).standard_normal((side, side)))
    relief = np.fft.ifft2(noise * frequency ** (dimension - 4)).real
    return 1 + 0.1 * relief / relief.std()


def test_a_square():
    found = measure((abs(X) <= 20) & (abs(Y) <= 20))
    assert (found["area_px"], found["perimeter_px"], found["convexity"], found["infill"]) == (41**2, 4 * 41, 1 / 16, 1)
    assert found["min_radius_px"] == approx(20.5)
    assert found["max_radius_px"] == approx(20 * math.sqrt(2) + 0.5)
    assert found["boundary_dimension"] == approx(1, abs=0.05)


def test_a_disc():
    found = measure(DISC)
    assert found["area_px"] == DISC.sum()
    assert (found["min_radius_px"], found["max_radius_px"]) == approx((40, 40), abs=0.6)
    assert found["radius_ratio"] == approx(1, abs=0.03)
    assert found["perimeter_px"] == approx(2 * math.pi * 40, rel=0.07)  # a chain of pixels is 5% longer than its arc
    assert [found[name] for name in ("symmetry_2", "symmetry_4", "mass_fluctuation")] == approx([0, 0, 0], abs=1e-5)


def test_a_cross_fills_five_sevenths_of_its_hull():
    found = measure(((abs(X) <= 15) & (abs(Y) <= 46)) | ((abs(Y) <= 15) & (abs(X) <= 46)))
    assert found["infill"] == approx(5 / 7, abs=0.01)


def test_a_box_measures_the_same_by_its_corners_as_traced_and_far_down_a_coil():
    mask = np.ones((30, 12))
    by_corners = measure(mask, contour=Outline.of_box(Box(4000, 2_000_000_000, 12, 30)).contour[::-1])
    assert by_corners == approx(measure(mask), abs=0.02)


def test_a_polygon_is_filled_in_pixel_by_pixel():
    corners = np.array([[0, 0], [0, 2], [2, 2]], np.int32)
    assert pixel_by_pixel(corners).tolist() == [[0, 0], [0, 1], [0, 2], [1, 2], [2, 2], [1, 1]]


@given(st.integers(0, 2**32), st.floats(0.3, 0.9))
def test_the_area_is_the_count_of_pixels_within_the_outline(seed, density):
    mask = (np.random.default_rng(seed).random((24, 24)) < density).astype(np.uint8)
    contour = trace_contour(mask)
    assert pixels_within(contour) == cv2.drawContours(np.zeros_like(mask), [contour], 0, 1, cv2.FILLED).sum()


@pytest.mark.parametrize("sign", [1, -1])
def test_the_gradient_of_a_cone_is_its_slope(sign):
    cone = 1 - sign * 0.4 * np.clip(1 - np.hypot(X - 7, Y) / 60, 0, 1)
    assert measure(DISC, cone)["average_gradient_per_px"] == approx(sign * 0.4 / 60)
    assert measure(DISC, cone, reduction=4)["average_gradient_per_px"] == approx(sign * 0.1 / 60)


def test_the_gradient_of_a_cluster_is_the_mean_of_its_fragments():
    left, right = np.hypot(X + 25, Y), np.hypot(X - 25, Y)
    levels = np.where(left < 20, 0.3 + 0.01 * left, np.where(right < 20, 0.3 + 0.03 * right, 1))
    assert measure(levels < 1, levels)["average_gradient_per_px"] == approx(0.02)


def test_a_two_to_one_bar_has_half_turn_symmetry_only():
    found = measure((abs(X) <= 40) & (abs(Y) <= 20))
    assert found["symmetry_2"] == approx(0, abs=1e-5)
    assert found["symmetry_4"] == approx(1 - 41 / 81, abs=1e-5)


def test_a_triangle_turned_about_its_centre_covers_two_thirds_of_itself():
    assert measure((X > -45) & (Y > -45) & (X + Y < 0))["symmetry_2"] == approx(1 / 3, abs=0.02)


def test_two_halves_of_different_levels_move_the_centre_of_mass():
    # Each half's centre is a quarter of the side away, and the radius of gyration is the side over √6.
    levels = np.hstack([np.full((60, 30), 0.8), np.full((60, 30), 0.4)])
    assert measure(np.ones((60, 60)), levels)["mass_fluctuation"] == approx(math.sqrt(6) / 4, abs=1e-3)


@pytest.mark.parametrize(
    ("height", "bulging"), [(1 - R, -1 / 3), (1 - R**2, 0), (np.sqrt(abs(1 - R**2)), 5 / 9), (R * 0 + 1, 1)]
)
def test_structure_ranks_cone_paraboloid_hemisphere_and_plateau(height, bulging):
    assert measure(DISC, 1 - 0.5 * height * DISC)["structure"] == approx(bulging, abs=0.01)


def test_lacunarity_is_the_relative_spread_within_the_object():
    mask = np.pad(np.ones((32, 32)), 16)
    rows, columns = np.indices(mask.shape)
    fine = measure(mask, np.where(mask, 0.4 + 0.2 * ((rows + columns) % 2), 1))
    coarse = measure(mask, np.where(mask, 0.4 + 0.2 * (columns >= 32), 1))
    assert (fine["lacunarity"], fine["local_lacunarity"]) == approx((0.2, 0.2), abs=1e-5)
    assert (coarse["lacunarity"], coarse["local_lacunarity"]) == approx((0.2, 0), abs=1e-3)


def test_the_dimensions_follow_the_roughness_of_the_surface():
    def mean(dimension, name):
        return np.mean([measure(np.ones((64, 64)), rough_surface(dimension, seed))[name] for seed in range(8)])

    assert [mean(dimension, "spectral_dimension") for dimension in (2.2, 2.8)] == approx([2.2, 2.8], abs=0.12)
    assert 2 < mean(2.2, "mcv_dimension") < mean(2.8, "mcv_dimension") - 0.1


def test_doubling_the_contrast_quadruples_the_spectral_power():
    faint, mask = rough_surface(2.5, 0), np.ones((64, 64))
    gained = measure(mask, 2 * faint - 1)["spectral_intercept"] - measure(mask, faint)["spectral_intercept"]
    assert gained == approx(math.log(4), abs=1e-3)


def test_the_boundary_of_a_koch_snowflake():
    points = 400 * np.exp(2j * np.pi * np.arange(4) / 3)
    for _ in range(6):
        start, third = points[:-1, None], np.diff(points)[:, None] / 3
        points = np.append(start + third * [0, 1, 1 + np.exp(-1j * np.pi / 3), 2], points[-1])
    contour = np.rint([points.real, points.imag]).T.astype(np.int32)
    assert measure(DISC, contour=contour)["boundary_dimension"] == approx(math.log(4) / math.log(3), abs=0.06)


@pytest.mark.parametrize("level", [0, 0.5, 1, 3])
@pytest.mark.parametrize("margin", [0, 3])
@pytest.mark.parametrize("shape", [(1, 1), (1, 2), (1, 40), (40, 1), (2, 2)])
def test_the_smallest_objects_are_finite(shape, margin, level):
    mask = np.pad(np.ones(shape), margin)
    found = measure(mask, np.where(mask, level, 1))
    assert np.isfinite(list(found.values())).all()
    assert found["area_px"] == math.prod(shape)


def test_an_object_lost_in_reducing_its_patch_is_finite():
    found = measure(np.zeros((5, 5)), contour=np.array([[0, 0], [0, 900]], np.int32))
    assert np.isfinite(list(found.values())).all()


@pytest.mark.parametrize("name", PAPER_FEATURES)
def test_each_feature_can_be_had_alone(name):
    mask, levels = (X + Y < 9) & DISC, rough_surface(2.5, 1, 101)
    value = measure(mask, levels)[name]
    assert value != 0
    assert measure(mask, levels, wanted={name}) == dict.fromkeys(PAPER_FEATURES, 0) | {name: value}
    assert ("px" in name) == ("px" in PAPER_LABELS[name][1])
