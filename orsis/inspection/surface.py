"""Steps 2 and 3 on one band of lines: screen the surface, and locate the objects on it."""

import numpy as np
from numpy.typing import NDArray

from orsis.inspection.measuring import Lines, measure
from orsis.knowledge.recogniser import Recogniser
from orsis.location.cells import Stat
from orsis.location.closeup import close_up
from orsis.location.grid import CELL_PLACES, CELL_PX, scaled
from orsis.location.integrity.strip import Strip
from orsis.location.objects import locate, window_excesses
from orsis.location.pieces import Detection, group_pieces
from orsis.location.screen import Screened, screen
from orsis.location.texture import mottle_bound, mottled_blocks, taught_blocks
from orsis.location.tuning import Tuning
from orsis.model.geometry import Box, Outline
from orsis.model.image import Picture

PLAIN_IN_TEXTURE = 1.5  # evidence above its outline's: an object that stands out this far is no part of a texture


def search_surface(
    picture: Picture,
    core: Box,
    strip: Strip,
    recogniser: Recogniser,
    sensitivity: float,
    maps: list[NDArray[np.uint8]] | None = None,
) -> list[Detection]:
    """The objects in the lines `core` of `picture`, which also holds the lines round them.

    `maps` gets three pictures of `strip.view`, at any resolution: filtered, its edges, and the membership of objects.
    """
    view = strip.view
    screened = screen(picture.pixels[view.slices], picture.white)
    lines = Lines(picture, strip.left, strip.right, view.y)
    inner = core.shifted(0, -view.y)
    tuning, regions, familiar = survey_textures(screened, recogniser.tuning, sensitivity, None)
    if maps is not None:
        maps += _stage_maps(screened, tuning, sensitivity, familiar if tuning.rules else [])
    pieces = locate(screened, tuning, sensitivity, inner, familiar if tuning.rules else ())
    # What stands out little from a texture is part of it. Taught rules draw only what should be reported by itself.
    plain = [piece for piece in pieces if tuning.rules or piece.peak >= PLAIN_IN_TEXTURE]
    for block in familiar:
        box = scaled(block, CELL_PX).intersection(inner)
        if not box.area_px or any(piece.box.intersection(box).area_px for piece in plain):
            continue
        measured = measure(lines, Outline.of_box(box.shifted(0, view.y)), recogniser, texture=True)
        if recogniser.sure_class(measured.features.vector) in recogniser.textures:
            regions.append(block)
            pieces = [piece for piece in pieces if piece.box.intersection(box) != piece.box]
    pieces += _texture_pieces(screened, regions, inner)
    return [piece.shifted(view.y) for piece in pieces]


def _stage_maps(screened: Screened, tuning: Tuning, sensitivity: float, also: list[Box]) -> list[NDArray[np.uint8]]:
    closeup = close_up(screened, screened.cells)
    membership = np.zeros_like(closeup.filtered)
    for window, excess, _ in window_excesses(screened, tuning, sensitivity, also):
        membership[scaled(window, CELL_PLACES).slices] = 127.5 + 127.5 * np.tanh(3 * excess)
    edges = closeup.edges * closeup.say * (255 / (8.0 * screened.sound[Stat.ACROSS] + 0.1))
    filtered = 128 * np.where(closeup.say, np.exp(closeup.filtered), 0)
    return [np.clip(stage, 0, 255).astype(np.uint8) for stage in (filtered, edges, membership)]


def survey_textures(
    screened: Screened, tuning: Tuning, sensitivity: float, head_mottle: float | None
) -> tuple[Tuning, list[Box], list[Box]]:
    """The tuning to locate objects with, the blocks that are too mottled, and those that are near a taught texture."""
    mottled = mottled_blocks(screened, mottle_bound(tuning.sound_mottle, head_mottle) / sensitivity)
    familiar = taught_blocks(screened, tuning.textures) if tuning.textures else []
    # On such surface the taught rules would outline the mottle itself, and swallow a tear that lies in it.
    return Tuning() if mottled and tuning.rules else tuning, mottled, familiar


def _texture_pieces(screened: Screened, regions: list[Box], core: Box) -> list[Detection]:
    if not regions:
        return []
    cells = np.zeros_like(screened.usable)
    for block in regions:
        cells[block.slices] = screened.usable[block.slices]
    places = np.where(cells > 0, np.float32(0.01), np.float32(-0.01)).repeat(CELL_PLACES, 0).repeat(CELL_PLACES, 1)
    return group_pieces(places, (0, 0), core, 0, texture=True)
