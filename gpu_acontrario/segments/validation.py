"""Steps 8 and 9 of LSD: the NFA of each candidate, and the search for a better variant."""

import math
from typing import NamedTuple

import numpy as np

from gpu_acontrario.backend.kernels import Array, Record, helper, kernel, u64
from gpu_acontrario.backend.packs import PACK, Pack, integer, load, store
from gpu_acontrario.backend.protocol import Backend
from gpu_acontrario.core.codes import deviation, tolerance_of
from gpu_acontrario.probability.binomial import log_tail
from gpu_acontrario.probability.elementary import LN10
from gpu_acontrario.segments.candidates import load_rectangle, store_rectangle
from gpu_acontrario.segments.part import Part, code_at
from gpu_acontrario.segments.rectangle import (
    MARGIN,
    Rectangle,
    columns_in,
    count_in,
    direction_of,
    rows_in,
)

PRECISIONS = 11  # p, halved up to ten times
_MAX_CUT = 15  # quarter pixels that the variants can take from one side
_REMEMBERED = 128  # tails of rectangles with fewer pixels are computed once
_LOW, _HIGH = 0, 1  # the sides, along the normal (-dy, dx)
TALLY_SHAPE = 2, _MAX_CUT + 2, 2 * PACK  # two packs have room for all precisions, and for none

# The stages of step 9, as what each try adds to (low cut, high cut, halvings).
_STAGES = (0, 0, 1), (1, 1, 0), (2, 0, 0), (0, 2, 0), (0, 0, 1)


def log10_n_tests(shape: tuple[int, int]) -> float:
    """Pairs of end points, times widths, times precisions, on a field of this shape."""
    return 2.5 * math.log10(shape[0] * shape[1]) + math.log10(PRECISIONS)


class Precisions(NamedTuple):
    """The precision, and tables by its number of halvings."""

    p: float
    limits: Array  # the largest deviation that is aligned, after one that all pixels meet
    log10_tails: Array  # (halvings, n, k), filled as needed; 0 until then


def precisions(backend: Backend, p: float) -> Precisions:
    tails = backend.memo(("log10_tails", p), (PRECISIONS, _REMEMBERED, _REMEMBERED))
    return Precisions(p, backend.constant(_limits, p), tails)


def _limits(p: float) -> np.ndarray:
    limits = [tolerance_of(p / 2**halvings) - 1 for halvings in range(2 * PACK - 1)]
    return np.array([2**31 - 1, *limits], np.int32)


class Variant(NamedTuple):
    """A candidate, narrowed by quarter pixels and with its precision halved; and its score."""

    low_cut: int
    high_cut: int
    halvings: int
    n_pixels: int
    n_aligned: int
    log10_tail: float


@helper
def _log10_tail(tables: Precisions, halvings: int, n: int, k: int) -> float:
    small, cell = n < _REMEMBERED, (u64(halvings), u64(n), u64(k))
    tail = tables.log10_tails[cell] if small else 0.0
    if tail == 0 and k > 0:
        tail = log_tail(float(n), float(k), tables.p / (1 << halvings)) / LN10
        if small:
            tables.log10_tails[cell] = tail  # threads that race here write the same bits
    return tail


@helper
def _tally(part: Part, r: Rectangle, tables: Precisions, tally: Array) -> None:
    """Count for all variants in one pass.

    ``tally[side, c, j]`` becomes the number of pixels less than c quarter pixels from that side
    (anywhere, for the last c) that are aligned at j precisions or more. The tallies of
    the parts of a field add up to that of the whole.
    """
    for side in range(2):
        for cut in range(_MAX_CUT + 2):
            for j in range(2 * PACK):
                tally[side, cut, j] = 0
    direction, half = direction_of(r), 0.5 * r.width + MARGIN
    coarse, fine = load(tables.limits, 0), load(tables.limits, PACK)
    top, bottom = rows_in(part, r)
    for y in range(top, bottom):
        left, right = columns_in(part, r, y)
        for x in range(left, right):
            off = deviation(code_at(part, x, y), direction)
            passes = integer(coarse >= off), integer(fine >= off)
            across = (y - r.y) * r.dx - (x - r.x) * r.dy
            _add(tally[_LOW, u64(min(int(4 * (half + across)), _MAX_CUT) + 1)], passes)
            _add(tally[_HIGH, u64(min(int(4 * (half - across)), _MAX_CUT) + 1)], passes)
    for side in range(2):
        for cut in range(2, _MAX_CUT + 2):
            nearer = tally[side, cut - 1]
            _add(tally[side, cut], (load(nearer, 0), load(nearer, PACK)))


@helper
def _add(counts: Array, more: tuple[Pack, Pack]) -> None:
    store(counts, 0, load(counts, 0) + more[0])
    store(counts, PACK, load(counts, PACK) + more[1])


@helper
def _left_after(tally: Array, low_cut: int, high_cut: int, passed: int) -> int:
    j = u64(passed)
    return (
        tally[_LOW, _MAX_CUT + 1, j] - tally[_LOW, u64(low_cut), j] - tally[_HIGH, u64(high_cut), j]
    )


@helper
def _improve(best: Variant, width: float, tables: Precisions, goal: float, tally: Array) -> Variant:
    for low_step, high_step, halving in _STAGES:
        low, high, halvings = best.low_cut, best.high_cut, best.halvings
        for _ in range(5):
            low, high, halvings = low + low_step, high + high_step, halvings + halving
            if width - 0.25 * (low + high) < 0.5:
                break
            n, k = _left_after(tally, low, high, 0), _left_after(tally, low, high, halvings + 1)
            tail = _log10_tail(tables, halvings, n, k)
            if tail < best.log10_tail:
                best = Variant(low, high, halvings, n, k, tail)
        if best.log10_tail < goal:
            break
    return best


@helper
def _narrowed(r: Rectangle, variant: Variant) -> Rectangle:
    shift = 0.125 * (variant.low_cut - variant.high_cut)
    width = r.width - 0.25 * (variant.low_cut + variant.high_cut)
    return Rectangle(r.x - shift * r.dy, r.y + shift * r.dx, r.dx, r.dy, r.length, width)


@helper
def _store(record: Record, best: Variant, field_width: int, keys: Array, i: int) -> None:
    record.n_pixels, record.n_aligned = best.n_pixels, best.n_aligned
    record.halvings = best.halvings
    keys[0, i], keys[1, i] = record.seed_y * field_width + record.seed_x, best.log10_tail


@kernel(grain=16)
def validate(
    i: int,
    part: Part,
    records: Array,
    tables: Precisions,
    goal: float,
    min_length: float,
    keys: Array,
    tally: Array,
) -> None:
    """Replace a candidate by its best variant. `goal` is the log10 tail that it must beat.

    `keys` receives what the results are sorted by: the seed, and the log10 tail.
    """
    record = records[i]
    r, best = load_rectangle(record), Variant(0, 0, 0, 0, 0, math.inf)
    if r.length >= min_length:
        n, k = count_in(part, r, tolerance_of(tables.p))
        best = Variant(0, 0, 0, n, k, _log10_tail(tables, 0, n, k))
        if best.log10_tail >= goal:
            _tally(part, r, tables, tally)
            best = _improve(best, r.width, tables, goal, tally)
            store_rectangle(record, _narrowed(r, best))
    _store(record, best, part.field_shape[1], keys, i)


@kernel()
def tally_part(i: int, part: Part, records: Array, tables: Precisions, tallies: Array) -> None:
    """Count what one part holds of a candidate that lies in several."""
    _tally(part, load_rectangle(records[i]), tables, tallies[i])


@kernel(grain=16)
def validate_tallied(
    i: int,
    tallies: Array,
    field_width: int,
    records: Array,
    tables: Precisions,
    goal: float,
    keys: Array,
) -> None:
    """`validate`, from the sums of `tally_part`."""
    record, tally = records[i], tallies[i]
    r, n, k = load_rectangle(record), _left_after(tally, 0, 0, 0), _left_after(tally, 0, 0, 1)
    best = Variant(0, 0, 0, n, k, _log10_tail(tables, 0, n, k))
    if best.log10_tail >= goal:
        best = _improve(best, r.width, tables, goal, tally)
        store_rectangle(record, _narrowed(r, best))
    _store(record, best, field_width, keys, i)
