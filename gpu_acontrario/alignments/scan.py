"""Scan every line of some directions for its meaningful or maximal intervals."""

import math
from typing import NamedTuple

import numpy as np

from gpu_acontrario.alignments.lines import (
    Frame,
    Intervals,
    Line,
    headings,
    minor_at,
    nth_line,
    pixel_at,
)
from gpu_acontrario.alignments.scores import Tails, ends_run, next_end, score_of, starts_run
from gpu_acontrario.alignments.sieve import sift
from gpu_acontrario.backend.devices import cpu
from gpu_acontrario.backend.kernels import Array, atomic_add, helper, i64, kernel, u64
from gpu_acontrario.backend.protocol import Backend
from gpu_acontrario.core.codes import FINE_TURN, deviation
from gpu_acontrario.core.detections import check_listable
from gpu_acontrario.probability.maximality import Sweep, add_start, open_end

_HALF_TURN = FINE_TURN // 2


class _Found(NamedTuple):
    """Where threads append. `count` goes on rising when the arrays are full."""

    intervals: Intervals
    item: Array
    count: Array


class _Test(NamedTuple):
    """One way of reading one line."""

    item: int
    dx: int
    dy: int
    offset: int
    level: int


def scan(
    backend: Backend, codes: Array, frame: Frame, tails: Tails, directions: int, maximal: bool
) -> Intervals:
    """Give the intervals on the host, in an order that does not depend on the threads."""
    xp, steps = backend.xp, backend.asarray(headings(frame, directions))
    lines, side = len(steps) * (frame.height + frame.width), max(frame.height, frame.width) + 2
    scratch = [((3, 2, side // 2), np.int32), ((3, side), np.int32), ((3, side), np.float64)]
    suspects = sift(backend, codes, frame, steps, tails)
    room, count = 0, len(codes) // 2 + 1  # a guess; if it is short, the first pass counts
    while count > room:
        room, ints = count, xp.empty((7, count), np.int32)
        intervals = Intervals._make([*ints[:6], xp.empty(room)])
        found = _Found(intervals, ints[6], xp.zeros(1, np.int64))
        arguments = codes, frame, steps, suspects, tails, maximal, found
        backend.launch(_scan_line, lines, *arguments, scratch=scratch)
        count = int(found.count[0])  # waits for the device
        if not maximal:
            check_listable(count, "alignments")
    order = np.argsort(cpu().asarray(found.item[:count]), kind="stable")
    return Intervals(*(cpu().asarray(column[:count])[order] for column in intervals))


@kernel(grain=16)
def _scan_line(
    item: int,
    codes: Array,
    frame: Frame,
    steps: Array,
    suspects: Array,
    tails: Tails,
    maximal: bool,
    found: _Found,
    by_phase: Array,
    ints: Array,
    floats: Array,
) -> None:
    """Read a line once, and test it in each way and precision that the sieve left open."""
    heading, rank = divmod(item, frame.height + frame.width)
    if not suspects[heading, rank]:
        return
    line = nth_line(frame, steps[heading, 0], steps[heading, 1], rank)
    near, turns, aligned = by_phase[0], by_phase[1], by_phase[2]
    n_even = _read(codes, line, 0, tails.tolerance[0], near[0], turns[0])
    n_odd = _read(codes, line, 1, tails.tolerance[0], near[1], turns[1])
    sweep = Sweep(floats[0], floats[1], floats[2], ints[0])
    for way in range(2):
        for level in range(len(tails.tolerance)):
            if not suspects[heading, rank] >> (2 * level + way) & 1:
                continue
            tolerance, aim, sign = tails.tolerance[level], way * _HALF_TURN, 1 - 2 * way
            even = aligned[0, : _select(near[0], turns[0], n_even, aim, tolerance, aligned[0])]
            odd = aligned[1, : _select(near[1], turns[1], n_odd, aim, tolerance, aligned[1])]
            test = _Test(item, sign * line.dx, sign * line.dy, line.offset, level)
            if not maximal:
                for phase in range(2):  # helpers are inlined, so one call compiles faster than two
                    _list_meaningful(tails, test, odd if phase else even, found)
            elif _any_meaningful(tails, level, even) or _any_meaningful(tails, level, odd):
                _list_maximal(tails, test, even, odd, sweep, ints[1], ints[2], found)


@helper
def _read(codes: Array, line: Line, phase: int, tolerance: int, near: Array, turns: Array) -> int:
    """List the samples that are aligned either way, with their deviations from the line."""
    count = 0
    for position in range(line.first + ((line.first + phase) & 1), line.last + 1, 2):
        code = codes[pixel_at(line, position, minor_at(line, position))]
        turn = deviation(code | 1, line.direction)  # as if defined, which spares a branch
        near[u64(count)], turns[u64(count)] = position, turn
        count += (code != 0) & (min(turn, _HALF_TURN - 1 - turn) < tolerance)
    return count


@helper
def _select(near: Array, turns: Array, count: int, aim: int, tolerance: int, out: Array) -> int:
    """List the samples whose deviation is within `tolerance` of `aim`."""
    kept = 0
    for i in range(count):
        out[u64(kept)] = near[i]
        kept += u64(turns[i] - (aim - tolerance)) < u64(2 * tolerance)  # without a branch
    return kept


@helper
def _any_meaningful(tails: Tails, level: int, aligned: Array) -> bool:
    least, i = tails.least[level], 0
    while i < len(aligned) and next_end(least, aligned, i, i) >= len(aligned):
        i += 1
    return i < len(aligned)


@helper
def _list_meaningful(tails: Tails, test: _Test, aligned: Array, found: _Found) -> None:
    least = tails.least[test.level]
    for i in range(len(aligned)):
        j = next_end(least, aligned, i, i) if starts_run(aligned, i) else len(aligned)
        while j < len(aligned):
            _append(found, test, aligned[i], aligned[j], score_of(tails, test.level, aligned, i, j))
            j = next_end(least, aligned, i, j + 1)


@helper
def _list_maximal(
    tails: Tails,
    test: _Test,
    even: Array,
    odd: Array,
    sweep: Sweep,
    column_at: Array,
    position_of: Array,
    found: _Found,
) -> None:
    """Sweep both phases together, backwards. The columns are the ends of their runs."""
    least, n_even, n_odd = tails.least[test.level], len(even), len(odd)
    column = columns = n_even + n_odd
    while n_even + n_odd:
        if n_odd == 0 or (n_even > 0 and even[n_even - 1] > odd[n_odd - 1]):
            n_even -= 1
            aligned, i = even, n_even
        else:
            n_odd -= 1
            aligned, i = odd, n_odd
        if ends_run(aligned, i):
            column -= 1
            column_at[aligned[i]], position_of[column] = column, aligned[i]
            open_end(sweep, column)
        if starts_run(aligned, i):
            stop, j = column, next_end(least, aligned, i, i)
            while j < len(aligned):
                end = i64(column_at[u64(aligned[u64(j)])])
                sweep.row[u64(end)] = score_of(tails, test.level, aligned, i, j)
                stop, j = end + 1, next_end(least, aligned, i, j + 1)
            add_start(sweep, aligned[i], column, stop)
    for end in range(column, columns):
        if sweep.score[end] < math.inf:
            _append(found, test, sweep.start[end], position_of[end], sweep.score[end])


@helper
def _append(found: _Found, test: _Test, first: int, last: int, score: float) -> None:
    i, out = atomic_add(found.count, 0, 1), found.intervals
    if i < len(found.item):
        found.item[i], out.level[i] = test.item, test.level
        out.dx[i], out.dy[i], out.offset[i] = test.dx, test.dy, test.offset
        out.first[i], out.last[i], out.score[i] = first, last, score
