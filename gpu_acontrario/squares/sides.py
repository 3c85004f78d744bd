"""The side of the largest black square that ends at each pixel, and the squares to keep.

A square ends at its lower right pixel. Lists of squares are (flat index of that pixel, side),
on the host.
"""

import math
from typing import NamedTuple

import numpy as np

from gpu_acontrario.backend.devices import cpu
from gpu_acontrario.backend.kernels import Array, barrier, helper, i32, i64, kernel, lanes, u64
from gpu_acontrario.backend.protocol import Backend
from gpu_acontrario.core.detections import check_listable
from gpu_acontrario.probability.exclusion import exclude

_STRETCH = 256  # pixels for one candidate of exclusion, which offers the largest square in them


def largest_sides(backend: Backend, black: Array, limit: int) -> Array:
    sides = backend.xp.empty(black.shape, np.uint16)  # no image has room for a larger side
    backend.launch(_count_leftwards, len(black), black, limit, sides)
    backend.launch(_stack_rows, 1, sides)
    return sides


@kernel(grain=16)
def _count_leftwards(y: int, black: Array, limit: int, sides: Array) -> None:
    run = 0
    for x in range(black.shape[1]):
        run = min(run + 1, limit) * black[y, x]
        sides[y, x] = min(run, y + 1)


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
