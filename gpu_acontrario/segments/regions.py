"""Steps 4 to 7 of LSD: grow a region from a seed, fit its rectangle, and cut it until dense."""

import math
from typing import NamedTuple

from gpu_acontrario.backend.kernels import Array, f32, f64, helper, lowest_bit, u64
from gpu_acontrario.core.vectors import components, is_aligned, length, unpack
from gpu_acontrario.probability.elementary import atan2, cos_sin
from gpu_acontrario.segments.canvas import (
    TAKEN,
    Canvas,
    free_neighbours,
    mark_index,
    neighbour,
    position,
    set_marks,
)
from gpu_acontrario.segments.rectangle import Rectangle

_HOPELESS = 5 / 7  # of the required density


class Rules(NamedTuple):
    """The parameters of region growing."""

    cos: float  # of the tolerance, float32
    sin: float
    min_size: int
    density: float
    first_check: int  # the size from which a region is given up when hopelessly sparse


class Region(NamedTuple):
    """A region whose members are the first `size` pixels of a queue, its seed first."""

    size: int
    dx: float  # the sum of its unit vectors, float32
    dy: float
    open: bool  # it may continue in another tile


@helper
def _unit(vector: int) -> tuple[float, float]:
    x, y = unpack(vector)
    inverse = f32(1) / math.sqrt(x * x + y * y)
    return x * inverse, y * inverse


@helper
def grow(canvas: Canvas, seed: int, cos: float, sin: float, rules: Rules, queue: Array) -> Region:
    """Take the connected free pixels that agree with the region's running direction."""
    queue[0] = seed
    canvas.marks[mark_index(canvas, seed)] = TAKEN
    dx, dy = _unit(canvas.vectors[seed])
    scanned, size, check, touches = 0, 1, rules.first_check, False
    while scanned < size:
        member = queue[u64(scanned)]
        scanned += 1
        bits, foreign = free_neighbours(canvas, member)
        touches |= foreign
        while bits:
            pixel = neighbour(canvas, member, lowest_bit(bits))
            bits &= bits - u64(1)
            vector = canvas.vectors[pixel]
            if is_aligned(vector, dx, dy, cos, sin):
                canvas.marks[mark_index(canvas, pixel)] = TAKEN
                queue[u64(size)] = pixel
                size += 1
                ux, uy = _unit(vector)
                dx, dy = dx + ux, dy + uy
        if size >= check:
            # A long curve would be grown whole, and then cut, once for each of its pieces.
            check *= 2
            if not is_dense(size, fit(canvas, queue[:size], dx, dy), _HOPELESS * rules.density):
                break
    return Region(size, dx, dy, touches)


@helper
def _inertia(canvas: Canvas, pixels: Array) -> tuple[float, float, float, float]:
    """The centroid weighted by gradient, and the long axis as (cos 2 phi, sin 2 phi), unscaled."""
    x0, y0 = position(canvas, pixels[0])  # moments about a member lose no digits
    total = sx = sy = difference = product = 0.0
    for i in range(len(pixels)):
        px, py = position(canvas, pixels[i])
        x, y, weight = float(px - x0), float(py - y0), f64(length(canvas.vectors[pixels[i]]))
        total, sx, sy = total + weight, sx + weight * x, sy + weight * y
        difference += weight * (x * x - y * y)
        product += weight * (x * y)
    cx, cy = sx / total, sy / total
    return x0 + cx, y0 + cy, difference - (sx * cx - sy * cy), 2 * (product - sx * cy)


@helper
def fit(canvas: Canvas, pixels: Array, heading_x: float, heading_y: float) -> Rectangle:
    """The rectangle of some pixels on the canvas, pointing the way of the heading."""
    cx, cy, cos2, sin2 = _inertia(canvas, pixels)
    radius = math.sqrt(cos2 * cos2 + sin2 * sin2)
    dx, dy = (radius + cos2, sin2) if cos2 >= 0 else (sin2, radius - cos2)
    if radius == 0:
        dx = 1.0
    norm = math.copysign(math.sqrt(dx * dx + dy * dy), dx * heading_x + dy * heading_y)
    dx, dy = dx / norm, dy / norm
    back = front = low = high = 0.0
    for i in range(len(pixels)):
        x, y = position(canvas, pixels[i])
        along, across = (x - cx) * dx + (y - cy) * dy, (y - cy) * dx - (x - cx) * dy
        back, front = along if along < back else back, along if along > front else front
        low, high = across if across < low else low, across if across > high else high
    return Rectangle(cx + back * dx, cy + back * dy, dx, dy, front - back, max(high - low, 1.0))


@helper
def is_dense(size: int, r: Rectangle, density: float) -> bool:
    return size >= density * r.length * r.width


@helper
def _squared_distance(canvas: Canvas, pixel: int, x: int, y: int) -> int:
    px, py = position(canvas, pixel)
    return (px - x) * (px - x) + (py - y) * (py - y)


@helper
def _local_tolerance(canvas: Canvas, pixels: Array, radius: float) -> tuple[float, float]:
    """The cos and sin of twice the standard deviation of the angles near the seed."""
    x, y = position(canvas, pixels[0])
    dx, dy = unpack(canvas.vectors[pixels[0]])
    count, total, squares = 0, 0.0, 0.0
    for i in range(len(pixels)):
        if _squared_distance(canvas, pixels[i], x, y) < radius * radius:
            along, across = components(canvas.vectors[pixels[i]], dx, dy)
            angle = f64(atan2(across, along))
            count, total, squares = count + 1, total + angle, squares + angle * angle
    variance = max(squares / count - (total / count) * (total / count), 0.0)
    # Equal angles must pass in spite of rounding.
    return cos_sin(f32(min(2 * math.sqrt(variance) + 1e-4, 3.14)))


@helper
def _keep_within(canvas: Canvas, pixels: Array, squared_radius: float) -> int:
    """Free the pixels too far from the seed, move the rest to the front, and count them."""
    x, y = position(canvas, pixels[0])
    size = 0
    for i in range(len(pixels)):
        pixel = pixels[i]
        near = _squared_distance(canvas, pixel, x, y) <= squared_radius
        canvas.marks[mark_index(canvas, pixel)] = TAKEN if near else canvas.colour
        pixels[u64(size)] = pixel
        size += near
    return size


@helper
def _squared_reach(canvas: Canvas, seed: int, r: Rectangle) -> float:
    """The squared distance from the seed to the farther end of the axis."""
    x, y = position(canvas, seed)
    x1, y1 = r.x - x, r.y - y
    x2, y2 = x1 + r.length * r.dx, y1 + r.length * r.dy
    return max(x1 * x1 + y1 * y1, x2 * x2 + y2 * y2)


@helper
def refine(canvas: Canvas, region: Region, rules: Rules, queue: Array) -> tuple[bool, Rectangle]:
    """Cut a region until it fills its rectangle. Tell whether one is left, and give it."""
    size, cuts, squared_radius = region.size, 0, 0.0
    while True:
        r = fit(canvas, queue[:size], region.dx, region.dy)
        if size < 2 or is_dense(size, r, rules.density):
            return size >= 2, r
        if cuts == 0:
            cos, sin = _local_tolerance(canvas, queue[:size], r.width)
            set_marks(canvas, queue[:size], canvas.colour)
            region = grow(canvas, queue[0], cos, sin, rules, queue)
            size = region.size
        else:
            if cuts == 1:
                squared_radius = _squared_reach(canvas, queue[0], r)
            squared_radius *= 0.75 * 0.75
            size = _keep_within(canvas, queue[:size], squared_radius)
        cuts += 1
