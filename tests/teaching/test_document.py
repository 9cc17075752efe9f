from pathlib import Path

from orsis.knowledge.base import KnowledgeBase
from orsis.teaching.session.document import UNDO_STEPS, Document
from tests.gui.steel import BLOT, STREAK, sample_of

PATH = Path("mill.kdb")
A, B, C = sample_of(BLOT, 1), sample_of(BLOT, 2), sample_of(STREAK, 3)


def with_one_more(document, sample):
    return document.edited("Teach", document.base.with_samples([sample]))


def ids(base):
    return {sample.id for sample in base.samples}


def test_undoing_everything_leaves_nothing_unsaved_and_a_new_edit_ends_redo():
    document = with_one_more(with_one_more(Document(), A), B)
    assert document.unsaved
    assert not document.undone().undone().undone().unsaved
    assert document.undone().undone().redone().redone().base is document.base
    assert not with_one_more(document.undone(), C).future


def test_an_edit_that_changes_nothing_is_no_step():
    document = with_one_more(Document(), A)
    assert with_one_more(document, A) is document


def test_the_history_is_bounded():
    document = Document()
    for number in range(UNDO_STEPS + 5):
        document = document.edited(str(number), KnowledgeBase((f"class {number}",)))
    assert [len(document.past), document.past[0].title] == [UNDO_STEPS, "5"]


def test_what_is_taught_during_a_save_stays_unsaved():
    sent = with_one_more(Document(), A)
    document = with_one_more(sent, B).after_save(PATH, sent.base, sent.base)
    assert (document.path, ids(document.saved), ids(document.base)) == (PATH, {A.id}, {A.id, B.id})
    assert not document.undone().unsaved


def test_undo_cannot_remove_what_somebody_else_saved():
    sent = with_one_more(Document(), A)
    document = with_one_more(sent, B).after_save(PATH, sent.base, sent.base.with_samples([C]))
    assert ids(document.undone().base) == {A.id, B.id, C.id}
    assert ids(document.saved) == {A.id, C.id}
