"""Fitting the screen: the marked defects against all of the sound surface, with a threshold from held-out frames."""

import copy
import zlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from orsis.imaging.levels import Map
from orsis.knowledge.false_alarms import FalseAlarms
from orsis.location.departure import KINDS, LARGE_KINDS, LIMITS
from orsis.location.locate import strength_of
from orsis.location.parameters import Network, Screen
from orsis.location.screen import NO_ODDS, pooled
from orsis.model.defect import Reason
from orsis.teaching.fit.jobs import Jobs
from orsis.teaching.fit.network import Trainer, Whitening
from orsis.teaching.fit.scenes import Scene
from orsis.teaching.fit.tile_examples import HARD_FRACTION, Bag, TileExamples, tile_examples, with_hard_tiles

FOLDS = 3  # each network leaves out a third of the sound frames, and the screen is their mean
HIDDEN, GATE_HIDDEN = 32, 8
STEPS, QUICK_STEPS = 1000, 120
RATE, DECAY, DROPOUT = 4e-3, 1.5, 0.15
BATCH = 64, 128, 128  # tiles of defects, easy sound ones and hard ones
MINING_ROUNDS = 5
HARDEST_FRACTION = 0.3  # of the hard tiles, chosen anew in each round
EASY_TILES, MAX_HARD_TILES = 30_000, 150_000
COPIES = 6  # of a defective scene
FOCUS = 0.4  # a bag's tiles weigh by their odds to this power, since a mark also holds sound surface
USUAL_THRESHOLD = -0.5  # log odds, where there are no sound frames to measure it on
LOWEST_THRESHOLD = -1.5  # however clean the sound frames are
UNMARKED_THRESHOLD = -1.0  # where images had only a class: a match with a class must then confirm what fires
FOUND_MARGIN = 1.0  # log odds above the threshold that a correction is trained to
GATE_REACH = 2.0  # log odds below the threshold: the tails of defects, and what a higher sensitivity finds
MAX_PASSED_FRACTION = 0.1  # of sound tiles pass the gate, which bounds the screen's time
MIN_FLAGGED = 3  # held-out frames. With few frames, the highest of them would set a threshold that misses most defects
MIN_HELD_OUT = 6  # fewer sound frames say nothing of the threshold
# The limits lie this far beyond what sound surface showed. Small departures vary most.
_MARGINS = np.array([1.5] * len(KINDS) + [1.05] * len(LARGE_KINDS) + [1.3])


@dataclass(frozen=True, eq=False)
class ScreenFit:
    """A screen, with all that it takes to go on training it."""

    examples: Mapping[str, TileExamples]  # by the scene's key
    trainers: Sequence[Trainer] = ()  # the gate's, then one a fold
    screen: Screen | None = None
    # For each sound frame: the network that was not fitted to it, and the strength of all else that flags it.
    held_out: Mapping[str, tuple[Network, float]] = field(default_factory=dict)

    @property
    def limits(self) -> Map:
        """How far sound surface departs."""
        seen = np.array([np.zeros(LIMITS), *(examples.departures for examples in self.examples.values())])
        return np.maximum(seen.max(axis=0) * _MARGINS, 1).astype(np.float32)


def fit_screen(scenes: Sequence[Scene], rate: float, jobs: Jobs, rough: bool) -> tuple[ScreenFit, FalseAlarms]:
    """`rate` is the fraction of sound frames that may be flagged. A `rough` fit takes about half of the time."""
    if not scenes:
        return ScreenFit({}), FalseAlarms(rate)
    sound_tiles = 2 * sum(scene.picture.box.area_px for scene in scenes) / 16**2
    copies = COPIES // 2 if rough else COPIES
    found = jobs.map(lambda scene: tile_examples(scene, EASY_TILES / sound_tiles, copies), scenes)
    bags, easy = [bag for examples in found for bag in examples.bags], np.concatenate([e.easy for e in found])
    if not bags or not len(easy):
        return ScreenFit({scene.key: examples for scene, examples in zip(scenes, found, strict=True)}), FalseAlarms(
            rate
        )

    random = np.random.default_rng(0)
    typical = [bags[i].features[0] for i in random.integers(len(bags), size=2000)]
    whitening = Whitening.of(np.concatenate([np.array(typical), easy[random.integers(len(easy), size=6000)]]))
    steps = min(STEPS, 300 + 4 * len(bags)) // (2 if rough else 1)
    gate, points = Trainer(whitening, GATE_HIDDEN, 0, RATE, DECAY, DROPOUT), whitening(easy)
    defects = _Defects(bags, whitening)
    _train(gate, defects, points, points, np.arange(len(points)), steps // 3, USUAL_THRESHOLD)
    least_odds = float(np.quantile(gate.odds(points), 1 - min(HARD_FRACTION, MAX_HARD_TILES / sound_tiles)))
    first = gate.network()
    found = jobs.map(lambda pair: with_hard_tiles(*pair, first, least_odds), list(zip(found, scenes, strict=True)))
    fit = ScreenFit({scene.key: examples for scene, examples in zip(scenes, found, strict=True)})

    frames = sorted((scene for scene in scenes if scene.sound_frame), key=lambda scene: zlib.crc32(scene.key.encode()))
    frames = frames if len(frames) >= MIN_HELD_OUT else []
    fold_of = {scene.key: 1 + number % FOLDS for number, scene in enumerate(frames)}
    folds = np.array([fold_of.get(scene.key, -1) for scene in scenes])
    easy_folds, hard_folds = (folds.repeat([len(getattr(e, part)) for e in found]) for part in ("easy", "hard"))
    hard = whitening(np.concatenate([examples.hard for examples in found]))
    trainers = [gate, *(Trainer(whitening, HIDDEN, fold, RATE, DECAY, DROPOUT) for fold in range(1, FOLDS + 1))]

    def train(fold: int) -> None:
        rows = np.flatnonzero(hard_folds != fold)
        _train(trainers[fold], defects, points[easy_folds != fold], hard, rows, steps, USUAL_THRESHOLD)

    jobs.map(train, range(FOLDS + 1))
    networks = _networks(trainers, defects, points, USUAL_THRESHOLD)
    unmarked = any(scene.label and scene.defective for scene in scenes)
    screen = Screen(
        networks[0],
        Network.mean_of(networks[1:]),
        UNMARKED_THRESHOLD if unmarked else USUAL_THRESHOLD,
        bool(frames),
        unmarked,
    )
    screen = replace(screen, min_departure=_min_departure(bags))
    if not frames:
        return replace(fit, trainers=trainers, screen=screen), FalseAlarms(rate)

    def held_out(scene: Scene) -> tuple[float, bool]:
        """The frame's highest odds, and whether the integrity step reports anything on it."""
        screened = scene.screened()
        blind = any(part.reason is not Reason.SHEET_END for part in screened.strip.blind)
        odds = pooled(screened.odds(networks[0], networks[fold_of[scene.key]]))
        return float(odds.max(initial=NO_ODDS)), blind or bool(screened.strip.detections)

    peaks, faulty = np.array(jobs.map(held_out, frames), np.float32).T
    # A frame is also flagged by the integrity step, or by departing further than all other frames do.
    seen = np.array([fit.examples[scene.key].departures for scene in frames])
    first, second = np.sort(seen, axis=0)[[-1, -2]]
    others = (seen / np.maximum(np.where(seen == first, second, first) * _MARGINS, 1)).max(axis=1)
    others = np.where(faulty, np.inf, others).astype(np.float32)
    screen = replace(screen, threshold=max(upper_quantile(peaks, others, rate), LOWEST_THRESHOLD))
    megapixels = sum(scene.picture.box.area_px for scene in frames) / 1e6
    false_alarms = FalseAlarms(rate, np.maximum(strength_of(peaks, screen), others), megapixels)
    held = {key: (networks[fold], other) for (key, fold), other in zip(fold_of.items(), others.tolist(), strict=True)}
    return replace(fit, trainers=trainers, screen=screen, held_out=held), false_alarms


def update_screen(fit: ScreenFit, scenes: Sequence[Scene], new: Sequence[Scene], jobs: Jobs) -> ScreenFit:
    """Go on training, with `new` among the `scenes`. The threshold stays."""
    assert fit.screen is not None
    gate = fit.screen.gate
    added = jobs.map(lambda scene: with_hard_tiles(tile_examples(scene, 0.05, COPIES // 2), scene, gate, 0.0), new)
    known = {scene.key: fit.examples[scene.key] for scene in scenes if scene.key in fit.examples}
    examples = known | {scene.key: found for scene, found in zip(new, added, strict=True)}
    bags, whitening = [bag for found in examples.values() for bag in found.bags], fit.trainers[0].whitening
    if not bags:
        return ScreenFit(examples)
    # A tenth of the old sound tiles keeps what was learnt from them.
    easy, hard = (
        whitening(np.concatenate([getattr(e, part)[:: 10 if key in known else 1] for key, e in examples.items()]))
        for part in ("easy", "hard")
    )
    defects, trainers, threshold = _Defects(bags, whitening), copy.deepcopy(fit.trainers), fit.screen.threshold
    if not (len(easy) and len(hard)):
        return fit
    jobs.map(lambda one: _train(one, defects, easy, hard, np.arange(len(hard)), QUICK_STEPS, threshold), trainers)
    networks = _networks(trainers, defects, easy, threshold)
    screen = replace(fit.screen, gate=networks[0], network=Network.mean_of(networks[1:]))
    return ScreenFit(examples, trainers, replace(screen, min_departure=_min_departure(bags)))


class _Defects:
    """The tiles of all bags, whitened."""

    def __init__(self, bags: Sequence[Bag], whitening: Whitening) -> None:
        self.points = whitening(np.concatenate([bag.features for bag in bags]))
        sizes = [len(bag.shares) for bag in bags]
        self._owners, self._starts = np.arange(len(bags)).repeat(sizes), np.cumsum([0, *sizes[:-1]])
        self._shares = np.concatenate([bag.shares for bag in bags])
        self._weights = np.array([bag.weight for bag in bags])
        self._corrections = np.array([bag.correction for bag in bags])

    def least_correction(self, trainer: Trainer) -> float:
        """The odds that every correction reaches somewhere."""
        peaks = np.maximum.reduceat(trainer.odds(self.points), self._starts) if self._corrections.any() else None
        return np.inf if peaks is None else float(peaks[self._corrections].min())

    def chances(self, odds: Map, threshold: float) -> np.ndarray:
        """Of drawing each tile. Corrections that are still missed get up to a fifth of the draws."""
        shares = self._shares * np.exp(FOCUS * np.clip(odds, -8, 3), dtype=np.float64)
        missed = self._corrections & (np.maximum.reduceat(odds, self._starts) < threshold + FOUND_MARGIN)
        weights = self._weights / self._weights.sum() + missed * min(0.08, 0.25 / max(missed.sum(), 1))
        chances = shares * (weights / np.bincount(self._owners, shares))[self._owners]
        return chances / chances.sum()


def _train(
    trainer: Trainer, defects: _Defects, easy: Map, hard: Map, rows: np.ndarray, steps: int, threshold: float
) -> None:
    """Of `hard`, only `rows` are used."""
    random, each = trainer.random, steps // MINING_ROUNDS
    targets = (np.arange(sum(BATCH)) < BATCH[0]).astype(np.float32)
    for turn in range(MINING_ROUNDS):
        count = max(int(HARDEST_FRACTION * len(rows)), 1)
        hardest = rows[np.argpartition(-trainer.odds(hard)[rows], count - 1)[:count]] if turn else rows
        chances = defects.chances(trainer.odds(defects.points), threshold)
        draws = (
            random.choice(len(chances), (each, BATCH[0]), p=chances),
            random.integers(len(easy), size=(each, BATCH[1])),
            random.choice(hardest, (each, BATCH[2])),
        )
        for step, (first, second, third) in enumerate(zip(*draws, strict=True), turn * each + 1):
            trainer.step(np.concatenate([defects.points[first], easy[second], hard[third]]), targets, step / steps)


def _networks(trainers: Sequence[Trainer], defects: _Defects, easy: Map, threshold: float) -> list[Network]:
    """The gate's bias is set so that it passes every correction and nearly all that comes near the threshold."""
    gate, *folds = trainers
    points = np.concatenate([defects.points[:: len(defects.points) // 5000 + 1], easy[:10_000]])
    near = np.mean([fold.odds(points) for fold in folds], axis=0) > threshold - GATE_REACH
    needed = np.quantile(gate.odds(points[near]), 0.002) - 0.5 if near.any() else -np.inf
    level = max(float(needed), float(np.quantile(gate.odds(easy[:10_000]), 1 - MAX_PASSED_FRACTION)))
    network, level = gate.network(), min(level, defects.least_correction(gate) - 0.5)
    return [replace(network, bias=network.bias - level), *(fold.network() for fold in folds)]


def _min_departure(bags: Sequence[Bag]) -> float:
    """Later defects may be fainter than the taught ones. Sound surface departs by 0.7 too often to save any work."""
    departure = 0.85 * min(1, *(bag.departure for bag in bags))
    return departure if departure >= 0.7 else 0.0


def upper_quantile(peaks: Map, others: Map, rate: float) -> float:
    """The level of further frames' peaks that, with the strengths of `others`, flags them at this rate.

    It averages neighbouring ranks, for steadiness.
    """
    share = max(rate - float(np.mean(others >= 1)), 0.75 * rate, MIN_FLAGGED / (len(peaks) + 1))
    ranks = (len(peaks) + 1) * share * np.array([0.7, 0.85, 1, 1.15, 1.3])
    return float(np.interp(ranks, np.arange(1, len(peaks) + 1), np.sort(peaks)[::-1]).mean())
