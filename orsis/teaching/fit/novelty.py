"""Fitting the novelty screen: flaws of no class, painted on the sound frames, against what those frames really show."""

import math
from collections.abc import Sequence
from dataclasses import replace

import cv2
import numpy as np

from orsis.imaging.levels import Map
from orsis.location.grid import Mask
from orsis.location.parameters import Network
from orsis.model.geometry import Box, Outline
from orsis.model.image import Picture
from orsis.model.sample import LabelKind
from orsis.teaching.fit.jobs import Jobs
from orsis.teaching.fit.mining import FOLDS, RATE, Defects, train
from orsis.teaching.fit.network import Trainer
from orsis.teaching.fit.scenes import Scene, SceneMark
from orsis.teaching.fit.tile_examples import Bag, covered

# From sweeps on Severstal's frames, with its flaking and with other painted shapes as the test.
FLAWS, HIDDEN, STEPS, DECAY, DROPOUT = 450, 16, 1600, 0.5, 0.15
MIN_FLAW_PX, FLAW_SPACING_PX = 80, 400
FLAW_CONTRASTS = 0.3, 0.8  # log ratios
TILES_PER_FLAW = 4, 48  # that depart: the least, and the most that are kept
MAX_PAINTED_FRAMES = 250


def fit_novelty(frames: Sequence[Scene], sound: Map, folds: np.ndarray, jobs: Jobs, rough: bool) -> list[Network]:
    """A network for each fold from 1 on, fitted without its `sound` tiles; none if too little departs."""
    frame_px = np.mean([frame.picture.box.area_px for frame in frames])
    count = min(math.ceil(FLAWS / (1 + rough) / max(frame_px / FLAW_SPACING_PX**2, 1)), MAX_PAINTED_FRAMES)
    found = jobs.map(lambda n: _flaws_on(frames[n % len(frames)], np.random.default_rng(n)), range(count))
    bags = [bag for flaws in found for bag in flaws]
    if not bags or len(np.unique(folds)) < FOLDS:
        return []
    flaws = Defects.against(bags, sound)
    points = flaws.whitening(sound)

    def fitted(fold: int) -> Network:
        trainer, rows = Trainer(flaws.whitening, HIDDEN, fold, RATE, DECAY, DROPOUT), np.flatnonzero(folds != fold)
        train(trainer, flaws, points[rows], points, rows, STEPS // (1 + rough), 0.0)
        return trainer.network()

    return jobs.map(fitted, range(1, FOLDS + 1))


def _flaws_on(frame: Scene, random: np.random.Generator) -> list[Bag]:
    scene, bags = _spoilt(frame, random), []
    screened = scene.screened()
    features = screened.features(screened.tiles)
    for mark in scene.marks:
        assert mark.outline is not None
        tiles = features[(covered(mark.outline, screened) > 0.05) & screened.departing]
        if len(tiles) >= TILES_PER_FLAW[0]:
            tiles = random.permutation(tiles)[: TILES_PER_FLAW[1]]
            bags.append(Bag(tiles, np.full(len(tiles), 1 / len(tiles), np.float32)))
    return bags


def _spoilt(scene: Scene, random: np.random.Generator) -> Scene:
    """A sound scene with large, plain flaws of no class painted on it, as marks.

    Each is a patch, a shard or a line, which is darker, brighter, rougher or stands in relief.
    """
    picture = scene.picture
    levels, marks = picture.pixels.astype(np.float32), []
    for left in range(0, picture.box.width, FLAW_SPACING_PX):
        for top in range(0, picture.box.height, FLAW_SPACING_PX):
            room = Box(left, top, FLAW_SPACING_PX, FLAW_SPACING_PX).intersection(picture.box)
            shape = _flaw_shape(room.height, room.width, random)
            borders = cv2.findContours(shape, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)[0]
            if borders and min(room.width, room.height) >= MIN_FLAW_PX:
                levels[room.slices] *= np.exp(_flaw_contrast(shape, random))
                outline = Outline.through(np.asarray(max(borders, key=len), np.int32)).shifted(left, top)
                marks.append(SceneMark(scene.marks[0].sample, LabelKind.OUTLINE, outline, False, True))
    pixels = np.minimum(levels + 0.5, picture.white).astype(picture.pixels.dtype)
    return replace(scene, picture=Picture(pixels, picture.bit_depth), marks=tuple(marks))


def _flaw_shape(height: int, width: int, random: np.random.Generator) -> Mask:
    shape, centre = np.zeros((height, width), np.uint8), random.uniform(0.3, 0.7, 2) * (width, height)
    reach, turn = random.uniform(MIN_FLAW_PX, FLAW_SPACING_PX) / 2, random.uniform(0, np.pi)
    if random.random() < 0.5:
        corners = int(random.choice([4, 6, 30]))
        angles = np.sort(random.uniform(0, 2 * np.pi, corners))
        points = np.c_[np.cos(angles), np.sin(angles) * random.uniform(0.3, 1)] * random.normal(1, 0.08, (corners, 1))
        thickness = 0
    else:
        wander = random.choice([0, 0.02, 0.08]) * random.standard_normal(13)
        points, thickness = np.c_[np.linspace(-1.5, 1.5, 13), wander], round(np.exp(random.uniform(0.7, 3.6)))
        turn = random.choice([turn, turn, 0, np.pi / 2])
    rotation = np.array([[np.cos(turn), np.sin(turn)], [-np.sin(turn), np.cos(turn)]])
    drawn = [np.rint(centre + reach * points @ rotation).astype(np.int32)]
    return np.asarray(
        cv2.polylines(shape, drawn, False, (1,), thickness) if thickness else cv2.fillPoly(shape, drawn, (1,))
    )


def _flaw_contrast(shape: Mask, random: np.random.Generator) -> Map:
    """As log ratios."""
    soft = cv2.GaussianBlur(shape.astype(np.float32), (0, 0), random.uniform(0.5, 2))
    shade, rough, relief = random.permutation([1, random.random() ** 2, random.random() ** 2])
    grain = np.exp(random.uniform(0, 2.5) + random.uniform(0, 1, 2))
    coarse = random.standard_normal(np.ceil(shape.shape / grain * 1.5).astype(int), np.float32)
    noise = cv2.resize(coarse, shape.shape[::-1], interpolation=cv2.INTER_CUBIC)
    lit = np.roll(soft, random.choice([-4, -2, 2, 4], 2), (0, 1)) - soft
    contrast = soft * (shade * random.choice([-1.3, 1]) + rough * noise) + relief * lit
    return np.asarray(contrast * random.uniform(*FLAW_CONTRASTS), np.float32)
