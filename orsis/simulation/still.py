"""Single pictures of strip, as an area camera or a saved frame gives them."""

from dataclasses import dataclass

import numpy as np

from orsis.model.picture import Picture
from orsis.simulation.plan import Placed, Plan
from orsis.simulation.strip import Strip
from orsis.simulation.surface import Surface
from orsis.simulation.truth import TrueDefect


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
) -> Still:
    """One defect near the middle of a picture, or sound strip for None. With `rough=None` the seed chooses."""
    name = class_name or "sound"
    # The name is part of the seed, so that no two classes share their steel.
    random = np.random.default_rng([seed, *name.encode()])
    x, y = (round(side * random.uniform(0.4, 0.6)) for side in (width, height))
    chosen_rough, strip_seed = bool(random.integers(2)), int(random.integers(1 << 62))
    surface = Surface(width, bit_depth, chosen_rough if rough is None else rough, edges)
    plan = Plan(defects_per_mpx=0, placed=(Placed(class_name, x, y),) if class_name else ())
    strip = Strip(surface, plan, strip_seed)
    return Still(strip.picture(height, name=f"synthetic {name} {seed}"), tuple(strip.truth(0, height)))
