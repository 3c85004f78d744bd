"""Meaningful intervals, maximal ones and modes, on a line or a circle. An item is one start."""

import math
from typing import NamedTuple

import numpy as np

from gpu_acontrario.backend.devices import cpu
from gpu_acontrario.backend.kernels import Array, atomic_add, helper, kernel
from gpu_acontrario.backend.protocol import Backend
from gpu_acontrario.groups.histograms.bins import Histogram
from gpu_acontrario.groups.histograms.search import Search, first_stop, score_interval, search_of

MOST_LISTED = 2**22
_JUST_BELOW = 1 + 2.0**-52  # times a negative score


class _Rows(NamedTuple):
    """For each start."""

    last: Array  # the furthest edge at which an interval may stop
    stop: Array  # of its best interval, the longest among equals
    score: Array  # of that one; infinite unless meaningful


def find_intervals(
    backend: Backend, histogram: Histogram, keep: str, goal: float
) -> tuple[np.ndarray, np.ndarray]:
    """Give (k, 1, 2) first and last bins, in any order, and their log tails, at most `goal`."""
    xp, (axis,) = backend.xp, histogram.axes
    size, before, ruler = axis.size, histogram.running(histogram.counts), axis.unrolled(axis.ruler)
    whole = 0 if axis.law == "decreasing" else ruler[size]
    search = search_of(backend, before, ruler, histogram.total, whole, 1)
    last = xp.arange(size) + (size - 1) if axis.circular else xp.full(size, size)
    if keep == "meaningful":
        starts, stops, scores = _list_all(backend, search, last, goal, histogram.n_tests)
    else:
        if keep == "modes":
            weights = histogram.running(*histogram.fits())
            gaps = search_of(backend, before, weights, histogram.total, weights[size], -1)
            backend.launch(_stop_before_gap, size, gaps, goal, last)
            backend.launch(_stop_before_later_gaps, 1, axis.circular, last)
        rows, maximal = _Rows(last, xp.zeros(size, np.int64), xp.empty(size)), xp.empty(size, bool)
        backend.launch(_find_best, size, search, goal, rows)
        backend.launch(_check_maximal, size, search, rows, axis.circular, maximal)
        starts = xp.flatnonzero(maximal)
        stops, scores = rows.stop[starts], rows.score[starts]
    intervals = xp.stack([starts, (stops - 1) % size], axis=1)
    return cpu().asarray(intervals)[:, None], cpu().asarray(scores)


def check_listable(count: int) -> None:
    if count > MOST_LISTED:
        raise ValueError(
            "keep is 'meaningful', but over 2**22 intervals or boxes are. "
            "Keep the modes, or use fewer bins."
        )


def _list_all(
    backend: Backend, search: Search, last: Array, goal: float, n_tests: int
) -> tuple[Array, Array, Array]:
    xp, room = backend.xp, min(n_tests, MOST_LISTED)
    count, ends, scores = xp.zeros(1, np.int64), xp.empty((room, 2), np.int64), xp.empty(room)
    backend.launch(_list_meaningful, len(last), search, last, goal, count, ends, scores)
    check_listable(found := int(count[0]))
    return ends[:found, 0], ends[:found, 1], scores[:found]


@kernel(grain=16)
def _list_meaningful(
    start: int, search: Search, last: Array, goal: float, count: Array, ends: Array, scores: Array
) -> None:
    stop = start
    while count[0] <= len(scores):
        stop, found = first_stop(search, start, stop + 1, last[start], goal)
        if found == math.inf:
            return
        slot = atomic_add(count, 0, 1)
        if slot < len(scores):
            ends[slot, 0], ends[slot, 1], scores[slot] = start, stop, found


@kernel(grain=128)
def _stop_before_gap(start: int, gaps: Search, goal: float, last: Array) -> None:
    stop, _ = first_stop(gaps, start, start + 1, last[start], goal)
    last[start] = min(last[start], stop - 1)


@kernel()
def _stop_before_later_gaps(_: int, circular: bool, last: Array) -> None:
    size = len(last)
    limit = 2 * size
    for _turn in range(2 if circular else 1):
        for start in range(size - 1, -1, -1):
            limit = last[start] = min(limit, last[start])
        limit += size


@kernel(grain=32)
def _find_best(start: int, search: Search, goal: float, rows: _Rows) -> None:
    last, stop, best, best_stop = rows.last[start], start, math.inf, 0
    while True:
        stop, found = first_stop(search, start, stop + 1, last, min(best, goal))
        if found == math.inf:
            break
        best, best_stop, leap = found, stop, 2
        # Looking ahead lowers the bar at once, where a slope would lower it bin by bin.
        while stop + leap <= last:
            found = score_interval(search, start, stop + leap, best)
            if found < best:
                best, best_stop = found, stop + leap
            leap *= 4
    rows.stop[start], rows.score[start] = best_stop, best


@helper
def _has_rival(search: Search, rows: _Rows, start: int, low: int, high: int, bar: float) -> bool:
    """Whether an interval from `start`, which may be a turn off, to one of these edges scores."""
    size = len(rows.last)
    turn = size if start < 0 else -size if start >= size else 0
    start += turn
    if rows.score[start] > bar:
        return False
    low, high = low + turn, min(high + turn, rows.last[start])
    return low <= rows.stop[start] <= high or first_stop(search, start, low, high, bar)[1] <= bar


@kernel(grain=128)
def _check_maximal(start: int, search: Search, rows: _Rows, circular: bool, maximal: Array) -> None:
    """Only the best interval of a start can be maximal. Its rivals usually start nearby."""
    size, stop, own = len(maximal), rows.stop[start], rows.score[start]
    beaten, around, step = own == math.inf, True, 1
    while not beaten and (around or start + step < stop):
        earlier, later = start - step, start + step
        if around and earlier >= 0:
            around = rows.last[earlier] >= stop
        elif around:
            around = circular and rows.last[earlier + size] - size >= stop
        beaten = around and _has_rival(search, rows, earlier, stop, 2 * size, own)
        if not beaten and later < stop:
            beaten = _has_rival(search, rows, later, later + 1, stop, own * _JUST_BELOW)
        step += 1
    maximal[start] = not beaten
