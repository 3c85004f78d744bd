"""Score every pair of points, and keep the best shape of each that is meaningful."""

import math
from typing import NamedTuple

import numpy as np

from gpu_acontrario.backend.kernels import (
    Array,
    atomic_add,
    f32,
    helper,
    i32,
    kernel,
    smaller,
    u64,
)
from gpu_acontrario.backend.protocol import Backend
from gpu_acontrario.core.progress import report_fraction
from gpu_acontrario.points.alignments.shapes import (
    NUDGE,
    Axis,
    Shapes,
    axis_of,
    box_bit,
    count_occupied,
    depth,
    in_rectangle,
    least_log_nfa,
    load_of,
    locate,
    log_nfa,
)
from gpu_acontrario.points.alignments.sieve import (
    Sieve,
    first_open_width,
    make_sieve,
    sieve_scratch,
)
from gpu_acontrario.points.alignments.views import Sight, Views, near_axis, sight_of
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
    pairs = Pairs(
        backend.records(total, _PAIR), backend.xp.zeros(n, np.int32), views, shapes, domain
    )
    sieve = make_sieve(backend, shapes)
    widths, windows, rows = map(len, (shapes.half_widths, shapes.half_windows, shapes.boxes))
    scratch = [
        *sieve_scratch(shapes, sieve),
        ((widths + 1, rows), np.uint64),
        ((2, 2, rows + 1, max(widths, windows) + 1), np.int32),
        ((2, n + 1), np.float64),
        (n, np.int64),
    ]
    for done in range(0, total, batch):
        report_fraction("scoring pairs", done / total)
        backend.launch(_score_pair, min(batch, total - done), done, pairs, sieve, scratch=scratch)
        int(pairs.sizes[0])  # waits for the device, so that the fraction is true
    return pairs


@helper
def _list_window(pairs: Pairs, axis: Axis, sight: Sight, located: Array) -> int:
    """List the (u, v) of the points in the widest window, without a branch, and count them."""
    half_window, count = pairs.shapes.half_windows[0], u64(0)
    for rank in range(*near_axis(pairs.views, sight, half_window)):
        u, v = locate(axis, pairs.views.xy, pairs.views.order[sight.heading, rank])
        located[0, count], located[1, count] = u, v
        count += u64(in_rectangle(u, v, half_window))
    return count


@helper
def _tally(
    shapes: Shapes, located: Array, count: int, occupied: Array, counts: Array, places: Array
) -> None:
    """Fill occupied[depth across, row] with bits, and counts[kind, side, depths]."""
    us, vs, thin = located[0], located[1], u64(0)
    occupied[:] = 0
    counts[:] = 0
    for i in range(count):  # this loop vectorises
        along = depth(abs(us[i] - 0.5), shapes.half_lengths)
        across = depth(abs(vs[i]), shapes.half_windows)
        places[i] = u64(vs[i] > 0) << u64(16) | along << u64(8) | across
    for i in range(count):
        place = places[i]
        counts[_WINDOW, u64(place >> 16), u64(place >> 8 & 255), u64(place & 255)] += 1
        us[thin], vs[thin], places[thin] = us[i], vs[i], place
        thin += u64(abs(vs[i]) <= shapes.half_widths[0])
    for i in range(thin):
        u, place, across = us[i], places[i], depth(abs(vs[i]), shapes.half_widths)
        counts[_RECTANGLE, u64(place >> 16), u64(place >> 8 & 255), across] += 1
        for row in range(len(shapes.boxes)):
            occupied[across, row] |= box_bit(u, shapes.boxes[row])


@helper
def _add_deeper(table: Array) -> None:
    """Make each entry the sum of those at least as deep, both along and across."""
    lengths, widths = table.shape
    for along in range(lengths - 1, -1, -1):
        total = 0
        for across in range(widths - 1, 0, -1):
            total += table[u64(along), u64(across)]
            deeper = table[u64(along + 1), u64(across)] if along + 1 < lengths else 0
            table[u64(along), u64(across)] = total + deeper


@helper
def _dilutes(shapes: Shapes, counts: Array, width: int, window: int, row: int, around: int) -> bool:
    """Tell whether a window averages a crowd around the rectangle with the void beyond it.

    It does if each side of a narrower one exceeds its share by half the points of the boxes.
    A parallel line is on one side only.
    """
    inside = counts[_RECTANGLE, :, row + 1, width + 1]
    density = around / 2 * shapes.inverse_windows[window]
    for narrower in range(window + 1, shapes.n_windows[width]):
        sides = counts[_WINDOW, :, row + 1, narrower + 1]
        share = density * (shapes.half_windows[narrower] - shapes.half_widths[width])
        if min(sides[0] - inside[0], sides[1] - inside[1]) - share > (inside[0] + inside[1]) / 2:
            return True
    return False


@helper
def _around(counts: Array, width: int, window: int, row: int) -> int:
    """Give n*: the points of the boxes, and twice those of the window's fuller side."""
    inside = counts[_RECTANGLE, :, u64(row + 1), u64(width + 1)]
    sides = counts[_WINDOW, :, u64(row + 1), u64(window + 1)]
    return 2 * max(sides[0] - inside[0], sides[1] - inside[1]) + inside[0] + inside[1]


@helper
def _least_load(shapes: Shapes, counts: Array, width: int, row: int) -> float:
    """Bound a rectangle's load from below, as if all its windows lay in the domain."""
    least = math.inf
    for window in range(shapes.n_windows[width]):
        around = _around(counts, width, window, row)
        least = smaller(least, around * shapes.inverse_windows[window])
    return least * (shapes.half_widths[width] / shapes.boxes[row] * (1 - NUDGE))


@helper
def _lightest_window(
    pairs: Pairs, axis: Axis, counts: Array, width: int, row: int, bar: float
) -> tuple[float, int, int]:
    """Give the least load below `bar`, its window and its n*. The window is -1 if none is."""
    shapes, best, best_around = pairs.shapes, -1, 0
    share = shapes.half_widths[width] / shapes.boxes[row]
    for window in range(shapes.n_windows[width]):
        around = _around(counts, width, window, row)
        if around * share < bar * shapes.half_windows[window]:  # the load is at least this
            load = load_of(shapes, pairs.domain, axis, width, window, row, around)
            if load < bar and not _dilutes(shapes, counts, width, window, row, around):
                bar, best, best_around = load, window, around
    return bar, best, best_around


@helper
def _keep_best_shape(
    pairs: Pairs, first: int, second: int, widest: int, occupied: Array, counts: Array
) -> None:
    """Record the best shape of a pair that was tallied, if it is meaningful."""
    shapes, axis = pairs.shapes, axis_of(pairs.views.xy, first, second)
    slot, best = -1, math.inf
    for row in range(len(shapes.boxes)):
        bits, filled, bar = u64(0), u64(0), 0.0
        for width in range(len(shapes.half_widths) - 1, widest - 1, -1):
            bits |= occupied[width + 1, row]
            # A wider rectangle that fills no more boxes has to beat the load of the thinner.
            if count_occupied(bits, shapes.boxes[row]) > filled:
                filled = count_occupied(bits, shapes.boxes[row])
                bar = shapes.limits[row, filled]
            least = _least_load(shapes, counts, width, row)
            if least >= bar or least_log_nfa(shapes, row, filled, least) >= best:
                continue
            bar, window, around = _lightest_window(pairs, axis, counts, width, row, bar)
            score = log_nfa(shapes, row, filled, bar) if window >= 0 else math.inf
            if score < best:
                if slot < 0:
                    slot = list_start(first) + atomic_add(pairs.sizes, first, i32(1))
                pair, best = pairs.records[slot], score
                members = counts[_RECTANGLE, :, 0, width + 1]
                pair.score, pair.second, pair.members = f32(score), second, members[0] + members[1]
                pair.width, pair.window, pair.row = width, window, row
                pair.around, pair.occupied, pair.needed = around, filled, filled
                while bar < shapes.limits[row, pair.needed - 1]:
                    pair.needed -= 1


@kernel(grain=64)
def _score_pair(
    item: int,
    done: int,
    pairs: Pairs,
    sieve: Sieve,
    found: Array,
    rough: Array,
    occupied: Array,
    counts: Array,
    located: Array,
    places: Array,
) -> None:
    first = int(0.5 + math.sqrt(2 * (done + item) + 0.25))
    second = done + item - list_start(first)
    axis = axis_of(pairs.views.xy, first, second)
    if axis.inverse * _SHORTEST * _SHORTEST > 1:
        return
    sight = sight_of(pairs.views, axis)
    widest = first_open_width(pairs.views, pairs.shapes, sieve, axis, sight, found, rough)
    if widest < len(pairs.shapes.half_widths):
        count = _list_window(pairs, axis, sight, located)
        _tally(pairs.shapes, located, count, occupied, counts, places)
        for kind in range(2):
            for side in range(2):
                _add_deeper(counts[kind, side])
        _keep_best_shape(pairs, first, second, widest, occupied, counts)
