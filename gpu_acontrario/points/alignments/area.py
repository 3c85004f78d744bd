"""The part of a slanted rectangle that lies inside the domain."""

from gpu_acontrario.backend.kernels import helper
from gpu_acontrario.points.family import Box


@helper
def _mean_excess(a: float, b: float) -> float:
    """The mean of max(x, 0) as x goes from a to b."""
    if min(a, b) >= 0:
        return (a + b) / 2
    top = max(a, b)
    return top * top / (2 * abs(a - b)) if top > 0 else 0.0


@helper
def _swept(box: Box, x: float, y: float, dx: float, dy: float) -> float:
    """The integral of x dy along a step from (x, y), with both coordinates clamped to `box`."""
    left, bottom, right, top = box
    first, last = min(max(y, bottom), top), min(max(y + dy, bottom), top)
    if first == last:
        return 0.0
    a, b = x + dx * ((first - y) / dy), x + dx * ((last - y) / dy)
    mean = (a + b) / 2 + _mean_excess(left - a, left - b) - _mean_excess(a - right, b - right)
    return mean * (last - first)


@helper
def area_inside(box: Box, x: float, y: float, ax: float, ay: float, bx: float, by: float) -> float:
    """The area in `box` of the rectangle with the corner (x, y) and the sides a and b.

    Clamping an outline to the box gives the outline of their intersection, and some retraced
    steps that enclose nothing.
    """
    box = box[0] - x, box[1] - y, box[2] - x, box[3] - y  # so that a small area keeps its digits
    outward = _swept(box, 0.0, 0.0, ax, ay) + _swept(box, ax, ay, bx, by)
    return abs(outward - _swept(box, bx, by, ax, ay) - _swept(box, 0.0, 0.0, bx, by))
