"""Reduce the bundle of maximal intervals on each edge to one, and lay that one along the edge."""

import math
from typing import NamedTuple

import numpy as np

from gpu_acontrario.alignments.lines import (
    Frame,
    Intervals,
    Line,
    line_at,
    line_of,
    minor_at,
    pixel_at,
)
from gpu_acontrario.alignments.scores import Tails, best_interval
from gpu_acontrario.backend.devices import cpu
from gpu_acontrario.backend.kernels import Array, helper, i64, kernel, u64
from gpu_acontrario.backend.protocol import Backend
from gpu_acontrario.core.codes import deviation, weight_of
from gpu_acontrario.probability.exclusion import exclude

_FITS = 8  # each may double the length
_FIT_REACH = 2  # pixels to either side
_FIT_KEEPS = 0.8  # of the score. The middle of a blurred edge may score a little below its flank.


class _Candidates(NamedTuple):
    intervals: Intervals
    frame: Frame
    tails: Tails
    radius: int
    whole_edges: bool
    scratch: Array


def thin(
    codes: np.ndarray,
    frame: Frame,
    tails: Tails,
    intervals: Intervals,
    goal: float,
    radius: int,
    whole_edges: bool,
) -> Intervals:
    """Apply exclusion, on the host. A pixel is withdrawn by making its angle undefined."""
    scratch = np.empty(max(frame.height, frame.width), np.int32)
    candidates = _Candidates(intervals, frame, tails, radius, whole_edges, scratch)
    pieces = exclude(candidates, intervals.score, goal, codes.copy(), _rescore, _claim)
    first, last = pieces.start.astype(np.int32), pieces.stop.astype(np.int32) - 1
    chosen = Intervals(*(column[pieces.candidate] for column in intervals))
    return chosen._replace(first=first, last=last, score=pieces.score)


@helper
def _list_aligned(codes: Array, line: Line, first: int, last: int, tolerance: int, out: Array) -> int:
    """List the aligned samples in the phase of `first`, as far as the line goes."""
    count, inside = 0, line.first + ((line.first + first) & 1)
    for position in range(max(first, inside), min(last, line.last) + 1, 2):
        code = codes[pixel_at(line, position, minor_at(line, position))]
        out[u64(count)] = position
        count += deviation(code, line.direction) < tolerance
    return count


@helper
def _rescore(candidates: _Candidates, i: int, codes: Array) -> tuple[float, int, int]:
    intervals, tails = candidates.intervals, candidates.tails
    line, level = line_at(candidates.frame, intervals, i), intervals.level[i]
    first, last = intervals.first[i], intervals.last[i]
    count = _list_aligned(codes, line, first, last, tails.tolerance[level], candidates.scratch)
    score, start, end = best_interval(tails, level, candidates.scratch[:count], last, first)
    return score, start, end + 1


@helper
def _claim(candidates: _Candidates, i: int, start: int, stop: int, codes: Array) -> None:
    """Withdraw the pixels within the radius, and the rest of the edge's breadth if asked."""
    line = line_at(candidates.frame, candidates.intervals, i)
    tolerance = candidates.tails.tolerance[0] if candidates.whole_edges else 0
    for position in range(start, stop):
        middle = minor_at(line, position)
        for side in range(-1, 2, 2):
            minor = middle
            while 0 <= minor < line.breadth:
                pixel = pixel_at(line, position, minor)
                is_far = abs(minor - middle) > candidates.radius
                if is_far and deviation(codes[pixel], line.direction) >= tolerance:
                    break
                codes[pixel] = 0
                minor += side


def refit(
    backend: Backend, codes: Array, frame: Frame, tails: Tails, intervals: Intervals
) -> Intervals:
    """Move intervals to the slope and middle of their edge, and extend them along it.

    A long edge between two scanned directions is found as a staircase of short intervals. Each
    of these grows into the whole edge, and exclusion then keeps one.
    """
    there = Intervals(*map(backend.xp.array, intervals))
    scratch = [(max(frame.height, frame.width), np.int32)]
    backend.launch(_refit, len(intervals.score), codes, frame, tails, there, scratch=scratch)
    return Intervals(*map(cpu().asarray, there))


@kernel(grain=8)
def _refit(
    i: int, codes: Array, frame: Frame, tails: Tails, intervals: Intervals, scratch: Array
) -> None:
    line, level = line_at(frame, intervals, i), intervals.level[i]
    first, last, best = i64(intervals.first[i]), i64(intervals.last[i]), intervals.score[i]
    anchor, tolerance = (first + last) // 2, tails.tolerance[level]
    for _ in range(_FITS):
        fitted, margin = _fit(codes, frame, line, first, last, tails), (last - first) // 4 * 2
        count = _list_aligned(codes, fitted, first - margin, last + margin, tolerance, scratch)
        # Without the anchor it could leave its own edge for a stronger one further on.
        score, start, end = best_interval(tails, level, scratch[:count], anchor, anchor)
        if score > _FIT_KEEPS * best or (fitted == line and start == first and end == last):
            break
        line, first, last, best = fitted, start, end, min(best, score)
    intervals.dx[i], intervals.dy[i], intervals.offset[i] = line.dx, line.dy, line.offset
    intervals.first[i], intervals.last[i] = first, last
    count = _list_aligned(codes, line, first, last, tolerance, scratch)
    intervals.score[i] = best_interval(tails, level, scratch[:count], last, first)[0]


@helper
def _fit(codes: Array, frame: Frame, line: Line, first: int, last: int, tails: Tails) -> Line:
    """The line nearest to the aligned pixels around an interval, weighted by their gradients."""
    total = sum_u = sum_v = sum_uu = sum_uv = 0.0  # u along the major axis, v along the minor
    for position in range(first, last + 1):
        middle, weight, moment = minor_at(line, position), 0, 0
        for minor in range(max(middle - _FIT_REACH, 0), min(middle + _FIT_REACH + 1, line.breadth)):
            code = codes[pixel_at(line, position, minor)]
            share = weight_of(code) * (deviation(code, line.direction) < tails.tolerance[0])
            weight, moment = weight + share, moment + share * minor
        u = float(position - first)
        total, sum_u, sum_v = total + weight, sum_u + weight * u, sum_v + moment
        sum_uu, sum_uv = sum_uu + weight * u * u, sum_uv + moment * u
    spread = total * sum_uu - sum_u * sum_u
    if spread <= 0:
        return line
    steep = abs(line.dy) > abs(line.dx)
    limit = frame.run - steep  # the diagonals are not steep
    rise = min(max(_round((total * sum_uv - sum_u * sum_v) / spread * frame.run), -limit), limit)
    offset = _round((sum_v - (sum_u + first * total) * rise / frame.run) / total)
    if steep:
        return line_of(frame, rise if line.dy > 0 else -rise, line.dy, offset)
    return line_of(frame, line.dx, rise if line.dx > 0 else -rise, offset)


@helper
def _round(value: float) -> int:
    return i64(math.floor(value + 0.5))
