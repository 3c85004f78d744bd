"""Curves as chains of short chords, which the kernels for rectangles can own, sample and draw."""

import math
from typing import NamedTuple

import numpy as np

from gpu_acontrario.backend.kernels import Array, helper, kernel
from gpu_acontrario.backend.protocol import Backend
from gpu_acontrario.curves.result import Curves

SHORTEST = 1e-6  # pixels: a chord needs a direction


class Chords(NamedTuple):
    """The chords of each curve in turn. Each starts where the one before it ends."""

    endpoints: Array  # (c, 4)
    curve: Array  # (c,) the row of its curve
    before: Array  # (c,) its neighbours along the curve; itself at an open end
    after: Array
    first: Array  # (m + 1,) each curve's first chord, and the total


class _Paths(NamedTuple):
    points: Array
    starts: Array
    stops: Array
    length: Array
    closed: Array


def cut(backend: Backend, curves: Curves, step: float) -> Chords:
    """Cut each curve into equal arcs of about `step` pixels."""
    xp, lines = backend.xp, curves.curves
    first = xp.zeros(len(curves) + 1, np.int64)
    first[1:] = (curves.length / step + 0.5).astype(np.int64).clip(3).cumsum()
    count = int(first[-1])  # waits for the device
    curve, before, after = xp.empty((3, count), np.int32)
    chords = Chords(xp.empty((count, 4)), curve, before, after, first)
    columns = lines.points, lines.starts, lines.stops, curves.length, curves.closed
    backend.launch(_cut, len(curves), _Paths(*map(xp.ascontiguousarray, columns)), chords)
    return chords


def select(backend: Backend, chords: Chords, kept: Array) -> Chords:
    """Keep the chords of a mask. Where one goes, its neighbours become open ends."""
    xp, rows = backend.xp, backend.xp.flatnonzero(kept)
    new_row = xp.zeros(len(kept) + 1, np.int64)
    new_row[1:] = kept.cumsum()
    before, after = (
        new_row[xp.where(kept[link], link, rows)].astype(np.int32)
        for link in (chords.before[rows], chords.after[rows])
    )
    return Chords(chords.endpoints[rows], chords.curve[rows], before, after, new_row[chords.first])


@helper
def _distance(points: Array, j: int) -> float:
    dx, dy = points[j + 1, 0] - points[j, 0], points[j + 1, 1] - points[j, 1]
    return math.sqrt(dx * dx + dy * dy)


@kernel(grain=16)
def _cut(i: int, paths: _Paths, chords: Chords) -> None:
    points, first, last = paths.points, chords.first[i], chords.first[i + 1] - 1
    j, step = paths.starts[i], paths.length[i] / (last + 1 - first)
    x, y, ahead, link = points[j, 0], points[j, 1], 0.0, _distance(points, j)
    for c in range(first, last + 1):
        ahead += step  # of point j
        while ahead > link and j + 2 < paths.stops[i]:
            ahead, j = ahead - link, j + 1
            link = _distance(points, j)
        share = ahead / link if ahead < link else 1.0
        ends = chords.endpoints[c]
        ends[0], ends[1] = x, y
        x = points[j, 0] + share * (points[j + 1, 0] - points[j, 0])
        y = points[j, 1] + share * (points[j + 1, 1] - points[j, 1])
        x += SHORTEST if x == ends[0] and y == ends[1] else 0.0
        ends[2], ends[3] = x, y
        chords.curve[c], chords.before[c], chords.after[c] = i, c - 1, c + 1
    chords.before[first], chords.after[last] = (last, first) if paths.closed[i] else (first, last)
