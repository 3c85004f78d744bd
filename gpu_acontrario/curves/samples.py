"""Kernels that grade the samples along a line, and list its maximal runs as pieces."""

import math
from typing import Any, NamedTuple

import numpy as np

from gpu_acontrario.backend.kernels import Array, atomic_add, f32, helper, i64, kernel, u64
from gpu_acontrario.curves.relief import (
    Relief,
    Walker,
    advance,
    cell_ahead,
    distance,
    fetch_ahead,
    position,
)
from gpu_acontrario.curves.survey import SPACING, Lines, start_of
from gpu_acontrario.probability.elementary import atan2
from gpu_acontrario.probability.runs import FIRST, GRADE, STOP, WEIGHT, maximal_runs, run_scratch

STRAIGHT = 1024  # the grade of no turn at all; that of a half turn is 0
_PIXEL, _FORWARD, _CELL = range(3)  # a sample's place: its walker, and the cells before it


class Search(NamedTuple):
    """What to look for, and where to append it."""

    table: Array  # see `probability.runs`
    goal: float
    spacing: float
    pieces: Lines
    count: Array  # (1,)


def scratch(longest: int) -> list[tuple[Any, Any]]:
    """Describe the last arguments of the kernels, for lines of at most so many cells."""
    room = longest + 1
    return [(room, np.int16), (room, np.float32), ((room, 3), np.int64), *run_scratch(room)]


@kernel(grain=16)
def contrasted_pieces(
    i: int,
    relief: Relief,
    lines: Lines,
    search: Search,
    grades: Array,
    weights: Array,
    places: Array,
    stack: Array,
    runs: Array,
) -> None:
    """A sample is a cell, graded by its contrast and weighted by the length within it."""
    level, at = start_of(relief, lines, i)
    n = lines.n_cells[i]
    for cell in range(n):
        fetch_ahead(relief.contrast, at)
        to = advance(relief, level, at)
        grades[u64(cell)] = relief.contrast[cell_ahead(at)]
        weights[u64(cell)] = distance(relief, level, at, to) * f32(1 / SPACING)
        _note(places[u64(cell)], at, cell)
        at = to
    _append_runs(lines, i, search, grades[:n], weights, places, 0, stack, runs)


@kernel(grain=16)
def smooth_pieces(
    i: int,
    relief: Relief,
    lines: Lines,
    search: Search,
    grades: Array,
    weights: Array,
    places: Array,
    stack: Array,
    runs: Array,
) -> None:
    """A sample is the turn between two chords of equal arc length."""
    points = stack  # which is free until the turns are graded
    n_points = _resample(relief, lines, i, search.spacing, points, places)
    n = n_points if lines.closed[i] else n_points - 2
    if n_points >= 3:
        for j in range(n):
            middle = j + 1 if j + 1 < n_points else 0
            last = middle + 1 if middle + 1 < n_points else 0
            grades[j], weights[j] = _grade_turn(points[j], points[middle], points[last]), 1
        _append_runs(lines, i, search, grades[:n], weights, places, 2, stack, runs)


@helper
def _note(place: Array, at: Walker, cell: int) -> None:
    place[_PIXEL], place[_FORWARD], place[_CELL] = at.pixel, at.forward, cell


@helper
def _resample(
    relief: Relief, lines: Lines, i: int, spacing: float, points: Array, places: Array
) -> int:
    """Put points at equal distances along a line, and count them."""
    level, at = start_of(relief, lines, i)
    length = lines.n_samples[i] * SPACING
    wanted = i64(length / spacing) + (0 if lines.closed[i] else 1)
    step = length / wanted if lines.closed[i] else spacing  # a loop has no short last step
    count, ahead = 0, 0.0
    for cell in range(lines.n_cells[i]):
        to = advance(relief, level, at)
        crossed = distance(relief, level, at, to)
        if ahead < crossed and count < wanted:  # a step is longer than any cell
            (x0, y0), (x1, y1) = position(relief, level, at), position(relief, level, to)
            points[count, 0] = x0 + (x1 - x0) * (ahead / crossed)
            points[count, 1] = y0 + (y1 - y0) * (ahead / crossed)
            _note(places[count], at, cell)
            count, ahead = count + 1, ahead + step
        at, ahead = to, ahead - crossed
    return count


@helper
def _grade_turn(a: Array, b: Array, c: Array) -> int:
    """Rounding makes the turn larger, and so never more meaningful."""
    x0, y0, x1, y1 = f32(b[0] - a[0]), f32(b[1] - a[1]), f32(c[0] - b[0]), f32(c[1] - b[1])
    cross, dot = abs(x0 * y1 - y0 * x1), x0 * x1 + y0 * y1
    if cross == 0 and dot == 0:
        return 0
    return max(STRAIGHT - 1 - i64(atan2(cross, dot) * f32(STRAIGHT / math.pi)), 0)


@helper
def _append_runs(
    lines: Lines,
    i: int,
    search: Search,
    grades: Array,
    weights: Array,
    places: Array,
    overhang: int,
    stack: Array,
    runs: Array,
) -> None:
    """A sample depends on the line from its own place to `overhang` places further."""
    n, n_cells, loop, out = len(grades), lines.n_cells[i], lines.closed[i], search.pieces
    first_row, stop_row = maximal_runs(
        grades, weights, loop, search.table, search.goal, stack, runs
    )
    for row in range(first_row, stop_row):
        first, stop = i64(runs[row, FIRST]), i64(runs[row, STOP])
        last, period = stop - 1 + overhang, n if loop else n + overhang
        start, end = places[first % period], places[last % period]
        cells = end[_CELL] + 1 - start[_CELL] + (last // period - first // period) * n_cells
        j = atomic_add(search.count, 0, 1)
        out.level[j], out.pixel[j], out.forward[j] = lines.level[i], start[_PIXEL], start[_FORWARD]
        out.n_cells[j], out.closed[j] = min(cells, n_cells), loop and cells >= n_cells
        out.n_samples[j], out.worst[j] = runs[row, WEIGHT], i64(runs[row, GRADE])
