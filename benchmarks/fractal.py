"""The fractal toolbox against its targets, and the MCV paper's tables and figures rebuilt. All data is synthetic.

python -m benchmarks.fractal                  everything, in about three minutes; figures go to build/fractal
python -m benchmarks.fractal --only targets   or `paper`, or `methods` for the accuracy and time of every method
python -m benchmarks.fractal --seed 777000    other surfaces and samples

The estimators' rules were chosen on seeds below 200,000. Times are CPU time on one thread, with kernels compiled.
"""

import argparse
import math
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import cv2
import numpy as np
from skfuzzy import cmeans
from threadpoolctl import threadpool_limits

from benchmarks import fractal_paper
from orsis import fractal
from orsis.cli.printing import print_table
from orsis.fractal import patch

DIMENSIONS = [2 + tenths / 10 for tenths in range(1, 10)]
LACUNARITIES = (2, 4, 7, 10)

Surface = tuple[float, np.ndarray]
Row = tuple[str, str, str, bool]


def surfaces(rounds: int, seed: int) -> list[Surface]:
    """Exact Brownian surfaces and Musgrave textures by turns. A round has 72: each dimension at each lacunarity."""
    made = []
    for lacunarity in LACUNARITIES * rounds:
        for dimension in DIMENSIONS:
            seed += 1
            made.append((dimension, fractal.brownian_surface(dimension, 100, seed)))
            made.append((dimension, fractal.musgrave_texture(dimension, 100, lacunarity, seed)))
    return made


def timed(work: Callable[[], object]) -> tuple[object, float]:
    started = time.process_time()
    return work(), time.process_time() - started


def measured(method: str, made: list[Surface], published: bool = False) -> tuple[np.ndarray, np.ndarray, list]:
    """Errors in percent, seconds, and the estimates."""
    fractal.estimate(made[0][1], method, published=published)
    found, seconds = zip(
        *(timed(partial(fractal.estimate, z, method, published=published)) for _, z in made), strict=True
    )
    truth = np.array([dimension for dimension, _ in made])
    return 100 * np.abs([each.dimension for each in found] - truth) / truth, np.array(seconds), list(found)


def dust_rows(seed: int) -> list[Row]:
    rows = []
    for dust in fractal_paper.DUSTS:
        errors = [
            abs(fractal.estimate_points(points, "mcv", seed=seed + n).dimension - dust.dimension)
            for n in range(10)
            for points in (dust.sample(seed + n), dust.whole())
        ]
        rows.append((f"Dust {dust.name}, mcv, worst of 20", f"{max(errors):.4f}", "0.015", max(errors) <= 0.015))
    return rows


def surface_rows(made: list[Surface]) -> list[Row]:
    rows = []
    for method, some, mean, milliseconds in (("mcv", made[:72], 4.0, 1000), ("tree", made, 2.5, 10)):
        errors, seconds, found = measured(method, some)
        truth = np.array([dimension for dimension, _ in some])
        raw = np.mean(100 * np.abs([each.slope for each in found] - truth) / truth)
        slow, within, name = (
            1000 * np.quantile(seconds, 0.99),
            100 * np.mean(errors <= 6),
            f"{len(some)} surfaces, {method}",
        )
        rows += [
            (f"{name}, mean error", f"{errors.mean():.2f}%", f"{mean}%", errors.mean() <= mean),
            (f"{name}, mean error of the unclipped slope", f"{raw:.2f}%", f"{mean}%", raw <= mean),
            (f"{name}, time, 99th percentile", f"{slow:.1f} ms", f"{milliseconds} ms", slow < milliseconds),
        ]
        if method == "tree":
            rows.append((f"{name}, within 6%", f"{within:.1f}%", "95%", within >= 95))
    return rows


def box_rows(seed: int) -> list[Row]:
    random, rows = np.random.default_rng(seed), []
    triangle, koch = fractal.sierpinski_triangle(11), fractal.koch_curve(8)
    for name, dimension, draw in (
        ("Filled square", 2, lambda side: np.ones((side, side), bool)),
        ("Sierpinski triangle", math.log2(3), partial(fractal.rasterise, triangle)),
        ("Koch curve", math.log(4, 3), partial(fractal.rasterise, koch)),
    ):
        errors = []
        for side in random.integers(128, 1025, 24):
            image = np.pad(np.rot90(draw(side), random.integers(4)), random.integers(0, 100, (2, 2)))
            errors.append(abs(fractal.estimate_binary(image, "box").dimension - dimension))
        rows.append((f"{name}, box, worst of 24 sizes and offsets", f"{max(errors):.3f}", "0.06", max(errors) <= 0.06))
    return rows


def fcm_rows(seed: int, iterations: int = 30) -> list[Row]:
    """The paper's job: 10,000 points in three dimensions, and 2 to 256 clusters."""
    random, heights = np.random.default_rng(seed), fractal.brownian_surface(2.5, 100, seed).ravel()
    points = np.column_stack([*np.indices((100, 100)).reshape(2, -1), heights * 10 / heights.std()]) / 100
    fractal.fuzzy_c_means(points, 2, iterations=1)
    ours = theirs = apart = 0.0
    for clusters in 2 ** np.arange(1, 9):
        start = points[random.choice(len(points), clusters, replace=False)] + 1e-3
        closeness = 1 / ((points - start[:, None]) ** 2).sum(axis=2)
        # `cmeans` starts from memberships, and its sixth result is the number of iterations.
        peer, seconds = timed(partial(cmeans, points.T, clusters, 2, 0, iterations, init=closeness / closeness.sum(0)))
        theirs += seconds
        found, seconds = timed(
            partial(
                fractal.fuzzy_c_means, points, clusters, start=start, iterations=peer[5], tolerance=0, eliminate=False
            )
        )
        ours += seconds
        apart = max(apart, np.abs(found.centres - peer[0]).max())
    return [
        ("FCM against cmeans, centres apart", f"{apart:.0e}", "1e-06", apart < 1e-6),
        (f"FCM against cmeans, {ours:.2f} s and {theirs:.1f} s", f"{theirs / ours:.0f}x", "40x", theirs >= 40 * ours),
    ]


def print_methods(made: list[Surface]) -> None:
    rows = []
    for method, published in [(method, False) for method in fractal.METHODS] + [("mcv", True), ("fcm", True)]:
        errors, seconds, found = measured(method, made[:72] if method in ("mcv", "fcm") else made, published)
        shares = errors[::2].mean(), errors[1::2].mean(), 100 * np.mean(errors <= 6), errors.max()
        doubted = 100 * np.mean([not each.has_scaling_range for each in found])
        name = method + " as published" * published
        rows.append((name, *(f"{share:.1f}%" for share in (*shares, doubted)), f"{1000 * np.median(seconds):.1f}"))
    print("\nEvery method on 100 x 100 surfaces, D from 2.1 to 2.9")
    print_table(("Method", "Error, Brownian", "Error, Musgrave", "Within 6%", "Worst", "No scaling range", "ms"), rows)

    levels, contour = np.exp(made[8][1][:48, :48] / 20).astype(np.float32), fractal.koch_snowflake(3)
    jobs = {
        f"{job.__name__}, 48 x 48": partial(job, levels)
        for job in (patch.patch_mcv, patch.patch_spectrum, patch.patch_lacunarity, patch.patch_local_lacunarity)
    }
    jobs["patch_boundary, 192 points"] = partial(patch.patch_boundary, contour)
    jobs["local_dimension, 4096 x 1024"] = partial(fractal.local_dimension, np.resize(levels, (1024, 4096)))
    print()
    repeats = range(20)
    times = {
        name: min(timed(lambda job=job: [job() for _ in repeats])[1] for _ in range(3)) for name, job in jobs.items()
    }
    print_table(("Call", "ms"), [(name, f"{1000 * seconds / len(repeats):.3f}") for name, seconds in times.items()])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--only", choices=("targets", "paper", "methods"))
    parser.add_argument("--seed", type=int, default=200_000)
    parser.add_argument("--figures", type=Path, default=Path("build/fractal"), metavar="DIR")
    options = parser.parse_args()
    cv2.setNumThreads(1)
    with threadpool_limits(1):
        if options.only in (None, "paper"):
            fractal_paper.print_tables(options.seed)
            fractal_paper.draw_figures(options.seed, options.figures)
        made = [] if options.only == "paper" else surfaces(5, options.seed)
        if options.only in (None, "methods"):
            print_methods(made)
        if options.only in (None, "targets"):
            rows = dust_rows(options.seed) + surface_rows(made) + box_rows(options.seed) + fcm_rows(options.seed)
            print()
            print_table(("Measure", "Found", "Target", "Met"), [(*row[:3], "yes" if row[3] else "NO") for row in rows])


if __name__ == "__main__":
    main()
