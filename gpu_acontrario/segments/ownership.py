"""Share the pixels out: one that lies in several rectangles belongs to the first of them."""

from typing import NamedTuple

import numpy as np

from gpu_acontrario.backend.kernels import (
    Array,
    atomic_add,
    barrier,
    helper,
    i64,
    kernel,
    lanes,
    u64,
)
from gpu_acontrario.backend.protocol import Backend
from gpu_acontrario.core.codes import deviation, tolerance_of
from gpu_acontrario.segments.candidates import load_rectangle, store_rectangle
from gpu_acontrario.segments.rectangle import (
    Rectangle,
    column_range,
    direction_of,
    on_field,
    row_range,
)

NOBODY = -1
_BAND = 32  # rows. Each has one thread, which meets the rectangles in order: no races.
_PLACED = np.dtype(
    [(name, np.float64) for name in Rectangle._fields]
    + [("direction", np.int64), ("top", np.int32), ("bottom", np.int32)],
    align=True,
)


@kernel(grain=4096)
def _place(
    i: int, endpoints: Array, width: Array, scale: float, height: int, placed: Array
) -> None:
    r, record = on_field(endpoints[i], width[i], scale), placed[i]
    store_rectangle(record, r)
    record.direction = direction_of(r)
    record.top, record.bottom = row_range(r, height)


def place(backend: Backend, endpoints: Array, width: Array, scale: float, height: int) -> Array:
    """Bring rectangles from image coordinates to a field of this scale and height."""
    placed = backend.records(len(width), _PLACED)
    columns = (backend.xp.ascontiguousarray(a, dtype=np.float64) for a in (endpoints, width))
    backend.launch(_place, len(width), *columns, scale, height, placed)
    return placed


class Ownership(NamedTuple):
    """Rectangles on a grid, and who has each pixel."""

    placed: Array  # records: a rectangle, its direction, and its rows from `top` to `bottom`
    owners: Array  # int32 map of row numbers, or NOBODY


@kernel(crew="team")
def _paint(band: int, order: Array, ownership: Ownership) -> None:
    placed, owners = ownership
    height, width = owners.shape
    top = band * _BAND
    bottom = min(top + _BAND, height)
    for y in range(top, bottom):
        for x in lanes(width):
            owners[y, x] = NOBODY
    barrier()
    for rank in range(len(order) - 1, -1, -1):
        i = order[rank]
        record = placed[u64(i)]
        if record.top < bottom and record.bottom > top:
            r = load_rectangle(record)
            for row in lanes(bottom - top):
                y = top + i64(row)
                if record.top <= y < record.bottom:
                    left, right = column_range(r, y, width)
                    for x in range(left, right):
                        owners[u64(y), u64(x)] = i


def share_out(
    backend: Backend,
    endpoints: Array,
    width: Array,
    log10_nfa: Array,
    scale: float,
    shape: tuple[int, int],
) -> Ownership:
    """Give each pixel of a field of this scale to the most meaningful rectangle that holds it."""
    xp = backend.xp
    ownership = Ownership(
        place(backend, endpoints, width, scale, shape[0]),
        xp.empty(shape, np.int32),
    )
    order = xp.argsort(log10_nfa, kind="stable")
    backend.launch(_paint, -(-shape[0] // _BAND), order, ownership)
    return ownership


@helper
def count_pixels(ownership: Ownership, i: int) -> int:
    """Count the pixels that rectangle `i` owns."""
    record, count = ownership.placed[i], 0
    r = load_rectangle(record)
    for y in range(record.top, record.bottom):
        left, right = column_range(r, y, ownership.owners.shape[1])
        for x in range(left, right):
            count += ownership.owners[u64(y), u64(x)] == i
    return count


@helper
def _claim_row(
    r: Rectangle, y: int, codes: Array, direction: int, tolerance: int, free: Array
) -> tuple[int, int]:
    pixels = aligned = 0
    left, right = column_range(r, y, len(free))
    for x in range(left, right):
        mine = free[u64(x)]
        free[u64(x)] = 0
        pixels += mine
        aligned += mine & (deviation(codes[u64(y), u64(x)], direction) < tolerance)
    return pixels, aligned


@kernel(crew="team")
def _count(
    band: int,
    placed: Array,
    codes: Array,
    p: float,
    n_owned: Array,
    n_aligned: Array,
    free: Array,
) -> None:
    top, tolerance = band * _BAND, tolerance_of(p)
    for row in lanes(_BAND):
        for x in range(free.shape[1]):
            free[row, x] = 1
    for i in range(len(placed)):
        record = placed[i]
        if record.top < top + _BAND and record.bottom > top:
            r, pixels, aligned = load_rectangle(record), 0, 0
            for row in lanes(_BAND):
                if record.top <= top + row < record.bottom:
                    n, k = _claim_row(r, top + row, codes, record.direction, tolerance, free[row])
                    pixels, aligned = pixels + n, aligned + k
            if pixels:
                atomic_add(n_owned, i, pixels)
                atomic_add(n_aligned, i, aligned)


def count_owned(
    backend: Backend,
    endpoints: Array,
    width: Array,
    scale: float,
    codes: Array,
    p: float,
) -> tuple[Array, Array]:
    """Count the pixels that each rectangle owns, and the aligned ones, without making the map."""
    height, columns = codes.shape
    n_owned, n_aligned = (backend.xp.zeros(len(width), np.int32) for _ in range(2))
    placed = place(backend, endpoints, width, scale, height)
    backend.launch(
        _count,
        -(-height // _BAND),
        *(placed, codes, p, n_owned, n_aligned),
        scratch=[((_BAND, columns), np.uint8)],
    )
    return n_owned, n_aligned
