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
from gpu_acontrario.backend.packs import PACK, count_of, load, store, where
from gpu_acontrario.backend.protocol import Backend
from gpu_acontrario.core.codes import tolerance_of
from gpu_acontrario.segments.bands import Visits, list_visits, place, visitor
from gpu_acontrario.segments.candidates import load_rectangle
from gpu_acontrario.segments.part import Part
from gpu_acontrario.segments.rectangle import Rectangle, column_range, columns_in, deviations_at

NOBODY = -1


class Ownership(NamedTuple):
    """Rectangles on a grid, and who has each pixel."""

    placed: Array  # records: a rectangle, its direction, and its rows from `top` to `bottom`
    owners: Array  # int32 map of row numbers, or NOBODY


@kernel(crew="team")
def _paint(band: int, visits: Visits, ownership: Ownership) -> None:
    placed, owners = ownership
    height, width = owners.shape
    top = band * visits.rows
    for y in range(top, min(top + visits.rows, height)):
        for x in lanes(width):
            owners[y, x] = NOBODY
    barrier()
    for position in range(visits.starts[band + 1] - 1, visits.starts[band] - 1, -1):
        i = visitor(visits, position)
        record = placed[u64(i)]
        r = load_rectangle(record)
        for row in lanes(visits.rows):
            y = top + i64(row)
            if record.top <= y < record.bottom:
                left, right = column_range(r, y, width)
                for x in range(left, right):
                    owners[u64(y), u64(x)] = i


def rank_in_bands(
    backend: Backend, endpoints: Array, width: Array, log10_nfa: Array, scale: float, height: int
) -> tuple[Array, Visits]:
    """Place rectangles on a field, and list those of each band, most meaningful first."""
    placed, spans = place(backend, endpoints, width, scale, height)
    order = backend.xp.argsort(log10_nfa, kind="stable")
    return placed, list_visits(backend, placed, spans, order, height)


@helper
def visits_of_row(visits: Visits, y: int) -> tuple[int, int]:
    """The start and stop of the positions of the rectangles that may meet a row."""
    band = y // visits.rows
    return visits.starts[u64(band)], visits.starts[u64(band + 1)]


def share_out(
    backend: Backend,
    endpoints: Array,
    width: Array,
    log10_nfa: Array,
    scale: float,
    shape: tuple[int, int],
) -> Ownership:
    """Give each pixel of a field of this scale to the most meaningful rectangle that holds it."""
    placed, visits = rank_in_bands(backend, endpoints, width, log10_nfa, scale, shape[0])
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
    r: Rectangle, y: int, part: Part, direction: int, tolerance: int, free: Array
) -> tuple[int, int]:
    pixels = aligned = 0
    left, right = columns_in(part, r, y)
    for x in range(left, right, PACK):
        deviations, real = deviations_at(part, x, right, y, direction)
        before = load(free, x - part.box.left)
        store(free, x - part.box.left, where(real, 0, before))
        mine = real & (before != 0)
        pixels += count_of(mine)
        aligned += count_of(mine & (deviations < tolerance))
    return pixels, aligned


@kernel(crew="team")
def _count(
    item: int,
    visits: Visits,
    placed: Array,
    part: Part,
    p: float,
    n_owned: Array,
    n_aligned: Array,
    free: Array,
) -> None:
    band = part.box.top // visits.rows + item
    top, tolerance = band * visits.rows, tolerance_of(p)
    for row in range(visits.rows):
        cells = free[row]
        for x in lanes(len(cells)):
            cells[x] = 1
    barrier()
    for position in range(visits.starts[band], visits.starts[band + 1]):
        i = visitor(visits, position)
        record = placed[u64(i)]
        r, pixels, aligned = load_rectangle(record), 0, 0
        start, stop = max(record.top, part.box.top), min(record.bottom, part.box.bottom)
        for row in lanes(min(visits.rows, stop - top)):
            y = top + i64(row)
            if y >= start:
                n, k = _claim_row(r, y, part, record.direction, tolerance, free[row])
                pixels, aligned = pixels + n, aligned + k
        if pixels:
            atomic_add(n_owned, i, pixels)
            atomic_add(n_aligned, i, aligned)


def count_owned(
    backend: Backend, part: Part, endpoints: Array, width: Array, scale: float, p: float
) -> tuple[Array, Array]:
    """Count the pixels that each rectangle owns, and the aligned ones, without making the map.

    The rectangles come most meaningful first.
    """
    xp, height, box = backend.xp, part.field_shape[0], part.box
    owned = xp.zeros(len(width), np.int32), xp.zeros(len(width), np.int32)
    placed, spans = place(backend, endpoints, width, scale, height)
    visits = list_visits(backend, placed, spans, xp.arange(len(width)), height)
    backend.launch(
        _count,
        -(-box.bottom // visits.rows) - box.top // visits.rows,
        *(visits, placed, part, p, *owned),
        scratch=[((visits.rows, box.shape[1] + PACK), np.uint8)],
    )
    return owned
