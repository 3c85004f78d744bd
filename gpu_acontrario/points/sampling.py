"""Place points. The cells are sorted by part, and each point is told in which part to fall."""

from dataclasses import dataclass

import numpy as np

from gpu_acontrario.backend.kernels import Array, helper, i64, kernel, u64
from gpu_acontrario.backend.protocol import Backend
from gpu_acontrario.points.cells import last_at_most
from gpu_acontrario.points.family import Family
from gpu_acontrario.probability.random import fine_uniform


@dataclass(frozen=True, eq=False)
class Urn:
    """Cells to draw from, in proportion to their weights."""

    cells: Array
    before: Array  # the weight of all earlier cells, in integers, which any device sums alike
    starts: Array  # where each part begins


def urn_of(backend: Backend, weights: Array, parts: Array) -> Urn:
    """Sort cells, whose weights sum to 1, by their parts."""
    xp = backend.xp
    cells = xp.argsort(parts.ravel(), kind="stable")
    before = xp.zeros(len(cells) + 1, np.int64)
    before[1:] = xp.cumsum((weights.ravel()[cells] * 2.0**62).astype(np.int64))
    return Urn(
        cells, before, xp.searchsorted(parts.ravel()[cells], xp.arange(int(parts.max()) + 2))
    )


@helper
def _within(edges: Array, cell: int, u: float) -> float:
    low, high = edges[u64(cell)], edges[u64(cell + 1)]
    value = low + u * (high - low)
    return value if value < high else low  # rounding must not push it into the next cell


@kernel(grain=4096)
def _place(
    i: int, key: int, parts: Array, urn: tuple[Array, ...], xs: Array, ys: Array, out: Array
) -> None:
    cells, before, starts = urn
    start, stop = starts[parts[i]], starts[parts[i] + 1]
    goal = before[start] + i64(fine_uniform(key, 3 * i) * (before[stop] - before[start]))
    row, column = divmod(cells[last_at_most(before, goal, start, stop)], len(xs) - 1)
    out[i, 0] = _within(xs, column, fine_uniform(key, 3 * i + 1))
    out[i, 1] = _within(ys, row, fine_uniform(key, 3 * i + 2))


def place(backend: Backend, family: Family, urn: Urn, parts: Array, key: np.uint64) -> Array:
    """Draw a point in each of these parts. Negative positions of `key` are left for the caller."""
    out, edges = backend.xp.empty((len(parts), 2)), map(backend.asarray, (family.x, family.y))
    backend.launch(_place, len(out), key, parts, (urn.cells, urn.before, urn.starts), *edges, out)
    return out
