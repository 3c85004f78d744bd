"""Join the collinear pieces of one level across their gaps.

Two pieces are linked when each is the other's best continuation. Chains of links are cut into
straight runs, and a run becomes one rectangle if that is more meaningful than each of its pieces.
No step takes the pieces in turn, so their order does not matter.
"""

import math
from typing import NamedTuple

import numpy as np

from gpu_acontrario.backend.kernels import Array, atomic_min, helper, kernel, larger, smaller
from gpu_acontrario.segments.multiscale.geometry import (
    add,
    between,
    fitted,
    goes_with,
    no_moments,
    rectangle_of,
    seen_from,
    stray,
    write_stretch,
)
from gpu_acontrario.segments.multiscale.grid import (
    Grid,
    cells_near,
    grid_of,
    positions_in,
    segment_at,
)
from gpu_acontrario.segments.multiscale.pieces import Pieces, Stage, replaced, scored
from gpu_acontrario.segments.rectangle import Rectangle, row_range

# Distances are in pixels of the field.
_GAP = 4.0  # between meaningful pieces; a wider one is more often the end of an object
_WEAK_GAP = 9.6  # beside a piece that is too weak to stand alone
_GAP_SHARE, _WIDEST_GAP = 0.1, 50.0  # between long pieces, as a share of the shorter
_LEEWAY = 0.8  # from the end of a piece to the line of its run
_IN_LINE = 0.95  # a cosine

_NONE = -1
_UNCLAIMED = 2**63 - 1
_ROW = 2**32 - 1  # the bits of a claim that name a piece


class _Rules(NamedTuple):
    pixel: float  # the side of a pixel of the field
    goal: float


class _Links(NamedTuple):
    """Each piece's best claims: a cost above a row number."""

    before: Array
    after: Array


class _Runs(NamedTuple):
    """A run is written in the row of its first piece."""

    head: Array  # of each piece: the first of its run
    endpoints: Array
    width: Array  # 0 unless a run of several pieces starts here
    to_beat: Array  # the lowest log10 tail of its pieces


def join(stage: Stage, pieces: Pieces) -> Pieces:
    """Replace runs of collinear pieces by their joined rectangles, where these are better."""
    backend, xp, m = stage.backend, stage.backend.xp, len(pieces.width)
    rules = _Rules(1 / stage.pixels.scale, stage.goal)
    starts = xp.concatenate([pieces.endpoints[:, :2]] * 2, axis=1)
    grid = grid_of(backend, starts, xp.zeros(m), stage.pixels.shape)
    links = _Links(*xp.full((2, m), _UNCLAIMED, np.int64))
    backend.launch(_claim, m, pieces, grid, rules, links)
    runs = _Runs(xp.arange(m), xp.empty((m, 4)), xp.zeros(m), xp.empty(m))
    backend.launch(_cut_chain, m, pieces, links, _LEEWAY * rules.pixel, runs)

    heads = xp.flatnonzero(runs.width)  # waits for the device
    if not len(heads):
        return pieces
    joined = scored(stage, runs.endpoints[heads], runs.width[heads])
    better, apart = joined.log10_tail < runs.to_beat[heads], xp.ones(m, bool)
    apart[heads] = ~better
    return replaced(backend, pieces, apart[runs.head], joined, better)


@kernel(grain=256)
def _claim(i: int, pieces: Pieces, grid: Grid, rules: _Rules, links: _Links) -> None:
    """Let piece i and each piece that could follow it bid for one another."""
    r = rectangle_of(pieces, i)
    end = Rectangle(r.x + r.length * r.dx, r.y + r.length * r.dy, 1.0, 0.0, 0.0, 0.0)
    reach = _widest_gap(r.length, _WEAK_GAP, rules.pixel)
    cells = cells_near(end, reach)
    top, bottom = row_range(cells, grid.rows)
    for row in range(top, bottom):
        start, stop = positions_in(grid, cells, row)
        for position in range(start, stop):
            j = segment_at(grid, position)
            x, y = pieces.endpoints[j, 0] - end.x, pieces.endpoints[j, 1] - end.y
            near = (x * x + y * y < reach * reach) & goes_with(r, pieces.endpoints[j]) & (j != i)
            if near and _may_follow(pieces, i, j, rules):
                gap = math.sqrt(x * x + y * y)
                atomic_min(links.after, i, _bid(pieces, j, gap))
                atomic_min(links.before, j, _bid(pieces, i, gap))


@helper
def _widest_gap(length: float, usual: float, pixel: float) -> float:
    return larger(usual * pixel, smaller(_GAP_SHARE * length, _WIDEST_GAP * pixel))


@helper
def _may_follow(pieces: Pieces, i: int, j: int, rules: _Rules) -> bool:
    first, second = rectangle_of(pieces, i), rectangle_of(pieces, j)
    s, shorter = seen_from(first, second), smaller(first.length, second.length)
    gap, weak = s.x - first.length, larger(pieces.log10_tail[i], pieces.log10_tail[j]) >= rules.goal
    near = gap < _widest_gap(shorter, _WEAK_GAP if weak else _GAP, rules.pixel)
    worthwhile = gap < 2 * shorter + rules.pixel  # or the gap would cost more than the piece brings
    advances = smaller(s.x, gap + s.length * s.dx) > rules.pixel
    if not (s.dx > _IN_LINE and near and worthwhile and advances):
        return False
    both = add(add(no_moments(), first, first, first.length), first, second, second.length)
    line = fitted(both, first)
    return larger(stray(line, first), stray(line, second)) < _LEEWAY * rules.pixel


@helper
def _bid(pieces: Pieces, i: int, gap: float) -> int:
    """The nearer piece costs less. A strong one counts as up to two pixels nearer."""
    cost = gap + larger(pieces.log10_tail[i] / 20, -2.0)
    return int(cost * 65536) << 32 | i


@helper
def _partner(own: Array, others: Array, i: int) -> int:
    """The piece on one side of piece i, if each has chosen the other."""
    j = own[i] & _ROW
    return j if own[i] != _UNCLAIMED and others[j] & _ROW == i else _NONE


@helper
def _next(links: _Links, i: int) -> int:
    return _partner(links.after, links.before, i)


@kernel(grain=1024)
def _cut_chain(first: int, pieces: Pieces, links: _Links, leeway: float, runs: _Runs) -> None:
    """Cut the chain that starts here, if any, at its sharpest bends until each run is straight."""
    if _partner(links.before, links.after, first) != _NONE or _next(links, first) == _NONE:
        return
    _lead(links, first, _NONE, runs.head)
    while first != _NONE:
        last = first
        while _next(links, last) != _NONE and runs.head[_next(links, last)] == first:
            last = _next(links, last)
        bend = _fit_run(pieces, links, first, last, leeway, runs) if last != first else _NONE
        if bend == _NONE:
            first = _next(links, last)
        else:
            _lead(links, bend, last, runs.head)


@helper
def _lead(links: _Links, first: int, last: int, head: Array) -> None:
    """Make a run of the pieces from `first` to `last`, or to the chain's end."""
    i = first
    while i != _NONE:
        head[i] = first
        i = _NONE if i == last else _next(links, i)


@helper
def _fit_run(
    pieces: Pieces, links: _Links, first: int, last: int, leeway: float, runs: _Runs
) -> int:
    """Write the rectangle of a straight run. Of a bent one, give the piece after the bend."""
    chord, stop = between(pieces.endpoints[first], pieces.endpoints[last], 0.0), _next(links, last)
    moments, to_beat, bend, farthest, i = no_moments(), 0.0, _NONE, -1.0, first
    while i != stop:
        r = rectangle_of(pieces, i)
        moments, to_beat = add(moments, chord, r, r.length), smaller(to_beat, pieces.log10_tail[i])
        off = abs(seen_from(chord, r).y)
        if i != first and off > farthest:
            bend, farthest = i, off
        i = _next(links, i)
    line, i = fitted(moments, chord), first
    while i != stop:
        if stray(line, rectangle_of(pieces, i)) >= leeway:
            return bend
        i = _next(links, i)
    write_stretch(line, 0.0, line.length, runs.endpoints[first])
    runs.width[first], runs.to_beat[first] = line.width, to_beat
    return _NONE
