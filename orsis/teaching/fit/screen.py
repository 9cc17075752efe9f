"""Fitting the screen: the marked defects against all of the sound surface, with a threshold from held-out frames."""

import copy
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from orsis.imaging.levels import Map
from orsis.knowledge.false_alarms import FalseAlarms
from orsis.location.areas import strength_of
from orsis.location.departure import LIMITS
from orsis.location.grid import TILE_PX
from orsis.location.parameters import Network, Screen
from orsis.location.screen import pooled, pooled_novelty
from orsis.model.defect import Reason
from orsis.teaching.fit.jobs import Jobs
from orsis.teaching.fit.mining import FOLDS, RATE, Defects, train
from orsis.teaching.fit.network import Trainer
from orsis.teaching.fit.novelty import fit_novelty
from orsis.teaching.fit.scenes import Scene
from orsis.teaching.fit.tile_examples import HARD_FRACTION, Bag, TileExamples, tile_examples, with_hard_tiles

HIDDEN, GATE_HIDDEN = 32, 8
STEPS, QUICK_STEPS = 1000, 120
DECAY, DROPOUT = 1.5, 0.15
EASY_TILES, MAX_HARD_TILES = 30_000, 150_000
COPIES = 6  # of a defective scene
USUAL_THRESHOLD = -0.5  # log odds: training and the gate reckon with this until the threshold is measured
LOWEST_THRESHOLD = -1.5  # however clean the sound frames are, or where there are none and the outline decides
# A few frames of one kind of stain may lie in one fold, and mislead only the network that never saw them. So beyond
# these log odds the threshold follows them only in part, and the confirmation does the rest.
HIGH_THRESHOLD, HIGH_FRACTION = 1.5, 0.25
UNMARKED_THRESHOLD = -1.0  # where images had only a class: a match with a class must then confirm what fires
GATE_REACH = 2.0  # log odds below the threshold: the tails of defects, and what a higher sensitivity finds
MAX_PASSED_FRACTION = 0.1  # of sound tiles pass the gate, which bounds the screen's time
MIN_FLAGGED = 2  # held-out frames. With few frames, the highest of them would set a threshold that misses most defects
MIN_HELD_OUT = 6  # fewer sound frames say nothing of the threshold
RUN_FRAMES = 5  # that were taught one after another share a fold, as they may show the same piece
LIMIT_MARGIN = 1.5  # the limits of the departures lie this far beyond what sound surface showed
NOVELTY_SHARE = 0.3  # of the false alarms are the novelty screen's
NOVELTY_RANGE = 12, 120  # of its threshold: from 3 to 30 tiles that are surely flawed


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
        return np.maximum(seen.max(axis=0) * LIMIT_MARGIN, 1).astype(np.float32)


def fit_screen(scenes: Sequence[Scene], rate: float, jobs: Jobs, rough: bool) -> tuple[ScreenFit, FalseAlarms]:
    """`rate` is the fraction of sound frames that may be flagged. A `rough` fit takes about half of the time."""
    if not scenes:
        return ScreenFit({}), FalseAlarms(rate)
    keys, copies = [scene.key for scene in scenes], COPIES // (1 + rough)
    sound_tiles = 2 * sum(scene.picture.box.area_px for scene in scenes) / TILE_PX**2
    found = jobs.map(lambda scene: tile_examples(scene, EASY_TILES / sound_tiles, copies), scenes)
    bags, easy = [bag for examples in found for bag in examples.bags], np.concatenate([e.easy for e in found])
    if not bags or not len(easy):
        return ScreenFit(dict(zip(keys, found, strict=True))), FalseAlarms(rate)

    # A first gate finds the hard tiles among all the sound ones.
    defects, steps = Defects.against(bags, easy), min(STEPS, 300 + 4 * len(bags)) // (1 + rough)
    whitening = defects.whitening
    gate, points = Trainer(whitening, GATE_HIDDEN, 0, RATE, DECAY, DROPOUT), whitening(easy)
    train(gate, defects, points, points, np.arange(len(points)), steps // 3, USUAL_THRESHOLD)
    least_odds = float(np.quantile(gate.odds(points), 1 - min(HARD_FRACTION, MAX_HARD_TILES / sound_tiles)))
    first = gate.network()
    found = jobs.map(lambda pair: with_hard_tiles(*pair, first, least_odds), list(zip(found, scenes, strict=True)))

    frames = [scene for scene in scenes if scene.sound_frame]
    frames, run = (frames if len(frames) >= MIN_HELD_OUT else []), min(RUN_FRAMES, len(frames) // FOLDS)
    fold_of = {scene.key: 1 + number // run % FOLDS for number, scene in enumerate(frames)}

    def gathered(part: str) -> tuple[Map, np.ndarray]:
        """These tiles of all scenes, and the fold of each."""
        tiles = [getattr(examples, part) for examples in found]
        return np.concatenate(tiles), np.repeat([fold_of.get(key, -1) for key in keys], [len(each) for each in tiles])

    easy_folds, (hard, hard_folds) = gathered("easy")[1], gathered("hard")
    hard = whitening(hard)
    trainers = [gate, *(Trainer(whitening, HIDDEN, fold, RATE, DECAY, DROPOUT) for fold in range(1, FOLDS + 1))]

    def train_fold(fold: int) -> None:
        rows = np.flatnonzero(hard_folds != fold)
        train(trainers[fold], defects, points[easy_folds != fold], hard, rows, steps, USUAL_THRESHOLD)

    jobs.map(train_fold, range(FOLDS + 1))
    networks = _networks(trainers, defects, points, USUAL_THRESHOLD)
    unmarked = any(scene.label and scene.defective for scene in scenes)
    threshold = UNMARKED_THRESHOLD if unmarked else LOWEST_THRESHOLD
    screen = Screen(networks[0], Network.mean_of(networks[1:]), threshold, bool(frames), unmarked, _min_departure(bags))
    fit = ScreenFit(dict(zip(keys, found, strict=True)), trainers, screen)
    if not frames:
        return fit, FalseAlarms(rate)
    novelty = fit_novelty(frames, *gathered("departing"), jobs, rough)
    return _calibrated(fit, [(frame, fold_of[frame.key] - 1) for frame in frames], networks[1:], novelty, rate, jobs)


def _calibrated(
    fit: ScreenFit,
    frames: Sequence[tuple[Scene, int]],
    networks: Sequence[Network],
    novelty: Sequence[Network],
    rate: float,
    jobs: Jobs,
) -> tuple[ScreenFit, FalseAlarms]:
    """With thresholds from the sound frames. Each comes with the index of the networks that were not fitted to it."""
    assert fit.screen is not None
    screen = fit.screen

    def peaks_of(frame: tuple[Scene, int]) -> tuple[float, float, bool]:
        """Its highest odds and novelty, and whether the integrity step reports anything on it."""
        screened, fold = frame[0].screened(), frame[1]
        blind = any(part.reason is not Reason.SHEET_END for part in screened.strip.blind)
        odds, flaws = screened.odds(screen.gate, networks[fold], novelty[fold] if novelty else None)
        return pooled(odds).max(), pooled_novelty(flaws).max(), blind or bool(screened.strip.detections)

    peaks, flaws, faulty = np.array(jobs.map(peaks_of, frames), np.float32).T
    if novelty:
        rank = NOVELTY_SHARE * rate * (len(frames) + 1)  # beyond the highest of few frames, it takes a margin
        level = np.interp(rank, np.arange(1, len(frames) + 1), np.sort(flaws)[::-1]) / min(rank, 1) ** 0.5
        screen = replace(
            screen, novelty=Network.mean_of(novelty), novelty_threshold=float(np.clip(level, *NOVELTY_RANGE))
        )
    # A frame is also flagged by the integrity step, or by departing further than all other frames do.
    seen = np.array([fit.examples[frame.key].departures for frame, _ in frames])
    first, second = np.sort(seen, axis=0)[[-1, -2]]
    others = (seen / np.maximum(np.where(seen == first, second, first) * LIMIT_MARGIN, 1)).max(axis=1)
    others = np.where(faulty, np.inf, np.maximum(others, flaws / screen.novelty_threshold)).astype(np.float32)
    level = max(upper_quantile(peaks, others, rate), LOWEST_THRESHOLD)
    screen = replace(screen, threshold=min(level, HIGH_THRESHOLD + HIGH_FRACTION * (level - HIGH_THRESHOLD)))
    strengths = np.maximum([strength_of(peak, screen.threshold) for peak in peaks], others, dtype=np.float32)
    megapixels = sum(frame.picture.box.area_px for frame, _ in frames) / 1e6
    false_alarms = FalseAlarms(rate, strengths, megapixels)
    held = {frame.key: (networks[fold], other) for (frame, fold), other in zip(frames, others.tolist(), strict=True)}
    return replace(fit, screen=screen, held_out=held), false_alarms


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
    defects, trainers, threshold = Defects(bags, whitening), copy.deepcopy(fit.trainers), fit.screen.threshold
    if not (len(easy) and len(hard)):
        return fit
    jobs.map(lambda one: train(one, defects, easy, hard, np.arange(len(hard)), QUICK_STEPS, threshold), trainers)
    networks = _networks(trainers, defects, easy, threshold)
    screen = replace(fit.screen, gate=networks[0], network=Network.mean_of(networks[1:]))
    return ScreenFit(examples, trainers, replace(screen, min_departure=_min_departure(bags)))


def _networks(trainers: Sequence[Trainer], defects: Defects, easy: Map, threshold: float) -> list[Network]:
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
    left = np.sort(peaks[others < 1] if (others < 1).any() else peaks)[::-1]
    rank = max((len(peaks) + 1) * max(rate - float(np.mean(others >= 1)), 0.5 * rate), MIN_FLAGGED)
    return float(np.interp(rank * np.array([0.7, 0.85, 1, 1.15, 1.3]), np.arange(1, len(left) + 1), left).mean())
