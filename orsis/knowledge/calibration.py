"""From a rule's scores to a decision, with a confidence that means what it says."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from orsis.imaging.levels import Map
from orsis.knowledge.examples import Vote
from orsis.model.classes import UNKNOWN
from orsis.model.defect import Decision, DecisionRule

NEAR_TIE = 0.5  # the paper's overlap: the runner-up has at least this share of the winner's confidence
STRANGE_QUANTILE = 0.95  # of the strangeness of held-out examples
STRANGE_MARGIN = 3.0  # times that quantile is unlike anything taught
FAMILIAR_QUANTILE = 0.5  # an object no stranger than this is a tie at worst, never unknown
# Doubt marks both mistakes and untaught classes. The more mistakes a rule makes on held-out examples, the more of its
# right answers are worth giving up as unknown: this share of the mistakes' number, within these shares of all.
GIVEN_UP_A_MISTAKE = 0.4
GIVEN_UP_RANGE = (0.002, 0.008)
LEAST_DOUBT = 0.5  # less is never unknown, however clear the taught classes are
SURE_DOUBT = 0.3  # sound surface is tried often against faint classes, so a match with it must be this clear
SURE_QUANTILE = 0.6  # or as clear as this share of the held-out examples are
THIN_SURE_QUANTILE = 0.9
SURE_STRANGENESS = 0.45  # and this near, as a share of what is unknown
LEAST_HELD_OUT = 8  # fewer say nothing of what is usual


@dataclass(frozen=True)
class Calibration:
    sharpness: float  # scales the scores to log odds
    most_strangeness: float  # beyond it, an object is unknown
    familiar_strangeness: float = 0.0
    most_doubt: float = math.inf  # and so is one that no class claims, unless it is familiar
    sure_doubt: float = SURE_DOUBT

    def decide(self, vote: Vote, classes: Sequence[str], rule: DecisionRule) -> Decision:
        confidences = np.exp(_log_confidences(vote.scores, self.sharpness)).tolist()
        *_, second, best = [0.0, *sorted(confidences)]
        named = dict(zip(classes, confidences, strict=True))
        beyond = vote.strangeness / self.most_strangeness
        if vote.strangeness > self.familiar_strangeness:
            beyond = max(beyond, _doubt(vote.scores) / self.most_doubt)
        if beyond > 1:
            return Decision(UNKNOWN, 1 - 0.75 / beyond, rule, named, False, vote.most_like)
        return Decision(classes[confidences.index(best)], best, rule, named, second >= NEAR_TIE * best, vote.most_like)

    def is_sure(self, vote: Vote) -> bool:
        return _doubt(vote.scores) < self.sure_doubt and vote.strangeness < SURE_STRANGENESS * self.most_strangeness


def calibrate(votes: Sequence[Vote], truths: NDArray[np.intp], prior: Calibration, well_taught: bool) -> Calibration:
    """Fit to votes on held-out examples. `prior` stands while there are too few.

    Until classes are `well_taught` they have not shown all their looks, so far less counts as unknown.
    """
    if len(votes) < LEAST_HELD_OUT:
        return prior
    scores = np.array([vote.scores for vote in votes])
    # As in Platt's method the targets stop short of 1, so that a faultless test does not promise certainty.
    slack = 1 / (len(votes) + 2)
    targets = np.eye(scores.shape[1])[truths] * (1 - slack) + slack / scores.shape[1]
    choices = prior.sharpness * np.geomspace(0.1, 20, 55)
    losses = [-(targets * _log_confidences(scores, choice)).sum() for choice in choices]
    familiar, usual = np.quantile([vote.strangeness for vote in votes], [FAMILIAR_QUANTILE, STRANGE_QUANTILE]).tolist()
    doubts = [_doubt(row) for row in scores[scores.argmax(axis=1) == truths]]
    margin, sure = (STRANGE_MARGIN, SURE_QUANTILE) if well_taught else (2 * STRANGE_MARGIN, THIN_SURE_QUANTILE)
    calibration = Calibration(float(choices[np.argmin(losses)]), margin * usual + 1e-6, familiar)
    if not doubts:
        return calibration
    given_up = np.clip(GIVEN_UP_A_MISTAKE * (1 - len(doubts) / len(votes)), *GIVEN_UP_RANGE)
    usual_doubt, most_doubt = np.quantile(doubts, [sure, 1 - given_up]).tolist()
    return replace(
        calibration,
        most_doubt=max(most_doubt, LEAST_DOUBT) if well_taught else math.inf,
        sure_doubt=max(usual_doubt, SURE_DOUBT),
    )


def _doubt(scores: Map) -> float:
    """The squared distance of the scores from a clear verdict: 1 for the best class, and 0 for the others."""
    values = scores.tolist()
    return sum(value * value for value in values) - 2 * max(values) + 1


def _log_confidences(scores: Map, sharpness: float) -> Map:
    odds = sharpness * (scores - scores.max(axis=-1, keepdims=True))
    return odds - np.log(np.exp(odds).sum(axis=-1, keepdims=True))
