"""Smooth steps along the segments of a sketch and across their joints, as the solver's source."""

import math
from typing import NamedTuple

import numpy as np

from gpu_acontrario.backend.kernels import (
    Array,
    Record,
    barrier,
    f32,
    helper,
    i64,
    kernel,
    lanes,
    larger,
    smaller,
    u64,
)
from gpu_acontrario.backend.protocol import Backend
from gpu_acontrario.generative.joints import FREE_END, REACH, join
from gpu_acontrario.generative.sketch import Sketch, first_pieces
from gpu_acontrario.segments.bands import Visits, list_visits, place, visitor
from gpu_acontrario.segments.candidates import load_rectangle
from gpu_acontrario.segments.rectangle import Rectangle, column_range, write_endpoints

_HALF_WIDTH = 0.3  # of a step, in widths of its rectangle, which the detector's blur has widened
_THINNEST = 0.6  # pixels of half width
_FADE = 3.0  # half widths over which a free end fades out
_AT_BORDER = 3.0  # pixels; an end this near the border runs on through it
_MARGIN = 1.5  # pixels around a step whose differences reach into it

# `head` and `tail` place the ends along the axis, and the rates are of the fades there.
_STROKE = np.dtype(
    [(name, np.float64) for name in ("x", "y", "dx", "dy", "length")]
    + [(name, np.float32) for name in ("head", "tail", "head_rate", "tail_rate", "across_rate")]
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
    before, after = join(backend, sketch.endpoints, leaves)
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

    margin = max(head + head_fade, tail + tail_fade) + _MARGIN
    x, y = stroke.x - margin * stroke.dx, stroke.y - margin * stroke.dy
    widths[item] = 2 * (half + _MARGIN)
    y = y if stroke.length else -1e6 - margin - half  # no joint: out of sight
    holder = Rectangle(x, y, stroke.dx, stroke.dy, stroke.length + 2 * margin, widths[item])
    write_endpoints(holder, 1.0, axes[item])


def source_of(backend: Backend, strokes: Strokes, channel: int, shape: tuple[int, int]) -> Array:
    """Give the source for `poisson.solve` that asks for these steps in one channel."""
    source = backend.xp.empty(shape, np.float32)
    backend.launch(_draw, len(strokes.visits.starts) - 1, strokes, channel, source)
    return source


@helper
def _rise(t: float) -> float:
    """Go smoothly from 0 at t = -1 to 1 at t = 1."""
    t = smaller(larger(t, f32(-1)), f32(1))
    return f32(0.5) + t * (f32(0.75) - f32(0.25) * t * t)


@helper
def _difference(stroke: Record, contrast: Array, x: int, y: int, dx: int, dy: int) -> float:
    """What the stroke adds from pixel (x, y) to pixel (x + dx, y + dy)."""
    rx, ry = x + 0.5 * dx - stroke.x, y + 0.5 * dy - stroke.y
    along, across = f32(rx * stroke.dx + ry * stroke.dy), f32(rx * stroke.dy - ry * stroke.dx)
    half_step = f32(0.5 * (dx * stroke.dy - dy * stroke.dx))
    step = _rise((across + half_step) * stroke.across_rate)
    step -= _rise((across - half_step) * stroke.across_rate)
    presence = _rise((along - stroke.head) * stroke.head_rate)
    presence -= _rise((along - stroke.tail) * stroke.tail_rate)

    last = stroke.pieces - 1  # contrasts stand at the middles of the pieces
    position = along * f32(stroke.pieces / stroke.length) - f32(0.5)
    position = smaller(larger(position, f32(0)), f32(last))
    piece = int(position)
    here, onward = contrast[u64(piece)], contrast[u64(min(piece + 1, last))]
    return step * larger(presence, f32(0)) * (here + (position - f32(piece)) * (onward - here))


@helper
def _draw_row(
    stroke: Record, contrast: Array, y: int, left: int, right: int, source: Array
) -> None:
    """Add minus the divergence. Nothing flows through the image's border."""
    height, width = source.shape
    west = _difference(stroke, contrast, left - 1, y, 1, 0) if left else f32(0)
    for x in range(left, right):
        east = _difference(stroke, contrast, x, y, 1, 0) if x + 1 < width else f32(0)
        north = _difference(stroke, contrast, x, y - 1, 0, 1) if y else f32(0)
        south = _difference(stroke, contrast, x, y, 0, 1) if y + 1 < height else f32(0)
        source[u64(y), u64(x)] += (west - east) + (north - south)
        west = east


@kernel(crew="team")
def _draw(band: int, strokes: Strokes, channel: int, source: Array) -> None:
    (height, width), top = source.shape, band * strokes.visits.rows
    for y in range(top, min(top + strokes.visits.rows, height)):
        for x in lanes(width):
            source[y, x] = 0
    barrier()
    for position in range(strokes.visits.starts[band], strokes.visits.starts[band + 1]):
        i = u64(visitor(strokes.visits, position))
        stroke, holder = strokes.records[i], strokes.placed[i]
        r, contrast = load_rectangle(holder), strokes.contrast[channel, stroke.first :]
        for row in lanes(strokes.visits.rows):
            y = top + i64(row)
            if holder.top <= y < holder.bottom:
                left, right = column_range(r, y, width)
                _draw_row(stroke, contrast, y, left, right, source)
