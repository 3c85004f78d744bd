"""The digital lines on which alignments are tested.

A line has one pixel at each *position* along its major axis: x, or y if it is steep. Samples are
two positions apart, so their 2 x 2 blocks share no pixel, and in white noise they are independent.
"""

import math
from typing import NamedTuple

import numpy as np

from gpu_acontrario.backend.kernels import Array, f32, helper, i64, u64
from gpu_acontrario.core.codes import FINE_TURN, deviation
from gpu_acontrario.probability.elementary import atan2

_BITS = 32  # of the fraction in a line's fixed-point coordinates


class Frame(NamedTuple):
    """An image's size, and its lines: their slopes are the multiples of 1 / `run`."""

    height: int
    width: int
    run: int


def frame_of(shape: tuple[int, int], directions: int) -> tuple[Frame, float]:
    """Give the finest slopes that the published number of tests pays for, and that number."""
    pixels, sides = math.prod(shape), sum(shape) + 4
    # There are under (run + 1/2) * pixels * sides oriented intervals of samples on all lines.
    run = max(int(pixels / sides - 0.5), directions // 4, 1)
    return Frame(*shape, run), pixels * max(pixels, (run + 0.5) * sides)


def headings(frame: Frame, directions: int) -> np.ndarray:
    """Give (dx, dy) for evenly spread directions over half a turn."""
    angles = 2 * np.pi * np.arange(directions // 2) / directions
    steps = np.column_stack([np.cos(angles), np.sin(angles)])
    return np.rint(steps * frame.run / abs(steps).max(axis=1, keepdims=True)).astype(np.int32)


class Line(NamedTuple):
    """An oriented line. The first three fields name it, and the rest follow from them."""

    dx: int
    dy: int  # the larger of the two is the frame's run, give or take its sign
    offset: int  # the minor coordinate at position 0
    direction: int  # in the fine steps of `core.codes`
    slope: int  # in fixed point
    along: int
    across: int  # strides of the two axes in the flat field
    breadth: int  # the field's size on the minor axis
    first: int
    last: int  # the positions inside the field


@helper
def line_of(frame: Frame, dx: int, dy: int, offset: int) -> Line:
    dx, dy, offset = i64(dx), i64(dy), i64(offset)
    # The field's last row and column are undefined.
    if abs(dy) > abs(dx):
        slope, along, across = (dx << _BITS) // dy, frame.width, 1
        length, breadth = frame.height - 1, frame.width - 1
    else:
        slope, along, across = (dy << _BITS) // dx, 1, frame.width
        length, breadth = frame.width - 1, frame.height - 1
    below = (offset << _BITS) + (1 << _BITS - 1)
    above = (breadth << _BITS) - 1 - below
    if slope == 0:
        first, last = 0, length - 1 if 0 <= offset < breadth else -1
    else:
        behind, ahead = (below, above) if slope > 0 else (above, below)
        first, last = max(-(behind // abs(slope)), 0), min(ahead // abs(slope), length - 1)
    direction = i64(atan2(f32(dy), f32(dx)) * (FINE_TURN / (2 * math.pi)))
    return Line(dx, dy, offset, direction, slope, along, across, breadth, first, last)


@helper
def nth_line(frame: Frame, dx: int, dy: int, rank: int) -> Line:
    """The lines of a heading share out the pixels. Ranks past the last give empty lines."""
    line = line_of(frame, dx, dy, 0)
    length = frame.height + frame.width - line.breadth - 2
    return line_of(frame, dx, dy, rank - max(minor_at(line, length), 0))


@helper
def is_steep(line: Line) -> bool:
    return abs(line.dy) > abs(line.dx)


@helper
def minor_at(line: Line, position: int) -> int:
    """The minor coordinate of the line's pixel at a position."""
    return line.offset + ((position * line.slope + (1 << _BITS - 1)) >> _BITS)


@helper
def pixel_at(line: Line, position: int, minor: int) -> int:
    return u64(position * line.along + minor * line.across)


@helper
def list_aligned(
    codes: Array, line: Line, first: int, last: int, tolerance: int, out: Array
) -> int:
    """List in `out` the aligned samples in the phase of `first`, as far as the line goes."""
    count, inside = 0, line.first + ((line.first + first) & 1)
    for position in range(max(first, inside), min(last, line.last) + 1, 2):
        code = codes[pixel_at(line, position, minor_at(line, position))]
        out[u64(count)] = position
        count += deviation(code, line.direction) < tolerance
    return count


class Intervals(NamedTuple):
    """Parallel arrays of candidates: the samples from `first` to `last` on a line."""

    dx: Array
    dy: Array
    offset: Array
    level: Array  # which precision
    first: Array
    last: Array
    score: Array  # the natural logarithm of the binomial tail


@helper
def line_at(frame: Frame, intervals: Intervals, i: int) -> Line:
    return line_of(frame, intervals.dx[i], intervals.dy[i], intervals.offset[i])


def endpoints(intervals: Intervals) -> np.ndarray:
    """Give x1, y1, x2, y2 in the image, in the direction of travel, for intervals on the host."""
    dx, dy = intervals.dx[:, None], intervals.dy[:, None]
    steep = abs(dy) > abs(dx)
    forward, sideways = np.where(steep, dy, dx), np.where(steep, dx, dy)
    major = np.column_stack([intervals.first, intervals.last])
    major = np.where(forward > 0, major, major[:, ::-1])
    minor = intervals.offset[:, None] + major * (sideways / forward)
    points = np.stack([np.where(steep, minor, major), np.where(steep, major, minor)], axis=2)
    return points.reshape(-1, 4) + 0.5  # where the field's values stand
