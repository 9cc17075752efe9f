"""One object's feature vector: the paper's features, its contrast and extent, and the multifractal moments."""

from collections.abc import Container, Iterator, Mapping, ValuesView

import cv2
import numpy as np
from numpy.typing import NDArray

from orsis.features.moments import MOMENT_FEATURES, moments
from orsis.features.paper import PAPER_FEATURES, paper_features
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
_INDEX = {name: index for index, name in enumerate(FEATURE_NAMES)}

RIM_PX = 3  # the object's moments take in its border
MARGIN_PX = 8  # of surface round the object, which gives the level of the background
MAX_PAPER_PX = 64  # the paper's features are computed on a patch reduced to this side


class Features(Mapping[str, float]):
    """A feature vector, read by name. It lacks the features that were skipped."""

    def __init__(self, vector: Map, skipped: frozenset[str] = frozenset()) -> None:
        self.vector = vector
        self._skipped = skipped

    def __getitem__(self, name: str) -> float:
        if name in self._skipped:
            raise KeyError(name)
        return float(self.vector[_INDEX[name]])

    def __iter__(self) -> Iterator[str]:
        return (name for name in FEATURE_NAMES if name not in self._skipped)

    def values(self) -> ValuesView[float]:
        named = dict(zip(FEATURE_NAMES, self.vector.tolist(), strict=True))
        for name in self._skipped:
            del named[name]
        return named.values()

    def __len__(self) -> int:
        return len(FEATURE_NAMES) - len(self._skipped)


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
