"""Rectangles sorted into bands of rows, so that kernels can draw them in order, in parallel.

Each row of a band has one thread, which meets the rectangles in order: there are no races.
"""

from typing import NamedTuple

import numpy as np

from gpu_acontrario.backend.kernels import Array, helper, i64, kernel, u32, u64
from gpu_acontrario.backend.protocol import Backend
from gpu_acontrario.segments.candidates import store_rectangle
from gpu_acontrario.segments.rectangle import Rectangle, direction_of, on_field, row_range

_PLACED = np.dtype(
    [(name, np.float64) for name in Rectangle._fields]
    + [("direction", np.int64), ("top", np.int32), ("bottom", np.int32)],
    align=True,
)


@kernel(grain=4096)
def _place(
    i: int,
    endpoints: Array,
    width: Array,
    scale: float,
    height: int,
    rows: int,
    placed: Array,
    spans: Array,
) -> None:
    r, record = on_field(endpoints[i], width[i], scale), placed[i]
    store_rectangle(record, r)
    record.direction = direction_of(r)
    record.top, record.bottom = row_range(r, height)
    spans[i] = -(-record.bottom // rows) - record.top // rows


def place(
    backend: Backend, endpoints: Array, width: Array, scale: float, height: int
) -> tuple[Array, Array]:
    """Bring rectangles from image coordinates to a field. Also count the bands that each meets."""
    placed, spans = backend.records(len(width), _PLACED), backend.xp.empty(len(width), np.int64)
    columns = (backend.xp.ascontiguousarray(a, dtype=np.float64) for a in (endpoints, width))
    backend.launch(_place, len(width), *columns, scale, height, backend.band_rows, placed, spans)
    return placed, spans


class Visits(NamedTuple):
    """The rectangles that meet each band of rows, by rank."""

    rows: int  # of a band
    order: Array  # the rectangle of each rank
    keys: Array  # band * 2**32 + rank, sorted
    starts: Array  # each band's first position in `keys`, and the end


@kernel(grain=4096)
def _write_keys(
    rank: int, rows: int, order: Array, placed: Array, ends: Array, keys: Array
) -> None:
    band, start = i64(placed[order[rank]].top // rows), ends[rank - 1] if rank else 0
    for i in range(ends[rank] - start):
        keys[start + i] = (band + i) << 32 | rank


def list_visits(backend: Backend, placed: Array, spans: Array, order: Array, height: int) -> Visits:
    """Sort what `place` gave by band, and within a band as in `order`."""
    xp, rows, ends = backend.xp, backend.band_rows, spans[order].cumsum()
    keys = xp.empty(int(ends[-1]) if len(ends) else 0, np.int64)  # waits for the device
    backend.launch(_write_keys, len(order), rows, order, placed, ends, keys)
    keys.sort()
    return Visits(rows, order, keys, xp.searchsorted(keys, xp.arange(-(-height // rows) + 1) << 32))


@helper
def visitor(visits: Visits, position: int) -> int:
    """The rectangle at a position in the keys."""
    return visits.order[u64(u32(visits.keys[u64(position)]))]
