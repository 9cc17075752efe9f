"""The feature vector of the surface-inspection paper's Appendix II, with the boundary and MCV cover dimensions."""

from collections.abc import Callable, Container, Mapping, Sequence
from dataclasses import dataclass

import cv2
import numpy as np
from numpy.typing import NDArray

from orsis.features import paper_relief as relief
from orsis.features.paper_geometry import Geometry, measure_geometry, pixel_by_pixel
from orsis.features.paper_relief import Levels, Mask
from orsis.fractal.patch import patch_boundary, patch_lacunarity, patch_local_lacunarity, patch_mcv, patch_spectrum
from orsis.model.geometry import Box, Points

PAPER_LABELS: Mapping[str, tuple[str, str, str]] = {
    "average_gradient_per_px": ("Average gradient G", "1/px", "intensity"),
    "spectral_dimension": ("Fractal dimension D", "", "fractal"),
    "spectral_intercept": ("Spectral intercept ln c", "", "fractal"),
    "lacunarity": ("Lacunarity Λ₂", "", "fractal"),
    "local_lacunarity": ("Mean local lacunarity Λ₂", "", "fractal"),
    "symmetry_2": ("Symmetry S₂", "", "intensity"),
    "symmetry_4": ("Symmetry S₄", "", "intensity"),
    "mass_fluctuation": ("Fluctuation of the centre of mass M", "", "intensity"),
    "structure": ("Structure γ", "", "intensity"),
    "min_radius_px": ("Least radius Rmin", "px", "geometry"),
    "max_radius_px": ("Greatest radius Rmax", "px", "geometry"),
    "radius_ratio": ("Radius ratio Rmax/Rmin", "", "geometry"),
    "area_px": ("Area S", "px²", "geometry"),
    "perimeter_px": ("Perimeter P", "px", "geometry"),
    "convexity": ("Convexity S/P²", "", "geometry"),
    "infill": ("Infill of the convex hull", "", "geometry"),
    "boundary_dimension": ("Fractal dimension of the boundary", "", "fractal"),
    "mcv_dimension": ("MCV cover dimension", "", "fractal"),
}
"""Each feature's title, unit and group."""

PAPER_FEATURES: tuple[str, ...] = tuple(PAPER_LABELS)


@dataclass(frozen=True)
class _Object:
    patch: Levels
    levels: Levels  # this and the next two are cut to the object's box
    mask: Mask
    heights: Levels
    contour: Points
    hull: Points
    reduction: float


# Features that are computed together are listed together.
_MEASURES: Mapping[tuple[str, ...], Callable[[_Object], Sequence[float]]] = {
    ("average_gradient_per_px",): lambda it: [relief.average_gradient(it.levels, it.heights) / it.reduction],
    ("spectral_dimension", "spectral_intercept"): lambda it: patch_spectrum(it.patch),
    ("lacunarity",): lambda it: [patch_lacunarity(it.levels, mask=it.mask)],
    ("local_lacunarity",): lambda it: [patch_local_lacunarity(it.levels, mask=it.mask)],
    ("symmetry_2", "symmetry_4"): lambda it: relief.symmetries(it.heights),
    ("mass_fluctuation",): lambda it: [relief.mass_fluctuation(it.heights)],
    ("structure",): lambda it: [relief.structure(it.heights)],
    Geometry._fields: lambda it: measure_geometry(it.contour, it.hull),
    ("boundary_dimension",): lambda it: [patch_boundary(pixel_by_pixel(it.contour))],
    ("mcv_dimension",): lambda it: [patch_mcv(it.patch)],
}


def paper_features(
    levels: Levels,
    mask: Mask,
    contour: Points,
    hull: Points,
    wanted: Container[str] | None = None,
    reduction: float = 1.0,
) -> NDArray[np.float64]:
    """The values of `PAPER_FEATURES` for one object. All are finite, and those not `wanted` are 0.

    `levels` is a small patch of intensity over that of the sound surface, and `mask` marks the object in it. One of
    their pixels spans `reduction` pixels of strip. `contour` and `hull` are the full-size outline.
    """
    # Reducing a patch can lose an object that is thinner than one of its pixels.
    mask = mask if mask.any() else np.ones_like(mask)
    box = Box(*cv2.boundingRect(mask)).slices
    subject = _Object(
        levels, levels[box], mask[box], relief.heights_of(levels[box], mask[box]), contour, hull, reduction
    )
    values = {name: 0.0 for name in PAPER_FEATURES if wanted is None or name in wanted}
    for names, measure in _MEASURES.items():
        if not values.keys().isdisjoint(names):
            values.update(pair for pair in zip(names, measure(subject), strict=True) if pair[0] in values)
    return np.array([values.get(name, 0.0) for name in PAPER_FEATURES])
