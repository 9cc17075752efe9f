"""What has been taught. Every edit returns a new knowledge base, so undo is a list of them."""

import hashlib
import unicodedata
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property

from orsis.model.classes import SOUND, UNKNOWN, class_key
from orsis.model.errors import OrsisError
from orsis.model.sample import Sample

MAX_SAMPLES = 50_000
"""Ten times a large knowledge base."""

MAX_CLASSES = 500
"""Mills' defect catalogues list under a hundred; far more means that the folders are not classes."""

MAX_NAME_CHARACTERS = 100
"""Longer than any name that fits a table or a label."""


def check_class_name(name: str) -> str:
    """`name` without stray spaces, if it can be taught."""
    tidy = " ".join(unicodedata.normalize("NFC", name).split())
    key = class_key(tidy)
    if not key:
        raise OrsisError("a class needs a name")
    if key == UNKNOWN:
        raise OrsisError(f"{tidy!r} cannot be taught: it is what ORSIS calls a defect that resembles nothing taught")
    if len(tidy) > MAX_NAME_CHARACTERS:
        raise OrsisError(f"a class name has at most {MAX_NAME_CHARACTERS} characters: {tidy[:40]!r} goes on too long")
    if any(unicodedata.category(letter) in ("Cc", "Cs") for letter in tidy):
        raise OrsisError(f"the class name {tidy!r} holds a character that cannot be printed")
    return SOUND if key == SOUND else tidy


def check_probability(probability: float) -> float:
    if not 0 < probability <= 1:
        raise OrsisError(f"a probability must be above 0 and at most 1, not {probability}")
    return float(probability)


@dataclass(frozen=True, eq=False)
class KnowledgeBase:
    """Classes in the order taught, and samples.

    A class is spelt as it was first given, and every sample's class is listed. Of two samples with one id the later
    stays, in the place of the earlier.
    """

    classes: tuple[str, ...] = ()
    samples: tuple[Sample, ...] = ()

    def __post_init__(self) -> None:
        samples = {sample.id: sample for sample in self.samples}
        by_key: dict[str, str] = {}
        spelling = {
            name: by_key.setdefault(class_key(name), check_class_name(name))
            for name in dict.fromkeys([*self.classes, *(sample.class_name for sample in samples.values())])
        }
        if len(samples) > MAX_SAMPLES:
            raise OrsisError(f"a knowledge base holds at most {MAX_SAMPLES:,} samples, not {len(samples):,}")
        if len(by_key) > MAX_CLASSES:
            raise OrsisError(f"a knowledge base holds at most {MAX_CLASSES} classes, not {len(by_key):,}")
        for sample in samples.values():
            check_probability(sample.probability)
        object.__setattr__(self, "classes", tuple(by_key.values()))
        object.__setattr__(self, "samples", tuple(_named(s, spelling[s.class_name]) for s in samples.values()))

    @cached_property
    def revision(self) -> str:
        """A digest of all that a fit depends on. A sample's id stands for its pixels and its outline."""
        lines = [*self.classes, *map(_fingerprint, self.samples)]
        return hashlib.sha256("\n".join(lines).encode()).hexdigest()[:16]

    @property
    def synthetic(self) -> bool:
        return any(sample.synthetic for sample in self.samples)

    @property
    def defect_classes(self) -> tuple[str, ...]:
        return tuple(name for name in self.classes if name != SOUND)

    @cached_property
    def counts(self) -> Mapping[str, int]:
        """The number of samples in each class, in class order."""
        counts = dict.fromkeys(self.classes, 0)
        for sample in self.samples:
            counts[sample.class_name] += 1
        return counts

    def find_class(self, name: str) -> str | None:
        """The spelling that this knowledge base has for `name`."""
        key = class_key(name)
        return next((known for known in self.classes if class_key(known) == key), None)

    def samples_of(self, name: str) -> tuple[Sample, ...]:
        known = self.find_class(name)
        return tuple(sample for sample in self.samples if sample.class_name == known)

    def sample(self, sample_id: str) -> Sample | None:
        return self._by_id.get(sample_id)

    def with_samples(self, samples: Iterable[Sample]) -> "KnowledgeBase":
        return KnowledgeBase(self.classes, (*self.samples, *samples))

    def without_samples(self, ids: Iterable[str]) -> "KnowledgeBase":
        removed = {sample.id for sample in self._existing_samples(ids)}
        return KnowledgeBase(self.classes, tuple(sample for sample in self.samples if sample.id not in removed))

    def relabelled(
        self, ids: Iterable[str], class_name: str | None = None, probability: float | None = None
    ) -> "KnowledgeBase":
        """With another class, another probability, or both, for these samples."""
        return self.with_samples(
            replace(
                sample,
                class_name=sample.class_name if class_name is None else class_name,
                probability=sample.probability if probability is None else probability,
            )
            for sample in self._existing_samples(ids)
        )

    def with_class(self, name: str) -> "KnowledgeBase":
        return KnowledgeBase((*self.classes, name), self.samples)

    def without_class(self, name: str) -> "KnowledgeBase":
        """Without the class and its samples."""
        name = self._existing_class(name)
        return KnowledgeBase(
            tuple(known for known in self.classes if known != name),
            tuple(sample for sample in self.samples if sample.class_name != name),
        )

    def renamed(self, old: str, new: str) -> "KnowledgeBase":
        old, taken = self._existing_class(old), self.find_class(new)
        if taken not in (None, old):
            raise OrsisError(f"there is already a class {taken!r}: merge the two classes, or choose another name")
        return KnowledgeBase(tuple(new if name == old else name for name in self.classes), self._moved(old, new))

    def merged_classes(self, source: str, target: str) -> "KnowledgeBase":
        """With the samples of `source` in `target`, and no class `source`."""
        source, target = self._existing_class(source), self._existing_class(target)
        if source == target:
            return self
        return KnowledgeBase(tuple(name for name in self.classes if name != source), self._moved(source, target))

    def merged_with(self, other: "KnowledgeBase") -> "KnowledgeBase":
        """With the classes and samples of `other` too. Where both hold a sample, `other` names it."""
        return KnowledgeBase((*self.classes, *other.classes), (*self.samples, *other.samples))

    @cached_property
    def _by_id(self) -> Mapping[str, Sample]:
        return {sample.id: sample for sample in self.samples}

    def _moved(self, old: str, new: str) -> tuple[Sample, ...]:
        return tuple(_named(sample, new) if sample.class_name == old else sample for sample in self.samples)

    def _existing_class(self, name: str) -> str:
        known = self.find_class(name)
        if known is None:
            raise OrsisError(f"there is no class {name!r}; the classes are: {', '.join(self.classes) or 'none'}")
        return known

    def _existing_samples(self, ids: Iterable[str]) -> list[Sample]:
        try:
            return [self._by_id[sample_id] for sample_id in ids]
        except KeyError as error:
            raise OrsisError(f"there is no sample {error}") from None


def _named(sample: Sample, name: str) -> Sample:
    return sample if sample.class_name == name else replace(sample, class_name=name)


def _fingerprint(sample: Sample) -> str:
    picture, scale = sample.picture, sample.picture.scale
    size_mm = (float(scale.along_mm), float(scale.across_mm)) if scale else ""
    return (
        f"{sample.id}\t{sample.class_name}\t{float(sample.probability)}\t{sample.kind.value}\t"
        f"{sample.synthetic:d}\t{picture.pixels.shape}\t{size_mm}"
    )
