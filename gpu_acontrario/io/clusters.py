"""Clusters, samples of their laws, and alignments of points, as CSV or JSON."""

import json
from collections.abc import Mapping
from typing import Any

import numpy as np

from gpu_acontrario.io import tables
from gpu_acontrario.points.alignments.result import PointAlignments
from gpu_acontrario.points.laws import PointLaw
from gpu_acontrario.points.result import Clusters

_SIDES = "x_min", "y_min", "x_max", "y_max"
_NUMBER = "%.15g"  # Map coordinates spend seven digits before the point.


def encode_clusters(clusters: Clusters, suffix: str) -> bytes:
    """Give the content of a ".csv" or ".json" file, for clusters on the host."""
    columns = dict(zip(_SIDES, clusters.boxes.T, strict=True))
    columns |= {"count": clusters.counts, "expected": clusters.expected}
    columns |= {"log10_nfa": clusters.log10_nfa}
    return _encode(suffix, _context(clusters), "clusters", columns)


def encode_samples(samples: np.ndarray, law: PointLaw, seed: int, suffix: str) -> bytes:
    """Give the same for point sets of shape (sets, n, 2), one after the other."""
    sets, n, _ = samples.shape
    x, y = samples.reshape(-1, 2).T
    columns = {"x": x, "y": y, "sample": np.arange(sets).repeat(n)}
    context = _context(law.clusters) | {"law": law.kind, "exact": bool(law.exact), "seed": seed}
    return _encode(suffix, context, "points", columns)


def encode_point_alignments(found: PointAlignments, suffix: str) -> bytes:
    """Give the same for alignments. JSON also lists the members of each."""
    columns = dict(zip(("x1", "y1", "x2", "y2"), found.endpoints.T, strict=True))
    columns |= {"width": found.width, "count": found.counts, "log10_nfa": found.log10_nfa}
    if suffix == ".csv":
        return tables.as_csv(columns, _NUMBER).encode()
    rows = [
        {name: column[i].item() for name, column in columns.items()} | {"members": members.tolist()}
        for i, members in enumerate(found.members)
    ]
    context = {name: getattr(found, name) for name in ("n_points", "method", "epsilon")}
    domain = dict(zip(_SIDES, found.domain, strict=True))
    return f"{json.dumps({'domain': domain, **context, 'alignments': rows}, indent=2)}\n".encode()


def _context(clusters: Clusters) -> dict[str, Any]:
    return {
        "domain": dict(zip(_SIDES, clusters.domain, strict=True)),
        "n_points": clusters.n_points,
        "n_regions": len(clusters.regions),
        "epsilon": clusters.epsilon,
    }


def _encode(suffix: str, context: Mapping[str, Any], key: str, columns: tables.Columns) -> bytes:
    if suffix == ".csv":
        return tables.as_csv(columns, _NUMBER).encode()
    return tables.as_json(context, key, columns, _NUMBER).encode()
