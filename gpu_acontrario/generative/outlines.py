"""A sketch with curves: their smooth stretches, one to an edge, beside the straight segments."""

import dataclasses
import math

import numpy as np

from gpu_acontrario.backend.kernels import Array, atomic_add, atomic_max, f32, kernel
from gpu_acontrario.backend.protocol import Backend
from gpu_acontrario.core.image import Image
from gpu_acontrario.curves.chords import SHORTEST, Chords, cut, select
from gpu_acontrario.curves.result import Curves
from gpu_acontrario.generative.sketch import Sketch, sketch_of
from gpu_acontrario.groups.arcs import are_arcs, hosts, rank_after_segments
from gpu_acontrario.probability.elementary import atan2
from gpu_acontrario.segments.contrast import level_at
from gpu_acontrario.segments.ownership import NOBODY, share_out
from gpu_acontrario.segments.rectangle import on_field
from gpu_acontrario.segments.result import Segments

_STEP = 3.0  # pixels of a chord
_SHARP = 0.35  # radians between two chords
_STRETCH = 10  # chords without a sharp turn, which texture seldom has
_WOBBLE = 0.15  # radians for each chord, beyond one whole turn, in a shape with corners
_OVAL = 1.4  # the sharpest turn of a small disc, over that of a circle
_SCRAP = 3  # chords; a shorter remnant would only leave a streak
_FARTHEST = 12  # pixels from a curve to the foot of its slope
_FOOT = 0.35  # of the steepest slope
_MARGIN = 4.0  # pixels that a step claims beyond its width: another would read the same contrast
_FINE = 1 << 16  # steps of a radian, for sums that do not depend on their order


def sketch_with_curves(
    backend: Backend, image: Image, segments: Segments, curves: Curves, cell: int
) -> Sketch:
    """`sketch_of` the segments that are no chords, and of chords of the curves after them."""
    xp, exact = backend.xp, cut(backend, curves, _STEP)
    rounded = _rounded(backend, exact)
    smooth = _is_smooth(backend, rounded, curves.closed)
    chords = select(backend, exact, smooth)
    segments = segments[~are_arcs(backend, segments, chords)]
    # Rounding shrinks a circle. Rounding again shows by how much.
    restored = 2 * rounded.endpoints - _rounded(backend, rounded).endpoints
    chords = chords._replace(endpoints=restored[smooth])

    width = xp.empty(len(chords.curve))
    backend.launch(_measure_widths, len(width), image.grey(backend), chords.endpoints, width)
    width = _averaged(chords, width, 4)
    alone = _is_alone(backend, segments, curves, chords, width)
    alone = _in_runs(backend, chords, alone, _SCRAP)
    chords, width = select(backend, chords, alone), width[alone]

    endpoints = xp.concatenate([segments.endpoints, chords.endpoints])
    sketch = sketch_of(backend, image, endpoints, xp.concatenate([segments.width, width]), cell)
    for contrast in sketch.contrast[:, sketch.contrast.shape[1] - len(width) :]:
        contrast[:] = _averaged(chords, contrast, 4)  # one chord reads too few pixels
    chained = xp.concatenate([xp.arange(len(segments)), chords.after + len(segments)])
    return dataclasses.replace(sketch, chained=chained)


def _averaged(chords: Chords, values: Array, rounds: int) -> Array:
    for _ in range(rounds):
        values = (values[chords.before] + values[chords.after] + 2 * values) / 4
    return values


def _rounded(backend: Backend, chords: Chords) -> Chords:
    """Smooth the pixels' staircase away. Open ends stay."""
    rounded = chords._replace(endpoints=backend.xp.empty_like(chords.endpoints))
    backend.launch(_round, len(chords.curve), chords, rounded.endpoints)
    return rounded


@kernel(grain=4096)
def _round(c: int, chords: Chords, out: Array) -> None:
    own, before, after = chords.endpoints[c], chords.before[c], chords.after[c]
    for axis in range(2):
        start, end = own[axis], own[2 + axis]
        earlier, later = chords.endpoints[before, axis], chords.endpoints[after, 2 + axis]
        out[c, axis] = start if before == c else (earlier + end + 2 * start) / 4
        out[c, 2 + axis] = end if after == c else (start + later + 2 * end) / 4
    if out[c, 0] == out[c, 2] and out[c, 1] == out[c, 3]:
        out[c, 2] += SHORTEST


def _is_smooth(backend: Backend, chords: Chords, closed: Array) -> Array:
    """Tell the chords of smooth stretches, of shapes with a few corners, and of small discs."""
    xp, sizes = backend.xp, chords.first[1:] - chords.first[:-1]
    turn, (total, peak) = xp.empty(len(chords.curve)), xp.zeros((2, len(sizes)), np.int64)
    backend.launch(_measure_turns, len(turn), chords, turn, total, peak)
    cornered = (total < (math.tau + _WOBBLE * sizes) * _FINE) & (sizes >= 2 * _STRETCH)
    whole = cornered | (closed & (peak * sizes < _OVAL * math.tau * _FINE))
    gentle = xp.maximum(turn, turn[chords.before]) < _SHARP
    return whole[chords.curve] | _in_runs(backend, chords, gentle, _STRETCH)


@kernel(grain=4096)
def _measure_turns(c: int, chords: Chords, turn: Array, total: Array, peak: Array) -> None:
    a, b = (
        on_field(chords.endpoints[c], 0.0, 1.0),
        on_field(chords.endpoints[chords.after[c]], 0.0, 1.0),
    )
    turn[c] = abs(atan2(f32(a.dx * b.dy - a.dy * b.dx), f32(a.dx * b.dx + a.dy * b.dy)))
    atomic_add(total, chords.curve[c], int(turn[c] * _FINE))
    atomic_max(peak, chords.curve[c], int(turn[c] * _FINE))


def _in_runs(backend: Backend, chords: Chords, marked: Array, least: int) -> Array:
    """Tell the marked chords that are among `least` or more in a row."""
    out = backend.xp.empty(len(marked), np.uint8)
    backend.launch(_find_runs, len(out), chords, marked.astype(np.uint8), least, out)
    return out > 0


@kernel(grain=4096)
def _find_runs(c: int, chords: Chords, marked: Array, least: int, out: Array) -> None:
    count = int(marked[c])
    for way in range(2):
        links, at = chords.after if way else chords.before, c
        while 0 < count < least and links[at] != at and marked[links[at]]:
            at, count = links[at], count + 1
    out[c] = count == least


@kernel(grain=1024)
def _measure_widths(c: int, levels: Array, endpoints: Array, width: Array) -> None:
    """Go out on both sides until the slope ends. Give the width whose contrast is read there."""
    r = on_field(endpoints[c], 0.0, 1.0)
    x, y = (endpoints[c, 0] + endpoints[c, 2]) / 2, (endpoints[c, 1] + endpoints[c, 3]) / 2
    side, step, steepest = 0, 0.0, 0.0
    while side < _FARTHEST:
        side += 1
        left = level_at(levels, x + side * r.dy, y - side * r.dx)
        gain = left - level_at(levels, x - side * r.dy, y + side * r.dx) - step
        if not gain > _FOOT * steepest:  # nor is no-data
            break
        step, steepest = step + gain, max(steepest, gain)
    width[c] = max((side - 0.5) / 0.6, (side - 1.5) / 0.4, 2.0)


def _is_alone(
    backend: Backend, segments: Segments, curves: Curves, chords: Chords, width: Array
) -> Array:
    """Tell the chords whose edge no segment draws, and no better curve."""
    xp, count = backend.xp, len(segments)
    endpoints = xp.concatenate([segments.endpoints, chords.endpoints])
    claim = xp.concatenate([segments.width, width]) + _MARGIN
    rank = xp.concatenate([segments.log10_nfa, rank_after_segments(backend, curves)[chords.curve]])
    curve = xp.concatenate([xp.full(count, NOBODY), chords.curve])
    alone = xp.ones(len(curve), bool)
    dx, dy = (endpoints[:, 2:] - endpoints[:, :2]).T
    # A map for each way round, or one side of a thin stroke would hide the rivals on the other.
    for forward, sideways in (dx, dy), (-dx, dy), (dy, dx), (-dy, dx):
        rows = xp.flatnonzero(2 * forward > abs(sideways))
        asking = rows[(rows >= count) & (forward[rows] >= abs(sideways[rows]))]
        rivals = share_out(
            backend, endpoints[rows], claim[rows], rank[rows], 1.0, segments.image_shape
        )
        host = hosts(backend, endpoints[asking], rivals)
        alone[asking] = (host == NOBODY) | (curve[rows[host]] == curve[asking])
    return alone[count:]
