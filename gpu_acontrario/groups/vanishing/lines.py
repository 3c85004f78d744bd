"""The lines that carry segments, and which of them repeat a longer one."""

import math
from typing import NamedTuple, Self

import numpy as np

from gpu_acontrario.backend.devices import cpu
from gpu_acontrario.backend.kernels import Array, f32, i32, kernel, larger, smaller, u64
from gpu_acontrario.backend.protocol import Backend

_ACCIDENTS = 0.03  # fewer would leave the pieces of noisy lines to vote apart
_SHORT = 5  # below this half length, in errors of an end point, rounding ties length to direction
_LONG = 0.1  # a half length that nearly every chord of the disc exceeds


class Lines(NamedTuple):
    """Segments in a frame where the image lies in the unit disc."""

    x: Array  # the middle
    y: Array
    nx: Array  # the unit normal, which points away from the origin
    ny: Array
    offset: Array  # from the origin, at most 1
    bearing: Array  # the angle of the normal
    half: Array  # of the length
    slack: Array  # the sine of the angle by which a member may miss its point

    @classmethod
    def through(cls, ends: np.ndarray, distance: float, tolerance: float) -> Self:
        """Describe segments of positive length, given as rows of x1, y1, x2, y2."""
        x1, y1, x2, y2 = ends.T
        x, y, length = (x1 + x2) / 2, (y1 + y2) / 2, np.hypot(x2 - x1, y2 - y1)
        nx, ny = (y1 - y2) / length, (x2 - x1) / length
        offset = nx * x + ny * y
        side = np.copysign(1, offset)
        nx, ny = nx * side, ny * side
        slack = np.hypot(2 * distance / length, math.sin(tolerance))
        return cls(x, y, nx, ny, abs(offset), np.arctan2(ny, nx), length / 2, slack)

    def take(self, rows: np.ndarray | slice) -> Self:
        return type(self)(*(column[rows] for column in self))

    def for_kernels(self, backend: Backend) -> Self:
        """Send the lines to a device, as float32 and in one transfer."""
        return type(self)(*backend.asarray(np.array(self, np.float32)))


def longest(lines: Lines, count: int, distance: float) -> np.ndarray:
    """Give the rows of the `count` longest segments, longest first, whatever order they came in.

    Segments of about one length are ordered by lot. Otherwise each line of a close pencil could
    yield to its neighbour, and only lines near the centre, which have most room, would be chosen.
    """
    rank = -np.floor(2 * np.log2(np.clip(lines.half, _SHORT * distance, _LONG)))
    rows = np.arange(len(rank))
    if count < len(rank):
        rows = np.flatnonzero(rank <= np.partition(rank, count)[count])
    lots = np.sin(1e4 * (lines.x[rows] + math.pi * lines.y[rows] + lines.nx[rows] ** 2)) * 1e4 % 1
    return rows[np.lexsort([lots, rank[rows]])[:count]]


def distinct(backend: Backend, lines: Lines, distance: float) -> np.ndarray:
    """Give the rows that are not on the line of an earlier one, to within `distance`.

    Pieces of one edge are one piece of evidence, and so are the two sides of a thin stroke.
    """
    rows = np.arange(len(lines.x))
    while True:  # among fewer lines, a looser match is no accident
        count = len(rows)
        repeats = backend.xp.empty(count, bool)
        sent = lines.take(rows).for_kernels(backend)
        backend.launch(_find_repeats, count, sent, f32(distance), repeats)
        rows = rows[~cpu().asarray(repeats)]
        if 2 * len(rows) >= count:
            return rows


@kernel(grain=64)
def _find_repeats(i: int, lines: Lines, distance: float, repeats: Array) -> None:
    """Two segments share a line if each points at the other, better than chance would have it.

    Of n segments, about n d**2 are within d of this one, and each matches it to an angle a with
    the chance (2 a / pi)**2. Keeping that to `_ACCIDENTS` bounds the miss a d, whatever d is.
    """
    x, y, nx, ny, half = lines.x[i], lines.y[i], lines.nx[i], lines.ny[i], lines.half[i]
    rare = f32(math.pi / 2 * math.sqrt(_ACCIDENTS / len(repeats)))
    matches = i32(0)
    for earlier in range(i):
        j = u64(earlier)
        dx, dy = lines.x[j] - x, lines.y[j] - y
        apart = math.sqrt(dx * dx + dy * dy)
        # How far each line passes from the other's middle, beyond what is allowed.
        ours = abs(nx * dx + ny * dy) - distance
        theirs = abs(lines.nx[j] * dx + lines.ny[j] * dy) - distance
        swing = abs(nx * lines.ny[j] - ny * lines.nx[j]) * smaller(half, lines.half[j])
        straight = larger(ours * half, theirs * lines.half[j]) <= distance * apart
        unlikely = larger(ours, theirs) <= rare * larger(apart, f32(1))
        matches += i32(straight & (swing <= distance) & unlikely)
    repeats[i] = matches > 0
