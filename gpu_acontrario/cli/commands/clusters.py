"""``acontrario clusters``."""

import secrets
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

import gpu_acontrario as ac
from gpu_acontrario.cli.console import UsageError, count, say
from gpu_acontrario.cli.options import Files, Running, Seed
from gpu_acontrario.cli.plan import Formats, make_plan
from gpu_acontrario.cli.point_options import (
    ClusterDetector,
    Parsing,
    warn_of_bounding_box,
    with_columns,
)
from gpu_acontrario.cli.run import Outcome, run
from gpu_acontrario.io.suffixes import COLOR_IMAGES, RESULTS, TABLES

if TYPE_CHECKING:
    import numpy as np

    from gpu_acontrario.io.table.read import Table

_DATA = ".csv", ".json"


def clusters(
    files: Files,
    parsing: Parsing,
    detector: ClusterDetector,
    running: Running,
    sample: Annotated[
        int | None,
        typer.Option(min=1, metavar="N", help="Write N new point sets instead of the clusters."),
    ] = None,
    law: Annotated[
        Literal["Q0", "P0", "Q", "P"] | None,
        typer.Option(help="Law of the samples. By default Q0, which keeps the clusters."),
    ] = None,
    seed: Seed = None,
) -> None:
    """Find the clusters in tables of points, or draw new points that keep them.

    Writes a table (.csv, .json) or a plot (.svg, .png and other images). Without -o it prints CSV.

    `acontrario clusters trees.csv --domain 0 0 100 50 -o clusters.csv -o clusters.png`

    `acontrario clusters trees.csv --domain 0 0 100 50 --sample 20 --seed 1 -o new.csv`
    """
    if not sample and (law or seed is not None):
        raise UsageError("--law and --seed are for new point sets: add --sample 1.")
    plan = make_plan(files, Formats(RESULTS + COLOR_IMAGES, prints=RESULTS, reads=TABLES))
    seed = secrets.randbits(32) if seed is None else seed

    def compute(source: "tuple[Path, Table]") -> Outcome:
        path, table = source
        found = detector.detect(table, running)
        fitted = ac.point_law(found, law or "Q0", device=running.device) if sample else None
        if detector.domain is None:
            warn_of_bounding_box(path, found.domain, "clusters")
        if fitted is None or sample is None:
            return _clusters(found, table)
        if not fitted.exact:
            say(f"Warning: The law {fitted.kind} of {str(path)!r} is approximate.")
        return _samples(fitted, sample, seed, running)

    note = f"The seed is {seed}." if sample else ""
    run(plan, running, lambda path: (path, parsing.read(path)), compute, note=note)


def _clusters(found: "ac.Clusters", table: "Table") -> Outcome:
    from gpu_acontrario.io.clusters import encode_clusters

    summary = f"{count(len(found), 'cluster')} among {count(found.n_points, 'point')}"
    title = f"{summary}. The darkest has log10 NFA {found.log10_nfa[0]:.1f}." if found else summary

    def encode(suffix: str) -> bytes:
        if suffix in _DATA:
            return encode_clusters(found, suffix)
        return _plot(found, table.values, title, suffix)

    return Outcome(encode, with_columns(summary, table))


def _samples(law: "ac.PointLaw", sets: int, seed: int, running: Running) -> Outcome:
    import numpy as np

    from gpu_acontrario.io.clusters import encode_samples

    found, rng = law.clusters, np.random.default_rng(seed)
    samples = np.empty((sets, found.n_points, 2))
    for points in samples:
        points[:] = law.sample(rng=rng, device=running.device)
    kind = law.kind if law.exact else f"{law.kind} (approximate)"
    origin = count(len(found), "cluster")

    def encode(suffix: str) -> bytes:
        if suffix in _DATA:
            return encode_samples(samples, law, seed, suffix)
        return _plot(found, samples[0], f"A sample of {kind}, over the original {origin}", suffix)

    return Outcome(encode, f"{count(sets, 'sample')} of {kind}, from {origin}")


def _plot(found: "ac.Clusters", points: "np.ndarray", title: str, suffix: str) -> bytes:
    from gpu_acontrario.plot.chart import chart_clusters

    return chart_clusters(found, points, title).encode(suffix)
