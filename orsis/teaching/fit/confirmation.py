"""Fitting the confirmation: the taught defects against what a widened screen finds on held-out sound frames."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from orsis.features.vector import IS_QUICK
from orsis.imaging.levels import Map
from orsis.inspection.measuring import measure
from orsis.inspection.surface import search_surface
from orsis.knowledge.confirmation import Confirmation, confirmed, widened
from orsis.knowledge.examples import Examples, comparable
from orsis.knowledge.false_alarms import FalseAlarms
from orsis.knowledge.recogniser import Recogniser
from orsis.knowledge.rules import fit_rules
from orsis.location.detection import joined_outline
from orsis.location.integrity.breaches import apart_from
from orsis.location.integrity.check import find_strip
from orsis.teaching.fit.jobs import Jobs
from orsis.teaching.fit.scenes import Scene
from orsis.teaching.fit.screen import ScreenFit, upper_quantile

FOLDS = 5
MIN_SUSPECT_FRAMES = 7  # fewer do not show what false alarms look like
MEASURED_PER_FRAME, TAUGHT_PER_FRAME = 40, 8  # the strongest and largest objects
WEIGHT = 0.2  # of every example: the two classes overlap, so the rules are five times as smooth as those that name
LOWEST_THRESHOLD = 0.5  # octaves, however clean the sound frames are


@dataclass(frozen=True, eq=False)
class Suspects:
    """What the widened screen finds on one sound frame, through a network that was not fitted to it."""

    values: Map  # [object, feature]
    strengths: Map


def find_suspects(
    scenes: Sequence[Scene], screen: ScreenFit, recogniser: Recogniser, jobs: Jobs
) -> dict[str, Suspects]:
    """By the scene's key."""
    frames = [scene for scene in scenes if scene.key in screen.held_out]

    def on(scene: Scene) -> Suspects:
        assert screen.screen is not None
        picture, strip = scene.picture, find_strip(scene.picture)
        detector = replace(
            recogniser.detector, screen=replace(screen.screen, network=screen.held_out[scene.key][0], novelty=None)
        )
        objects = search_surface(picture, picture.box, strip, replace(recogniser, detector=widened(detector)), 1.0)
        found = sorted(
            (one for one in apart_from(strip, objects) if one.screened), key=lambda one: (-one.screened, -one.salience)
        )[:MEASURED_PER_FRAME]
        measured = [measure(picture, strip, joined_outline([one]), one.kind, recogniser.patch_px) for one in found]
        values = np.array([one.features.quick for one in measured], np.float32).reshape(-1, len(IS_QUICK))
        return Suspects(comparable(values), np.array([one.screened for one in found], np.float32))

    return dict(zip((scene.key for scene in frames), jobs.map(on, frames), strict=True))


def fit_confirmation(
    taught: Examples, suspects: Mapping[str, Suspects], screen: ScreenFit, false_alarms: FalseAlarms
) -> tuple[Confirmation | None, FalseAlarms]:
    """`taught` has the class 1 for defects, and 0 for what a person called sound. The stated rate stays the aim."""
    if sum(len(frame.strengths) > 0 for frame in suspects.values()) < MIN_SUSPECT_FRAMES or not taught.classes.any():
        return None, false_alarms
    frames = [suspects[key] for key in screen.held_out]
    supports = [np.zeros(0, np.float32)] * len(frames)
    for fold in range(FOLDS):
        fitted = refitted(taught, [frame for number, frame in enumerate(frames) if number % FOLDS != fold], 0.0)
        for number in range(fold, len(frames), FOLDS):
            supports[number] = fitted.support(frames[number].values)

    pairs = list(zip(frames, supports, strict=True))
    peaks = np.array([(np.log2(frame.strengths) + support).max(initial=-8) for frame, support in pairs], np.float32)
    others = np.array([other for _, other in screen.held_out.values()], np.float32)
    # A gross object flags its frame whatever the threshold is.
    gross = np.array([confirmed(f.strengths, f.values, f.strengths - np.inf).max(initial=0) for f in frames])
    threshold = max(upper_quantile(peaks, np.maximum(others, gross), false_alarms.target), LOWEST_THRESHOLD)
    strengths = [confirmed(f.strengths, f.values, support - threshold).max(initial=0) for f, support in pairs]
    # A frame without suspects keeps the screen's strength, which tells what a higher sensitivity would do.
    strengths = np.where([len(frame.strengths) for frame in frames], strengths, false_alarms.strengths).tolist()
    measured = replace(false_alarms, strengths=np.maximum(strengths, others, dtype=np.float32))
    return refitted(taught, frames, threshold), measured


def refitted(taught: Examples, frames: Sequence[Suspects], threshold: float) -> Confirmation:
    """The rules alone, as a quick fit needs them."""
    counts = [len(frame.values[:TAUGHT_PER_FRAME]) for frame in frames]
    count = sum(counts)
    examples = Examples(
        np.concatenate([*(frame.values[:TAUGHT_PER_FRAME] for frame in frames), taught.values]),
        np.r_[np.zeros(count, np.intp), taught.classes],
        np.r_[np.ones(count, np.float32), taught.weights] * np.float32(WEIGHT),
        np.r_[np.full(count, ""), taught.samples],
        np.r_[-1 - np.arange(len(frames)).repeat(counts), taught.scenes],
        np.r_[np.ones(count, bool), taught.primary],
        np.zeros((count + len(taught), 0), np.float32),
    )
    return Confirmation(fit_rules(examples, 2, IS_QUICK.astype(np.float32)), threshold)
