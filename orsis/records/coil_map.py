"""A coil laid out: where its defects and uninspected lengths are."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass, replace

import numpy as np

from orsis.model.classes import class_key
from orsis.model.errors import OrsisError
from orsis.records.defect_table import DefectTable
from orsis.records.types import Coil, Cut, UninspectedLength


@dataclass(frozen=True, eq=False)
class CoilMap:
    coil: Coil
    defects: DefectTable
    uninspected: tuple[UninspectedLength, ...]
    length: float  # of an unfinished run, as far as anything was recorded
    width: float  # 0 when it is not known
    from_tail: bool = False

    @property
    def along_unit(self) -> str:
        return "m" if self.coil.scale else "px"

    @property
    def across_unit(self) -> str:
        return "mm" if self.coil.scale else "px"

    @property
    def origin(self) -> str:
        return "tail" if self.from_tail else "head"

    def turned(self) -> "CoilMap":
        """The same coil, measured from its other end."""
        if not self.coil.finished:
            raise OrsisError(f"the run of coil {self.coil.title} is unfinished, so the place of its tail is unknown")
        table, length = self.defects, self.length
        gaps = (replace(gap, start=length - gap.end, end=length - gap.start) for gap in self.uninspected)
        return replace(
            self,
            defects=replace(table, start=length - table.end, end=length - table.start).in_order(),
            uninspected=tuple(sorted(gaps, key=lambda gap: gap.start)),
            from_tail=not self.from_tail,
        )

    def position(self, from_head: float) -> float:
        return self.length - from_head if self.from_tail else from_head

    def placed(self, cuts: Iterable[Cut]) -> list[Cut]:
        """`cuts`, which are from the head, as this map measures them."""
        if not self.from_tail:
            return list(cuts)
        return [Cut(self.position(cut.end_m), self.position(cut.start_m), cut.why) for cut in cuts][::-1]

    def corrected(self, numbers: Collection[int], class_name: str) -> "CoilMap":
        """What a view shows after a correction. Grading needs the coil opened again."""
        table = self.defects
        keys = [class_key(name) for name in table.classes]
        classes = table.classes if class_key(class_name) in keys else (*table.classes, class_name)
        chosen = np.isin(table.identity, table.identity[np.isin(table.number, list(numbers))])
        table = replace(
            table,
            classes=classes,
            class_index=np.where(
                chosen, [*keys, class_key(class_name)].index(class_key(class_name)), table.class_index
            ),
            confidence=np.where(chosen, 1.0, table.confidence),
            near_tie=table.near_tie & ~chosen,
            reviewed=table.reviewed | chosen,
        )
        return replace(self, defects=table)
