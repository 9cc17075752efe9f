"""Two people's edits of one knowledge base, brought together so that neither loses teaching."""

from collections import defaultdict
from dataclasses import replace
from typing import TypeVar

from orsis.knowledge.base import KnowledgeBase
from orsis.model.sample import Sample

Value = TypeVar("Value")


def merge_edits(ancestor: KnowledgeBase, mine: KnowledgeBase, theirs: KnowledgeBase) -> KnowledgeBase:
    """Apply what `mine` and `theirs` each changed in `ancestor`.

    Samples added to a class that the other renamed follow it. An edit outlives the other's removal of the same
    sample or class. Where both changed the same thing, `mine` holds.
    """
    my_renames, their_renames = _renames(ancestor, mine), _renames(ancestor, theirs)
    for old, new in (their_renames | my_renames).items():
        if old in my_renames and old in their_renames and ancestor.find_class(their_renames[old]) is None:
            theirs = _rename(theirs, their_renames[old], new)
        ancestor, mine, theirs = (_rename(base, old, new) for base in (ancestor, mine, theirs))

    ids = dict.fromkeys(sample.id for sample in (*theirs.samples, *mine.samples))
    merged = (_merge_sample(ancestor.sample(id_), mine.sample(id_), theirs.sample(id_)) for id_ in ids)
    samples = tuple(sample for sample in merged if sample is not None)
    used = {sample.class_name for sample in samples}
    classes = tuple(
        name
        for name in (*theirs.classes, *mine.classes)
        if name in used or not ancestor.find_class(name) or (mine.find_class(name) and theirs.find_class(name))
    )
    return KnowledgeBase(classes, samples)


def _renames(before: KnowledgeBase, after: KnowledgeBase) -> dict[str, str]:
    """Classes that were spelt anew, or that are gone with all their remaining samples in one other class."""
    destinations = defaultdict(set)
    for sample in before.samples:
        if moved := after.sample(sample.id):
            destinations[sample.class_name].add(moved.class_name)
    renames = {}
    for name in before.classes:
        spelling = after.find_class(name)
        if spelling is None and len(destinations[name]) == 1:
            (renames[name],) = destinations[name]
        elif spelling not in (None, name):
            renames[name] = str(spelling)
    return renames


def _rename(base: KnowledgeBase, old: str, new: str) -> KnowledgeBase:
    known = base.find_class(old)
    if known is None:
        return base
    return base.renamed(old, new) if base.find_class(new) in (None, known) else base.merged_classes(old, new)


def _merge_sample(ancestor: Sample | None, mine: Sample | None, theirs: Sample | None) -> Sample | None:
    if ancestor is None:
        return mine or theirs
    if mine is None or theirs is None:
        kept = mine or theirs
        return kept if kept and _teaching(kept) != _teaching(ancestor) else None
    if _teaching(theirs) == _teaching(ancestor):
        return mine
    if _teaching(mine) == _teaching(ancestor):
        return theirs
    return replace(
        mine,
        class_name=_changed(ancestor.class_name, mine.class_name, theirs.class_name),
        probability=_changed(ancestor.probability, mine.probability, theirs.probability),
    )


def _teaching(sample: Sample) -> tuple[object, ...]:
    return sample.class_name, sample.probability, sample.kind, sample.synthetic, sample.picture.scale


def _changed(ancestor: Value, mine: Value, theirs: Value) -> Value:
    return theirs if mine == ancestor else mine
