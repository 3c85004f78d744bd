"""The points seen from many directions, so that a pair need not look at them all.

A view lays a grid over the points, with its rows along one direction. It lists the points row by
row, and counts them in a summed-area table. A pair takes the view whose rows are nearest to its
own direction: the points near its axis are then one run of the list, and any window has a lower
bound of its count in a few lookups. No result depends on the size of the grids.
"""

import math
from typing import NamedTuple

import numpy as np

from gpu_acontrario.backend.kernels import Array, f32, helper, i64, kernel, u64
from gpu_acontrario.backend.protocol import Backend
from gpu_acontrario.points.alignments.shapes import Axis
from gpu_acontrario.probability.elementary import atan2

_MARGIN = 1e-4  # of a pair's length, which covers rounding and the nudge


class Views(NamedTuple):
    """Points, and their views of the square within 1 of the origin."""

    xy: Array
    directions: Array  # (views, 2)
    order: Array  # (views, n)
    below: Array  # [view, column, row]: the points in earlier columns and earlier rows


def make_views(backend: Backend, xy: np.ndarray) -> Views:
    n = len(xy)
    count, rows, columns = (np.clip(n // k, 16, top) for k, top in ((3, 128), (1, 512), (4, 128)))
    angles = np.arange(count) * (np.pi / count)
    views = Views(
        backend.asarray(xy),
        backend.asarray(np.column_stack([np.cos(angles), np.sin(angles)])),
        backend.xp.empty((count, n), np.uint16),
        backend.xp.zeros((count, columns + 1, rows + 1), np.uint16),
    )
    backend.launch(_fill_view, count, views, scratch=[(rows, np.int64)])
    return views


@helper
def _turned(views: Views, view: int, x: float, y: float) -> tuple[float, float]:
    """Give the coordinates along and across the rows."""
    cos, sin = views.directions[view, 0], views.directions[view, 1]
    return x * cos + y * sin, y * cos - x * sin


@helper
def _cell(position: float, cells: int) -> int:
    """The number of the cell, from 0 to `cells` - 1, that holds a coordinate or is nearest."""
    return u64(int(min(max((position + 1) * (cells / 2), 0.0), cells - 1.0)))


@helper
def _edge(position: float, cells: int, step: int) -> int:
    """The edge of a cell just before a coordinate (`step` 0) or just after it (1).

    The first and the last cell also hold whatever lies beyond, so their outer edges are left out.
    """
    return u64(int(min(max((position + 1) * (cells / 2) + step, 1.0), cells - 1.0)))


@kernel()
def _fill_view(view: int, views: Views, filled: Array) -> None:
    below, one = views.below[view], u64(1)
    columns, rows = below.shape[0] - 1, below.shape[1] - 1
    for point in range(len(views.xy)):
        along, across = _turned(views, view, views.xy[point, 0], views.xy[point, 1])
        below[_cell(along, columns) + one, _cell(across, rows) + one] += 1
    for column in range(columns):
        total = 0
        for row in range(rows + 1):
            total += below[column + 1, row]
            below[column + 1, row] = below[column, row] + total
    for row in range(rows):
        filled[row] = below[columns, row]
    for point in range(len(views.xy)):
        own = _cell(_turned(views, view, views.xy[point, 0], views.xy[point, 1])[1], rows)
        views.order[view, filled[own]] = point
        filled[own] += 1


class Sight(NamedTuple):
    """A pair in its view."""

    heading: int  # the number of the view
    along: float  # the position of its middle
    across: float
    length: float  # its extent along the rows
    drift: float  # and across them


@helper
def sight_of(views: Views, axis: Axis) -> Sight:
    count = len(views.directions)
    view = int(atan2(f32(axis.dy), f32(axis.dx)) * (count / math.pi) + (2 * count + 0.5))
    view = u64(view) % u64(count)
    along, across = _turned(views, view, axis.x + axis.dx / 2, axis.y + axis.dy / 2)
    length, drift = _turned(views, view, axis.dx, axis.dy)
    return Sight(view, along, across, abs(length), abs(drift))


@helper
def near_axis(views: Views, sight: Sight, half_width: float) -> tuple[int, int]:
    """Give a run of the view's `order` that holds all the points of the pair's rectangle."""
    starts = views.below[sight.heading, -1]
    rows, reach = len(starts) - 1, (half_width + _MARGIN) * sight.length + sight.drift / 2
    first, last = _cell(sight.across - reach, rows), _cell(sight.across + reach, rows)
    return u64(starts[first]), u64(starts[last + u64(1)])


@helper
def bound_counts(
    views: Views,
    sight: Sight,
    half_length: float,
    half_widths: tuple[float, ...],
    totals: Array,
    sides: Array,
) -> None:
    """For rectangles on the pair, widest first, bound from below each count and its fuller side."""
    below = views.below[sight.heading]
    columns, rows = below.shape[0] - 1, below.shape[1] - 1
    skew = half_length * sight.drift + _MARGIN * sight.length
    long = (half_length - _MARGIN) * sight.length - half_widths[0] * sight.drift
    start = _edge(sight.along - long, columns, 1)
    left, right = below[start], below[max(start, _edge(sight.along + long, columns, 0))]
    under = _between(left, right, _edge(sight.across - skew, rows, 0))
    over = _between(left, right, _edge(sight.across + skew, rows, 1))
    for i in range(len(half_widths)):
        wide = half_widths[i] * sight.length - skew
        bottom = _between(left, right, _edge(sight.across - wide, rows, 1))
        top = _between(left, right, _edge(sight.across + wide, rows, 0))
        totals[i], sides[i] = max(top - bottom, 0), max(top - over, under - bottom)


@helper
def _between(left: Array, right: Array, row: int) -> int:
    return i64(right[row]) - i64(left[row])
