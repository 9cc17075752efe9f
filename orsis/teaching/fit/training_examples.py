"""What a scene teaches the classifier: its objects as the pipeline sees them, also under other light and framing."""

from collections.abc import Iterator
from dataclasses import dataclass

from orsis.imaging.levels import Map
from orsis.inspection.measuring import Lines, measure
from orsis.knowledge.examples import comparable
from orsis.knowledge.recogniser import Recogniser
from orsis.location.grid import CELL_PX, scaled
from orsis.location.joining import joined_outline
from orsis.location.objects import locate
from orsis.location.pieces import Detection
from orsis.location.screen import Screened, screen
from orsis.location.texture import blocks, taught_blocks
from orsis.model.geometry import Outline
from orsis.model.image import Picture
from orsis.model.sample import LabelKind
from orsis.teaching.fit.augment import random_for, reframed, relit
from orsis.teaching.fit.scenes import Mark, Scene

OBJECTS_PER_LABEL = 2  # the most salient objects of a picture that has only a class
MINOR_FRACTION = 0.15  # of the dominant object's salience: a lesser one may be any stray mark
BLOCKS_PER_LABEL = 2
STRAYS_PER_SCENE = 4
STRAY_WEIGHT = 0.6  # unmarked surface is weak evidence of sound steel: people miss defects
MATCH_OVERLAP = 0.25  # a located object that overlaps a mark this much is that defect
MIN_PART = 0.03  # and so is one that lies within the mark and spans this share of it


@dataclass(frozen=True, eq=False)
class Lesson:
    values: Map
    sample: str  # empty for an object on unmarked surface
    chief: bool = False
    weight: float = 1.0
    missed: bool = False  # location does not find this marked defect


def lessons(scene: Scene, recogniser: Recogniser, texture: bool, copies: bool) -> list[Lesson]:
    """`texture` says that the scene's label, if it has one, is a class without outlines."""
    random = random_for(scene)
    taught = list(_taught(scene, recogniser, texture, original=True))
    if copies:
        crops = [reframed(scene, random, recogniser.patch_px) for _ in range(2 if scene.label else 1)]
        for copy in (relit(scene, random), *crops):
            taught += _taught(copy, recogniser, texture, original=False)
    return taught


def _taught(scene: Scene, recogniser: Recogniser, texture: bool, original: bool) -> Iterator[Lesson]:
    picture, tuning = scene.picture, recogniser.tuning
    screened = screen(picture.pixels, picture.white)
    lines = Lines.of(picture, screened)
    familiar = taught_blocks(screened, tuning.textures) if tuning.textures and tuning.rules else []
    pieces = sorted(locate(screened, tuning, 1.0, picture.box, familiar), key=lambda piece: -piece.salience)

    def values(outline: Outline) -> Map:
        return comparable(measure(lines, outline, recogniser).features.vector)

    if label := scene.label:
        found = [piece for piece in pieces if label.sound or piece.salience >= MINOR_FRACTION * pieces[0].salience]
        outlines = [joined_outline([piece]) for piece in found[: OBJECTS_PER_LABEL if original else 1]]
        if texture or label.sound or not outlines:
            regions = _block_outlines(screened, picture, recogniser.patch_px)
            outlines = regions + outlines[: 1 if original or label.sound else 0]
        for rank, outline in enumerate(outlines):
            yield Lesson(values(outline), label.sample, original and rank == 0)
        return
    for mark in scene.marks:
        if mark.own:
            outlines = _mark_outlines(mark, pieces, picture, original)
            missed = original and not mark.sound and outlines[0] is mark.outline
            if scene.covered and not mark.sound:
                outlines = _block_outlines(screened, picture, recogniser.patch_px) + outlines
            for rank, outline in enumerate(outlines):
                yield Lesson(values(outline), mark.sample, original and rank == 0, missed=missed)
    if scene.drawn and original:
        boxes = [mark.outline.box.grown(4) for mark in scene.marks if mark.outline]
        strays = [piece for piece in pieces if not any(piece.box.intersection(box).area_px for box in boxes)]
        for piece in strays[:STRAYS_PER_SCENE]:
            yield Lesson(values(joined_outline([piece])), "", False, STRAY_WEIGHT)


def _mark_outlines(mark: Mark, pieces: list[Detection], picture: Picture, original: bool) -> list[Outline]:
    """The marked defect as location outlines it, and as it was drawn."""
    if mark.outline is None:
        return [Outline.of_box(picture.box)]
    box = mark.outline.box
    on_it = [
        piece
        for piece in pieces
        if piece.box.overlap(box) >= MATCH_OVERLAP
        or piece.box.intersection(box).area_px >= max(0.8 * piece.box.area_px, MIN_PART * box.area_px)
    ]
    outlines = [joined_outline([piece]) for piece in on_it[: 2 if original else 1]]
    if not outlines or (original and mark.kind is not LabelKind.BOX):
        outlines.append(mark.outline)
    return outlines


def _block_outlines(screened: Screened, picture: Picture, block_px: int) -> list[Outline]:
    boxes = [scaled(block, CELL_PX).intersection(picture.box) for block in blocks(screened, block_px)] or [picture.box]
    step = -(-len(boxes) // BLOCKS_PER_LABEL)
    return [Outline.of_box(box) for box in boxes[step // 2 :: step]]
