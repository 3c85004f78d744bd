"""Rectangles on a field: which pixels they hold, and how many of these are aligned."""

import math
from typing import NamedTuple

from gpu_acontrario.backend.kernels import Array, f32, helper, u64
from gpu_acontrario.backend.packs import (
    PACK,
    Mask,
    Pack,
    count_of,
    load_near,
    prefetch,
    ramp,
    where,
)
from gpu_acontrario.core.codes import FINE_TURN, deviation
from gpu_acontrario.probability.elementary import atan2
from gpu_acontrario.segments.part import Part, whole

# Fitted rectangles have pixels exactly on their edges. The margin keeps those inside.
MARGIN = 1e-9
_ROWS_AHEAD = 8  # on a large field each row is a miss of the cache


class Rectangle(NamedTuple):
    """In field coordinates: the start of the axis, its unit direction, and the size."""

    x: float
    y: float
    dx: float
    dy: float
    length: float
    width: float


@helper
def on_field(endpoints: Array, width: float, scale: float) -> Rectangle:
    """Convert x1, y1, x2, y2 and a width from image coordinates."""
    dx, dy = endpoints[2] - endpoints[0], endpoints[3] - endpoints[1]
    length = math.sqrt(dx * dx + dy * dy)
    x, y = endpoints[0] * scale - 0.5, endpoints[1] * scale - 0.5
    return Rectangle(x, y, dx / length, dy / length, length * scale, width * scale)


@helper
def write_endpoints(r: Rectangle, scale: float, endpoints: Array) -> None:
    """The inverse of `on_field`."""
    endpoints[0], endpoints[1] = (r.x + 0.5) / scale, (r.y + 0.5) / scale
    endpoints[2] = (r.x + r.length * r.dx + 0.5) / scale
    endpoints[3] = (r.y + r.length * r.dy + 0.5) / scale


@helper
def turned(r: Rectangle) -> Rectangle:
    """The same rectangle, from its other end."""
    return Rectangle(r.x + r.length * r.dx, r.y + r.length * r.dy, -r.dx, -r.dy, r.length, r.width)


@helper
def _integers_between(low: float, high: float, size: int) -> tuple[int, int]:
    """The start and stop of the integers in both [low, high] and range(size)."""
    start = size - int(size - min(max(low, 0.0), float(size)))
    return start, int(min(max(high + 1, 0.0), float(size)))


@helper
def row_range(r: Rectangle, height: int) -> tuple[int, int]:
    reach, rise = 0.5 * r.width * abs(r.dx) + 2 * MARGIN, r.length * r.dy
    return _integers_between(r.y + min(rise, 0.0) - reach, r.y + max(rise, 0.0) + reach, height)


@helper
def _slab(offset: float, slope: float, half: float) -> tuple[float, float]:
    """The interval of t where |offset + slope * t| <= half."""
    inverse = 1 / (slope if abs(slope) > 1e-30 else 1e-30)
    centre, reach = -offset * inverse, (half + MARGIN) * abs(inverse)
    return centre - reach, centre + reach


@helper
def column_range(r: Rectangle, y: int, width: int) -> tuple[int, int]:
    """The start and stop of the pixels of row `y` whose centre is in the rectangle."""
    ends = _slab((y - r.y) * r.dy - 0.5 * r.length, r.dx, 0.5 * r.length)
    sides = _slab((y - r.y) * r.dx, -r.dy, 0.5 * r.width)
    return _integers_between(r.x + max(ends[0], sides[0]), r.x + min(ends[1], sides[1]), width)


@helper
def direction_of(r: Rectangle) -> int:
    """The direction of the axis, in fine steps."""
    return int(atan2(f32(r.dy), f32(r.dx)) * (FINE_TURN / (2 * math.pi)))


@helper
def rows_in(part: Part, r: Rectangle) -> tuple[int, int]:
    top, bottom = row_range(r, part.field_shape[0])
    return max(top, part.box.top), min(bottom, part.box.bottom)


@helper
def columns_in(part: Part, r: Rectangle, y: int) -> tuple[int, int]:
    left, right = column_range(r, y, part.field_shape[1])
    return max(left, part.box.left), min(right, part.box.right)


@helper
def deviations_at(part: Part, x: int, stop: int, y: int, direction: int) -> tuple[Pack, Mask]:
    """The `deviation` of a pack of pixels from (x, y) on, and which lie before column `stop`."""
    real = ramp(x) < stop
    codes = where(real, load_near(part.codes[u64(y - part.box.top)], x - part.box.left), 0)
    return deviation(codes, direction), real


@helper
def count_in(part: Part, r: Rectangle, tolerance: int) -> tuple[int, int]:
    """Count the pixels, and those whose deviation from the axis is below the tolerance."""
    pixels = aligned = 0
    direction = direction_of(r)
    top, bottom = rows_in(part, r)
    drift = _ROWS_AHEAD * r.dx * r.dy / max(r.dy * r.dy, 1e-3)  # of the axis, in columns
    ahead = _ROWS_AHEAD * part.codes.shape[1] + int(drift)
    for y in range(top, bottom):
        left, right = columns_in(part, r, y)
        pixels += max(right - left, 0)
        prefetch(part.codes[u64(y - part.box.top)], left - part.box.left + ahead)
        while True:  # most rows fit one pack, so this branch is foreseen
            aligned += count_of(deviations_at(part, left, right, y, direction)[0] < tolerance)
            left += PACK
            if left >= right:
                break
    return pixels, aligned


@helper
def count_aligned(codes: Array, r: Rectangle, tolerance: int) -> tuple[int, int]:
    """`count_in` a whole field."""
    return count_in(whole(codes), r, tolerance)
