"""Lay each interval along its edge, at any slope.

A long edge between two scanned directions is found as a staircase of short intervals. Each of
these grows into the whole edge, and exclusion then keeps one.
"""

import math
from typing import NamedTuple

import numpy as np

from gpu_acontrario.alignments.lines import (
    Frame,
    Intervals,
    Line,
    is_steep,
    line_at,
    line_of,
    list_aligned,
    minor_at,
    pixel_at,
)
from gpu_acontrario.alignments.scores import Tails, best_interval
from gpu_acontrario.backend.devices import cpu
from gpu_acontrario.backend.kernels import Array, helper, i64, kernel
from gpu_acontrario.backend.protocol import Backend
from gpu_acontrario.core.codes import deviation, weight_of

_ROUNDS = 8
_WIDEST = 12  # pixels of an edge on either side of its line
_MISSES = 2  # unaligned pixels that end an edge's breadth


class _Search(NamedTuple):
    """Where to look for a better interval."""

    fan: int  # slopes on either side of the fitted one
    reach: int  # beyond each end, in lengths of the interval
    keeps: float  # the share of its score that an interval must keep when it moves


_GROWING = _Search(2, 2, 1.0)
_CENTRING = _Search(0, 0, 0.8)  # the middle of a blurred edge may score a little below its flank


class _Piece(NamedTuple):
    """One row of `Intervals`."""

    line: Line
    level: int
    first: int
    last: int
    score: float


class _Axis(NamedTuple):
    """The middle line of an edge, through (position, minor)."""

    position: float
    minor: float
    slope: float


def refit(
    backend: Backend, codes: Array, frame: Frame, tails: Tails, intervals: Intervals
) -> Intervals:
    """Extend intervals along their edges, then move them to the middle."""
    there = Intervals(*map(backend.xp.array, intervals))
    scratch = [(max(frame.height, frame.width), np.int32)]
    for search in _GROWING, _CENTRING:
        arguments = codes, frame, tails, search, there
        backend.launch(_refit, len(intervals.score), *arguments, scratch=scratch)
    return Intervals(*map(cpu().asarray, there))


@kernel(grain=4)
def _refit(
    i: int,
    codes: Array,
    frame: Frame,
    tails: Tails,
    search: _Search,
    intervals: Intervals,
    scratch: Array,
) -> None:
    """Fit the edge's axis and move to the best interval near it, until nothing changes."""
    origin = piece = _piece_at(frame, intervals, i)
    lowest, middle = piece.score, (piece.first + piece.last) // 2
    for _ in range(_ROUNDS):
        old, bar = piece, lowest * search.keeps
        axis = _axis(codes, old.line, old.first, old.last, tails.tolerance[0])
        step = max(0.5 / (old.last - old.first + 1), 1 / frame.run)  # of the slope
        for turn in range(-search.fan, search.fan + 1):
            line = _line_near(frame, old.line, axis, axis.slope + turn * step)
            low, high = _span_on(line, old, search.reach)
            # Without an anchor it could leave its own edge for a stronger one further on.
            anchor = _position_on(line, origin.line, middle)
            for level in range(len(tails.tolerance)):
                if turn == 0 or level == old.level:
                    count = list_aligned(codes, line, low, high, tails.tolerance[level], scratch)
                    score, start, end = best_interval(
                        tails, level, scratch[:count], anchor, anchor, bar
                    )
                    if score < bar:
                        piece, bar = _Piece(line, level, start, end, score), score
        lowest = min(lowest, piece.score)
        if piece == old:
            break
    _store(piece, intervals, i)


@helper
def _piece_at(frame: Frame, intervals: Intervals, i: int) -> _Piece:
    level, first, last = i64(intervals.level[i]), i64(intervals.first[i]), i64(intervals.last[i])
    return _Piece(line_at(frame, intervals, i), level, first, last, intervals.score[i])


@helper
def _store(piece: _Piece, intervals: Intervals, i: int) -> None:
    line = piece.line
    intervals.dx[i], intervals.dy[i], intervals.offset[i] = line.dx, line.dy, line.offset
    intervals.first[i], intervals.last[i] = piece.first, piece.last
    intervals.level[i], intervals.score[i] = piece.level, piece.score


@helper
def _span_on(line: Line, piece: _Piece, reach: int) -> tuple[int, int]:
    """The positions to search on a line that is close to a piece."""
    a, b = _position_on(line, piece.line, piece.first), _position_on(line, piece.line, piece.last)
    margin = (piece.last - piece.first) * reach + 2
    return min(a, b) - margin, max(a, b) + margin


@helper
def _axis(codes: Array, line: Line, first: int, last: int, tolerance: int) -> _Axis:
    """Fit a line to the aligned pixels around an interval, weighted by their gradients."""
    total = sum_u = sum_v = sum_uu = sum_uv = 0.0  # u along the major axis, v along the minor
    for position in range(first, last + 1):
        weight, moment = _cross_section(codes, line, position, tolerance)
        u = float(position - first)
        total, sum_u, sum_v = total + weight, sum_u + weight * u, sum_v + moment
        sum_uu, sum_uv = sum_uu + weight * u * u, sum_uv + moment * u
    # The interval's own samples have weight, but a single one has no slope.
    spread = max(total * sum_uu - sum_u * sum_u, 1.0)
    return _Axis(first + sum_u / total, sum_v / total, (total * sum_uv - sum_u * sum_v) / spread)


@helper
def _cross_section(codes: Array, line: Line, position: int, tolerance: int) -> tuple[int, int]:
    """The weight of the edge's breadth at a position, and its moment on the minor axis."""
    middle, weight, moment = minor_at(line, position), 0, 0
    for side in range(-1, 2, 2):
        minor, misses = middle + (side > 0), 0
        while misses < _MISSES and 0 <= minor < line.breadth and abs(minor - middle) <= _WIDEST:
            code = codes[pixel_at(line, position, minor)]
            is_aligned = deviation(code, line.direction) < tolerance
            share = weight_of(code) * is_aligned
            weight, moment = weight + share, moment + share * minor
            minor, misses = minor + side, misses + (not is_aligned and minor != middle)
    return weight, moment


@helper
def _line_near(frame: Frame, like: Line, axis: _Axis, slope: float) -> Line:
    """The line nearest to a slope and the centre of an axis, that runs the same way as another."""
    steep = is_steep(like)
    ahead = frame.run if (like.dy if steep else like.dx) > 0 else -frame.run
    position, minor = axis.position, axis.minor
    if abs(_round(slope * frame.run)) > frame.run - steep:  # past a diagonal, the axes swap
        steep, ahead = not steep, ahead if slope > 0 else -ahead
        position, minor, slope = minor, position, 1 / slope
    limit = frame.run - steep  # the diagonals are not steep
    aside = min(max(_round(slope * ahead), -limit), limit)
    offset = _round(minor - position * aside / ahead)
    return line_of(frame, aside if steep else ahead, ahead if steep else aside, offset)


@helper
def _position_on(line: Line, other: Line, position: int) -> int:
    """Restate a position on another line, which is close to this one."""
    return position if is_steep(line) == is_steep(other) else minor_at(other, position)


@helper
def _round(value: float) -> int:
    return i64(math.floor(value + 0.5))
