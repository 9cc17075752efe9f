"""Fitting a recogniser to a knowledge base: survey the scenes, tune location, measure the objects, fit the rules."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from statistics import median_low
from typing import TypeVar

import numpy as np
from threadpoolctl import threadpool_limits

from orsis.inspection.measuring import MAX_PATCH_PX
from orsis.inspection.workers import Workers
from orsis.knowledge.base import KnowledgeBase
from orsis.knowledge.classifier import fit_classifier, splits
from orsis.knowledge.examples import Examples
from orsis.knowledge.recogniser import DEFAULT_PATCH_PX, Recogniser
from orsis.location.tuning import Tuning
from orsis.model.classes import SOUND
from orsis.model.defect import Decision, DecisionRule
from orsis.model.errors import OrsisError
from orsis.model.progress import Progress, no_progress
from orsis.model.sample import LabelKind
from orsis.teaching.fit.feedback import fit_tuning, texture_classes
from orsis.teaching.fit.place_rules import REVIEWED_SCENES
from orsis.teaching.fit.scenes import Scene, SourceKey, by_source, scenes_of, taught_scale
from orsis.teaching.fit.survey import Survey, survey
from orsis.teaching.fit.training_examples import Lesson, lessons

Item = TypeVar("Item")
Result = TypeVar("Result")

MAX_SURVEYED_SOURCES = 400  # location gains nothing from more
MAX_COPIED_SAMPLES = 60  # a class with more has variety enough of its own


@dataclass(frozen=True, eq=False)
class _Fit:
    recogniser: Recogniser
    textures: set[str]
    surveys: Mapping[SourceKey, list[tuple[Scene, Survey]]]
    lessons: Mapping[SourceKey, list[Lesson]]


class Learner:
    """Remembers its last fit, so that the next can be quick."""

    def __init__(self, threads: int | None = None) -> None:
        self._threads = threads
        self._last: _Fit | None = None

    def fit(
        self, base: KnowledgeBase, progress: Progress = no_progress, quick: bool = False, rough: bool = False
    ) -> Recogniser:
        """A full fit depends on the knowledge base alone. A quick one measures only what has changed since the last."""
        last = self._last
        scale = taught_scale(base.samples)
        if not (quick and last and last.recogniser.classifier and last.recogniser.scale == scale):
            last = None
        # The matrices are small, and one thread gives the same numbers on every machine of a kind.
        with threadpool_limits(1, "blas"):
            self._last = fit = _fit(base, last, self._threads, progress)
        return fit.recogniser.with_choices(base)

    def cross_validate(
        self,
        base: KnowledgeBase,
        rule: DecisionRule = DecisionRule.RULES,
        folds: int = 5,
        progress: Progress = no_progress,
    ) -> dict[str, Decision]:
        """Each sample's class as decided by rules that were fitted without its source image."""
        if folds < 2:
            raise OrsisError(f"cross-validation needs at least 2 folds, not {folds}")
        classifier = self._current(base, progress).recogniser.classifier
        if classifier is None:
            return {}
        examples, classes = self.examples(base)
        decisions = {}
        with threadpool_limits(1, "blas"):
            for done, (taught, tested) in enumerate(splits(examples, folds)):
                progress(done, folds)
                fitted = fit_classifier(taught, classes, like=classifier)
                chiefs = tested[tested.chief]
                for sample, values in zip(chiefs.samples.tolist(), chiefs.values, strict=True):
                    decisions[sample] = fitted.decide(values, rule)
        return decisions

    def examples(self, base: KnowledgeBase) -> tuple[Examples, tuple[str, ...]]:
        """What the classifier is fitted to, and the names of its classes."""
        return _examples(base, self._current(base, no_progress).lessons)

    def _current(self, base: KnowledgeBase, progress: Progress) -> _Fit:
        if self._last is None or self._last.recogniser.fit_revision != base.fit_revision:
            self.fit(base, progress, quick=True)
        assert self._last is not None
        return self._last


def _fit(base: KnowledgeBase, last: _Fit | None, threads: int | None, progress: Progress) -> _Fit:
    recogniser = Recogniser(base.classes, base.revision, base.fit_revision, base.synthetic, taught_scale(base.samples))
    if not base.samples:
        return _Fit(recogniser, set(), {}, {})
    sources, class_of = by_source(base.samples), {sample.id: sample.class_name for sample in base.samples}
    fresh = [key for key in sources if last is None or key not in last.lessons]
    scenes = {key: scenes_of(sources[key], recogniser.scale) for key in fresh}
    block_px = last.recogniser.patch_px if last else base.settings.patch_px or _surroundings_px(scenes.values())
    # What location would learn from synthetic strip does not carry over to real steel.
    real = [key for key in fresh if not sources[key][0].synthetic]
    every = len(real) // MAX_SURVEYED_SOURCES + 1
    to_survey = [key for age, key in enumerate(reversed(real)) if age < REVIEWED_SCENES or age % every == 0][::-1]
    steps = len(to_survey) + 2 * len(fresh)

    any_drawn = any(
        sample.kind in (LabelKind.BOX, LabelKind.OUTLINE) and not sample.synthetic for sample in base.samples
    )

    def surveyed(key: SourceKey) -> list[tuple[Scene, Survey]]:
        return [(scene, survey(scene, block_px, any_drawn)) for scene in scenes[key]]

    surveys = {key: seen for key, seen in last.surveys.items() if key in sources} if last else {}
    for done, (key, seen) in enumerate(_each(surveyed, to_survey, threads)):
        surveys[key] = seen
        progress(done, steps)
    everything = [pair for seen in surveys.values() for pair in seen]
    textures = texture_classes(everything, class_of)
    recogniser = replace(recogniser, patch_px=block_px, textures=tuple(sorted(textures)))

    def tuned() -> Tuning:
        return fit_tuning(everything, class_of, textures, block_px, lambda *_: progress(len(to_survey), steps))

    def learn(recogniser: Recogniser) -> dict[SourceKey, list[Lesson]]:
        def learnt(key: SourceKey) -> list[Lesson]:
            copies = any(base.counts[sample.class_name] <= MAX_COPIED_SAMPLES for sample in sources[key])
            return [
                lesson
                for scene in scenes[key]
                for lesson in lessons(scene, recogniser, class_of[scene.marks[0].sample] in textures, copies)
            ]

        taught = {}
        for done, (key, group) in enumerate(_each(learnt, fresh, threads)):
            taught[key] = group
            progress(len(to_survey) + 2 * done, steps)
        return taught

    recogniser = replace(recogniser, tuning=last.recogniser.tuning if last else tuned())
    new = learn(recogniser)
    if last and (textures != last.textures or any(lesson.missed for group in new.values() for lesson in group)):
        recogniser = replace(recogniser, tuning=tuned())
        new = learn(recogniser)
    known = {key: new[key] if key in new or last is None else last.lessons[key] for key in sources}
    examples, classes = _examples(base, known)
    like = last.recogniser.classifier if last and len(examples) > 200 else None
    marked = 2 * sum(sample.outline is not None for sample in base.samples) > len(base.samples)
    classifier = fit_classifier(examples, classes, like, marked)
    return _Fit(replace(recogniser, classifier=classifier), textures, surveys, known)


def _surroundings_px(sources: Iterable[Sequence[Scene]]) -> int:
    """Where the taught pictures are close-ups, all that they show is the defect's surroundings."""
    sides = [max(scene.picture.pixels.shape) for scenes in sources for scene in scenes]
    side = median_low(sides)
    return max(side, DEFAULT_PATCH_PX // 2) if side <= MAX_PATCH_PX else DEFAULT_PATCH_PX


def _examples(base: KnowledgeBase, taught: Mapping[SourceKey, list[Lesson]]) -> tuple[Examples, tuple[str, ...]]:
    """The lessons under the classes and probabilities that their samples have now."""
    labels = {sample.id: (sample.class_name, sample.probability) for sample in base.samples} | {"": (SOUND, 1.0)}
    rows = [(scene, lesson) for scene, group in enumerate(taught.values()) for lesson in group]
    names = [labels[lesson.sample][0] for _, lesson in rows]
    present = set(names)
    classes = tuple(name for name in dict.fromkeys((*base.classes, SOUND)) if name in present)
    index = {name: number for number, name in enumerate(classes)}
    examples = Examples(
        np.array([lesson.values for _, lesson in rows]),
        np.array([index[name] for name in names], np.intp),
        np.array([lesson.weight * labels[lesson.sample][1] for _, lesson in rows], np.float32),
        np.array([lesson.sample for _, lesson in rows], np.str_),
        np.array([scene for scene, _ in rows], np.intp),
        np.array([lesson.chief for _, lesson in rows]),
    )
    return examples, classes


def _each(work: Callable[[Item], Result], items: Sequence[Item], threads: int | None) -> Iterator[tuple[Item, Result]]:
    """The results in order. When the caller stops early, the work not yet begun is dropped."""
    pool = ThreadPoolExecutor(Workers(threads).count, "orsis-teach")
    try:
        yield from zip(items, pool.map(work, items), strict=True)
    finally:
        pool.shutdown(cancel_futures=True)
