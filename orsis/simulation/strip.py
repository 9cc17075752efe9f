"""An endless, seeded strip with known defects."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache

import cv2
import numpy as np

from orsis.model.errors import OrsisError
from orsis.model.geometry import Box
from orsis.model.image import Picture, Pixels
from orsis.simulation.marks import Imprint, dirt_mark, draw_mark, draw_scratch
from orsis.simulation.painters import draw_dirt
from orsis.simulation.plan import Dirt, Placed, Plan
from orsis.simulation.steel import Floats, Steel, random_field
from orsis.simulation.surface import Surface
from orsis.simulation.truth import EDGE_BREAK, ROLL_MARK, SCALE, TrueDefect

# Scattered defects are drawn a stretch at a time. A prime length keeps stretches out of step with any frame.
_STRETCH_LINES = 2039
# Scattered defects keep this much steel between them, and to the edges, so that each has one right answer.
_CLEARANCE_PX = 24
_PLACING_TRIES = 20  # in a flood, defects overlap after this many

# Independent streams of random numbers, so that adding to a plan changes nothing else on the strip.
_STEEL, _SCATTERED, _PLACED, _ROLL, _COVER, _DIRT = range(6)


class Strip:
    """Any lines can be drawn, in any order and from any thread, and always come out the same.

    >>> strip = Strip(Surface(width=640), Plan(defects_per_mpx=5), seed=1)
    >>> bool((strip.lines(0, 900)[500:] == strip.lines(500, 400)).all())
    True
    """

    def __init__(self, surface: Surface | None = None, plan: Plan | None = None, seed: int = 0) -> None:
        if seed < 0:
            raise OrsisError(f"a seed cannot be negative, as {seed} is")
        self.surface = surface = surface or Surface()
        self.plan = plan = plan or Plan()
        self._seed = seed
        self._steel = Steel(surface, self._random(_STEEL))
        if plan.scale_cover:
            self._blotches = random_field(surface.width, self._random(_COVER), (1.0, 1.7), (4.0, 9.0))
        self._placed = []
        for index, placed in enumerate(plan.placed):
            mark = draw_mark(placed.class_name, self._random(_PLACED, index), surface.scale, placed.length_px)
            self._placed.append(self._put(mark, placed.x, placed.y))
        self._roll_prints = [
            draw_mark(ROLL_MARK, self._random(_ROLL, index), surface.scale) for index in range(len(plan.roll_marks))
        ]
        self._scattered = lru_cache(maxsize=4)(self._scatter)
        self._dirt = lru_cache(maxsize=4)(self._scatter_dirt)

    def lines(self, first: int, count: int) -> Pixels:
        """`count` lines from line `first`, as a new array."""
        if first < 0 or count < 0:
            raise OrsisError(f"the strip has no {count} lines from line {first}")
        pixels = self._steel.lines(first, count)
        if (strengths := self._cover_strengths(first, count)).any():
            self._steel.cover(pixels, first, self._blotches, strengths)
        for mark in (*self._dirt_on(first, count), *self._marks(first, count)):
            mark.print_on(pixels, first, self.surface.white)
        return pixels

    def picture(self, lines: int, first: int = 0, name: str = "") -> Picture:
        return Picture(self.lines(first, lines), self.surface.bit_depth, self.surface.scale, name)

    def edges(self, line: int) -> tuple[int, int]:
        """The first column of steel on a line, and the one after its last."""
        left, right = self._steel.edges(line, 1)[0]
        return max(round(left), 0), min(round(right), self.surface.width)

    def truth(self, first: int, count: int) -> list[TrueDefect]:
        """The defects that touch these lines, from the top. Long scratches and a cover of scale are cut to them."""
        defects = [defect for mark in self._marks(first, count) if (defect := self._on_steel(mark.truth))]
        covered = np.flatnonzero(self._cover_strengths(first, count))
        if len(covered):
            top = first + int(covered[0])
            left, right = self.edges(top)
            box = Box(left, top, right - left, len(covered))
            defects.append(TrueDefect(SCALE, box, np.broadcast_to(np.uint8(1), (box.height, box.width))))
        touching = (defect for defect in defects if defect.box.y < first + count and defect.box.bottom > first)
        return sorted(touching, key=lambda defect: (defect.box.y, defect.box.x))

    def _random(self, stream: int, index: int = 0) -> np.random.Generator:
        return np.random.default_rng([self._seed, stream, index])

    def _marks(self, first: int, count: int) -> Iterator[Imprint]:
        end = first + count
        if self.plan.defects_per_mpx:
            for stretch in range(first // _STRETCH_LINES, math.ceil(end / _STRETCH_LINES)):
                yield from self._scattered(stretch)
        yield from (mark for mark in self._placed if mark.box.y < end and mark.box.bottom > first)
        for roll, mark in zip(self.plan.roll_marks, self._roll_prints, strict=True):
            start, reach = roll.first_line + roll.period_lines // 2, mark.box.height
            turns = (end + reach - start) // roll.period_lines + 1
            earliest = max((first - reach - start) // roll.period_lines, 0)
            for turn in range(earliest, turns if roll.count is None else min(turns, roll.count)):
                yield mark.centred(roll.x, start + turn * roll.period_lines)
        yield from (part for scratch in self.plan.scratches if (part := draw_scratch(scratch, first, count)))

    def _scatter(self, stretch: int) -> list[Imprint]:
        random = self._random(_SCATTERED, stretch)
        top = stretch * _STRETCH_LINES
        edges = self._steel.edges(top, _STRETCH_LINES)
        steel = Box.between(math.ceil(edges[:, 0].max()), top, int(edges[:, 1].min()), top + _STRETCH_LINES)
        marks: list[Imprint] = []
        for _ in range(random.poisson(self.plan.defects_per_mpx * self.surface.width * _STRETCH_LINES / 1e6)):
            mark = draw_mark(self.plan.classes[random.integers(len(self.plan.classes))], random, self.surface.scale)
            spare_x = max((steel.width - mark.box.width) // 2 - _CLEARANCE_PX, 0)
            spare_y = (steel.height - mark.box.height) // 2 - 1
            for _ in range(_PLACING_TRIES):
                x = steel.x + steel.width // 2 + int(random.integers(-spare_x, spare_x + 1))
                y = steel.y + steel.height // 2 + int(random.integers(-spare_y, spare_y + 1))
                mark = self._put(mark, x, y)
                room = mark.truth.box.grown(2 * _CLEARANCE_PX)
                if not any(room.intersection(other.truth.box).area_px for other in marks):
                    break
            marks.append(mark)
        return marks

    def _dirt_on(self, first: int, count: int) -> Iterator[Imprint]:
        for stretch in range(first // _STRETCH_LINES, math.ceil((first + count) / _STRETCH_LINES)):
            yield from self._dirt(stretch)

    def _scatter_dirt(self, stretch: int) -> list[Imprint]:
        dirt, random, width = self.plan.dirt, self._random(_DIRT, stretch), self.surface.width
        if dirt is None:
            return []
        marks = []
        for _ in range(random.poisson(dirt.per_mpx * width * _STRETCH_LINES / 1e6)):
            change = draw_dirt(random, dirt.contrast)
            y = stretch * _STRETCH_LINES + int(random.integers(_STRETCH_LINES - len(change)))
            marks.append(dirt_mark(change, int(random.integers(width)) - change.shape[1] // 2, y))
        return marks

    def _put(self, mark: Imprint, x: int, y: int) -> Imprint:
        if mark.truth.class_name == EDGE_BREAK:
            left, right = self.edges(y)
            x = left if x - left < right - x else right
        return mark.centred(x, y)

    def _on_steel(self, defect: TrueDefect) -> TrueDefect | None:
        """The part of a defect that lies on the strip and in the view."""
        box = defect.box.intersection(Box(0, 0, self.surface.width, max(defect.box.bottom, 0)))
        if not box.area_px:
            return None
        edges, centres = self._steel.edges(box.y, box.height), np.arange(box.x, box.right) + 0.5
        mask = defect.mask[box.shifted(-defect.box.x, -defect.box.y).slices]
        mask = mask & (centres > edges[:, :1]) & (centres < edges[:, 1:])
        tight = Box(*cv2.boundingRect(mask))
        return TrueDefect(defect.class_name, tight.shifted(box.x, box.y), mask[tight.slices]) if tight.area_px else None

    def _cover_strengths(self, first: int, count: int) -> Floats:
        cover = self.plan.scale_cover
        if cover is None:
            return np.zeros(count, np.float32)
        age = np.arange(first, first + count) - cover.first_line + 1
        lasting = age <= (math.inf if cover.lines is None else cover.lines)
        return (np.clip(age / max(cover.build_up_lines, 1), 0, 1) * lasting).astype(np.float32)


@dataclass(frozen=True, eq=False)
class Still:
    picture: Picture
    defects: tuple[TrueDefect, ...]


def draw_still(
    class_name: str | None,
    seed: int = 0,
    width: int = 640,
    height: int = 480,
    bit_depth: int = 8,
    rough: bool | None = None,
    edges: bool = False,
    dirt: Dirt | None = None,
) -> Still:
    """One defect near the middle of a picture, or sound strip for None. With `rough=None` the seed chooses."""
    name = class_name or "sound"
    # The name is part of the seed, so that no two classes share their steel.
    random = np.random.default_rng([seed, *name.encode()])
    x, y = (round(side * random.uniform(0.4, 0.6)) for side in (width, height))
    chosen_rough, strip_seed = bool(random.integers(2)), int(random.integers(1 << 62))
    surface = Surface(width, bit_depth, chosen_rough if rough is None else rough, edges)
    plan = Plan(defects_per_mpx=0, placed=(Placed(class_name, x, y),) if class_name else (), dirt=dirt)
    strip = Strip(surface, plan, strip_seed)
    return Still(strip.picture(height, name=f"synthetic {name} {seed}"), tuple(strip.truth(0, height)))
