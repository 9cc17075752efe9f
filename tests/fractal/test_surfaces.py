import numpy as np
import pytest

from orsis import fractal
from orsis.fractal import METHODS, brownian_surface, estimate, local_dimension, musgrave_texture
from orsis.model.errors import OrsisError

Y, X = np.indices((48, 48))
ROUGH = brownian_surface(2.6, 48, 7)


def errors(method, dimensions):
    made = [
        (d, make(d, seed=5000 + n)) for n, d in enumerate(dimensions) for make in (brownian_surface, musgrave_texture)
    ]
    return np.array([abs(estimate(heights, method).dimension / dimension - 1) for dimension, heights in made])


@pytest.mark.parametrize("method", ["mcv", "fcm"])
def test_clustered_covers_of_surfaces_are_within_four_percent(method):
    assert errors(method, (2.1, 2.5, 2.9)).mean() <= 0.04


def test_tree_covers_of_surfaces_meet_their_target():
    found = errors("tree", np.linspace(2.1, 2.9, 20))
    assert found.mean() <= 0.025
    assert np.mean(found <= 0.06) >= 0.95


@pytest.mark.parametrize("method", METHODS[2:])
def test_each_method_measures_surfaces_and_profiles(method):
    low, high = (estimate(brownian_surface(dimension, 160, 8), method) for dimension in (2.25, 2.6))
    assert low.has_scaling_range and high.has_scaling_range
    assert low.dimension == pytest.approx(2.25, abs=0.1)
    if method in ("tree", "variogram", "spectral", "wavelet"):
        assert high.dimension == pytest.approx(2.6, abs=0.15)
    else:  # samples miss part of a rough surface's range
        assert 2.38 < high.dimension < 2.6
    walk = np.random.default_rng(9).normal(size=8000).cumsum()
    assert estimate(walk, method).dimension == pytest.approx(1.5, abs=0.13)


def test_mcv_measures_a_profile():
    assert estimate(np.random.default_rng(9).normal(size=4000).cumsum()).dimension == pytest.approx(1.5, abs=0.12)


@pytest.mark.parametrize("method", METHODS)
def test_unit_tilt_and_a_hot_pixel_change_nothing(method):
    plain = estimate(ROUGH, method).dimension
    assert estimate(1e-6 * (ROUGH + 3 * X - Y + 1e4), method).dimension == pytest.approx(plain, abs=0.01)
    assert estimate(np.where((X == 9) & (Y == 30), 1e5, ROUGH), method).dimension == pytest.approx(plain, abs=0.04)


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize(
    ("heights", "dimension", "reason"),
    [
        (np.full((48, 48), 7, np.uint8), 2, "constant"),
        ((0.1 * X + 0.7 * Y + 1000).astype(np.float32), 2, "plane"),
        (np.arange(100) * 0.1, 1, "plane"),
        (np.sin(X / 7) * np.cos(Y / 6), 2, "smooth"),
        (np.random.default_rng(0).random((48, 48)), 3, "noise"),
    ],
)
def test_what_is_not_fractal_gets_its_dimension_and_a_reason(method, heights, dimension, reason):
    found = estimate(heights, method)
    assert (found.dimension, found.has_scaling_range) == (dimension, False)
    assert reason in found.note


def test_a_bend_is_no_scaling_range():
    y, x = np.indices((256, 256))
    found = estimate(np.sin(x / 12) * np.cos(y / 11) + np.random.default_rng(1).normal(0, 0.1, x.shape), "spectral")
    assert not found.has_scaling_range


def test_the_result_holds_its_own_evidence():
    found = estimate(ROUGH, "variogram")
    (slope, intercept), covariance = np.polyfit(found.x[found.fitted], found.y[found.fitted], 1, cov=True)
    assert (found.slope, found.intercept) == pytest.approx((slope, intercept))
    assert found.dimension == pytest.approx(3 + slope / 2)
    assert found.standard_error == pytest.approx(np.sqrt(covariance[0, 0]) / 2)
    assert found.fit_range == pytest.approx((1, 4))
    assert not found.fitted.all()


@pytest.mark.parametrize("method", ["mcv", "tree"])
def test_copied_channels_add_nothing_and_new_ones_do(method):
    grey = estimate(ROUGH, method).dimension
    assert estimate(np.dstack([ROUGH, 2 * ROUGH, X * 0]), method).dimension == pytest.approx(grey, abs=0.02)
    assert estimate(np.dstack([ROUGH, brownian_surface(2.8, 48, 1)]), method).dimension > grey + 0.3


def test_the_published_procedure_runs_the_papers_ladder_and_reports_progress():
    steps = []
    found = estimate(ROUGH, published=True, progress=lambda done, total: steps.append(done / total))
    np.testing.assert_allclose(np.exp(found.y), 2 ** np.arange(1, 9), rtol=0.05)
    assert found.dimension == found.slope
    assert steps == sorted(steps) and steps[-1] == 1


def test_cover_sizes_are_ordered():
    sizes = {rule: np.exp(-estimate(ROUGH, "tree", cover_size=rule).x[:4]) for rule in fractal.COVER_SIZES}
    assert (sizes["min-min"] < sizes["min-max"]).all() and (sizes["min-max"] < sizes["max-max"]).all()


def test_a_large_map_is_sampled_over_its_whole_area():
    found = estimate(musgrave_texture(2.4, 400, seed=2), "tree")
    assert found.dimension == pytest.approx(2.4, abs=0.12)
    assert found.fit_range[1] > 15


@pytest.mark.parametrize(
    ("heights", "options", "message"),
    [
        (np.where(X == 3, np.nan, ROUGH), {}, r"48 of the heights are NaN or infinite, the first at index \[0, 3\]"),
        (np.ones((3, 3)), {}, "8 samples a side"),
        (np.ones((500, 2)), {}, "as points"),
        ([], {}, "no heights"),
        ([[1, 2], [3]], {}, "rectangular"),
        (ROUGH * 1j, {}, "real numbers"),
        (ROUGH * 1e300, {}, "exceed"),
        (np.broadcast_to(0, (9000, 9000)), {}, "limit"),
        (np.dstack([ROUGH, ROUGH]), {"method": "box"}, "one channel"),
        (ROUGH[:8, :8], {"method": "wavelet"}, "too small"),
        (ROUGH, {"method": "hurst"}, "no method"),
        (ROUGH, {"method": "box", "cover_size": "max-max"}, "applies to"),
    ],
)
def test_bad_input_is_named(heights, options, message):
    with pytest.raises(OrsisError, match=message):
        estimate(heights, **options)


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("shape", [(8, 8), (9, 300), (1, 8), (40, 1), (17, 23)])
def test_any_small_map_gives_a_possible_dimension_or_an_error(method, shape):
    random = np.random.default_rng(5)
    for heights in (
        random.normal(size=shape).cumsum(0).cumsum(1),
        random.random(shape) > 0.9,
        np.indices(shape)[1] ** 2,
    ):
        try:
            found = estimate(heights, method)
        except OrsisError as error:
            assert "too small" in str(error)
        else:
            assert 1 <= found.dimension <= 3 and np.isfinite([found.standard_error, *found.x, *found.y]).all()


def test_the_local_map_tells_textures_apart():
    parts = [brownian_surface(2.2, 128, 1), brownian_surface(2.8, 128, 2), np.zeros((128, 128))]
    found = local_dimension(np.hstack(parts))
    assert (found.shape, found.dtype) == ((16, 48), np.float32)
    assert [found[:, at : at + 10].mean() for at in (3, 19, 35)] == pytest.approx([2.2, 2.8, 2], abs=0.1)


def test_the_local_map_has_no_seams_between_bands(monkeypatch):
    heights = musgrave_texture(2.5, 150)
    whole = local_dimension(heights)
    monkeypatch.setattr("orsis.fractal.estimators.texture._BAND_PX", 1)
    np.testing.assert_allclose(local_dimension(heights)[:-3], whole[:-3], atol=1e-4)


@pytest.mark.parametrize("shape", [(1, 1), (1, 50), (50, 1), (3, 4), (33, 5000), (25, 5000)])
def test_the_local_map_covers_any_shape(shape):
    found = local_dimension(np.random.default_rng(0).integers(0, 65535, shape, np.uint16))
    assert found.shape == tuple(-(-length // 8) for length in shape)
    assert ((found >= 2) & (found <= 3)).all()


def test_the_local_map_refuses_nan():
    with pytest.raises(OrsisError, match="NaN"):
        local_dimension(np.where(X == 3, np.nan, ROUGH))
