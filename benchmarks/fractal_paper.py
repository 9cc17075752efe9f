"""Tables 1 to 3 and Figures 4 and 5 of Tolle, McJunkin and Gorsich, beside the values that they print."""

import math
from functools import cache
from pathlib import Path
from typing import NamedTuple

import numpy as np
from matplotlib.figure import Figure

from orsis import fractal
from orsis.cli.printing import print_table


class Dust(NamedTuple):
    removed: int
    points: int
    paper_box: float
    paper_mcv: float

    @property
    def name(self) -> str:
        return f"{self.removed}/{2 * self.removed + 1}"

    @property
    def dimension(self) -> float:
        return math.log(self.removed + 1, 2 * self.removed + 1)

    def whole(self, times: int = 1) -> np.ndarray:
        """The first level of the construction that has `times` the paper's number of points."""
        depth = math.ceil(math.log(times * self.points, self.removed + 1))
        return fractal.cantor_dust(self.removed, 2 * self.removed + 1, depth)

    def sample(self, seed: int) -> np.ndarray:
        """The paper's number of points, which no level has, drawn from a much finer one."""
        return np.random.default_rng(seed).choice(self.whole(30), self.points, replace=False)


DUSTS = (Dust(1, 781, 0.622, 0.631), Dust(2, 952, 0.683, 0.683), Dust(3, 1971, 0.706, 0.702))
# Lacunarity and dimension, then the paper's estimates by the three methods named.
TABLE_2 = (
    ("box", "wavelet", "mcv"),
    (4, 2.1, 2.092, 2.497, 2.078),
    (4, 2.2, 2.118, 2.507, 2.256),
    (4, 2.4, 2.186, 2.534, 2.290),
    (4, 2.7, 2.324, 2.650, 2.705),
    (4, 2.9, 2.377, 2.762, 3.003),
)
TABLE_3 = (
    ("box", "mcv", "fcm"),
    (2, 2.2, 2.098, 2.256, 2.191),
    (4, 2.2, 2.118, 2.097, 2.096),
    (7, 2.2, 2.128, 2.182, 2.051),
    (10, 2.2, 2.084, 2.117, 2.045),
    (2, 2.9, 2.247, 2.914, 2.858),
    (4, 2.9, 2.377, 3.003, 2.984),
    (7, 2.9, 2.407, 3.036, 3.034),
    (10, 2.9, 2.264, 2.837, 2.774),
)


def texture(lacunarity: int, dimension: float, seed: int) -> np.ndarray:
    return fractal.musgrave_texture(dimension, 100, lacunarity, seed + round(100 * dimension) + lacunarity)


@cache
def of_texture(lacunarity: int, dimension: float, seed: int, method: str, published: bool = False) -> float:
    return fractal.estimate(texture(lacunarity, dimension, seed), method, published=published).dimension


def print_tables(seed: int) -> None:
    rows = []
    for dust in DUSTS:
        points = dust.sample(seed)
        box, mcv = (fractal.estimate_points(points, method, seed=seed).dimension for method in ("box", "mcv"))
        literal = fractal.estimate_points(points, "mcv", published=True, seed=seed).dimension
        values = dust.dimension, dust.paper_box, box, dust.paper_mcv, mcv, literal
        rows.append((dust.name, dust.points, *(f"{value:.3f}" for value in values)))
    print("Table 1: Cantor dusts")
    print_table(("Dust", "Points", "Theory", "box, paper", "box", "mcv, paper", "mcv", "mcv as published"), rows)

    for title, (methods, *table) in (("Table 2: one lacunarity", TABLE_2), ("Table 3: several lacunarities", TABLE_3)):
        rows = []
        for lacunarity, dimension, *printed in table:
            ours = [of_texture(lacunarity, dimension, seed, method) for method in methods]
            values = [value for pair in zip(printed, ours, strict=True) for value in pair]
            values.append(of_texture(lacunarity, dimension, seed, "mcv", published=True))
            rows.append((lacunarity, dimension, *(f"{value:.3f}" for value in values)))
        names = [name for method in methods for name in (f"{method}, paper", method)]
        print(f"\n{title}, 100 x 100 Musgrave textures")
        print_table(("Lacunarity", "Theory", *names, "mcv as published"), rows)


def draw_figures(seed: int, folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    dust = DUSTS[2]
    for number, title, dimension, measure, data in (
        (4, f"Cantor dust {dust.name}", dust.dimension, fractal.estimate_points, dust.sample(seed)),
        (5, "Musgrave texture, lacunarity 2", 2.2, fractal.estimate, texture(2, 2.2, seed)),
    ):
        figure = Figure(figsize=(11, 4.8), dpi=120, layout="constrained")
        figure.suptitle(f"Figure {number}: {title}, D = {dimension:.3f}")
        for axes, published in zip(figure.subplots(1, 2), (True, False), strict=True):
            for rule, marker in zip(fractal.COVER_SIZES, "os^v", strict=True):
                found = measure(data, "mcv", cover_size=rule, published=published, seed=seed)
                axes.plot(found.x, found.y, marker=marker, label=f"{rule.title()}: slope {found.slope:.3f}")
                if rule == "ave-ave":
                    theory = found.y.mean() + dimension * (found.x - found.x.mean())
                    axes.plot(found.x, theory, "k--", zorder=3, label="theory")
            axes.set(title="as published" if published else "default", xlabel="ln(1 / d)", ylabel="ln C")
            axes.legend()
        figure.savefig(path := folder / f"figure-{number}.png")
        print(f"Figure {number}: {path}")
