"""Pictures of the paper's steps, from the same bands that inspection searches."""

from dataclasses import dataclass

import cv2
import numpy as np
from numpy.typing import NDArray

from orsis.inspection.bands import view_of
from orsis.inspection.cutting import Cutter
from orsis.inspection.rescaling import Rescaling
from orsis.inspection.surface import survey_textures
from orsis.knowledge.recogniser import Recogniser
from orsis.location.cells import Stat
from orsis.location.closeup import close_up
from orsis.location.grid import CELL_PLACES, PLACE_PX, scaled
from orsis.location.objects import window_excesses
from orsis.location.screen import screen
from orsis.model.geometry import Box
from orsis.model.image import Picture
from orsis.model.progress import Progress

WHITE_EDGE = 8.0  # times the usual gradient is drawn white
MIN_WHITE_EDGE = 0.1  # log ratio, so that a smooth surface stays dark


@dataclass(frozen=True, eq=False)
class Stages:
    """Each is as large as the picture."""

    filtered: NDArray[np.uint8]  # levelled and Wiener filtered; sound surface is mid grey
    edges: NDArray[np.uint8]  # the Sobel gradient
    membership: NDArray[np.uint8]  # of an object: above mid grey inside an outline, black where nothing is suspect


def draw_stages(picture: Picture, recogniser: Recogniser, sensitivity: float, progress: Progress) -> Stages:
    rescaling = Rescaling.between(picture.scale, recogniser.scale)
    cutter = Cutter(rescaling)
    drawn = np.zeros((3, *picture.pixels.shape), np.uint8)
    for cuts in (cutter.add(picture.pixels), cutter.finish()):
        for cut in cuts:
            core = Box.between(0, cut.top - cut.first_line, cut.pixels.shape[1], cut.bottom - cut.first_line)
            view = view_of(Picture(cut.pixels, picture.bit_depth), core)
            screened = screen(cut.pixels[view.slices], picture.white)
            tuning, _, familiar = survey_textures(screened, recogniser.tuning, sensitivity, None)
            closeup = close_up(screened, screened.cells)
            membership = np.zeros_like(closeup.filtered)
            for window, excess, _ in window_excesses(screened, tuning, sensitivity, familiar if tuning.rules else ()):
                membership[scaled(window, CELL_PLACES).slices] = 127.5 + 127.5 * np.tanh(3 * excess)
            edges = closeup.edges * closeup.say * (255 / (WHITE_EDGE * screened.sound[Stat.ACROSS] + MIN_WHITE_EDGE))
            target = rescaling.box_back(core.shifted(0, cut.first_line), picture.box)
            for plane, places in zip(
                drawn, (128 * np.where(closeup.say, np.exp(closeup.filtered), 0), edges, membership), strict=True
            ):
                pixels = cv2.resize(cv2.convertScaleAbs(places), None, fx=PLACE_PX, fy=PLACE_PX)
                pixels = pixels[core.shifted(0, -view.y).slices]
                plane[target.slices] = cv2.resize(pixels, (target.width, target.height))
            progress(target.bottom, picture.box.height)
    return Stages(*drawn)
