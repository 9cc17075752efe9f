"""What a scene teaches the classifier: its objects as the pipeline sees them, also under other light and framing."""

import zlib
from collections.abc import Iterator
from dataclasses import dataclass

import cv2
import numpy as np

from orsis.imaging.levels import Map
from orsis.inspection.measuring import Lines, measure
from orsis.knowledge.examples import comparable
from orsis.knowledge.recogniser import Recogniser
from orsis.location.grid import CELL_PX, scaled
from orsis.location.joining import joined_outline
from orsis.location.objects import locate
from orsis.location.pieces import Piece
from orsis.location.screen import Screened, screen
from orsis.location.texture import blocks, taught_blocks
from orsis.model.geometry import Box, Outline
from orsis.model.picture import Picture
from orsis.model.sample import LabelKind
from orsis.teaching.scenes import Mark, Scene

OBJECTS_A_LABEL = 2  # the most salient objects of a picture that has only a class
MINOR_SHARE = 0.15  # of the dominant object's salience: a lesser one may be any stray mark
BLOCKS_A_LABEL = 2
STRAYS_A_SCENE = 2
STRAY_WEIGHT = 0.4  # unmarked surface is weak evidence of sound steel: people miss defects
MATCH_OVERLAP = 0.25  # a located object that overlaps a mark this much is that defect
LEAST_PART = 0.03  # and so is one that lies within the mark and spans this share of it
KEPT_SHARE = 0.82  # of each side of a small picture, in a copy that is framed otherwise


@dataclass(frozen=True, eq=False)
class Lesson:
    values: Map
    sample: str  # empty for an object on unmarked surface
    chief: bool = False
    weight: float = 1.0
    missed: bool = False  # location does not find this marked defect


def lessons(scene: Scene, recogniser: Recogniser, texture: bool, copies: bool) -> list[Lesson]:
    """`texture` says that the scene's label, if it has one, is a class without outlines."""
    random = np.random.default_rng(zlib.crc32(scene.marks[0].sample.encode()))
    taught = list(_taught(scene, recogniser, texture, original=True))
    if copies:
        reframed = [_reframed(scene, random, recogniser.surroundings_px) for _ in range(2 if scene.label else 1)]
        for copy in (_relit(scene, random), *reframed):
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
        found = [piece for piece in pieces if label.sound or piece.salience >= MINOR_SHARE * pieces[0].salience]
        outlines = [joined_outline([piece]) for piece in found[: OBJECTS_A_LABEL if original else 1]]
        if texture or label.sound or not outlines:
            regions = _block_outlines(screened, picture, recogniser.surroundings_px)
            outlines = regions + outlines[: 1 if original or label.sound else 0]
        for rank, outline in enumerate(outlines):
            yield Lesson(values(outline), label.sample, original and rank == 0)
        return
    for mark in scene.marks:
        if mark.own:
            outlines = _mark_outlines(mark, pieces, picture, original)
            missed = original and not mark.sound and outlines[0] is mark.outline
            if scene.covered and not mark.sound:
                outlines = _block_outlines(screened, picture, recogniser.surroundings_px) + outlines
            for rank, outline in enumerate(outlines):
                yield Lesson(values(outline), mark.sample, original and rank == 0, missed=missed)
    if scene.drawn and original:
        boxes = [mark.outline.box.grown(4) for mark in scene.marks if mark.outline]
        strays = [piece for piece in pieces if not any(piece.box.intersection(box).area_px for box in boxes)]
        for piece in strays[:STRAYS_A_SCENE]:
            yield Lesson(values(joined_outline([piece])), "", False, STRAY_WEIGHT)


def _mark_outlines(mark: Mark, pieces: list[Piece], picture: Picture, original: bool) -> list[Outline]:
    """The marked defect as location outlines it, and as it was drawn."""
    if mark.outline is None:
        return [Outline.of_box(picture.box)]
    box = mark.outline.box
    on_it = [
        piece
        for piece in pieces
        if piece.box.overlap(box) >= MATCH_OVERLAP
        or piece.box.intersection(box).area_px >= max(0.8 * piece.box.area_px, LEAST_PART * box.area_px)
    ]
    outlines = [joined_outline([piece]) for piece in on_it[: 2 if original else 1]]
    if not outlines or (original and mark.kind is not LabelKind.BOX):
        outlines.append(mark.outline)
    return outlines


def _block_outlines(screened: Screened, picture: Picture, block_px: int) -> list[Outline]:
    boxes = [scaled(block, CELL_PX).intersection(picture.box) for block in blocks(screened, block_px)] or [picture.box]
    step = -(-len(boxes) // BLOCKS_A_LABEL)
    return [Outline.of_box(box) for box in boxes[step // 2 :: step]]


def _relit(scene: Scene, random: np.random.Generator) -> Scene:
    """Mirrored, with another lamp strength, a slope of light and more sensor noise."""
    picture = scene.picture
    height, width = picture.pixels.shape
    light = random.uniform(0.55, 1.15) * (1 + random.uniform(-0.2, 0.2) * np.linspace(-1, 1, width, dtype=np.float32))
    noise = random.standard_normal((height, width), np.float32) * np.float32(
        random.uniform(0.002, 0.005) * picture.white
    )
    pixels = np.clip(cv2.flip(picture.pixels, 1) * light + noise + 0.5, 0, picture.white).astype(picture.pixels.dtype)

    def mirrored(outline: Outline) -> Outline:
        return Outline.through(outline.contour[::-1] * (-1, 1) + (width - 1, 0))

    marks = (Mark(m.sample, m.kind, m.outline and mirrored(m.outline), m.sound, m.own) for m in scene.marks)
    return Scene(Picture(pixels, picture.bit_depth), tuple(marks))


def _reframed(scene: Scene, random: np.random.Generator, surroundings_px: int) -> Scene:
    """With a margin cut off at random, which also moves the grids of places and cells over the defect."""
    frame = scene.picture.box
    cut_x, cut_y = (int((1 - KEPT_SHARE) * min(side, surroundings_px)) for side in (frame.width, frame.height))
    kept = Box(
        int(random.integers(cut_x + 1)), int(random.integers(cut_y + 1)), frame.width - cut_x, frame.height - cut_y
    )
    marks = []
    for mark in scene.marks:
        outline = mark.outline
        if outline is not None:
            if 2 * outline.box.intersection(kept).area_px < outline.box.area_px:
                continue
            corner = np.array([kept.x, kept.y], np.int32)
            outline = Outline.through(np.clip(outline.contour - corner, 0, (kept.width - 1, kept.height - 1)))
        marks.append(Mark(mark.sample, mark.kind, outline, mark.sound, mark.own))
    return Scene(scene.picture.cropped(kept), tuple(marks)) if marks else scene
