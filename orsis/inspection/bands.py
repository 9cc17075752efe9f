"""Steps 1 to 3 on one band of lines: filter, detect edges, locate objects. Bands do not depend on one another."""

from dataclasses import dataclass

import numpy as np

from orsis.inspection.measuring import Lines, measure
from orsis.knowledge.recogniser import Recogniser
from orsis.location.grid import CELL_PLACES, CELL_PX, scaled
from orsis.location.objects import locate
from orsis.location.pieces import Piece, group_pieces
from orsis.location.screen import Screened, screen
from orsis.location.texture import mottle, mottle_bound, mottled_blocks, taught_blocks
from orsis.location.tuning import Tuning
from orsis.model.defect import Uninspected
from orsis.model.geometry import Box, Outline
from orsis.model.image import Picture
from orsis.model.settings import InspectionSettings

BAND_LINES = 512
HALO_LINES = 32  # screened on each side of a band, so that filters and grouping see across its border
CONTEXT_LINES = 128  # kept on each side of a band: half of the largest patch
PLAIN_IN_TEXTURE = 1.5  # evidence above its outline's: an object that stands out this far is no part of a texture


@dataclass(frozen=True, eq=False)
class Band:
    """What was found in the lines of `core`. All boxes are in the pixels of `lines`."""

    lines: Lines
    core: Box
    pieces: list[Piece]
    uninspected: list[Uninspected]
    mottle: float | None  # of its surface; None when nothing could be inspected


def view_of(picture: Picture, core: Box) -> Box:
    """The lines that are screened for this core. A short last band looks further back, for steady statistics."""
    top = min(core.y - HALO_LINES, (core.bottom - BAND_LINES) // CELL_PX * CELL_PX)
    return Box.between(0, top, core.width, core.bottom + HALO_LINES).intersection(picture.box)


def survey_textures(
    screened: Screened, tuning: Tuning, sensitivity: float, head_mottle: float | None
) -> tuple[Tuning, list[Box], list[Box]]:
    """The tuning to locate objects with, the blocks that are too mottled, and those that are near a taught texture."""
    mottled = mottled_blocks(screened, mottle_bound(tuning.sound_mottle, head_mottle) / sensitivity)
    familiar = taught_blocks(screened, tuning.textures) if tuning.textures else []
    # On such surface the taught rules would outline the mottle itself, and swallow a tear that lies in it.
    return Tuning() if mottled and tuning.rules else tuning, mottled, familiar


def search_band(
    picture: Picture, core: Box, recogniser: Recogniser, settings: InspectionSettings, head_mottle: float | None
) -> Band:
    """Search the lines of `core` in `picture`, which also holds the lines round them."""
    view = view_of(picture, core)
    screened = screen(picture.pixels[view.slices], picture.white)
    lines = Lines.of(picture, screened, view.y)
    inner = core.shifted(0, -view.y)
    tuning, regions, familiar = survey_textures(screened, recogniser.tuning, settings.sensitivity, head_mottle)
    pieces = locate(screened, tuning, settings.sensitivity, inner, familiar if tuning.rules else ())
    # What stands out little from a texture is part of it. Taught rules draw only what should be reported by itself.
    plain = [piece for piece in pieces if tuning.rules or piece.peak >= PLAIN_IN_TEXTURE]
    for block in familiar:
        box = scaled(block, CELL_PX).intersection(inner)
        if not box.area_px or any(piece.box.intersection(box).area_px for piece in plain):
            continue
        measured = measure(lines, Outline.of_box(box.shifted(0, view.y)), recogniser, settings.rule, texture=True)
        if recogniser.sure_class(measured.features.vector) in recogniser.textures:
            regions.append(block)
            pieces = [piece for piece in pieces if piece.box.intersection(box) != piece.box]
    pieces += _texture_pieces(screened, regions, inner)

    blind = [(scaled(box, CELL_PX).intersection(inner), reason) for box, reason in screened.blind]
    return Band(
        lines,
        core,
        [piece.shifted(view.y) for piece in pieces],
        [Uninspected(box.shifted(0, view.y), reason) for box, reason in blind if box.area_px],
        float(mottle(screened.sound)) if screened.usable.any() else None,
    )


def _texture_pieces(screened: Screened, regions: list[Box], core: Box) -> list[Piece]:
    if not regions:
        return []
    cells = np.zeros_like(screened.usable)
    for block in regions:
        cells[block.slices] = screened.usable[block.slices]
    places = np.where(cells > 0, np.float32(0.01), np.float32(-0.01)).repeat(CELL_PLACES, 0).repeat(CELL_PLACES, 1)
    return group_pieces(places, (0, 0), core, 0, texture=True)
