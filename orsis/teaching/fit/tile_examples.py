"""What a scene teaches the screen: the features of the tiles in its defects, and of its sound ones."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import cv2
import numpy as np
from numpy.typing import NDArray

from orsis.imaging.levels import Map
from orsis.location.departure import CALM_DEPARTURE, LIMITS
from orsis.location.grid import TILE_PX, scaled, touched
from orsis.location.parameters import Network
from orsis.location.screen import TILE_FEATURES, Screened
from orsis.model.geometry import Outline
from orsis.teaching.fit.augment import random_for, zoomed
from orsis.teaching.fit.scenes import Scene

COVERED_FRACTION = 0.5  # of a tile lies in a mark; a thinner mark has the tiles that hold most of it
MAX_TILES_PER_MARK = 64
PLAIN_DEPARTURE = 2.0  # an object that stands out this far, and alone, is what an image's class speaks of
HARD_FRACTION = 0.12  # of the sound tiles: those that the gate finds most suspect

Tiles = NDArray[np.bool_]


@dataclass(frozen=True, eq=False)
class Bag:
    """Tiles of which some, and perhaps not all, show one defect."""

    features: Map
    shares: Map  # how likely each is to show it; they sum to 1
    weight: float = 1.0
    correction: bool = False  # a person marked just this, probably because it was missed
    departure: float = 1.0  # the greatest in it, untaught


@dataclass(frozen=True, eq=False)
class TileExamples:
    bags: list[Bag]
    easy: Map  # the features of sound tiles, drawn at random
    departures: Map  # the greatest of each kind on what a person called sound; see `LIMITS`
    hard: Map  # the features of the most suspect sound tiles
    departing: Map  # and of those on a sound frame that the novelty screen judges


def tile_examples(scene: Scene, easy_fraction: float, copies: int) -> TileExamples:
    """From the scene and from resized copies of it. `with_hard_tiles` completes them."""
    random = random_for(scene)
    bags, easy, departures, departing = [], [], np.zeros(LIMITS, np.float32), np.zeros((0, TILE_FEATURES), np.float32)
    for number, (copy, screened) in enumerate(_views(scene, copies)):
        marked, sound, certain = _labels(copy, screened)
        features = screened.features(screened.tiles)
        for shares in marked:
            tiles = np.flatnonzero(shares)
            departure = float(screened.departures.greatest.flat[tiles].max())
            weight = len(tiles) ** 0.15 / len(marked) ** 0.5
            tiles = tiles[np.argsort(random.exponential(size=len(tiles)) / shares.flat[tiles])[:MAX_TILES_PER_MARK]]
            own, correction = shares.flat[tiles], not (number or scene.fully_labelled or scene.label)
            bags.append(
                Bag(features[np.divmod(tiles, shares.shape[1])], own / own.sum(), weight, correction, departure)
            )
        if number < 2:
            easy.append(features[sound & (random.random(sound.shape) < easy_fraction)])
        if number == 0 and certain.any() and not scene.synthetic:
            departures[:-1] = screened.departures.values[:, certain].max(axis=1)
            departures[-1] = screened.departures.mottle
        if number == 0 and scene.sound_frame:
            departing = random.permutation(features[screened.departing])[: sound.size // 4]
    return TileExamples(bags, np.concatenate(easy), departures, easy[0][:0], departing)


def with_hard_tiles(examples: TileExamples, scene: Scene, gate: Network, least_odds: float) -> TileExamples:
    """With every sound tile to which the gate gives `least_odds`, and some of each scene however low."""
    if scene.label and scene.defective:  # its background is a guess, and the hardest of that may be the defect
        return replace(examples, hard=examples.easy[::8])
    hard = []
    for copy, screened in _views(scene, 1):
        sound = _labels(copy, screened)[1]
        if sound.any():
            odds = screened.odds(gate)[0]
            ranked = np.sort(odds[sound])[::-1]
            least = np.clip(least_odds, ranked[len(ranked) // 2], ranked[len(ranked) // 100])
            hard.append(screened.features(screened.tiles)[sound & (odds >= least)])
    return replace(examples, hard=np.concatenate(hard)) if hard else examples


def _views(scene: Scene, copies: int) -> Iterator[tuple[Scene, Screened]]:
    """Sound scenes are resized too, or the screen would learn to tell the resampling."""
    random = random_for(scene)
    for number in range(1 + (copies if scene.defective else 1)):
        copy = zoomed(scene, random) if number else scene
        yield copy, copy.screened()


def _labels(scene: Scene, screened: Screened) -> tuple[list[Map], Tiles, Tiles]:
    """Each defect's share of each tile, the tiles to learn as sound, and those that a person called so."""
    usable = screened.departures.usable > 0
    departure = screened.departures.untaught
    calm = usable & ~_widened(departure > CALM_DEPARTURE)
    if scene.label and scene.label.sound:
        return [], usable, usable
    if scene.label:
        # Where no one object stands out, the class may be that of a texture, so no tile is taken for background.
        plain = departure.max() >= PLAIN_DEPARTURE and _widened(2 * departure > departure.max()).mean() < 0.5
        plain &= screened.departures.mottle < 1
        sound = calm & plain
        shares = (usable & ~sound) * (np.minimum(departure, 3) ** (4 if plain else 1) + np.float32(1e-6))
        return [shares] if shares.any() else [], sound, np.zeros_like(usable)
    marked, defective, harmless = [], np.zeros_like(usable), np.zeros_like(usable)
    for mark in scene.outlined:
        assert mark.outline is not None
        shares = covered(mark.outline, screened) * usable
        (harmless if mark.sound else defective)[shares > 0] = True
        if mark.own and not mark.sound and shares.any():
            marked.append(np.float32(1) * (shares >= min(COVERED_FRACTION, 0.6 * shares.max())))
    clear = usable & ~_widened(defective)
    certain = clear & (_widened(harmless) | scene.fully_labelled)
    far = certain & ~_widened(_widened(defective))  # a defect's halo departs too
    return marked, certain | (clear & calm & (screened.departures.mottle < 1)), far


def covered(outline: Outline, screened: Screened) -> Map:
    """The fraction of each tile that lies within the outline."""
    shares = np.zeros_like(screened.departures.usable)
    tiles = touched(outline.box, TILE_PX).intersection(screened.tiles)
    if tiles.area_px:
        box = scaled(tiles, TILE_PX)
        mask = cv2.fillPoly(
            np.zeros((box.height, box.width), np.float32), [outline.contour], (1,), offset=(-box.x, -box.y)
        )
        shares[tiles.slices] = cv2.resize(mask, (tiles.width, tiles.height), interpolation=cv2.INTER_AREA)
    return shares


def _widened(tiles: Tiles) -> Tiles:
    return cv2.dilate(tiles.view(np.uint8), np.ones((3, 3), np.uint8)) > 0
