"""The library's entry points: a dimension by any method, of a height map, points, bright pixels or a curve."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import cv2
import numpy as np
from numpy.typing import ArrayLike

from orsis.fractal.choices import COVER_METHODS, HEIGHT_ONLY_METHODS, check_choices
from orsis.fractal.estimators import roughness
from orsis.fractal.estimators.box_counting import set_boxes, surface_boxes
from orsis.fractal.estimators.cover_dimension import CoverChoices, set_cover, surface_cover
from orsis.fractal.estimators.distances import divider_points, set_correlation, set_minkowski
from orsis.fractal.estimators.height_map import is_noise, is_smooth, relief_channels
from orsis.fractal.estimators.texture import mean_lacunarity
from orsis.fractal.inputs import AnySet, Array, Floats, PixelSet, PointSet, checked_numbers, checked_points
from orsis.fractal.scaling import Estimate, Scaling
from orsis.model.errors import OrsisError
from orsis.model.progress import Progress, no_progress

# Fewer distinct points cannot fill two covers.
MIN_POINTS = 16
# Bright pixels that fill this much of an image, and reach its border, are the paper under a dark drawing. A bright
# Sierpinski carpet of two levels fills 0.79.
_PAPER_FRACTION = 0.8
# Beyond this degree the powers of a bright pixel's gap overflow.
_MAX_DEGREE = 32

_OF_SURFACES: dict[str, Callable[[Floats], Scaling]] = {
    "box": partial(surface_boxes, order=0),
    "information": partial(surface_boxes, order=1),
    "correlation": partial(surface_boxes, order=2),
    "variation": roughness.variation,
    "variogram": roughness.variogram,
    "spectral": roughness.spectral,
    "wavelet": roughness.wavelet,
    "minkowski": roughness.blanket,
}


def estimate(
    heights: ArrayLike,
    method: str = "mcv",
    *,
    cover_size: str = "ave-ave",
    published: bool = False,
    seed: int = 0,
    progress: Progress = no_progress,
) -> Estimate:
    """The dimension of a height map `[row, column]` (2 to 3), or of a profile (1 to 2).

    `mcv`, `fcm` and `tree` also take `[row, column, channel]`, and a `cover_size`. `published` follows the paper's
    procedure to the letter, which is less accurate. The unit of the heights does not matter.

    >>> from orsis.fractal import brownian_surface
    >>> round(estimate(brownian_surface(2.5), "variogram").dimension, 1)
    2.5
    """
    check_choices(method, cover_size, published)
    array = checked_numbers(heights, "heights")
    if array.ndim == 3 and array.shape[2] > 1 and method not in COVER_METHODS:
        raise OrsisError(f"{method} measures one channel; for several use {', '.join(COVER_METHODS)}")
    channels = relief_channels(array)
    axes = sum(length > 1 for length in array.shape[:2])
    if not channels:
        return Estimate.without_points(method, float(axes), "the heights are constant or lie in a plane")
    most = axes + len(channels)
    if method in COVER_METHODS:
        # The paper covers the heights as they are, tilt and all.
        covered = [layer.squeeze() for layer in np.moveaxis(np.atleast_3d(array), 2, 0)] if published else channels
        scaling = surface_cover(covered, CoverChoices(method, cover_size, published, seed, progress))
    else:
        scaling = _OF_SURFACES[method](channels[0])
    found = scaling.estimate(method, axes, most, clip=not published)
    if is_smooth(channels):
        known, note = axes, "the heights are smooth at the finest scales"
    elif is_noise(channels):
        known, note = most, "neighbouring heights are unrelated, as in white noise"
    else:
        return found
    return replace(found, dimension=found.dimension if published else float(known), note=note)


def estimate_points(
    points: ArrayLike,
    method: str = "mcv",
    *,
    cover_size: str = "ave-ave",
    published: bool = False,
    seed: int = 0,
    progress: Progress = no_progress,
) -> Estimate:
    """The dimension of (n, L) points, one a row, whose coordinates share a unit. Their order does not matter."""
    check_choices(method, cover_size, published)
    return _of_set(PointSet.of(points), CoverChoices(method, cover_size, published, seed, progress))


def estimate_binary(
    image: ArrayLike,
    method: str = "box",
    *,
    dark: bool | None = None,
    cover_size: str = "ave-ave",
    published: bool = False,
    seed: int = 0,
    progress: Progress = no_progress,
) -> Estimate:
    """The dimension of an image's bright pixels, or its `dark` ones. With None, the dark ones if they lie on paper."""
    check_choices(method, cover_size, published)
    return _of_set(PixelSet.of(foreground(image, dark)[0]), CoverChoices(method, cover_size, published, seed, progress))


def estimate_curve(curve: ArrayLike, closed: bool = True) -> Estimate:
    """The divider dimension of a curve: (n, L) points in order, evenly spaced, such as a traced contour."""
    points = checked_points(curve)
    x, y = divider_points(points, closed)
    return Scaling("stride", np.exp(np.negative(x)), "strides", np.exp(y)).estimate("divider", 1, points.shape[1])


def lacunarity(levels: ArrayLike, degree: float = 2, window: int | None = None, mask: ArrayLike | None = None) -> float:
    """Λ = ⟨|f / ⟨f⟩ - 1|^k⟩^(1/k) of the pixels in `mask`, or its mean over tiles `window` pixels square."""
    array = np.atleast_2d(checked_numbers(levels, "levels"))
    chosen = None if mask is None else np.atleast_2d(checked_numbers(mask, "mask's pixels"))
    if array.ndim != 2 or (chosen is not None and chosen.shape != array.shape):
        raise OrsisError("lacunarity needs a [row, column] image, and a mask of the same shape")
    if array.min() < 0:
        raise OrsisError("lacunarity is relative to the mean level, so levels cannot be negative")
    if not 1 <= degree <= _MAX_DEGREE:
        raise OrsisError(f"the degree of lacunarity must be from 1 to {_MAX_DEGREE}, not {degree:g}")
    if window is not None and window < 2:
        raise OrsisError(f"a window must be at least 2 pixels, not {window}")
    return mean_lacunarity(array, degree, chosen, window or max(array.shape))


def foreground(image: ArrayLike, dark: bool | None = None) -> tuple[Array, bool]:
    """The set that an image shows, and whether that is its dark pixels. Of a boolean image, the true ones."""
    bright = _bright_pixels(image)
    if dark is None:
        rows = np.atleast_2d(bright)
        border = np.concatenate([rows[0], rows[-1], rows[:, 0], rows[:, -1]])
        on_paper = _PAPER_FRACTION < bright.mean() < 1 and border.mean() > 0.25
        dark = bool(on_paper) and np.asarray(image).dtype != bool
    return ~bright if dark else bright, dark


def _bright_pixels(image: ArrayLike) -> Array:
    """Those above Otsu's threshold. In an image of one level, all of them unless it is black."""
    levels = checked_numbers(image, "pixels")
    if levels.ndim not in (1, 2):
        raise OrsisError(f"a binary image is [row, column], not of shape {levels.shape}")
    low, high = float(levels.min()), float(levels.max())
    if levels.dtype == bool or low == high:
        return levels > 0
    if levels.dtype != np.uint8:
        levels = np.rint(np.subtract(levels, low, dtype=np.float64) * (255 / (high - low))).astype(np.uint8)
    return levels > cv2.threshold(np.atleast_2d(levels), 0, 255, cv2.THRESH_OTSU)[0]


def _of_set(data: AnySet, choices: CoverChoices) -> Estimate:
    method = choices.method
    if method in HEIGHT_ONLY_METHODS:
        raise OrsisError(
            f"{method} measures a height map or a profile, not a set: try mcv or box, or give the data as heights"
        )
    if data.count == 1:
        return Estimate.without_points(method, 0.0, "the set is a single point")
    if data.count < MIN_POINTS:
        raise OrsisError(f"there are only {data.count} distinct points; a dimension needs at least {MIN_POINTS}")
    if method in COVER_METHODS:
        scaling = set_cover(data, choices)
    elif method == "minkowski":
        scaling = set_minkowski(data, choices.seed)
    elif method == "correlation":
        scaling = set_correlation(data, choices.seed)
    else:
        scaling = set_boxes(data, order=0 if method == "box" else 1)
    return scaling.estimate(method, 0, len(data.extents), clip=not choices.published)
