import cv2
import numpy as np
import pytest
from scipy import ndimage

from orsis.features.moments import MIN_MEASURE, MOMENT_FEATURES, moments
from orsis.features.names import describe
from orsis.features.vector import FEATURE_NAMES, Features
from orsis.fractal.generators import brownian_surface
from orsis.location.tracers import thread_hull
from orsis.model.geometry import Box, Outline
from orsis.model.image import Picture


def named(levels, weights=None):
    levels = np.ascontiguousarray(levels, np.float32)
    return dict(
        zip(MOMENT_FEATURES, moments(levels, np.ones_like(levels) if weights is None else weights), strict=True)
    )


def features(pixels, box):
    patch, outline = Picture(pixels), Outline.of_box(box)
    return Features.measured(patch, outline, thread_hull(outline.contour))


def test_moments_match_plain_filters():
    random = np.random.default_rng(0)
    levels, weights = (random.random((45, 62), np.float32) for _ in range(2))
    found = named(levels, weights)
    levels, weights = cv2.pyrDown(levels), cv2.pyrDown(weights)

    def filtered(across, along):
        return ndimage.correlate(levels, np.outer(along, across), mode="mirror")

    same, first, second, bell = [0, 1, 0], [-0.5, 0, 0.5], [1, -2, 1], [0.25, 0.5, 0.25]
    xx, yy, xy = filtered(second, same), filtered(same, second), filtered(first, first)
    low, high = np.moveaxis(np.linalg.eigvalsh(np.stack([xx, xy, xy, yy], -1).reshape(*xx.shape, 2, 2)), -1, 0)
    detail = levels - filtered(bell, bell)
    measures = {
        "across": abs(filtered(first, same)),
        "along": abs(filtered(same, first)),
        "twist": abs(xy),
        "bright": detail,
        "dark": -detail,
        "valley": high,
        "peak": -high,
        "pit": low,
        "ridge": -low,
        "streak": abs(filtered(second, [1 / 7] * 7)),
        "bar": abs(filtered([1 / 7] * 7, second)),
    }
    for name, measure in measures.items():
        for region, share in (("object", weights), ("surroundings", None)):
            norms = [np.log(np.average((measure.clip(0) + MIN_MEASURE) ** q, weights=share)) / q for q in (1, 2, 4)]
            values = [found[f"{region}_{name}_2px_{norm}"] for norm in ("mean", "q2", "q4")]
            assert values == pytest.approx(np.diff(norms, prepend=0), abs=1e-3)


@pytest.mark.parametrize("dimension", [2.3, 2.7])
def test_the_slope_over_scale_is_the_hurst_exponent(dimension):
    found = named(brownian_surface(dimension, 256, seed=1))
    slope = (found["surroundings_across_8px_mean"] - found["surroundings_across_2px_mean"]) / np.log(4)
    assert slope == pytest.approx(3 - dimension, abs=0.15)


def test_clumping_tells_bands_of_grain_from_even_grain():
    grain = np.random.default_rng(0).normal(0, 0.05, (128, 128))
    even, banded = named(grain), named(grain * (np.arange(128) // 16 % 2))
    name = "surroundings_dark_1px_across8px"
    assert banded[name] > even[name] + 1
    assert banded[name] > banded["surroundings_dark_1px_along8px"] + 1


def test_lamp_strength_nearly_cancels():
    pixels = np.random.default_rng(0).normal(200, 12, (96, 96))
    pixels[40:56, 30:60] *= 0.6
    bright, dim = (features(np.rint(pixels * gain).astype(np.uint8), Box(30, 40, 30, 16)) for gain in (1, 0.7))
    assert bright["contrast"] == pytest.approx(np.log(0.6), abs=0.04)
    assert max(abs(bright[name] - dim[name]) for name in MOMENT_FEATURES if name.endswith("mean")) < 0.1


@pytest.mark.parametrize("level", [0, 128, 255])
@pytest.mark.parametrize(("shape", "box"), [((1, 1), (0, 0, 1, 1)), ((1, 50), (5, 0, 30, 1)), ((64, 64), (9, 9, 1, 1))])
def test_every_feature_is_finite_on_the_least_objects(shape, box, level):
    assert np.isfinite(list(features(np.full(shape, level, np.uint8), Box(*box)).values())).all()


def test_every_feature_has_a_title_of_its_own():
    assert len({describe(name).title for name in FEATURE_NAMES}) == len(FEATURE_NAMES)
