"""Score every pair of points, and keep the best shape of each that is meaningful."""

import math
from typing import NamedTuple

import numpy as np

from gpu_acontrario.backend.kernels import Array, atomic_add, f32, helper, i32, kernel, larger, smaller, u64
from gpu_acontrario.backend.protocol import Backend
from gpu_acontrario.core.progress import report_fraction
from gpu_acontrario.points.alignments.shapes import (
    Axis,
    Shapes,
    axis_of,
    box_bit,
    count_occupied,
    depth,
    in_rectangle,
    load_of,
    locate,
    log_nfa,
)
from gpu_acontrario.points.alignments.views import Sight, Views, bound_counts, near_axis, sight_of
from gpu_acontrario.points.family import Box

_WORK_PER_LAUNCH = 1 << 28  # pairs times points. Between launches come progress and Ctrl-C.
_SHORTEST = 1e-9  # of the points' extent. The direction of a shorter pair is mostly rounding.
_RECTANGLE, _WINDOW = range(2)

_PAIR = np.dtype(
    [
        ("score", np.float32),  # log NFA
        ("second", np.uint16),
        ("members", np.uint16),
        ("around", np.uint16),  # n*
        ("width", np.uint8),  # the shape, as positions in `Shapes`
        ("window", np.uint8),
        ("row", np.uint8),
        ("occupied", np.uint8),
        ("needed", np.uint8),  # the fewest occupied boxes that are meaningful
    ],
    align=True,
)


class Pairs(NamedTuple):
    """The meaningful pairs. Each point lists those with an earlier point, in any order."""

    records: Array
    sizes: Array
    views: Views
    shapes: Shapes
    domain: Box


@helper
def list_start(first: int) -> int:
    """Where the list of a point begins. It has room for all the earlier points."""
    return first * (first - 1) // 2


def score_pairs(backend: Backend, views: Views, shapes: Shapes, domain: Box) -> Pairs:
    n = len(views.xy)
    total, batch = list_start(n), _WORK_PER_LAUNCH // n
    pairs = Pairs(backend.records(total, _PAIR), backend.xp.zeros(n, np.int32), views, shapes, domain)
    widths, windows, rows = map(len, (shapes.half_widths, shapes.half_windows, shapes.boxes))
    scratch = [
        ((widths + 1, rows), np.uint64),
        (widths + 1, np.int32),
        ((windows, 2), np.int32),
        ((2, 2, rows + 1, max(widths, windows) + 1), np.int32),
    ]
    for done in range(0, total, batch):
        report_fraction("scoring pairs", done / total)
        backend.launch(_score_pair, min(batch, total - done), done, pairs, scratch=scratch)
        int(pairs.sizes[0])  # waits for the device, so that the fraction is true
    return pairs


@helper
def _least_density(shapes: Shapes, bounds: Array, width: int, members: int) -> float:
    """Bound n* w / W from below, over the windows of a rectangle with at most these members."""
    least = math.inf
    for window in range(len(shapes.half_windows)):
        around = max(bounds[window, 0], 2 * bounds[window, 1] - members)
        density = around * shapes.inverse_windows[window]
        least = smaller(least, density if window < shapes.n_windows[width] else math.inf)
    return least * shapes.half_widths[width]


@helper
def _occupy(
    pairs: Pairs, axis: Axis, sight: Sight, reach: float, occupied: Array, members: Array
) -> None:
    """Count the points of each width up to `reach`, and the boxes that they occupy in each row.

    Both arrays are indexed by depth: the counts of the first width are at 1.
    """
    shapes, widths, rows = pairs.shapes, len(pairs.shapes.half_widths), len(pairs.shapes.boxes)
    for level in range(widths + 1):
        members[level] = 0
        for row in range(rows):
            occupied[level, row] = 0
    for rank in range(*near_axis(pairs.views, sight, reach)):
        point = pairs.views.order[sight.heading, rank]
        u, v = locate(axis, pairs.views.xy, point)
        if in_rectangle(u, v, reach):
            own = depth(abs(v), shapes.half_widths)
            members[own] += 1
            for row in range(rows):
                occupied[own, row] |= box_bit(u, shapes.boxes[row])
    for level in range(widths, 0, -1):
        members[level - 1] += members[level]
        for row in range(rows):
            bits = occupied[u64(level), row]
            occupied[u64(level - 1), row] |= bits
            occupied[u64(level), row] = count_occupied(bits, shapes.boxes[row])


@helper
def _sieve(
    pairs: Pairs, axis: Axis, sight: Sight, occupied: Array, members: Array, bounds: Array
) -> int:
    """Give the first width that may be meaningful, if windows hold as little as they might.

    That is past the last for all but a few pairs in a hundred. From there on, `occupied` and
    `members` are filled.
    """
    shapes, widths, width = pairs.shapes, len(pairs.shapes.half_widths), 0
    bound_counts(pairs.views, sight, shapes.half_lengths[-1], shapes.half_windows, bounds)
    # Among dense points, even full boxes are ordinary. This keeps the work for a pair bounded.
    while width < widths and _least_density(shapes, bounds, width, len(pairs.sizes)) >= shapes.densest:
        width += 1
    if width < widths:
        _occupy(pairs, axis, sight, shapes.half_widths[width], occupied, members)
    while width < widths:
        limit = 0.0
        for row in range(len(shapes.boxes)):
            filled = occupied[u64(width + 1), row]
            limit = larger(limit, shapes.limits[row, filled] * shapes.boxes[row])
        if limit > 0 and _least_density(shapes, bounds, width, members[width + 1]) < limit:
            break
        width += 1
    return width


@helper
def _count_sides(pairs: Pairs, axis: Axis, sight: Sight, counts: Array) -> None:
    """Fill counts[rectangle or window, side, depth along, depth across]."""
    shapes, rows, levels = pairs.shapes, len(pairs.shapes.boxes), counts.shape[3]
    counts[:] = 0
    for rank in range(*near_axis(pairs.views, sight, shapes.half_windows[0])):
        point = pairs.views.order[sight.heading, rank]
        u, v = locate(axis, pairs.views.xy, point)
        if abs(u - 0.5) <= shapes.half_lengths[0]:
            side, along = u64(v > 0), depth(abs(u - 0.5), shapes.half_lengths)
            counts[_RECTANGLE, side, along, depth(abs(v), shapes.half_widths)] += 1
            counts[_WINDOW, side, along, depth(abs(v), shapes.half_windows)] += 1
    for kind in range(2):
        for side in range(2):
            table = counts[kind, side]
            for along in range(rows, 0, -1):
                total = 0
                for across in range(levels - 1, 0, -1):
                    total += table[u64(along), u64(across)]
                    deeper = table[u64(along + 1), u64(across)] if along < rows else 0
                    table[u64(along), u64(across)] = total + deeper


@helper
def _lightest_window(
    pairs: Pairs, axis: Axis, counts: Array, width: int, row: int, bar: float
) -> tuple[float, int, int]:
    """Give the least load below `bar`, its window and its n*. The window is -1 if none is."""
    shapes, best, best_around = pairs.shapes, -1, 0
    left, right = (
        counts[_RECTANGLE, 0, row + 1, width + 1],
        counts[_RECTANGLE, 1, row + 1, width + 1],
    )
    share = shapes.half_widths[width] / shapes.boxes[row]
    for window in range(shapes.n_windows[width]):
        sides = counts[_WINDOW, :, row + 1, window + 1]
        around = 2 * max(sides[0] - left, sides[1] - right) + left + right
        if around * share < bar * shapes.half_windows[window]:  # the load is at least this
            load = load_of(shapes, pairs.domain, axis, width, window, row, around)
            if load < bar:
                bar, best, best_around = load, window, around
    return bar, best, best_around


@kernel(grain=64)
def _score_pair(
    item: int,
    done: int,
    pairs: Pairs,
    occupied: Array,
    members: Array,
    bounds: Array,
    counts: Array,
) -> None:
    first = int(0.5 + math.sqrt(2 * (done + item) + 0.25))
    second = done + item - list_start(first)
    shapes, axis = pairs.shapes, axis_of(pairs.views.xy, first, second)
    if axis.inverse * _SHORTEST * _SHORTEST > 1:
        return
    sight = sight_of(pairs.views, axis)
    widest = _sieve(pairs, axis, sight, occupied, members, bounds)
    if widest == len(shapes.half_widths):
        return
    _count_sides(pairs, axis, sight, counts)

    slot, best = -1, math.inf
    for row in range(len(shapes.boxes)):
        filled, bar = u64(0), 0.0
        for width in range(len(shapes.half_widths) - 1, widest - 1, -1):
            # A wider rectangle that fills no more boxes has to beat the load of the thinner.
            if occupied[width + 1, row] != filled:
                filled = occupied[width + 1, row]
                bar = shapes.limits[row, filled]
            bar, window, around = _lightest_window(pairs, axis, counts, width, row, bar)
            score = log_nfa(shapes, row, filled, bar) if window >= 0 else math.inf
            if score < best:
                if slot < 0:
                    slot = list_start(first) + atomic_add(pairs.sizes, first, i32(1))
                pair, best = pairs.records[slot], score
                pair.score, pair.second, pair.members = f32(score), second, members[width + 1]
                pair.width, pair.window, pair.row = width, window, row
                pair.around, pair.occupied, pair.needed = around, filled, filled
                while bar < shapes.limits[row, pair.needed - 1]:
                    pair.needed -= 1
