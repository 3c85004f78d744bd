"""Tell the sides of shapes from the chords of round ones, by how the curves along them turn."""

import math
from typing import NamedTuple

import numpy as np

from gpu_acontrario.backend.devices import cpu
from gpu_acontrario.backend.kernels import Array, atomic_max, helper, i32, kernel
from gpu_acontrario.backend.protocol import Backend
from gpu_acontrario.groups.trails import Trails, heading, nearest_pixel

_REACH = 2  # pixels beyond a trail's breadth
_ALONGSIDE = math.cos(math.pi / 4)
# Turn times the root of length: chords of small circles turn much, and of large ones are long.
_BENT = 0.6
_ROUND = 2 / 3  # of the length along a curve


class _Curves(NamedTuple):
    marks: Array  # in each pixel, the first point of a curve there, counted from the end; or 0
    owner: Array  # the trail of each point


class _Bends(NamedTuple):
    """For each straight trail, what the curves do along it."""

    turn: Array  # radians
    shared: Array  # pixels
    curve: Array  # the one at its middle


def find_sides(backend: Backend, trails: Trails, straight: Array, shape: tuple[int, int]) -> Array:
    """Mark the `straight` trails along which no curve bends. All arrays are on the host."""
    xp, moved = backend.xp, Trails(*map(backend.asarray, trails))
    curves, lines = np.flatnonzero(~straight), np.flatnonzero(straight)
    owner = np.repeat(np.arange(len(straight), dtype=np.int32), np.diff(trails.first))
    marks = xp.zeros(shape, np.int32)
    backend.launch(_mark, len(curves), moved, backend.asarray(curves), marks)
    out = _Bends(xp.empty(len(lines)), xp.empty(len(lines)), xp.empty(len(lines), np.int64))
    marked = _Curves(marks, backend.asarray(owner))
    backend.launch(_measure, len(lines), moved, backend.asarray(lines), marked, out)

    turn, shared, curve = map(cpu().asarray, out)
    bent = abs(turn) * np.sqrt(shared) > _BENT
    # Between the chords of a large circle lie short ones, which are straight to within a pixel.
    is_round = np.bincount(curve, shared * (bent - _ROUND)) > 0
    sides = straight.copy()
    sides[lines] = ~bent & ~(is_round[curve] & (shared > 0))
    return sides


@kernel(grain=16)
def _mark(item: int, trails: Trails, curves: Array, marks: Array) -> None:
    i, (height, width) = curves[item], marks.shape
    for point in range(trails.first[i], trails.first[i + 1] - 1):
        y, x = nearest_pixel(trails.points[point, 0], trails.points[point, 1], height, width)
        atomic_max(marks[y], x, i32(len(trails.points) - point))


@helper
def _across(curves: _Curves, trails: Trails, i: int, share: float) -> tuple[float, int]:
    """Find a curve beside line i, at a share of its length. Give their sine, and its row."""
    start, (height, width) = trails.points[trails.first[i]], curves.marks.shape
    dx, dy, length = heading(trails, i, trails.first[i])
    x, y = start[0] + share * length * dx, start[1] + share * length * dy
    for nearness in range(2 * (trails.breadth[i] + _REACH) + 1):
        offset = (nearness + 1) // 2 * (1 if nearness % 2 else -1)
        mark = curves.marks[nearest_pixel(x - offset * dy, y + offset * dx, height, width)]
        if mark:
            point = len(trails.points) - mark
            u, v, _ = heading(trails, curves.owner[point], point)
            if u * dx + v * dy > _ALONGSIDE:
                return v * dx - u * dy, curves.owner[point]
    return 0.0, -1


@kernel(grain=16)
def _measure(item: int, trails: Trails, lines: Array, curves: _Curves, out: _Bends) -> None:
    """Regress the direction of the curves that run along a line on the distance from its start."""
    i = lines[item]
    steps, shared, out.curve[item] = int(heading(trails, i, trails.first[i])[2]) + 1, 0, 0
    total = sum_t = sum_tt = sum_sine = sum_t_sine = 0.0
    for step in range(steps):
        t = (step + 0.5) / steps
        sine, curve = _across(curves, trails, i, t)
        if curve >= 0:
            weight = t * (1 - t)  # corners round the ends of a side
            total, sum_t, sum_tt = total + weight, sum_t + weight * t, sum_tt + weight * t * t
            sum_sine, sum_t_sine = sum_sine + weight * sine, sum_t_sine + weight * t * sine
            if t < 0.5 or not shared:
                out.curve[item] = curve
            shared += 1
    spread = total * sum_tt - sum_t * sum_t
    slope = (total * sum_t_sine - sum_t * sum_sine) / spread if shared > 2 else 0.0
    out.turn[item], out.shared[item] = slope * shared / steps, shared
