"""Steps 1 to 3 on one band of lines: filter, detect edges, locate objects. Bands do not depend on one another."""

from dataclasses import dataclass

from orsis.inspection.measuring import Lines
from orsis.inspection.surface import search_surface
from orsis.knowledge.recogniser import Recogniser
from orsis.location.grid import CELL_PX, scaled
from orsis.location.integrity.check import find_strip
from orsis.location.pieces import Detection
from orsis.location.screen import screen
from orsis.model.defect import Reason, Uninspected
from orsis.model.geometry import Box
from orsis.model.image import Picture
from orsis.model.settings import InspectionSettings

BAND_LINES = 512
HALO_LINES = 64  # screened on each side of a band, so that filters and grouping see across its border
CONTEXT_LINES = 128  # kept on each side of a band: half of the largest patch


@dataclass(frozen=True, eq=False)
class Band:
    """What was found in the lines of `core`. All boxes are in the pixels of `lines`."""

    lines: Lines
    core: Box
    pieces: list[Detection]
    uninspected: list[Uninspected]
    seen: bool  # whether any surface could be inspected


def view_of(picture: Picture, core: Box) -> Box:
    """The lines that are screened for this core. A short last band looks further back, for steady statistics."""
    top = min(core.y - HALO_LINES, (core.bottom - BAND_LINES) // CELL_PX * CELL_PX)
    return Box.between(0, top, core.width, core.bottom + HALO_LINES).intersection(picture.box)


def search_band(picture: Picture, core: Box, recogniser: Recogniser, settings: InspectionSettings) -> Band:
    """Search the lines of `core` in `picture`, which also holds the lines round them."""
    view = view_of(picture, core)
    strip = find_strip(picture, view)
    screened = screen(picture.pixels[view.slices], picture.white)
    blind = [(scaled(box, CELL_PX).shifted(0, view.y).intersection(core), reason) for box, reason in screened.blind]
    seen = bool(screened.usable.any())
    pieces = search_surface(picture, core, strip, recogniser, settings.sensitivity)
    lines = Lines(picture, strip.left, strip.right, view.y)
    return Band(lines, core, pieces, [Uninspected(box, Reason(reason)) for box, reason in blind if box.area_px], seen)
