"""One object's feature vector: the paper's features, its contrast and extent, and the multifractal moments."""

from collections.abc import Container, Iterator, Mapping, ValuesView
from functools import cached_property

import cv2
import numpy as np
from numpy.typing import NDArray

from orsis.features.moments import MOMENT_FEATURES, moments
from orsis.features.paper import PAPER_FEATURES, paper_features
from orsis.features.paper_geometry import Geometry
from orsis.imaging.levels import Map, log_levels
from orsis.model.geometry import Box, Outline, Points
from orsis.model.image import Picture

PLAIN_LABELS: Mapping[str, tuple[str, str, str]] = {
    "width_px": ("Width across the strip", "px", "geometry"),
    "length_px": ("Length along the strip", "px", "geometry"),
    "contrast": ("Mean contrast", "log ratio", "intensity"),
    "darkest": ("Contrast of the darkest tenth", "log ratio", "intensity"),
    "brightest": ("Contrast of the brightest tenth", "log ratio", "intensity"),
}
FEATURE_NAMES = (*PAPER_FEATURES, *PLAIN_LABELS, *MOMENT_FEATURES)
QUICK_FEATURES = tuple(name for name in FEATURE_NAMES if name not in PAPER_FEATURES or name in Geometry._fields)
IS_QUICK = np.isin(FEATURE_NAMES, QUICK_FEATURES)
_INDEX = {name: index for index, name in enumerate(FEATURE_NAMES)}

RIM_PX = 3  # the object's moments take in its border
MARGIN_PX = 8  # of surface round the object, which gives the level of the background
MAX_PAPER_PX = 64  # the paper's features are computed on a patch reduced to this side


class Features(Mapping[str, float]):
    """An object's features, by name. Those that the default rule does not need are computed when first read."""

    def __init__(self, quick: Map, patch: Picture, outline: Outline) -> None:
        self.quick = quick  # in the order of `FEATURE_NAMES`, and valid where `IS_QUICK`
        self._patch, self._outline = patch, outline

    @classmethod
    def measured(cls, patch: Picture, outline: Outline, hull: Points) -> "Features":
        """The outline is in the patch's pixels, and may reach beyond it."""
        return cls(feature_vector(patch, patch_mask(patch, outline), outline, hull, Geometry._fields), patch, outline)

    @classmethod
    def resumed(cls, known: Mapping[str, float], patch: Picture, outline: Outline) -> "Features":
        """From what was `known` of an object, with its stored patch and its outline in that patch's pixels."""
        return cls(quick_vector(known), patch, outline)

    @property
    def known(self) -> dict[str, float]:
        """The features that cost nothing to read."""
        return dict(zip(QUICK_FEATURES, self.quick[IS_QUICK].tolist(), strict=True))

    @cached_property
    def vector(self) -> Map:
        """All of `FEATURE_NAMES`."""
        patch, outline = self._patch, self._outline
        return np.where(
            IS_QUICK, self.quick, feature_vector(patch, patch_mask(patch, outline), outline, outline.contour)
        )

    def __getitem__(self, name: str) -> float:
        index = _INDEX[name]
        return float((self.quick if IS_QUICK[index] else self.vector)[index])

    def __contains__(self, name: object) -> bool:
        return name in _INDEX

    def __iter__(self) -> Iterator[str]:
        return iter(FEATURE_NAMES)

    def values(self) -> ValuesView[float]:
        return dict(zip(FEATURE_NAMES, self.vector.tolist(), strict=True)).values()

    def __len__(self) -> int:
        return len(FEATURE_NAMES)


def quick_vector(features: Mapping[str, float]) -> Map:
    """As `Features.quick`, from features that may have been stored."""
    if isinstance(features, Features):
        return features.quick
    vector = np.zeros(len(FEATURE_NAMES), np.float32)
    vector[IS_QUICK] = [features.get(name, 0.0) for name in QUICK_FEATURES]
    return vector


def patch_mask(patch: Picture, outline: Outline) -> NDArray[np.uint8]:
    """1 on the pixels of the patch that lie within the outline, which is in the patch's pixels."""
    mask = np.zeros(patch.pixels.shape, np.uint8)
    cv2.fillPoly(mask, [outline.contour], (1,))
    return mask


def feature_vector(
    patch: Picture, mask: NDArray[np.uint8], outline: Outline, hull: Points, wanted: Container[str] | None = None
) -> Map:
    """The values of `FEATURE_NAMES`. The outline may reach beyond the patch. Paper features not `wanted` are 0."""
    levels = log_levels(patch.pixels, patch.white)
    inside = Box(*cv2.boundingRect(mask))
    near = (inside.grown(MARGIN_PX).intersection(patch.box) if inside.area_px else patch.box).slices
    rimmed = np.zeros(levels.shape, np.float32)
    rimmed[near] = cv2.dilate(mask[near], np.ones((2 * RIM_PX + 1, 2 * RIM_PX + 1), np.uint8))

    close, close_mask = levels[near], mask[near]
    step = -(-max(close.shape) // MAX_PAPER_PX)
    background = _quantiles(close[::step, ::step][rimmed[near][::step, ::step] == 0], close)[1]
    on_object = close[close_mask.view(np.bool_)][::step]
    darkest, _, brightest = _quantiles(on_object, close)
    mean = float(on_object.mean()) if on_object.size else background
    if step > 1:
        size = (max(close.shape[1] // step, 1), max(close.shape[0] // step, 1))
        whole = Box(0, 0, size[0] * step, size[1] * step).slices  # OpenCV is quickest at whole factors
        close = np.asarray(cv2.resize(close[whole], size, interpolation=cv2.INTER_AREA), np.float32)
        shares = cv2.resize(close_mask[whole] * np.uint8(255), size, interpolation=cv2.INTER_AREA)
        close_mask = (shares > 63).view(np.uint8)
    relative = np.exp(close - np.float32(background))
    return np.concatenate(
        [
            paper_features(relative, np.ascontiguousarray(close_mask), outline.contour, hull, wanted, step),
            (outline.box.width, outline.box.height, mean - background, darkest - background, brightest - background),
            moments(levels, rimmed),
        ],
        dtype=np.float32,
    )


def _quantiles(values: Map, otherwise: Map) -> list[float]:
    """The darkest tenth, the median and the brightest tenth."""
    ordered = np.sort(values if values.size else otherwise[::2, ::2], axis=None)
    return ordered[[ordered.size // 10, ordered.size // 2, ordered.size * 9 // 10]].tolist()
