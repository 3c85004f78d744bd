"""Which segment continues which.

A step that stops short is a vortex, which the solver smears into a streak. Where one segment ends
near the start of another, a short step between them cancels both vortices.
"""

import numpy as np

from gpu_acontrario.backend.kernels import Array, kernel
from gpu_acontrario.backend.protocol import Backend

FREE_END = -1
REACH = 8.0  # pixels
_CROWD = 64  # candidates looked at in one row of squares: bounds the time on any input
_ROW = 1 << 32  # keys of squares are row * _ROW + column


def join(
    backend: Backend, endpoints: Array, leaves: Array, chained: Array | None
) -> tuple[Array, Array]:
    """Give the segment before each and the one after it, or FREE_END. Choices are mutual.

    `leaves` tells which starts and ends run out of the image. Two of those are not joined,
    unless `chained` gives one as the other's successor on a curve.
    """
    xp, starts, ends = backend.xp, endpoints[:, :2].copy(), endpoints[:, 2:].copy()
    before, after = _nearest(backend, starts, ends), _nearest(backend, ends, starts)
    apart = leaves[:, 1] & leaves[:, 0][after]
    after = xp.where(apart if chained is None else apart & (after != chained), FREE_END, after)
    own = xp.arange(len(endpoints))
    return (
        xp.where(after[before] == own, before, FREE_END),
        xp.where(before[after] == own, after, FREE_END),
    )


def _nearest(backend: Backend, points: Array, targets: Array) -> Array:
    """For each point, the row of the nearest target within reach, other than its own row."""
    xp = backend.xp
    squares = (xp.floor(a / REACH).astype(np.int64) for a in (points, targets))
    homes, keys = (square[:, 1] * _ROW + square[:, 0] for square in squares)
    order = xp.argsort(keys, kind="stable")
    rows = homes[:, None] + xp.arange(-1, 2) * _ROW
    spans = (xp.searchsorted(keys[order], rows + shift) for shift in (-1, 2))
    nearest = xp.empty(len(points), np.int64)
    backend.launch(_search, len(points), points, targets, order, *spans, nearest)
    return nearest


@kernel(grain=1024)
def _search(
    i: int, points: Array, targets: Array, order: Array, start: Array, stop: Array, nearest: Array
) -> None:
    best, nearest[i] = REACH * REACH, FREE_END
    for row in range(3):
        for position in range(start[i, row], min(stop[i, row], start[i, row] + _CROWD)):
            j = order[position]
            dx, dy = targets[j, 0] - points[i, 0], targets[j, 1] - points[i, 1]
            if j != i and dx * dx + dy * dy < best:
                best, nearest[i] = dx * dx + dy * dy, j
