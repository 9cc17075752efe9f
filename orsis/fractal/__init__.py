"""Fractal dimension, lacunarity and fractal generators. See docs/fractal.md.

>>> from orsis import fractal
>>> round(fractal.estimate_points(fractal.cantor_dust(), "mcv").dimension, 2)
0.63

A name loads its module when first used, so that the live line pays only for `orsis.fractal.patch`.
"""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from orsis.fractal.choices import COVER_SIZES as COVER_SIZES
    from orsis.fractal.choices import METHODS as METHODS
    from orsis.fractal.clustering.cover import Cover as Cover
    from orsis.fractal.clustering.fuzzy import Clustering as Clustering
    from orsis.fractal.clustering.fuzzy import fuzzy_c_means as fuzzy_c_means
    from orsis.fractal.clustering.fuzzy import minimum_cluster_volume as minimum_cluster_volume
    from orsis.fractal.estimators.box_counting import Spectrum as Spectrum
    from orsis.fractal.estimators.box_counting import multifractal_spectrum as multifractal_spectrum
    from orsis.fractal.estimators.box_counting import multifractal_spectrum_of_points as multifractal_spectrum_of_points
    from orsis.fractal.estimators.texture import local_dimension as local_dimension
    from orsis.fractal.files import read_points as read_points
    from orsis.fractal.generators import brownian_surface as brownian_surface
    from orsis.fractal.generators import cantor_dust as cantor_dust
    from orsis.fractal.generators import koch_curve as koch_curve
    from orsis.fractal.generators import koch_snowflake as koch_snowflake
    from orsis.fractal.generators import musgrave_texture as musgrave_texture
    from orsis.fractal.generators import rasterise as rasterise
    from orsis.fractal.generators import sierpinski_carpet as sierpinski_carpet
    from orsis.fractal.generators import sierpinski_triangle as sierpinski_triangle
    from orsis.fractal.methods import estimate as estimate
    from orsis.fractal.methods import estimate_binary as estimate_binary
    from orsis.fractal.methods import estimate_curve as estimate_curve
    from orsis.fractal.methods import estimate_points as estimate_points
    from orsis.fractal.methods import lacunarity as lacunarity
    from orsis.fractal.plot import save_plot as save_plot
    from orsis.fractal.scaling import Estimate as Estimate

_NAMES_BY_MODULE = {
    "clustering.fuzzy": "Clustering fuzzy_c_means minimum_cluster_volume",
    "clustering.cover": "Cover",
    "generators": "brownian_surface cantor_dust koch_curve koch_snowflake musgrave_texture rasterise "
    "sierpinski_carpet sierpinski_triangle",
    "estimators.texture": "local_dimension",
    "methods": "estimate estimate_binary estimate_curve estimate_points lacunarity",
    "estimators.box_counting": "Spectrum multifractal_spectrum multifractal_spectrum_of_points",
    "choices": "COVER_SIZES METHODS",
    "plot": "save_plot",
    "files": "read_points",
    "scaling": "Estimate",
}
_MODULE_OF = {name: module for module, names in _NAMES_BY_MODULE.items() for name in names.split()}

__all__ = sorted(_MODULE_OF)


def __getattr__(name: str) -> object:
    if name not in _MODULE_OF:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_MODULE_OF[name]}"), name)


def __dir__() -> list[str]:
    return __all__
