"""The array kernels against plain oracles."""

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import ndimage, signal

from orsis.imaging import sliding
from orsis.imaging.binning import bin_pixels
from orsis.imaging.filters import filter_levels
from orsis.imaging.illumination import enlarge, halved, smooth_trend
from orsis.imaging.levels import DARK_OFFSET, log_levels

SIDES = st.integers(1, 40)


def noise(*shape):
    return np.random.default_rng(sum(shape)).normal(0, 1, shape).astype(np.float32)


def filtered(levels, noise_variance):
    clean, smooth, edges = levels.copy(), np.empty_like(levels), np.empty_like(levels)
    filter_levels(clean, np.float32(noise_variance), smooth, edges)
    return clean, smooth, edges


def test_levels_are_logarithms():
    pixels = np.arange(4096, dtype=np.uint16).reshape(64, 64)
    assert log_levels(pixels, 4095) == pytest.approx(np.log(pixels / 4095 + DARK_OFFSET), abs=2e-4)


@pytest.mark.parametrize(("kind", "white"), [(np.uint8, 255), (np.uint16, 1023), (np.uint16, 4095), (np.uint16, 65535)])
def test_binning_keeps_the_share_of_white(kind, white):
    pixels = np.random.default_rng(0).integers(0, white + 1, (16, 200)).astype(kind)
    binned = np.empty((8, 100), np.uint16)
    binned_white = bin_pixels(pixels, white, binned)
    assert binned / binned_white == pytest.approx(pixels.reshape(8, 2, 100, 2).mean(axis=(1, 3)) / white, abs=2e-4)


def test_the_fused_filters_are_fleck_suppression_then_wiener_then_sobel():
    levels = noise(30, 50)
    clean, smooth, edges = filtered(levels, 0.7)
    ring = np.array([[1, 1, 1], [1, 0, 1], [1, 1, 1]])
    inner = np.s_[1:-1, 1:-1]
    assert clean[inner] == pytest.approx(np.minimum(levels, ndimage.maximum_filter(levels, footprint=ring))[inner])
    assert smooth[inner] == pytest.approx(signal.wiener(clean.astype(float), 3, 0.7)[inner], abs=1e-4)
    assert edges[inner] == pytest.approx(
        np.hypot(ndimage.sobel(smooth, 0), ndimage.sobel(smooth, 1))[inner] / 4, abs=1e-4
    )


@pytest.mark.parametrize("level", [0, 0.3])
def test_flat_surface_stays_flat_and_finite_up_to_its_border(level):
    _, smooth, edges = filtered(np.full((8, 8), level, np.float32), 0)
    assert smooth == pytest.approx(level, abs=1e-6)
    assert edges == pytest.approx(0, abs=1e-6)


@given(st.integers(3, 40), st.integers(3, 40))
def test_a_pyramid_level_matches_opencv(rows, columns):
    assert sliding.reduced(noise(rows, columns)) == pytest.approx(cv2.pyrDown(noise(rows, columns)), abs=1e-5)


def test_enlarging_keeps_a_plane_past_the_border():
    y, x = np.mgrid[:24, :40].astype(np.float32)
    plane = 0.5 * x - 0.25 * y
    coarse = halved(*halved(plane, np.ones_like(plane)))[0]
    out = np.empty((21, 35), np.float32)
    enlarge(coarse, 4, 5, 3, out)
    assert out == pytest.approx(plane[3:, 5:], abs=1e-4)


def test_the_trend_follows_soft_light_but_not_a_sharp_patch_or_untrusted_places():
    y, x = np.mgrid[-1:1:40j, -1:1:60j].astype(np.float32)
    light = 0.3 * x - 0.3 * y**2
    values, trust = light.copy(), np.ones_like(light)
    values[:, 20:26] -= 0.4
    values[:8, 50:], trust[:8, 50:] = 9, 0
    trend = smooth_trend(values, trust, np.array([16, 6, 3, 2, 2], np.float32), 0.16)
    assert np.abs(trend - light)[trust > 0].max() < 0.05
