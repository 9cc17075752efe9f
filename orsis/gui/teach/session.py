"""The state of the teaching dialog: the current object, those before and after it, and the answers given."""

import weakref
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

from PySide6.QtCore import QObject, Signal

from orsis.gui.context import AppContext
from orsis.gui.tasks import Result
from orsis.gui.widgets.raster import Raster
from orsis.inspection.inspector import Inspector
from orsis.knowledge.base import KnowledgeBase, check_probability
from orsis.model.defect import Decision
from orsis.model.geometry import Outline
from orsis.model.image import Picture, picture_digest
from orsis.model.progress import Progress
from orsis.model.sample import Sample
from orsis.model.wording import counted
from orsis.teaching.candidates import Candidate, taught_as, with_answers
from orsis.teaching.samples import WHOLE_PICTURE_PX

ImageSearch = Callable[[Progress], Sequence[Candidate]]
"""A task's work that gives the objects of one more image."""

# Back reaches as far as this many pixels of earlier images, so that a folder of long strips does not fill the memory.
_KEPT_PIXELS = 400_000_000


@dataclass(eq=False)
class TeachingItem:
    offered: Candidate
    candidate: Candidate  # as it has been redrawn and judged since
    image: int  # 0 for the objects that the session began with
    answer: Sample | None = None  # the next answer takes its place


class TeachingSession(QObject):
    changed = Signal()
    moved = Signal()  # another object is current, or its picture has become ready
    ended = Signal()
    taught = Signal(object, object)  # a candidate as it was offered, and its sample

    def __init__(
        self,
        context: AppContext,
        candidates: Sequence[Candidate],
        later: Sequence[Callable[[], ImageSearch]],
        parent: QObject,
    ) -> None:
        super().__init__(parent)
        self._context, self._later = context, later
        self.items = [TeachingItem(candidate, candidate, 0) for candidate in candidates]
        self.item = self.items[0]
        self.raster: Raster | None = None
        self.last_class: str | None = None
        self.images, self._images_read = 1 + len(later), 1
        self.failures: list[str] = []
        self._rastered: Picture | None = None
        self._edits: list[tuple[weakref.ref[TeachingItem], KnowledgeBase]] = []  # weak, or the pictures would stay
        context.knowledge.fitted.connect(self._suggest)

    @property
    def busy(self) -> bool:
        return self._context.tasks.busy_with("teaching")

    @property
    def siblings(self) -> list[TeachingItem]:
        """The objects that came with the current one."""
        return [item for item in self.items if item.image == self.item.image]

    @property
    def rest(self) -> list[TeachingItem]:
        siblings = self.siblings
        return siblings[siblings.index(self.item) :]

    def begin(self) -> None:
        self._go_to(self.item)

    def close(self) -> None:
        self._context.knowledge.fitted.disconnect(self._suggest)
        for key in ("teaching", "suggest"):
            self._context.tasks.cancel(key)

    def back(self) -> None:
        self._go_to(self.items[max(self.items.index(self.item) - 1, 0)])

    def skip(self) -> None:
        self._go_past(self.item)

    def skip_image(self) -> None:
        self._go_past(self.siblings[-1])

    def redraw(self, outline: Outline | None, loosely: bool = False) -> None:
        """Put the user's own outline, or the whole image, in place of the current object."""
        self.item.answer = self.item.answer or taught_as(self._context.knowledge.base, self.item.candidate)
        self.item.candidate = self.item.candidate.redrawn(outline, loosely)
        self.moved.emit()
        self._suggest()

    def answer(self, class_name: str, probability: float, rest: bool = False) -> None:
        """Teach the current object, or it and the `rest`, and move on. Raises `OrsisError` if that is refused."""
        check_probability(probability)
        items = self.rest if rest else [self.item]

        def cut(progress: Progress) -> list[Sample]:
            samples: list[Sample] = []
            for item in items:
                progress(len(samples), len(items))
                samples.append(item.candidate.sample(class_name, probability))
            return samples

        candidate = self.item.candidate
        if len(items) == 1 and (candidate.outline or candidate.picture).box.area_px <= WHOLE_PICTURE_PX:
            self._learn(items, [candidate.sample(class_name, probability)])
        else:
            self._wait_for(cut, lambda samples: self._learn(items, samples), "Teaching")

    def undo(self) -> None:
        """Take back the last answer of this session, and return to its object."""
        if self._edits and self._edits[-1][1] is self._context.knowledge.base:
            item = self._edits.pop()[0]()
            self._context.knowledge.undo()
            self._go_to(item if item and item in self.items else self.item)

    def _learn(self, items: Sequence[TeachingItem], samples: Sequence[Sample]) -> None:
        knowledge, before = self._context.knowledge, self._context.knowledge.base
        base = with_answers(before, samples, [item.answer for item in items if item.answer])
        self.last_class = base.find_class(samples[0].class_name)
        knowledge.edit(f"Teach {counted(len(samples), 'sample')} of {self.last_class}", base)
        if knowledge.base is not before:
            self._edits.append((weakref.ref(items[0]), knowledge.base))
        for item, sample in zip(items, samples, strict=True):
            item.answer = sample
            self.taught.emit(item.offered, sample)
        last = items[-1]
        if last.candidate.outline is None:  # the image has been named as a whole, objects and all
            last = [item for item in self.items if item.candidate.picture is last.candidate.picture][-1]
        self._go_past(last)

    def _go_past(self, item: TeachingItem) -> None:
        if item is not self.items[-1]:
            self._go_to(self.items[self.items.index(item) + 1])
        elif self._images_read < self.images:
            self._wait_for(
                self._later[self._images_read - 1](), self._extend, "Searching the next image", self._skip_failed_image
            )
        else:
            self.ended.emit()

    def _extend(self, candidates: Sequence[Candidate]) -> None:
        fresh = [TeachingItem(candidate, candidate, self._images_read) for candidate in candidates]
        self._images_read += 1
        while self.items and sum(each.box.area_px for each in {t.candidate.picture for t in self.items}) > _KEPT_PIXELS:
            self.items = [item for item in self.items if item.image != self.items[0].image]
        self.items += fresh
        self._go_to(fresh[0])

    def _skip_failed_image(self, error: Exception) -> None:
        self.failures.append(str(error))
        self._images_read += 1
        self._go_past(self.items[-1])

    def _go_to(self, item: TeachingItem) -> None:
        self.item, picture = item, item.candidate.picture

        def prepare(progress: Progress) -> Raster:
            picture_digest(picture)
            return Raster.of_picture(picture)

        def ready(raster: Raster) -> None:
            self.raster, self._rastered = raster, picture
            self.moved.emit()
            self._suggest()

        if picture is self._rastered and self.raster:
            ready(self.raster)
        elif picture.box.area_px <= WHOLE_PICTURE_PX:
            ready(Raster.of_picture(picture))
        else:
            self.raster = None
            self.moved.emit()
            self._wait_for(prepare, ready, "")

    def _wait_for(
        self,
        work: Callable[[Progress], Result],
        done: Callable[[Result], object],
        title: str,
        failed: Callable[[Exception], object] | None = None,
    ) -> None:
        def refused(error: Exception) -> None:
            self.changed.emit()
            self._context.show_error("That was not taught", error)

        self._context.tasks.run(
            work, done, title=title, key="teaching", failed=failed or refused, stopped=self.changed.emit
        )
        self.changed.emit()

    def _suggest(self) -> None:
        """Judge the current object by all that has been taught, the last answer included."""
        item, candidate, outline = self.item, self.item.candidate, self.item.candidate.outline
        self._context.tasks.cancel("suggest")
        if outline is None or not self._context.knowledge.recogniser.classes:
            return

        def judge(inspector: Inspector, progress: Progress) -> Decision:
            return inspector.judge(candidate.picture, outline, candidate.defect_kind).decision

        def judged(decision: Decision) -> None:
            item.candidate = replace(item.candidate, suggestion=decision)
            self.changed.emit()

        self._context.tasks.run(self._context.inspecting(judge), judged, key="suggest")
