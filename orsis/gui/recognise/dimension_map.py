"""The local fractal dimension of an image, as a layer over it."""

import math

import numpy as np

from orsis.gui.widgets.bars import in_colour
from orsis.gui.widgets.raster import Raster, Wash
from orsis.model.image import Picture
from orsis.model.progress import Progress

_WINDOW_PX = 32
_FINEST_STEP_PX = 4
# Beyond this many cells the steps are made longer, up to the window's own size.
_MAX_CELLS = 100_000
_BAND_PIXELS = 1 << 22
# Steel spans a small part of the range from 2 to 3, so the colours are spread over the part that the image has.
_SPREAD_PERCENT = (1, 99)


def dimension_map(picture: Picture, progress: Progress) -> tuple[Wash, float, float]:
    """The layer, and the dimensions at the two ends of its colour scale."""
    from orsis.fractal import local_dimension

    pixels = picture.pixels
    step = _FINEST_STEP_PX
    while step < _WINDOW_PX and pixels.size > _MAX_CELLS * step**2:
        step *= 2
    band = _WINDOW_PX * math.ceil(_BAND_PIXELS / _WINDOW_PX / pixels.shape[1])
    bands = []
    for top in range(0, len(pixels), band):
        progress(top, len(pixels))
        start = max(top - _WINDOW_PX, 0)  # the overlap lets each window see past the band's ends
        cells = local_dimension(pixels[start : top + band + _WINDOW_PX], window=_WINDOW_PX, step=step)
        bands.append(cells[(top - start) // step :][: band // step])
    dimensions = np.vstack(bands)
    low, high = np.percentile(dimensions, _SPREAD_PERCENT).tolist()
    return Wash(Raster.of(in_colour((dimensions - low) / max(high - low, 0.01))), step), low, high
