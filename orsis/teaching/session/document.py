"""A knowledge base that is open for teaching: its file, what that holds, and the edits since."""

from dataclasses import dataclass, field, replace
from pathlib import Path

from orsis.knowledge.base import KnowledgeBase
from orsis.knowledge.merging import merge_edits

UNDO_STEPS = 500
"""More than an afternoon of teaching. Steps share their samples, so each costs little."""


@dataclass(frozen=True, eq=False)
class Step:
    """What an edit was called, and the knowledge base on its other side."""

    title: str
    base: KnowledgeBase


@dataclass(frozen=True, eq=False)
class Document:
    """Every change returns a new document, so a task can be handed one while teaching goes on."""

    path: Path | None = None  # None until it is first saved
    saved: KnowledgeBase = field(default_factory=KnowledgeBase)  # as last read from `path`, or written to it
    base: KnowledgeBase = field(default_factory=KnowledgeBase)
    past: tuple[Step, ...] = ()
    future: tuple[Step, ...] = ()

    @property
    def name(self) -> str:
        return self.path.name if self.path else "Untitled"

    @property
    def unsaved(self) -> bool:
        return self.base is not self.saved and self.base.revision != self.saved.revision

    def edited(self, title: str, base: KnowledgeBase) -> "Document":
        if base.revision == self.base.revision:
            return self
        return replace(self, base=base, past=(*self.past, Step(title, self.base))[-UNDO_STEPS:], future=())

    def undone(self) -> "Document":
        if not self.past:
            return self
        step = self.past[-1]
        return replace(self, base=step.base, past=self.past[:-1], future=(*self.future, Step(step.title, self.base)))

    def redone(self) -> "Document":
        if not self.future:
            return self
        step = self.future[-1]
        return replace(self, base=step.base, past=(*self.past, Step(step.title, self.base)), future=self.future[:-1])

    def after_save(self, path: Path, sent: KnowledgeBase, written: KnowledgeBase) -> "Document":
        """`sent` was to be saved, and the file now holds `written`. Edits made meanwhile stay, unsaved."""
        if written.revision == sent.revision:
            return replace(self, path=path, saved=sent)
        if sent.settings.patch_px is None and sent.with_settings(written.settings).revision == written.revision:
            base = written if self.base is sent else merge_edits(sent, self.base, written)  # the save chose the patch
            return replace(self, path=path, saved=written, base=base)
        # Undoing to before somebody else's samples came in would remove them at the next save, so the history ends.
        return Document(path, written, written if self.base is sent else merge_edits(sent, self.base, written))
