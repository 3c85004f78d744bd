"""Step 6 of LSD: the rectangle of a list of pixels."""

import math

from gpu_acontrario.backend.kernels import (
    Array,
    f64,
    fma,
    helper,
    larger,
    smaller,
)
from gpu_acontrario.backend.packs import (
    PACK,
    Pack,
    cast,
    gather,
    least_of,
    most_of,
    repeat,
    sum_of,
    where,
)
from gpu_acontrario.core.codes import weight_of
from gpu_acontrario.segments.canvas import (
    Canvas,
    pack_at,
    position,
)
from gpu_acontrario.segments.rectangle import Rectangle


@helper
def offsets(canvas: Canvas, pixels: Pack, x: float, y: float) -> tuple[Pack, Pack]:
    """The positions of some pixels, as seen from a point."""
    xs, ys = position(canvas, pixels)
    return cast(xs, f64) - x, cast(ys, f64) - y


@helper
def _inertia(canvas: Canvas, pixels: Array) -> tuple[float, float, float, float]:
    """The centroid weighted by gradient, and the long axis as (cos 2 phi, sin 2 phi), unscaled."""
    x0, y0 = position(canvas, pixels[0])  # moments about a member lose no digits
    weights = xs = ys = excess = product = repeat(0.0)
    for start in range(0, len(pixels), PACK):
        pack, real = pack_at(pixels, start)
        x, y = offsets(canvas, pack, x0, y0)
        weight = cast(where(real, weight_of(gather(canvas.codes, pack)), 0), f64)
        wx, wy = weight * x, weight * y
        weights, xs, ys = weights + weight, xs + wx, ys + wy
        excess, product = fma(wx - wy, x + y, excess), fma(wx, y, product)
    total, sx, sy = sum_of(weights), sum_of(xs), sum_of(ys)
    cx, cy = sx / total, sy / total
    return x0 + cx, y0 + cy, sum_of(excess) - (sx * cx - sy * cy), 2 * (sum_of(product) - sx * cy)


@helper
def long_axis(cos2: float, sin2: float) -> tuple[float, float]:
    """The unit vector at half the angle of another, of any length."""
    radius = math.sqrt(cos2 * cos2 + sin2 * sin2)
    dx, dy = (radius + cos2, sin2) if cos2 >= 0 else (sin2, radius - cos2)
    if radius == 0:
        dx = 1.0
    norm = math.sqrt(dx * dx + dy * dy)
    return dx / norm, dy / norm


@helper
def spanned(
    cx: float, cy: float, dx: float, dy: float, back: float, front: float, width: float
) -> Rectangle:
    """The rectangle whose axis runs from `back` to `front` along a line through a centre."""
    return Rectangle(cx + back * dx, cy + back * dy, dx, dy, front - back, max(width, 1.0))


@helper
def fit(canvas: Canvas, pixels: Array) -> Rectangle:
    """The rectangle of some pixels on the canvas, pointing either way."""
    cx, cy, cos2, sin2 = _inertia(canvas, pixels)
    dx, dy = long_axis(cos2, sin2)
    back = front = low = high = repeat(0.0)
    for start in range(0, len(pixels), PACK):
        x, y = offsets(canvas, pack_at(pixels, start)[0], cx, cy)
        along, across = x * dx + y * dy, y * dx - x * dy
        back, front = smaller(back, along), larger(front, along)
        low, high = smaller(low, across), larger(high, across)
    return spanned(cx, cy, dx, dy, least_of(back), most_of(front), most_of(high) - least_of(low))


@helper
def is_dense(size: int, r: Rectangle, density: float) -> bool:
    return size >= density * r.length * r.width
