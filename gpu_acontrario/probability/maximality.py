"""Maximal intervals: none inside scores lower, and none around scores as low.

A sweep takes the table of scores one start at a time, from the last to the first, so it needs
time for each entry but memory for one row only. Columns are the possible ends, in order. As
maximal intervals do not nest, each column ends at most one. For a histogram of n bins::

    for start in range(n - 1, -1, -1):
        open_end(sweep, start)
        ...  # set sweep.row[end] for the meaningful intervals from this start
        add_start(sweep, start, start, n)

Then ``[sweep.start[end], end]`` is maximal wherever ``sweep.score[end]`` is finite.
"""

import math
from typing import NamedTuple

from gpu_acontrario.backend.kernels import Array, helper


class Sweep(NamedTuple):
    """Arrays with an entry for each end, holding anything at first. `start` is of integers."""

    row: Array  # scores from the current start; infinite unless meaningful
    lowest: Array  # of all the intervals so far that end here
    score: Array  # of the one among them that is maximal so far, or infinity
    start: Array  # of that one


@helper
def open_end(sweep: Sweep, end: int) -> None:
    """Prepare a column, before any interval reaches it."""
    sweep.row[end] = sweep.lowest[end] = sweep.score[end] = math.inf


@helper
def add_start(sweep: Sweep, start: int, first: int, stop: int) -> None:
    """Take in and clear the row of `start`. `first` is the first end at or after that start.

    The row must be infinite from `stop` on.
    """
    best, best_end, inside = math.inf, first, math.inf
    for end in range(stop - 1, first - 1, -1):
        score = sweep.row[end]
        if score < best:
            best, best_end, inside = score, end, math.inf
        if best <= sweep.score[end]:  # the best so far surrounds whatever ends here
            sweep.score[end] = math.inf
        inside = min(inside, sweep.lowest[end])
        sweep.lowest[end], sweep.row[end] = min(sweep.lowest[end], score), math.inf
    if best < math.inf and best <= inside:
        sweep.score[best_end], sweep.start[best_end] = best, start
