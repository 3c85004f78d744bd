"""Find the segments near a rectangle, in a time that does not depend on how many others exist."""

from typing import NamedTuple

import numpy as np

from gpu_acontrario.backend.kernels import Array, helper, i64, kernel, u32, u64
from gpu_acontrario.backend.protocol import Backend
from gpu_acontrario.segments.rectangle import Rectangle, column_range, row_range

CELL = 16  # pixels


class Grid(NamedTuple):
    """Points along segments, at most a cell apart, sorted into the cells of an image."""

    rows: int
    columns: int
    keys: Array  # cell * 2**32 + segment, sorted
    starts: Array  # each cell's first position in `keys`, and the end


def grid_of(backend: Backend, endpoints: Array, shape: tuple[int, int]) -> Grid:
    xp, (rows, columns) = backend.xp, (size // CELL + 1 for size in shape)
    steps = abs(endpoints[:, 2:] - endpoints[:, :2])
    ends = ((steps[:, 0] + steps[:, 1]) / CELL + 1).astype(np.int64).cumsum()
    keys = xp.empty(int(ends[-1]) if len(ends) else 0, np.int64)  # waits for the device
    backend.launch(_write_keys, len(ends), endpoints, ends, rows, columns, keys)
    keys.sort()
    return Grid(rows, columns, keys, xp.searchsorted(keys, xp.arange(rows * columns + 1) << 32))


@kernel(grain=4096)
def _write_keys(
    i: int, endpoints: Array, ends: Array, rows: int, columns: int, keys: Array
) -> None:
    start, e = ends[i - 1] if i else 0, endpoints[i]
    count = ends[i] - start
    for point in range(count):
        t = (point + 0.5) / count
        column = min(max(int((e[0] + t * (e[2] - e[0])) / CELL), 0), columns - 1)
        row = min(max(int((e[1] + t * (e[3] - e[1])) / CELL), 0), rows - 1)
        keys[start + point] = (row * columns + column) << 32 | i


@helper
def search_area(r: Rectangle) -> Rectangle:
    """The cells in this rectangle list every segment that meets `r`, some of them many times."""
    margin = 1.25  # cells: half a diagonal, and half the way between two points
    x, y = r.x / CELL - 0.5 - margin * r.dx, r.y / CELL - 0.5 - margin * r.dy
    return Rectangle(x, y, r.dx, r.dy, r.length / CELL + 2 * margin, r.width / CELL + 2 * margin)


@helper
def rows_of(grid: Grid, area: Rectangle) -> tuple[int, int]:
    return row_range(area, grid.rows)


@helper
def positions_of(grid: Grid, area: Rectangle, row: int) -> tuple[int, int]:
    """The start and stop in `keys` of one row of the area."""
    left, right = column_range(area, row, grid.columns)
    first = row * grid.columns
    return grid.starts[u64(first + left)], grid.starts[u64(first + right)]


@helper
def segment_at(grid: Grid, position: int) -> int:
    return i64(u32(grid.keys[u64(position)]))
