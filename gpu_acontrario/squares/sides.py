"""The side of the largest black square that ends at each pixel, and the squares to keep.

A square ends at its lower right pixel. Lists of squares are (flat index of that pixel, side),
on the host.
"""

import math
from typing import NamedTuple

import numpy as np

from gpu_acontrario.backend.devices import cpu
from gpu_acontrario.backend.kernels import (
    Array,
    barrier,
    f32,
    helper,
    i32,
    i64,
    kernel,
    lanes,
    larger,
    smaller,
    u64,
)
from gpu_acontrario.backend.protocol import Backend
from gpu_acontrario.core.detections import check_listable
from gpu_acontrario.probability.exclusion import exclude

_FINE = 256  # steps of a grey level
_STRETCH = 256  # pixels for one candidate of exclusion, which offers the largest square in them


def mean_grey(backend: Backend, grey: Array) -> tuple[int, float]:
    """Count the usable pixels, as 1 if there are none, and give their mean."""
    sums = backend.xp.empty((len(grey), 2), np.int64)
    backend.launch(_sum_row, len(grey), grey, sums)
    count, total = sums.sum(axis=0).tolist()
    return max(count, 1), total / (_FINE * max(count, 1))


def largest_sides(backend: Backend, grey: Array, threshold: float, limit: int) -> tuple[Array, int]:
    """Give the sides, and the number of black pixels."""
    sides = backend.xp.empty(grey.shape, np.uint16)  # no image has room for a larger side
    counts = backend.xp.empty(len(grey), np.int64)
    backend.launch(_count_leftwards, len(grey), grey, threshold, limit, sides, counts)
    backend.launch(_stack_rows, 1, sides)
    return sides, int(counts.sum())


@kernel(grain=16)
def _sum_row(y: int, grey: Array, sums: Array) -> None:
    """A sum of integers is the same on every device."""
    row, count, total = grey[y], 0, 0
    for x in range(len(row)):
        usable = abs(f32(row[x])) < f32(math.inf)
        level = smaller(larger(f32(row[x]) if usable else f32(0), f32(0)), f32(255))
        count, total = count + usable, total + i32(level * f32(_FINE))
    sums[y, 0], sums[y, 1] = count, total


@kernel(grain=16)
def _count_leftwards(
    y: int, grey: Array, threshold: float, limit: int, sides: Array, counts: Array
) -> None:
    row, out, count, run, most = grey[y], sides[y], 0, 0, min(limit, y + 1)
    for x in range(len(row)):
        black = (row[x] < threshold) & (row[x] > -math.inf)
        out[x], count = black, count + black
    for x in range(len(row)):
        run = (run + 1) & -i64(out[x])
        out[x] = min(run, most)
    counts[y] = count


@kernel(crew="team")
def _stack_rows(_: int, sides: Array) -> None:
    """A square is its last row under two squares one pixel smaller."""
    for y in range(1, sides.shape[0]):
        above, row = sides[y - 1], sides[y]
        for west in lanes(len(row) - 1):
            x = west + u64(1)
            row[x] = min(row[x], min(above[west], above[x]) + 1)
        barrier()


def meaningful(backend: Backend, sides: Array, smallest: int) -> tuple[np.ndarray, np.ndarray]:
    ends, largest = _listed(backend, sides, sides >= smallest)
    counts = largest - (smallest - 1)
    check_listable(int(counts.sum()), "squares")
    ends = ends.repeat(counts)
    return ends, smallest + np.arange(len(ends)) - (counts.cumsum() - counts).repeat(counts)


def maximal(backend: Backend, sides: Array, smallest: int) -> tuple[np.ndarray, np.ndarray]:
    """A square that lies in a larger one lies in one that is larger by a single pixel."""
    kept = sides >= smallest
    kept[:-1] &= sides[1:] <= sides[:-1]
    kept[:, :-1] &= sides[:, 1:] <= sides[:, :-1]
    kept[:-1, :-1] &= sides[1:, 1:] <= sides[:-1, :-1]
    return _listed(backend, sides, kept)


def _listed(backend: Backend, sides: Array, kept: Array) -> tuple[np.ndarray, np.ndarray]:
    ends = backend.xp.flatnonzero(kept)
    return cpu().asarray(ends), cpu().asarray(sides.ravel()[ends]).astype(np.int64)


class _Stretches(NamedTuple):
    width: int
    height: int
    smallest: int


def exclusive(backend: Backend, sides: Array, smallest: int) -> tuple[np.ndarray, np.ndarray]:
    """Take the largest square left, the first in reading order, again and again. Spends `sides`."""
    flat, (height, width) = cpu().asarray(sides).ravel(), sides.shape
    largest = np.maximum.reduceat(flat, np.arange(0, len(flat), _STRETCH))
    stretches = _Stretches(width, height, smallest)
    pieces = exclude(stretches, -largest.astype(float), 0.5 - smallest, flat, _rescore, _claim)
    return pieces.stop - 1, pieces.stop - pieces.start


@helper
def _rescore(stretches: _Stretches, i: int, sides: Array) -> tuple[float, int, int]:
    """The piece is the last row of the square."""
    first, largest = i * _STRETCH, i32(0)
    for step in range(min(_STRETCH, len(sides) - first)):  # a plain maximum vectorises
        largest = max(largest, i32(sides[u64(first + step)]))
    side, end = i64(largest), first
    while sides[u64(end)] < side:
        end += 1
    return float(-side) if side >= stretches.smallest else math.inf, end + 1 - side, end + 1


@helper
def _claim(stretches: _Stretches, i: int, start: int, stop: int, sides: Array) -> None:
    """Shrink the squares that overlap this one. None is larger, so none ends far from it."""
    side, width = stop - start, stretches.width
    bottom, right = divmod(stop - 1, width)
    left = right + 1 - side
    for y in range(bottom + 1 - side, min(bottom + side, stretches.height)):
        row, below = sides[y * width + left :], i32(max(y - bottom, 0))
        for step in range(min(2 * side - 1, width - left)):
            row[u64(step)] = min(i32(row[u64(step)]), max(i32(step + 1 - side), below))
