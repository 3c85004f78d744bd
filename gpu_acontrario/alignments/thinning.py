"""Reduce the bundle of maximal intervals on each edge to one."""

from typing import NamedTuple

import numpy as np

from gpu_acontrario.alignments.lines import (
    Frame,
    Intervals,
    line_at,
    list_aligned,
    minor_at,
    pixel_at,
)
from gpu_acontrario.alignments.scores import Tails, best_interval
from gpu_acontrario.backend.kernels import Array, helper
from gpu_acontrario.core.codes import deviation
from gpu_acontrario.probability.exclusion import exclude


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
def _rescore(candidates: _Candidates, i: int, codes: Array) -> tuple[float, int, int]:
    intervals, tails = candidates.intervals, candidates.tails
    line, level = line_at(candidates.frame, intervals, i), intervals.level[i]
    first, last = intervals.first[i], intervals.last[i]
    count = list_aligned(codes, line, first, last, tails.tolerance[level], candidates.scratch)
    score, start, end = best_interval(tails, level, candidates.scratch[:count], last, first, 0.0)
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
