"""Kernels that go from points to cells, from cells to regions, and back.

Floats are summed in a fixed order, so that every device gets the same bits.
"""

from typing import NamedTuple

import numpy as np

from gpu_acontrario.backend.kernels import (
    Array,
    atomic_add,
    atomic_min,
    helper,
    i32,
    i64,
    kernel,
    lanes,
    u64,
)
from gpu_acontrario.backend.protocol import Backend
from gpu_acontrario.points.family import NO_MASK, Family

_POINTS_PER_TALLY = 2**15  # at least


@helper
def last_at_most(values: Array, value: float, start: int, stop: int) -> int:
    """Find the last of the sorted ``values[start:stop]`` that is at most `value`."""
    size = stop - start
    while size > 1:
        half = size >> 1
        start += half * (values[u64(start + half)] <= value)  # a branch would be a coin toss
        size -= half
    return start


@helper
def _cell_of(edges: Array, cells_per_unit: float, value: float) -> int:
    """Arithmetic only guesses. The edges decide, as they are what the user is shown."""
    count = len(edges) - 1
    guess = i64(min((value - edges[0]) * cells_per_unit, count - 1.0))
    if value < edges[u64(guess)]:
        return last_at_most(edges, value, 0, guess)
    if value >= edges[u64(guess + 1)]:
        return last_at_most(edges, value, guess, count)
    return guess


@helper
def _add_one(tally: Array, cell: int) -> None:
    """Add to a team's own array. A team of one can skip the atomic, which would stall it."""
    shares = 0
    for _ in lanes(2):
        shares += 1
    if shares == 2:
        tally[u64(cell)] += 1
    else:
        atomic_add(tally, cell, i32(1))


@kernel(crew="team")
def _count(
    item: int, points: Array, xs: Array, ys: Array, tallies: Array, stray: Array, found: Array
) -> None:
    share, tally, columns = -(-len(points) // len(tallies)), tallies[item], len(xs) - 1
    x_min, y_min, x_max, y_max = xs[0], ys[0], xs[-1], ys[-1]
    across, up = min(columns / (x_max - x_min), 1e308), min((len(ys) - 1) / (y_max - y_min), 1e308)
    stop = min((item + 1) * share, len(points))
    for start in range(item * share, stop, len(found)):
        size = min(len(found), stop - start)
        for i in lanes(size):
            x, y = points[u64(start) + i, 0], points[u64(start) + i, 1]
            if x_min <= x <= x_max and y_min <= y <= y_max:
                found[i] = _cell_of(ys, up, y) * columns + _cell_of(xs, across, x)
            else:
                found[i] = 0
                atomic_min(stray, 0, start + i64(i))
        for i in lanes(size):  # on its own, so that many cache misses can overlap
            _add_one(tally, found[i])


def count_points(backend: Backend, family: Family, points: Array) -> Array:
    """Count the points in each cell. Refuse any outside the domain."""
    xp, n = backend.xp, len(points)
    # Threads that shared a tally would fight over the cells of a cluster.
    copies = min(max(n // max(4 * family.n_cells, _POINTS_PER_TALLY), 1 + (n >> 30)), 1024)
    tallies, stray = xp.zeros((copies, family.n_cells), np.int32), xp.full(1, n, np.int64)
    edges = backend.asarray(family.x), backend.asarray(family.y)
    backend.launch(_count, copies, points, *edges, tallies, stray, scratch=[(512, np.int32)])
    if (row := int(stray[0])) < n:  # waits for the device
        point = tuple(points[row].tolist())
        if not np.isfinite(point).all():
            raise ValueError(f"points[{row}] is {point}: drop the rows with NaN or infinity.")
        raise ValueError(
            f"points[{row}] is {point}, outside the domain (x_min, y_min, x_max, y_max) = "
            f"{family.domain}. Widen the domain, or drop such points."
        )
    return tallies.sum(axis=0, dtype=np.int64).reshape(family.shape)


class Cover(NamedTuple):
    """Some regions of a family, on a device."""

    spans: Array
    masks: Array


def cover_of(backend: Backend, family: Family, rows: Array | None = None) -> Cover:
    """Bring these regions, or all, to a device."""
    rows = backend.xp.arange(family.n_regions) if rows is None else backend.asarray(rows)
    return Cover(family.spans(backend, rows), backend.asarray(family.masks))


@helper
def _holds(cover: Cover, mask: int, row: int, column: int) -> bool:
    return mask == NO_MASK or cover.masks[u64(mask), u64(row), u64(column)]


@kernel(grain=64)
def _gather(i: int, cover: Cover, cells: Array, out: Array) -> None:
    span, total = cover.spans[i], 0.0
    for row in range(span[1], span[3]):
        line = 0.0
        for column in range(span[0], span[2]):
            if _holds(cover, span[4], row, column):
                line += cells[u64(row), u64(column)]
        total += line
    out[i] = total


def gather(backend: Backend, cover: Cover, cells: Array) -> Array:
    """Sum each region's cells. Differences of running sums would lose the faint regions."""
    out = backend.xp.empty(len(cover.spans))
    backend.launch(_gather, len(out), cover, cells.astype(np.float64, copy=False), out)
    return out


def totals(backend: Backend, family: Family, cells: Array) -> Array:
    """`gather` for the whole family, in the type of `cells`."""
    if family.table is None:
        return cells.ravel()
    return gather(backend, cover_of(backend, family), cells).astype(cells.dtype, copy=False)


def region_masses(backend: Backend, family: Family, cell_masses: Array) -> Array:
    """`totals` for probabilities. A region that holds everything must not round to less than 1."""
    masses = totals(backend, family, cell_masses)
    if masses.max() > 1 - 1e-13:
        return backend.xp.where(masses > 1 - 1e-13, 1.0, masses)
    return masses


@kernel(grain=16)
def _spread(row: int, cover: Cover, values: Array, cells: Array) -> None:
    for i in range(len(values)):
        span = cover.spans[i]
        if values[i] != 0 and span[1] <= row < span[3]:
            for column in range(span[0], span[2]):
                if _holds(cover, span[4], row, column):
                    cells[row, u64(column)] += values[i]


def spread(backend: Backend, cover: Cover, values: Array, shape: tuple[int, int]) -> Array:
    """Give each cell the sum of the values of the regions that hold it."""
    cells = backend.xp.zeros(shape)
    backend.launch(_spread, shape[0], cover, values, cells)
    return cells


class _Edges(NamedTuple):
    x: Array
    y: Array


@helper
def _share(old: Array, i: int, new: Array, j: int) -> float:
    """How much of old interval i lies in new interval j."""
    return (min(old[i + 1], new[j + 1]) - max(old[i], new[j])) / (old[i + 1] - old[i])


@kernel(crew="team", grain=4)
def _recut(row: int, old: _Edges, masses: Array, new: _Edges, out: Array) -> None:
    height, width = masses.shape
    for lane in lanes(out.shape[1]):
        column, total = i64(lane), 0.0
        first = last_at_most(old.x, new.x[column], 0, width)
        j = last_at_most(old.y, new.y[row], 0, height)
        while old.y[j] < new.y[row + 1]:
            i, line = first, 0.0
            while old.x[i] < new.x[column + 1]:
                line += masses[j, i] * _share(old.x, i, new.x, column)
                i += 1
            total += line * _share(old.y, j, new.y, row)
            j += 1
        out[row, column] = total


def recut(backend: Backend, old: Family, masses: Array, new: Family) -> Array:
    """Share out the masses of one lattice's cells among those of another on the same domain."""
    before, after = (_Edges(backend.asarray(f.x), backend.asarray(f.y)) for f in (old, new))
    out = backend.xp.empty(new.shape)
    backend.launch(_recut, len(out), before, masses, after, out)
    return out


def normalised(backend: Backend, cells: Array) -> tuple[Array, float]:
    """Divide the cells by their sum, and give that too."""
    height, width = cells.shape
    whole = np.array([[0, 0, width, height, NO_MASK]]), np.zeros((0, 1, 1), bool)
    total = float(gather(backend, Cover(*map(backend.asarray, whole)), cells)[0])
    return cells / total, total
