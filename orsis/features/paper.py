"""The feature vector of the surface-inspection paper's Appendix II, with the boundary and MCV cover dimensions."""

from collections.abc import Callable, Container, Mapping, Sequence

import cv2
import numpy as np
from numpy.typing import NDArray

from orsis.features.paper_geometry import Geometry, measure_geometry, pixel_by_pixel
from orsis.features.paper_relief import Levels, Mask, Relief, measure_relief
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
    names = {name for name in PAPER_FEATURES if wanted is None or name in wanted}
    box = Box(*cv2.boundingRect(mask))
    # Reducing a patch can lose an object that is thinner than one of its pixels.
    own, own_mask = (levels[box.slices], mask[box.slices]) if box.area_px else (levels, np.ones_like(mask))
    # Features that are computed together are listed together.
    measures: Mapping[tuple[str, ...], Callable[[], Sequence[float]]] = {
        Relief._fields: lambda: measure_relief(own, own_mask, reduction),
        Geometry._fields: lambda: measure_geometry(contour, hull),
        ("spectral_dimension", "spectral_intercept"): lambda: patch_spectrum(levels),
        ("lacunarity",): lambda: [patch_lacunarity(own, mask=own_mask)],
        ("local_lacunarity",): lambda: [patch_local_lacunarity(own, mask=own_mask)],
        ("boundary_dimension",): lambda: [patch_boundary(pixel_by_pixel(contour))],
        ("mcv_dimension",): lambda: [patch_mcv(levels)],
    }
    values: dict[str, float] = {}
    for group, measure in measures.items():
        if not names.isdisjoint(group):
            values.update(zip(group, measure(), strict=True))
    return np.array([values[name] if name in names else 0.0 for name in PAPER_FEATURES])
