"""From a rule's scores to a decision, with a confidence that means what it says."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from orsis.imaging.levels import Map
from orsis.knowledge.examples import Vote
from orsis.model.classes import UNKNOWN
from orsis.model.defect import Decision, DecisionRule

NEAR_TIE = 0.5  # the paper's overlap: the runner-up has at least this share of the winner's confidence
STRANGE_QUANTILE = 0.95  # of the strangeness of held-out examples
STRANGE_MARGIN = 1.5  # times that quantile is unlike anything taught
LEAST_HELD_OUT = 8  # fewer say nothing of what is usual


@dataclass(frozen=True)
class Calibration:
    sharpness: float  # scales the scores to log odds
    most_strangeness: float  # beyond it, an object is unknown

    def decide(self, vote: Vote, classes: Sequence[str], rule: DecisionRule) -> Decision:
        confidences = _confidences(vote.scores, self.sharpness).tolist()
        *_, second, best = [0.0, *sorted(confidences)]
        named = dict(zip(classes, confidences, strict=True))
        if vote.strangeness > self.most_strangeness:
            sureness = 1 - 0.5 * (self.most_strangeness / vote.strangeness) ** 2
            return Decision(UNKNOWN, sureness, rule, named, False, vote.most_like)
        return Decision(classes[confidences.index(best)], best, rule, named, second >= NEAR_TIE * best, vote.most_like)


def calibrate(votes: Sequence[Vote], truths: NDArray[np.intp], prior: Calibration) -> Calibration:
    """Fit to votes on held-out examples. `prior` stands while there are too few."""
    if len(votes) < LEAST_HELD_OUT:
        return prior
    scores = np.array([vote.scores for vote in votes])
    # As in Platt's method the targets stop short of 1, so that a faultless test does not promise certainty.
    doubt = 1 / (len(votes) + 2)
    targets = np.eye(scores.shape[1])[truths] * (1 - doubt) + doubt / scores.shape[1]
    choices = prior.sharpness * np.geomspace(0.2, 5, 33)
    losses = [-(targets * np.log(_confidences(scores, choice) + 1e-12)).sum() for choice in choices]
    usual = float(np.quantile([vote.strangeness for vote in votes], STRANGE_QUANTILE))
    return Calibration(float(choices[np.argmin(losses)]), STRANGE_MARGIN * usual + 1e-6)


def _confidences(scores: Map, sharpness: float) -> Map:
    odds = np.exp(sharpness * (scores - scores.max(axis=-1, keepdims=True)))
    return odds / odds.sum(axis=-1, keepdims=True)
