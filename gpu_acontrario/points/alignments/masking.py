"""Accept the meaningful pairs from the best down, and drop those that an accepted one masks.

Each acceptance is a parallel pass over the pairs that are left, so they are never sorted.
"""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from gpu_acontrario.backend.devices import cpu
from gpu_acontrario.backend.kernels import Array, Record, helper, i64, kernel, u64
from gpu_acontrario.backend.protocol import Backend
from gpu_acontrario.core.progress import report_fraction
from gpu_acontrario.points.alignments.pairs import Pairs, list_start
from gpu_acontrario.points.alignments.shapes import (
    Axis,
    axis_of,
    box_bit,
    count_occupied,
    exact_log_nfa,
    in_rectangle,
    locate,
)
from gpu_acontrario.points.alignments.views import near_axis, sight_of

_CROSSING = 2  # the most points that two alignments share where they cross


class Accepted(NamedTuple):
    """An alignment, on the host. Sizes are in the frame of the places."""

    log_nfa: float
    width: float
    window: float
    boxes: float
    occupied: float
    around: float
    first: float
    second: float


class _Choice(NamedTuple):
    """For each point, the pair of its list with the least cost."""

    cost: Array
    slot: Array

    def best(self) -> tuple[int, int]:
        first = int(self.cost.argmin())
        return first, int(self.slot[first])


def accept(backend: Backend, pairs: Pairs, extend: bool) -> Iterator[tuple[Accepted, np.ndarray]]:
    """Give each alignment, and its places from its second end to its first."""
    xp, n = backend.xp, len(pairs.sizes)
    choice = _Choice(xp.empty(n), xp.empty(n, np.int64))
    taken, position, facts = xp.zeros(n, bool), xp.empty(n), xp.empty(len(Accepted._fields))
    explained = xp.zeros(n, bool) if extend else taken
    total = left = int(pairs.sizes.sum())
    while left:
        report_fraction("masking", 1 - left / total)
        backend.launch(_find_best, n, pairs, choice)
        first, slot = choice.best()
        taken[:] = False
        backend.launch(_take, n, pairs, first, slot, taken, position, facts)
        if extend:
            backend.launch(_find_extension, n, pairs, first, slot, choice)
            first, slot = choice.best()
            backend.launch(_take, n, pairs, first, slot, taken, position, facts)
            backend.launch(_take_flanks, 1, pairs, first, slot, taken)
            explained |= taken
        found, along = Accepted(*facts.tolist()), cpu().asarray(position)
        yield found, np.argsort(-along, kind="stable")[: np.isfinite(along).sum()]
        backend.launch(_mask, n, pairs, pairs.views.xy[taken], taken, explained)
        left = int(pairs.sizes.sum())


@helper
def _offer(pairs: Pairs, choice: _Choice, first: int, slot: int, cost: float) -> None:
    """Ties go to the earlier second point, as the order of a list depends on timing."""
    if cost < choice.cost[first] or (
        cost == choice.cost[first]
        and pairs.records[slot].second < pairs.records[choice.slot[first]].second
    ):
        choice.cost[first], choice.slot[first] = cost, slot


@helper
def _slots(pairs: Pairs, first: int) -> tuple[int, int]:
    return list_start(first), list_start(first) + pairs.sizes[first]


@kernel(grain=256)
def _find_best(first: int, pairs: Pairs, choice: _Choice) -> None:
    choice.cost[first] = math.inf
    for slot in range(*_slots(pairs, first)):
        _offer(pairs, choice, first, slot, pairs.records[slot].score)


@kernel(grain=256)
def _find_extension(
    first: int, pairs: Pairs, core_first: int, core_slot: int, choice: _Choice
) -> None:
    """Look for a pair that spans the core, is no stouter, and adds points at half its density.

    The most meaningful pair is often a part of a line: one with as many points as a row has boxes.
    """
    xy, half_widths, core = pairs.views.xy, pairs.shapes.half_widths, pairs.records[core_slot]
    core_length = 1 / math.sqrt(axis_of(xy, core_first, core.second).inverse)
    choice.cost[first] = math.inf
    for slot in range(*_slots(pairs, first)):
        pair = pairs.records[slot]
        if slot == core_slot or (pair.width >= core.width and pair.members > core.members):
            axis = axis_of(xy, first, pair.second)
            shrink = core_length * math.sqrt(axis.inverse)
            reach = half_widths[pair.width] + half_widths[core.width] * shrink
            if in_rectangle(*locate(axis, xy, core_first), reach) and in_rectangle(
                *locate(axis, xy, core.second), reach
            ):
                _offer(pairs, choice, first, slot, (core.members - 1) / 2 / shrink - pair.members)


@kernel(grain=4096)
def _take(
    point: int, pairs: Pairs, first: int, slot: int, taken: Array, position: Array, facts: Array
) -> None:
    """Mark the members of a pair and give their u, or else -inf. Describe it as `Accepted` does."""
    shapes, pair = pairs.shapes, pairs.records[slot]
    axis = axis_of(pairs.views.xy, first, pair.second)
    u, v = locate(axis, pairs.views.xy, point)
    member = in_rectangle(u, v, shapes.half_widths[pair.width])
    taken[point] |= member
    position[point] = u if member else -math.inf
    if point == first:
        span = 2 / math.sqrt(axis.inverse)
        facts[0] = exact_log_nfa(shapes, pairs.domain, axis, pair)
        facts[1] = span * shapes.half_widths[pair.width]
        facts[2] = span * shapes.half_windows[pair.window]
        facts[3], facts[4], facts[5] = shapes.boxes[pair.row], pair.occupied, pair.around
        facts[6], facts[7] = first, pair.second


@kernel()
def _take_flanks(_: int, pairs: Pairs, first: int, slot: int, taken: Array) -> None:
    """Mark each next width too, while it adds well over twice the points that its window predicts.

    A thick line fills all the boxes of a thin rectangle, and would be reported once for each.
    """
    xy, shapes, pair = pairs.views.xy, pairs.shapes, pairs.records[slot]
    axis, density = axis_of(xy, first, pair.second), pair.around / shapes.half_windows[pair.window]
    for width in range(i64(pair.width) - 1, -1, -1):
        inner, outer, added = shapes.half_widths[width + 1], shapes.half_widths[width], 0
        for point in range(len(xy)):
            u, v = locate(axis, xy, point)
            added += in_rectangle(u, v, outer) & (abs(v) > inner)
        if added < 2 + 2 * density * (outer - inner):
            return
        for point in range(len(xy)):
            taken[point] |= in_rectangle(*locate(axis, xy, point), outer)


@helper
def _is_masked(
    pairs: Pairs, axis: Axis, pair: Record, listed: Array, taken: Array, explained: Array
) -> bool:
    """Tell whether too few boxes stay occupied without the taken points, at the same density.

    A pair that runs along them, instead of crossing them, does without all the explained points.
    Otherwise one that slants from a line to its close neighbour would be masked by neither.
    """
    xy = pairs.views.xy
    half_width, boxes = pairs.shapes.half_widths[pair.width], pairs.shapes.boxes[pair.row]
    shared = 0
    for i in range(len(listed)):
        shared += in_rectangle(*locate(axis, listed, i), half_width)
    if shared <= _CROSSING and i64(pair.occupied) - shared >= pair.needed:
        return False
    if i64(pair.members) - shared < pair.needed:
        return True
    bits, sight = u64(0), sight_of(pairs.views, axis)
    for rank in range(*near_axis(pairs.views, sight, half_width)):
        point = pairs.views.order[sight.heading, rank]
        u, v = locate(axis, xy, point)
        if in_rectangle(u, v, half_width) and not (
            taken[point] if shared <= _CROSSING else explained[point]
        ):
            bits |= box_bit(u, boxes)
    return count_occupied(bits, boxes) < pair.needed


@kernel(grain=16)
def _mask(first: int, pairs: Pairs, listed: Array, taken: Array, explained: Array) -> None:
    """Drop from a point's list the pairs that the taken points mask. `listed` has their xy."""
    kept = list_start(first)
    for slot in range(*_slots(pairs, first)):
        pair = pairs.records[slot]
        if not _is_masked(
            pairs, axis_of(pairs.views.xy, first, pair.second), pair, listed, taken, explained
        ):
            pairs.records[kept] = pair
            kept += 1
    pairs.sizes[first] = kept - list_start(first)
