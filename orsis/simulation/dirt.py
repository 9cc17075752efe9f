"""What sound strip carries without being defective: stains, streaks and specks."""

import numpy as np

from orsis.simulation.steel import Floats, smooth_noise

# How much each kind changes the light, as multiples of the plan's contrast, and how often it is drawn.
_SPECK_CONTRAST, _STREAK_CONTRAST = 2.0, 0.7
_FRACTIONS = (0.3, 0.3, 0.4)


def draw_dirt(random: np.random.Generator, contrast: float) -> Floats:
    """The change in the light that one stain, streak or speck makes."""
    painter = (_stain, _streak, _speck)[random.choice(3, p=_FRACTIONS)]
    return np.asarray(painter(random) * contrast * random.uniform(0.6, 1), np.float32)


def _bell(rows: int, columns: int) -> Floats:
    """1 in the middle, falling smoothly to 0 at the border."""
    return np.outer(np.hanning(rows), np.hanning(columns)).astype(np.float32)


def _stain(random: np.random.Generator) -> Floats:
    """Dried water: evenly dark, with a ragged border, and drawn out along the strip."""
    rows, columns = int(random.integers(60, 260)), int(random.integers(30, 90))
    bell = _bell(rows, columns)
    wet = bell * (1 + 0.35 * smooth_noise(random, (rows, columns), 4, 12))
    return -np.clip((wet - 0.3) * 12, 0, 1)


def _streak(random: np.random.Generator) -> Floats:
    """Oil that a roll has wiped out: long, soft, and darker or brighter."""
    rows, columns = int(random.integers(300, 900)), int(random.integers(20, 60))
    streak = _bell(rows, columns) * (1 + 0.15 * smooth_noise(random, (rows, columns), 2, 40))
    return streak * np.float32(_STREAK_CONTRAST * random.choice([-1, 1]))


def _speck(random: np.random.Generator) -> Floats:
    side = int(random.integers(5, 9))
    return _bell(side, side) * np.float32(_SPECK_CONTRAST * random.choice([-1, -1, 1]))
