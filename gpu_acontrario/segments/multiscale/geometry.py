"""How two rectangles lie, and the one rectangle that fits several. Coordinates are the image's."""

import math
from typing import NamedTuple

from gpu_acontrario.backend.kernels import Array, helper, larger, smaller
from gpu_acontrario.segments.multiscale.pieces import Pieces
from gpu_acontrario.segments.rectangle import Rectangle

_SAME_WAY = 0.9  # a cosine: a short piece of a noisy edge may be off by the whole tolerance
_TOUCH = 0.5  # pixels between the sides of two rectangles


@helper
def between(start: Array, end: Array, width: float) -> Rectangle:
    """From the first point of one row of end points to the second of another."""
    dx, dy = end[2] - start[0], end[3] - start[1]
    length = larger(math.sqrt(dx * dx + dy * dy), 1e-9)
    return Rectangle(start[0], start[1], dx / length, dy / length, length, width)


@helper
def rectangle_of(pieces: Pieces, i: int) -> Rectangle:
    return between(pieces.endpoints[i], pieces.endpoints[i], pieces.width[i])


@helper
def write_stretch(r: Rectangle, low: float, high: float, endpoints: Array) -> None:
    """Write the end points of a part of the axis."""
    endpoints[0], endpoints[1] = r.x + low * r.dx, r.y + low * r.dy
    endpoints[2], endpoints[3] = r.x + high * r.dx, r.y + high * r.dy


@helper
def seen_from(frame: Rectangle, r: Rectangle) -> Rectangle:
    """Give `r` with x along the axis of `frame` and y across it."""
    x, y, c, s = r.x - frame.x, r.y - frame.y, frame.dx, frame.dy
    dx, dy = r.dx * c + r.dy * s, r.dy * c - r.dx * s
    return Rectangle(x * c + y * s, y * c - x * s, dx, dy, r.length, r.width)


@helper
def stray(frame: Rectangle, r: Rectangle) -> float:
    """How far the farther end of `r` is from the line of `frame`."""
    s = seen_from(frame, r)
    return larger(abs(s.y), abs(s.y + s.length * s.dy))


@helper
def goes_with(frame: Rectangle, endpoints: Array) -> bool:
    """Whether a segment has about the direction of `frame`. Most neighbours have not."""
    dx, dy = endpoints[2] - endpoints[0], endpoints[3] - endpoints[1]
    along = dx * frame.dx + dy * frame.dy
    return along * abs(along) > _SAME_WAY * _SAME_WAY * (dx * dx + dy * dy)


@helper
def shared_stretch(frame: Rectangle, r: Rectangle) -> tuple[float, float]:
    """The part of the axis of `r`, which goes with `frame`, that touches it; or (0, 0)."""
    s = seen_from(frame, r)
    low, high = larger(-s.x / s.dx, 0.0), smaller((frame.length - s.x) / s.dx, s.length)
    apart = (abs(s.y + low * s.dy) + abs(s.y + high * s.dy)) / 2
    touching = low < high and apart < (frame.width + r.width) / 2 + _TOUCH
    return (low, high) if touching else (0.0, 0.0)


class Moments(NamedTuple):
    """Sums over the axes of some rectangles, seen from a frame; and their extent along it."""

    mass: float
    x: float
    y: float
    xx: float
    xy: float
    yy: float
    width: float
    low: float
    high: float


@helper
def no_moments() -> Moments:
    return Moments(0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, math.inf, -math.inf)


@helper
def add(m: Moments, frame: Rectangle, r: Rectangle, mass: float) -> Moments:
    """Add a mass that is spread evenly along the axis of `r`."""
    s = seen_from(frame, r)
    run, rise = s.length * s.dx, s.length * s.dy
    x, y = s.x + run / 2, s.y + rise / 2
    return Moments(
        m.mass + mass,
        m.x + mass * x,
        m.y + mass * y,
        m.xx + mass * (x * x + run * run / 12),
        m.xy + mass * (x * y + run * rise / 12),
        m.yy + mass * (y * y + rise * rise / 12),
        m.width + mass * r.width,
        smaller(m.low, s.x),
        larger(m.high, s.x + run),
    )


@helper
def _slope(m: Moments) -> float:
    return (m.xy - m.x * m.y / m.mass) / larger(m.xx - m.x * m.x / m.mass, 1e-9)


@helper
def scatter(m: Moments) -> float:
    """The mean squared distance to the least-squares line."""
    return (m.yy - m.y * m.y / m.mass - _slope(m) * (m.xy - m.x * m.y / m.mass)) / m.mass


@helper
def fitted(m: Moments, frame: Rectangle) -> Rectangle:
    """The rectangle on the least-squares line, of the whole extent and the mean width."""
    x, y = m.x / m.mass, m.y / m.mass
    slope = _slope(m)
    norm, across = math.sqrt(1 + slope * slope), y + slope * (m.low - x)
    return Rectangle(
        frame.x + m.low * frame.dx - across * frame.dy,
        frame.y + m.low * frame.dy + across * frame.dx,
        (frame.dx - slope * frame.dy) / norm,
        (frame.dy + slope * frame.dx) / norm,
        (m.high - m.low) * norm,
        m.width / m.mass,
    )
