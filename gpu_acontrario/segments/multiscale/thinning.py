"""Report each edge once: where two segments run together, the better placed one stands."""

from typing import NamedTuple

import numpy as np

from gpu_acontrario.backend.kernels import Array, helper, kernel, smaller
from gpu_acontrario.backend.protocol import Backend
from gpu_acontrario.segments.multiscale.geometry import (
    goes_with,
    rectangle_of,
    seen_from,
    shared_stretch,
    write_stretch,
)
from gpu_acontrario.segments.multiscale.grid import (
    CELL,
    Grid,
    cells_near,
    grid_of,
    holds,
    offsets,
    positions_in,
    segment_at,
    stub_at,
)
from gpu_acontrario.segments.multiscale.pieces import Pieces, lengths, select, take
from gpu_acontrario.segments.rectangle import Rectangle, row_range

_STEPS_PER_WIDTH = 2
_FEWEST_STEPS = 4  # of a stretch that is worth scoring
# Halving turns fine stripes into coarse ones of another direction. So a segment goes if finer ones
# that cross it fill this share of its rectangle.
_MOIRE = 0.25


class _Shade(NamedTuple):
    """Each segment is cut into equal steps. A step is shaded if a better segment runs along it."""

    first: Array  # each segment's first step, and the total
    steps: Array  # bool
    touched: Array  # whether any step of a segment is shaded


def thin_out(backend: Backend, pieces: Pieces, shape: tuple[int, int]) -> tuple[Pieces, Pieces]:
    """Give the segments that stand whole, and the free stretches of the others, to be scored."""
    xp, m, length = backend.xp, len(pieces.width), lengths(backend, pieces)
    first = offsets(backend, length / pieces.width * _STEPS_PER_WIDTH + 1)
    shade = _Shade(first, xp.zeros(int(first[-1]), bool), xp.zeros(m, bool))  # waits for the device
    backend.launch(_shade, m, pieces, grid_of(backend, pieces.endpoints, length, shape), shade)

    free = xp.zeros(len(shade.steps), np.int32)
    backend.launch(_find_stretches, m, shade, free)
    starts = xp.flatnonzero(free)
    rows = xp.searchsorted(first, starts, side="right") - 1
    rest = take(pieces, rows)
    backend.launch(_shorten, len(rows), rows, starts, free, first, rest)
    return select(pieces, ~shade.touched), rest


@helper
def _rank(pieces: Pieces, i: int) -> tuple[int, float, float, float, int]:
    """The finer segment is the better placed, and then the more meaningful."""
    return pieces.level[i], pieces.log10_tail[i], pieces.endpoints[i, 0], pieces.endpoints[i, 1], i


@kernel(grain=256)
def _shade(i: int, pieces: Pieces, grid: Grid, shade: _Shade) -> None:
    """Meet the segments that are no wider than segment i."""
    wide, crossed = rectangle_of(pieces, i), 0.0
    cells = cells_near(wide, (CELL + wide.width) / 2 + 1)
    top, bottom = row_range(cells, grid.rows)
    for row in range(top, bottom):
        start, stop = positions_in(grid, cells, row)
        for position in range(start, stop):
            j = segment_at(grid, position)
            if j == i or pieces.width[j] > wide.width:
                continue
            along = goes_with(wide, pieces.endpoints[j])
            along = along and _shade_the_worse(pieces, i, j, grid, position, shade)
            if not along and pieces.level[j] < pieces.level[i]:
                crossed += _area_within(wide, stub_at(grid, position, rectangle_of(pieces, j)))
    if crossed > _MOIRE * wide.length * wide.width:
        _darken(shade, i, 0.0, wide.length, wide.length)


@helper
def _area_within(frame: Rectangle, stub: Rectangle) -> float:
    """All of a stub's area if its middle is in `frame`, and else none."""
    s = seen_from(frame, stub)
    x, y = s.x + s.length / 2 * s.dx, s.y + s.length / 2 * s.dy
    return s.length * s.width if 0 < x < frame.length and abs(y) < frame.width / 2 else 0.0


@helper
def _shade_the_worse(
    pieces: Pieces, i: int, j: int, grid: Grid, position: int, shade: _Shade
) -> bool:
    """Tell whether two segments run along each other, and if so shade one."""
    wide, r = rectangle_of(pieces, i), rectangle_of(pieces, j)
    low, high = shared_stretch(wide, r)
    along = high - low > smaller(r.width, r.length / 2)  # and not only end to end
    if along and holds(grid, position, (low + high) / 2 / r.length):
        if _rank(pieces, i) < _rank(pieces, j):
            _darken(shade, j, low, high, r.length)
        else:
            s = seen_from(wide, r)
            _darken(shade, i, s.x + low * s.dx, s.x + high * s.dx, wide.length)
    return along


@helper
def _darken(shade: _Shade, i: int, low: float, high: float, length: float) -> None:
    """Threads that race here write the same values."""
    first, count = shade.first[i], shade.first[i + 1] - shade.first[i]
    shade.touched[i] = True
    for step in range(int(low / length * count), min(int(high / length * count) + 1, count)):
        shade.steps[first + step] = True


@kernel(grain=4096)
def _find_stretches(i: int, shade: _Shade, free: Array) -> None:
    """Write the number of steps of each free stretch at its first."""
    if shade.touched[i]:
        start, stop = shade.first[i], shade.first[i + 1]
        for step in range(shade.first[i], stop + 1):
            if step == stop or shade.steps[step]:
                if step - start >= _FEWEST_STEPS:
                    free[start] = step - start
                start = step + 1


@kernel(grain=4096)
def _shorten(k: int, rows: Array, starts: Array, free: Array, first: Array, rest: Pieces) -> None:
    r, i = rectangle_of(rest, k), rows[k]
    step, low = r.length / (first[i + 1] - first[i]), starts[k] - first[i]
    write_stretch(r, low * step, (low + free[starts[k]]) * step, rest.endpoints[k])
