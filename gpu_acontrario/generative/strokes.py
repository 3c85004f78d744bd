"""Smooth steps along the segments of a sketch and across their joints, as the solver's source."""

import math
from typing import NamedTuple

import numpy as np

from gpu_acontrario.backend.kernels import (
    Array,
    Record,
    barrier,
    f32,
    fma,
    helper,
    i64,
    kernel,
    lanes,
    larger,
    smaller,
    u64,
)
from gpu_acontrario.backend.packs import PACK, Pack, cast, count_packs, least_of, load, ramp, store
from gpu_acontrario.backend.protocol import Backend
from gpu_acontrario.generative.joints import FREE_END, REACH, join
from gpu_acontrario.generative.sketch import Sketch, first_pieces
from gpu_acontrario.segments.bands import Visits, list_visits, place, visitor
from gpu_acontrario.segments.candidates import load_rectangle
from gpu_acontrario.segments.ownership import visits_of_row
from gpu_acontrario.segments.rectangle import Rectangle, column_range, write_endpoints

_HALF_WIDTH = 0.3  # of a step, in widths of its rectangle, which the detector's blur has widened
_THINNEST = 0.6  # pixels of half width
_FADE = 3.0  # half widths over which a free end fades out
_AT_BORDER = 3.0  # pixels; an end this near the border runs on through it
_MARGIN = 1.5  # pixels around a step whose differences reach into it

# `head` and `tail` place the ends along the axis, and the rates are of the fades there.
_STROKE = np.dtype(
    [(name, np.float64) for name in ("x", "y", "dx", "dy", "length")]
    + [(name, np.float32) for name in ("head", "tail", "head_rate", "tail_rate")]
    + [(name, np.float32) for name in ("across_rate", "piece_rate")]
    + [("first", np.int64), ("pieces", np.int64)],
    align=True,
)


class Strokes(NamedTuple):
    """Stroke i is segment i, and stroke m + i is the joint after it."""

    records: Array
    contrast: Array  # the sketch's pieces, then one for each joint
    placed: Array  # the rectangles that hold them
    visits: Visits


class _Layout(NamedTuple):
    endpoints: Array
    width: Array
    first: Array
    before: Array
    after: Array
    leaves: Array  # (m, 2): whether the start and the end are at the border


def reach(width: Array) -> Array:
    """Bound how far from a segment its step goes, and with it the rivals for its joints."""
    return 4 * (_HALF_WIDTH * width + _THINNEST) + 2 * (_AT_BORDER + _MARGIN) + 3 * REACH


def lifted(endpoints: Array, rows: int) -> Array:
    """Count y from row `rows`."""
    moved = endpoints.copy()
    moved[:, 1::2] -= rows
    return moved


def strokes_of(backend: Backend, sketch: Sketch, rows: tuple[int, int] | None = None) -> Strokes:
    """Lay out the steps of a sketch for all its channels, on all its rows or on a range of them."""
    xp, (height, width), count = backend.xp, sketch.shape, 2 * len(sketch.width)
    first = first_pieces(backend, sketch.endpoints)
    x, y = sketch.endpoints[:, ::2], sketch.endpoints[:, 1::2]
    inside = xp.minimum(xp.minimum(x, width - 1 - x), xp.minimum(y, height - 1 - y))
    leaves = xp.ascontiguousarray(inside < _AT_BORDER)
    before, after = join(backend, sketch.endpoints, leaves, sketch.chained)
    # A joint carries what its two sides have in common.
    a, b = sketch.contrast[:, first[1:] - 1], sketch.contrast[:, first[:-1][after]]
    shared = xp.where(a * b > 0, xp.where(abs(a) < abs(b), a, b), np.float32(0))
    contrast = xp.ascontiguousarray(xp.concatenate([sketch.contrast, shared], axis=1))

    endpoints = sketch.endpoints
    if rows is not None:
        endpoints, height = lifted(endpoints, rows[0]), rows[1] - rows[0]
    layout = _Layout(endpoints, sketch.width, first, before, after, leaves)
    records, axes, widths = backend.records(count, _STROKE), xp.empty((count, 4)), xp.empty(count)
    backend.launch(_lay_out, count, layout, records, axes, widths)
    placed, spans = place(backend, axes, widths, 1.0, height)
    visits = list_visits(backend, placed, spans, xp.arange(count), height)
    return Strokes(records, contrast, placed, visits)


@helper
def _set_axis(stroke: Record, start: Array, end: Array) -> None:
    dx, dy = end[0] - start[0], end[1] - start[1]
    length = math.sqrt(dx * dx + dy * dy)
    stroke.x, stroke.y, stroke.length = start[0], start[1], length
    stroke.dx, stroke.dy = dx / length if length else 1.0, dy / length if length else 0.0


@helper
def _end(leaves: bool, joined: bool, half: float) -> tuple[float, float]:
    """How far a step goes on past a segment's end, and the half length of its fade."""
    if joined:
        return 0.0, half
    return (2 * (_AT_BORDER + half), half) if leaves else (1.0, _FADE * half)


@kernel(grain=1024)
def _lay_out(item: int, layout: _Layout, records: Array, axes: Array, widths: Array) -> None:
    count = len(layout.width)
    i, stroke = item % count, records[item]
    ends, after = layout.endpoints[i], layout.after[i]
    if item < count:
        half = max(_HALF_WIDTH * layout.width[i], _THINNEST)
        _set_axis(stroke, ends[:2], ends[2:])
        head, head_fade = _end(layout.leaves[i, 0], layout.before[i] != FREE_END, half)
        tail, tail_fade = _end(layout.leaves[i, 1], after != FREE_END, half)
        stroke.first, stroke.pieces = layout.first[i], layout.first[i + 1] - layout.first[i]
    else:
        half = max(_HALF_WIDTH * (layout.width[i] + layout.width[after]) / 2, _THINNEST)
        _set_axis(stroke, ends[2:], ends[2:] if after == FREE_END else layout.endpoints[after, :2])
        head, head_fade, tail, tail_fade = 0.0, half, 0.0, half
        stroke.first, stroke.pieces = layout.first[count] + i, 1
    stroke.head, stroke.tail, stroke.across_rate = -head, stroke.length + tail, 1 / half
    stroke.head_rate, stroke.tail_rate = 1 / head_fade, 1 / tail_fade
    stroke.piece_rate = stroke.pieces / max(stroke.length, 1.0)

    margin = max(head + head_fade, tail + tail_fade) + _MARGIN
    x, y = stroke.x - margin * stroke.dx, stroke.y - margin * stroke.dy
    widths[item] = 2 * (half + _MARGIN)
    y = y if stroke.length else -1e6 - margin - half  # no joint: out of sight
    holder = Rectangle(x, y, stroke.dx, stroke.dy, stroke.length + 2 * margin, widths[item])
    write_endpoints(holder, 1.0, axes[item])


def source_of(backend: Backend, strokes: Strokes, shape: tuple[int, int]) -> Array:
    """Give the solver's source that asks for these steps."""
    (height, width), channels = shape, len(strokes.contrast)
    source = backend.xp.empty((height, channels, width), np.float32)
    backend.launch(
        *(_draw, len(strokes.visits.starts) - 1, strokes, source),
        scratch=[((3, channels, width + 1 + PACK), np.float32)],
    )
    return source


@helper
def _rise(t: Pack) -> Pack:
    """Go smoothly from 0 at t = -1 to 1 at t = 1."""
    t = smaller(larger(t, f32(-1)), f32(1))
    return f32(0.5) + t * (f32(0.75) - f32(0.25) * t * t)


@helper
def _add_pack(stroke: Record, contrast: Array, left: int, y: int, south: int, flows: Array) -> None:
    """Add the stroke's rise from each of some pixels to the next one east, and then south."""
    rx, ry, dx, dy = left - stroke.x, y - stroke.y, f32(stroke.dx), f32(stroke.dy)
    x, last = cast(ramp(0), f32), stroke.pieces - 1
    along = fma(x, dx, f32(rx * stroke.dx + ry * stroke.dy))
    across = fma(x, dy, f32(rx * stroke.dy - ry * stroke.dx))
    here = _rise(across * stroke.across_rate)
    for way in range(2):
        middle = along + f32(0.5) * (dy if way else dx)
        step = _rise((across + (-dx if way else dy)) * stroke.across_rate) - here
        presence = _rise((middle - stroke.head) * stroke.head_rate)
        presence = presence - _rise((middle - stroke.tail) * stroke.tail_rate)
        step = step * larger(presence, f32(0))

        # Contrasts stand at the middles of the pieces. A pack is shorter than a piece.
        place = larger(fma(middle, stroke.piece_rate, f32(-0.5)), f32(0))
        piece = min(int(least_of(place)), last)
        place = place - f32(piece)
        to_second, to_third = smaller(place, f32(1)), larger(place - f32(1), f32(0))
        for channel in range(len(contrast)):
            first = contrast[u64(channel), u64(stroke.first + piece)]
            second = contrast[u64(channel), u64(stroke.first + min(piece + 1, last))]
            third = contrast[u64(channel), u64(stroke.first + min(piece + 2, last))]
            level = fma(to_third, third - second, fma(to_second, second - first, first))
            row = flows[u64(way * south), u64(channel)]
            store(row, left + 1, fma(step, level, load(row, left + 1)))


@kernel(crew="team")
def _draw(band: int, strokes: Strokes, source: Array, flows: Array) -> None:
    """Add up the differences that the strokes ask for, and write minus their divergence.

    `flows` holds them from x = -1 on: eastwards, and southwards from the last even and odd rows.
    """
    (height, channels, width), visits = source.shape, strokes.visits
    top = band * visits.rows
    for y in range(top - 1, min(top + visits.rows, height)):
        south, north = 1 + (y & 1), 2 - (y & 1)
        for channel in range(channels):
            for x in lanes(width + 1 + PACK):
                flows[0, channel, x] = flows[u64(south), channel, x] = 0
        start, stop = visits_of_row(visits, y) if y >= 0 else (0, 0)
        for position in range(start, stop):
            i = u64(visitor(visits, position))
            holder = strokes.placed[i]
            if holder.top <= y < holder.bottom:
                left, right = column_range(load_rectangle(holder), y, width)
                barrier()
                for pack in lanes(count_packs(right - left)):  # past `right` it adds zero
                    x = left + i64(pack) * PACK
                    _add_pack(strokes.records[i], strokes.contrast, x, y, south, flows)
        barrier()
        for channel in lanes(channels):  # nothing flows through the image's border
            flows[0, channel, width] = 0
        barrier()
        inside = f32(y + 1 < height)
        for channel in range(channels if y >= top else 0):
            east, above, below = flows[0, channel], flows[north, channel], flows[south, channel]
            out = source[y, channel]
            for x in lanes(width):
                own = x + u64(1)
                out[x] = (east[x] - east[own]) + (above[own] - inside * below[own])
        barrier()
