"""Training a network on tiles: bags of defects against sound tiles, of which the hardest are mined in rounds."""

from collections.abc import Sequence

import numpy as np

from orsis.imaging.levels import Map
from orsis.teaching.fit.network import Trainer, Whitening
from orsis.teaching.fit.tile_examples import Bag

FOLDS = 3  # each network leaves out a third of the sound frames, and a screen is their mean
RATE = 4e-3
BATCH = 64, 128, 128  # tiles of defects, easy sound ones and hard ones
MINING_ROUNDS = 5
HARDEST_FRACTION = 0.5  # of the hard tiles, chosen anew in each round
FOCUS = 0.6  # a bag's tiles weigh by their odds to this power, since a mark also holds sound surface
FOUND_MARGIN = 1.0  # log odds above the threshold that a correction is trained to


class Defects:
    """The tiles of all bags, whitened."""

    def __init__(self, bags: Sequence[Bag], whitening: Whitening) -> None:
        self.whitening = whitening
        self.points = whitening(np.concatenate([bag.features for bag in bags]))
        sizes = [len(bag.shares) for bag in bags]
        self._owners, self._starts = np.arange(len(bags)).repeat(sizes), np.cumsum([0, *sizes[:-1]])
        self._shares = np.concatenate([bag.shares for bag in bags])
        self._weights = np.array([bag.weight for bag in bags])
        self._corrections = np.array([bag.correction for bag in bags])

    @classmethod
    def against(cls, bags: Sequence[Bag], sound: Map) -> "Defects":
        """With a whitening that suits both them and these sound tiles."""
        random = np.random.default_rng(0)
        typical = np.array([bags[i].features[0] for i in random.integers(len(bags), size=2000)])
        return cls(bags, Whitening.of(np.concatenate([typical, sound[random.integers(len(sound), size=6000)]])))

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


def train(
    trainer: Trainer, defects: Defects, easy: Map, hard: Map, rows: np.ndarray, steps: int, threshold: float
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
