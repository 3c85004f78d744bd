"""Time cluster detection against np.histogram2d, and sampling from P and Q against Q0.

    python bench/points.py [--points 10000000] [--grid 1000] [--repeats 5]

Each figure is a median, warm, on the CPU. With ACONTRARIO_DATA set, real sets are sampled too.
"""

import argparse
import functools
import os
import statistics
import time
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

import numpy as np
from common import show

import gpu_acontrario as ac

UNIT = 0, 0, 1, 1
KINDS = "Q0", "P0", "P", "Q"
SHAPES = {
    "uniform": (1, 0, 0),
    "90% in 100 blobs": (100, 0.005, 0.9),
    "90% in one cell": (1, 1e-9, 0.9),
}


def milliseconds(jobs: Sequence[Callable[[], object]], repeats: int) -> list[float]:
    """Time jobs in alternation, so that a busy spell hits them all. The first round warms up."""
    times: list[list[float]] = [[] for _ in jobs]
    for _ in range(repeats + 1):
        for job, own in zip(jobs, times, strict=True):
            start = time.perf_counter()
            job()
            own.append(time.perf_counter() - start)
    return [1000 * statistics.median(own[1:]) for own in times]


def blobs(n: int, count: int, spread: float, share: float) -> np.ndarray:
    """Uniform points, of which a share is moved into Gaussian blobs."""
    rng = np.random.default_rng(0)
    points, moved = rng.random((n, 2)), rng.random(n) < share
    centres = rng.uniform(0.1, 0.9, (count, 2))
    points[moved] = rng.normal(rng.choice(centres, moved.sum()), spread).clip(0, 1)
    return points


def detection(n: int, grid: int, repeats: int) -> Iterator[list[str]]:
    for name, shape in SHAPES.items():
        points = blobs(n, *shape)
        detect = functools.partial(ac.detect_clusters, points, domain=UNIT, grid=grid, device="cpu")
        histogram = functools.partial(np.histogram2d, *points.T, grid, [(0, 1), (0, 1)])
        ours, theirs = milliseconds([detect, histogram], repeats)
        yield [name, f"{len(detect()):,}", f"{ours:.0f}", f"{theirs:.0f}", f"{theirs / ours:.1f}"]


def point_sets() -> Iterator[tuple[str, ac.Clusters]]:
    yield "100 points", ac.detect_clusters(blobs(100, 2, 0.01, 0.2), domain=UNIT)
    for name in ("quakes", "bei") if (data := os.environ.get("ACONTRARIO_DATA")) else ():
        points = np.loadtxt(Path(str(data), "points", f"{name}.csv"), delimiter=",", skiprows=1)
        domain = (0, 0, 1000, 500) if name == "bei" else (*points.min(axis=0), *points.max(axis=0))
        yield name, ac.detect_clusters(points, domain=domain)
    yield "10^6 points", ac.detect_clusters(blobs(10**6, 3, 1e-4, 0.001), domain=UNIT, grid=100)


def sampling(repeats: int) -> Iterator[list[str]]:
    rng = np.random.default_rng(0)
    for name, clusters in point_sets():
        fits = [functools.partial(ac.point_law, clusters, kind, device="cpu") for kind in KINDS]
        draws = [functools.partial(fit().sample, rng=rng, device="cpu") for fit in fits]
        fitting = " / ".join(f"{took:.1f}" for took in milliseconds(fits, 1))
        first, *others = milliseconds(draws, 20 * repeats)
        ratios = (f"{took / first:.2f}" for took in others)
        yield [name, str(len(clusters)), fitting, f"{first:.3f}", *ratios]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--points", type=int, default=10**7)
    parser.add_argument("--grid", type=int, default=1000)
    parser.add_argument("--repeats", type=int, default=5)
    args = parser.parse_args()
    show(
        f"{args.points:,} points on a {args.grid} x {args.grid} grid. Target: ratios of 10 and up.",
        ["Points", "Clusters", "detect_clusters, ms", "np.histogram2d, ms", "Ratio"],
        detection(args.points, args.grid, args.repeats),
    )
    show(
        "Fitting each law, and one sample of it against one of Q0. Target: ratios of 2 or less.",
        ["Points", "Clusters", f"Fit {' / '.join(KINDS)}, ms", "Sample Q0, ms", *KINDS[1:]],
        sampling(args.repeats),
    )


if __name__ == "__main__":
    main()
