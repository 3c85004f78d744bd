"""Find the segments near a rectangle, in a time that does not depend on how many others exist."""

from typing import NamedTuple

import numpy as np

from gpu_acontrario.backend.kernels import Array, atomic_add, helper, i64, kernel, u32, u64
from gpu_acontrario.backend.protocol import Backend
from gpu_acontrario.segments.rectangle import Rectangle, column_range

CELL = 16  # pixels


class Grid(NamedTuple):
    """Segments cut into equal stubs, at most a cell long, sorted by the cell of their middle."""

    rows: int
    columns: int
    first: Array  # each segment's first stub, and the total
    segment: Array  # of each stub
    keys: Array  # cell * 2**32 + stub, sorted
    starts: Array  # each cell's first position in `keys`, and the end


def offsets(backend: Backend, counts: Array) -> Array:
    """Give where each of some runs begins when they are laid end to end, and the total."""
    first = backend.xp.zeros(len(counts) + 1, np.int64)
    first[1:] = counts.astype(np.int64).cumsum()
    return first


def grid_of(backend: Backend, endpoints: Array, length: Array, shape: tuple[int, int]) -> Grid:
    """Sort segments, which may have no length, into the cells of an image."""
    xp, (rows, columns) = backend.xp, (size // CELL + 1 for size in shape)
    first = offsets(backend, length / CELL + 1)
    stubs = int(first[-1])  # waits for the device
    keys, starts = xp.empty(stubs, np.int64), xp.zeros(rows * columns + 1, np.int32)
    grid = Grid(rows, columns, first, xp.empty(stubs, np.int32), keys, starts)
    backend.launch(_cut, len(length), endpoints, grid)
    keys.sort()
    return grid._replace(starts=starts.cumsum(dtype=np.int32))


@kernel(grain=4096)
def _cut(i: int, endpoints: Array, grid: Grid) -> None:
    e, first, count = endpoints[i], grid.first[i], grid.first[i + 1] - grid.first[i]
    for stub in range(first, first + count):
        t = (stub - first + 0.5) / count
        column = min(max(int((e[0] + t * (e[2] - e[0])) / CELL), 0), grid.columns - 1)
        row = min(max(int((e[1] + t * (e[3] - e[1])) / CELL), 0), grid.rows - 1)
        cell = row * grid.columns + column
        grid.keys[stub], grid.segment[stub] = cell << 32 | stub, i
        atomic_add(grid.starts, cell + 1, 1)


@helper
def cells_near(r: Rectangle, distance: float) -> Rectangle:
    """On the grid, a rectangle that holds the cell of every point within a distance of `r`."""
    margin = distance / CELL + 0.71  # half a diagonal
    x, y = r.x / CELL - 0.5 - margin * r.dx, r.y / CELL - 0.5 - margin * r.dy
    return Rectangle(x, y, r.dx, r.dy, r.length / CELL + 2 * margin, r.width / CELL + 2 * margin)


@helper
def positions_in(grid: Grid, cells: Rectangle, row: int) -> tuple[int, int]:
    """The start and stop in `keys` of one row of these cells."""
    left, right = column_range(cells, row, grid.columns)
    first = row * grid.columns
    return grid.starts[u64(first + left)], grid.starts[u64(first + right)]


@helper
def segment_at(grid: Grid, position: int) -> int:
    return i64(grid.segment[u32(grid.keys[u64(position)])])


@helper
def _place_of(grid: Grid, position: int) -> tuple[int, int]:
    """Which of its segment's stubs this is, and how many these are."""
    i = segment_at(grid, position)
    return i64(u32(grid.keys[u64(position)])) - grid.first[i], grid.first[i + 1] - grid.first[i]


@helper
def holds(grid: Grid, position: int, share: float) -> bool:
    """Whether this stub holds the point at a share, below 1, of its segment's length.

    A search meets a segment once for each stub. This picks one of those meetings.
    """
    stub, count = _place_of(grid, position)
    return stub == int(share * count)


@helper
def stub_at(grid: Grid, position: int, r: Rectangle) -> Rectangle:
    """Cut this stub from its segment's rectangle."""
    stub, count = _place_of(grid, position)
    length = r.length / count
    x, y = r.x + stub * length * r.dx, r.y + stub * length * r.dy
    return Rectangle(x, y, r.dx, r.dy, length, r.width)
