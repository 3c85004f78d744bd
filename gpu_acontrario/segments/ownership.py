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
    u32,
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
    i: int, endpoints: Array, width: Array, scale: float, height: int, placed: Array, spans: Array
) -> None:
    r, record = on_field(endpoints[i], width[i], scale), placed[i]
    store_rectangle(record, r)
    record.direction = direction_of(r)
    record.top, record.bottom = row_range(r, height)
    spans[i] = -(-record.bottom // _BAND) - record.top // _BAND


def place(
    backend: Backend, endpoints: Array, width: Array, scale: float, height: int
) -> tuple[Array, Array]:
    """Bring rectangles from image coordinates to a field. Also count the bands that each meets."""
    placed, spans = backend.records(len(width), _PLACED), backend.xp.empty(len(width), np.int64)
    columns = (backend.xp.ascontiguousarray(a, dtype=np.float64) for a in (endpoints, width))
    backend.launch(_place, len(width), *columns, scale, height, placed, spans)
    return placed, spans


class _Visits(NamedTuple):
    """The rectangles that meet each band of rows, by rank."""

    order: Array  # the rectangle of each rank
    keys: Array  # band * 2**32 + rank, sorted
    starts: Array  # each band's first position in `keys`, and the end


@kernel(grain=4096)
def _list_visits(rank: int, order: Array, placed: Array, ends: Array, keys: Array) -> None:
    band, start = i64(placed[order[rank]].top // _BAND), ends[rank - 1] if rank else 0
    for i in range(ends[rank] - start):
        keys[start + i] = (band + i) << 32 | rank


def _visits(backend: Backend, placed: Array, spans: Array, order: Array, height: int) -> _Visits:
    xp, ends = backend.xp, spans[order].cumsum()
    keys = xp.empty(int(ends[-1]) if len(ends) else 0, np.int64)  # waits for the device
    backend.launch(_list_visits, len(order), order, placed, ends, keys)
    keys.sort()
    return _Visits(order, keys, xp.searchsorted(keys, xp.arange(-(-height // _BAND) + 1) << 32))


@helper
def _visitor(visits: _Visits, position: int) -> int:
    return visits.order[u64(u32(visits.keys[u64(position)]))]


class Ownership(NamedTuple):
    """Rectangles on a grid, and who has each pixel."""

    placed: Array  # records: a rectangle, its direction, and its rows from `top` to `bottom`
    owners: Array  # int32 map of row numbers, or NOBODY


@kernel(crew="team")
def _paint(band: int, visits: _Visits, ownership: Ownership) -> None:
    placed, owners = ownership
    height, width = owners.shape
    top = band * _BAND
    for y in range(top, min(top + _BAND, height)):
        for x in lanes(width):
            owners[y, x] = NOBODY
    barrier()
    for position in range(visits.starts[band + 1] - 1, visits.starts[band] - 1, -1):
        i = _visitor(visits, position)
        record = placed[u64(i)]
        r = load_rectangle(record)
        for row in lanes(_BAND):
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
    placed, spans = place(backend, endpoints, width, scale, shape[0])
    order = backend.xp.argsort(log10_nfa, kind="stable")
    visits = _visits(backend, placed, spans, order, shape[0])
    ownership = Ownership(placed, backend.xp.empty(shape, np.int32))
    backend.launch(_paint, len(visits.starts) - 1, visits, ownership)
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
    visits: _Visits,
    placed: Array,
    codes: Array,
    p: float,
    n_owned: Array,
    n_aligned: Array,
    free: Array,
) -> None:
    top, tolerance = band * _BAND, tolerance_of(p)
    for row in range(_BAND):
        for x in lanes(free.shape[1]):
            free[row, x] = 1
    barrier()
    for position in range(visits.starts[band], visits.starts[band + 1]):
        i = _visitor(visits, position)
        record = placed[u64(i)]
        r, pixels, aligned = load_rectangle(record), 0, 0
        for row in lanes(_BAND):
            y = top + i64(row)
            if record.top <= y < record.bottom:
                n, k = _claim_row(r, y, codes, record.direction, tolerance, free[row])
                pixels, aligned = pixels + n, aligned + k
        if pixels:
            atomic_add(n_owned, i, pixels)
            atomic_add(n_aligned, i, aligned)


def count_owned(
    backend: Backend, endpoints: Array, width: Array, scale: float, codes: Array, p: float
) -> tuple[Array, Array]:
    """Count the pixels that each rectangle owns, and the aligned ones, without making the map.

    The rectangles come most meaningful first.
    """
    xp, (height, columns) = backend.xp, codes.shape
    n_owned, n_aligned = xp.zeros(len(width), np.int32), xp.zeros(len(width), np.int32)
    placed, spans = place(backend, endpoints, width, scale, height)
    visits = _visits(backend, placed, spans, xp.arange(len(width)), height)
    backend.launch(
        _count,
        len(visits.starts) - 1,
        *(visits, placed, codes, p, n_owned, n_aligned),
        scratch=[((_BAND, columns), np.uint8)],
    )
    return n_owned, n_aligned
