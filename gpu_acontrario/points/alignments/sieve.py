"""Rule out most pairs from bounds: windows as empty, and boxes as full, as they might be.

The bounds come from tables, so a point near the axis costs a few lookups and no branch.
"""

import math
from typing import NamedTuple

import numpy as np

from gpu_acontrario.backend.kernels import Array, fma, helper, larger, smaller, u64
from gpu_acontrario.backend.protocol import Backend, Scratch
from gpu_acontrario.points.alignments.shapes import NUDGE, Axis, Shapes, count_bits
from gpu_acontrario.points.alignments.views import Sight, Views, bound_counts, near_axis

_STEPS = 1024  # of u from 0 to 1, and of |v| across the widest rectangle


class Sieve(NamedTuple):
    """Tables by step. Entries for points beyond the rectangle are zero."""

    bits: tuple[Array, ...]  # words: the boxes of all the rows that a step of u may be in
    depths: Array  # how many widths a step of |v| may be within
    words: tuple[int, ...]  # where the bits of each row are
    masks: tuple[int, ...]
    limits: Array  # those of `Shapes`, as densities: n* w / W
    densest: float  # the highest of them


def make_sieve(backend: Backend, shapes: Shapes) -> Sieve:
    steps = np.arange(_STEPS) / _STEPS
    edges = steps - 2 * NUDGE, steps + 1 / _STEPS + 2 * NUDGE
    bits: list[np.ndarray] = []
    words, masks, used = [], [], 64
    for boxes in map(int, shapes.boxes):
        if used + boxes > 64:
            bits.append(np.zeros(_STEPS + 2, np.uint64))
            used = 0
        for edge in edges:
            box = np.floor(edge * (boxes + 1) - 0.5)
            whole = np.flatnonzero((box >= 0) & (box < boxes))
            bits[-1][1 + whole] |= 1 << (used + box[whole]).astype(np.uint64)
        words.append(u64(len(bits) - 1))
        masks.append(u64((1 << boxes) - 1 << used))
        used += boxes
    depths = (steps[:, None] * shapes.half_widths[0] <= shapes.half_widths).sum(axis=1)
    limits = shapes.limits * backend.asarray(np.array(shapes.boxes))[:, None]
    tables = tuple(map(backend.asarray, bits)), backend.asarray(np.array([*depths, 0], np.uint8))
    return Sieve(*tables, tuple(words), tuple(masks), limits, float(limits.max()))


def sieve_scratch(shapes: Shapes, sieve: Sieve) -> Scratch:
    """Give the last arguments of `first_open_width`."""
    widths, windows = len(shapes.half_widths), len(shapes.half_windows)
    found = (widths + 1, len(sieve.bits) + 1)
    return [(found, np.uint64), ((3, windows), np.float64)]


@helper
def _gather(
    views: Views, shapes: Shapes, sieve: Sieve, axis: Axis, sight: Sight, width: int, found: Array
) -> None:
    """For each depth past `width`, give the words of the occupied boxes, and then the count."""
    words = len(sieve.bits)
    for level in range(len(shapes.half_widths) + 1):
        for word in range(words + 1):
            found[level, word] = 0
    along = _STEPS * axis.inverse
    across = along * (1 - 2 * NUDGE) / shapes.half_widths[0]
    ux, uy, vx, vy = axis.dx * along, axis.dy * along, -axis.dy * across, axis.dx * across
    for rank in range(*near_axis(views, sight, shapes.half_widths[width])):
        point = views.order[sight.heading, rank]
        x, y = views.xy[point, 0] - axis.x, views.xy[point, 1] - axis.y
        # Clamped as floats: for integers the compiler makes branches, which are mispredicted.
        step = u64(int(smaller(larger(fma(x, ux, fma(y, uy, 1.0)), 0.0), _STEPS + 1.0)))
        own = sieve.depths[u64(int(smaller(abs(fma(x, vx, y * vy)), _STEPS + 0.0)))]
        for word in range(words):
            found[own, word] |= sieve.bits[word][step]
        found[own, words] += u64(step - u64(1) < u64(_STEPS))
    for level in range(len(shapes.half_widths), 1, -1):
        for word in range(words):
            found[level - 1, word] |= found[level, word]
        found[level - 1, words] += found[level, words]


@helper
def first_open_width(
    views: Views, shapes: Shapes, sieve: Sieve, axis: Axis, sight: Sight, found: Array, rough: Array
) -> int:
    """Give the first width that may be meaningful, or the number of widths if none may."""
    totals, sides, floors = rough[0], rough[1], rough[2]
    bound_counts(views, sight, shapes.half_lengths[-1], shapes.half_windows, totals, sides)
    floor = math.inf  # of n* / W, over each window and those before it
    for window in range(len(shapes.half_windows)):
        floors[window] = floor = smaller(floor, totals[window] * shapes.inverse_windows[window])

    gathered = False
    for width in range(len(shapes.half_widths)):
        half_width, windows = shapes.half_widths[width], shapes.n_windows[width]
        density = floors[u64(windows - 1)] * half_width
        if density >= sieve.densest:  # Even full boxes are ordinary. This bounds a pair's work.
            continue
        if not gathered:
            _gather(views, shapes, sieve, axis, sight, width, found)
            gathered = True
        own, limit = found[u64(width + 1)], 0.0
        for row in range(len(shapes.boxes)):
            occupied = count_bits(own[sieve.words[row]] & sieve.masks[row])
            limit = larger(limit, sieve.limits[row, occupied])
        if density < limit:
            for window in range(windows):
                around = larger(totals[window], 2 * sides[window] - own[len(sieve.bits)])
                if around * half_width < limit * shapes.half_windows[window]:
                    return width
    return len(shapes.half_widths)
