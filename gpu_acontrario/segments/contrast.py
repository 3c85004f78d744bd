"""The contrast of a segment: the grey level on its left less that on its right."""

import math

from gpu_acontrario.backend.kernels import Array, f32, helper, kernel, u64
from gpu_acontrario.core.box import Box
from gpu_acontrario.segments.rectangle import Rectangle, on_field

SAMPLES = 5  # places at which the detector reads a segment


@helper
def _clamped(x: float, y: float, shape: tuple[int, int]) -> tuple[float, float]:
    return min(max(x, 0.0), shape[1] - 1.0), min(max(y, 0.0), shape[0] - 1.0)


@helper
def level_at(levels: Array, x: float, y: float) -> float:
    """Interpolate between pixels. Values far out of range would cast a shadow, so they are cut."""
    height, width = levels.shape
    x, y = _clamped(x, y, levels.shape)
    left, top = int(x), int(y)
    above, below = levels[u64(top)], levels[u64(min(top + 1, height - 1))]
    west, east = u64(left), u64(min(left + 1, width - 1))
    if levels.itemsize == 1:
        a, b, c, d = f32(above[west]), f32(above[east]), f32(below[west]), f32(below[east])
    else:
        a, b = in_range(above[west]), in_range(above[east])
        c, d = in_range(below[west]), in_range(below[east])
    return _between(_between(a, b, x - left), _between(c, d, x - left), y - top)


@helper
def _between(a: float, b: float, share: float) -> float:
    return (1 - share) * a + share * b


@helper
def in_range(level: float) -> float:
    """Clip to 0..255. No-data becomes NaN."""
    value = f32(level)
    clipped = f32(0) if value < 0 else f32(255) if value > 255 else value
    return clipped if abs(value) < f32(math.inf) else f32(math.nan)


@helper
def _count_samples(r: Rectangle, pieces: int, most: int) -> int:
    return min(int(r.length / pieces / 2) + 2, most)


@helper
def _beside(endpoints: Array, r: Rectangle, along: float, sign: float) -> tuple[float, float]:
    """Where to read the left side of a segment, or with a `sign` of -1 its right side."""
    # Read a sharp edge from just outside, and a wide slope from inside: another edge may follow it.
    side = sign * min(0.6 * r.width, 0.4 * r.width + 1)
    return endpoints[0] + along * r.dx + side * r.dy, endpoints[1] + along * r.dy - side * r.dx


@kernel(grain=32)
def measure_contrasts(
    i: int, levels: Array, endpoints: Array, width: Array, first: Array, most: int, contrast: Array
) -> None:
    """Cut segment i into the pieces from ``first[i]`` on, and read each at up to `most` places."""
    r, pieces = on_field(endpoints[i], width[i], 1.0), first[i + 1] - first[i]
    samples = _count_samples(r, pieces, most)
    for piece in range(pieces):
        total, known = 0.0, 0
        for sample in range(samples):
            along = (piece + (sample + 0.5) / samples) * r.length / pieces
            step = level_at(levels, *_beside(endpoints[i], r, along, 1.0))
            step -= level_at(levels, *_beside(endpoints[i], r, along, -1.0))
            if not math.isnan(step):
                total, known = total + step, known + 1
        contrast[first[i] + piece] = total / max(known, 1)


@kernel(grain=32)
def read_steps(
    i: int,
    levels: Array,
    held: Box,
    box: Box,
    shape: tuple[int, int],
    endpoints: Array,
    width: Array,
    steps: Array,
) -> None:
    """Give a box's share of each step that `measure_contrasts` averages for a whole segment.

    `levels` are those of `held`, which takes in the box and one more row and column of the image.
    """
    r = on_field(endpoints[i], width[i], 1.0)
    samples = _count_samples(r, 1, SAMPLES)
    for sample in range(SAMPLES):
        steps[i, sample] = 0.0 if sample < samples else math.nan
    for sample in range(samples):
        for sign in 1.0, -1.0:
            x, y = _beside(endpoints[i], r, (sample + 0.5) / samples * r.length, sign)
            x, y = _clamped(x, y, shape)
            if box.left <= x < box.right and box.top <= y < box.bottom:
                steps[i, sample] += sign * level_at(levels, x - held.left, y - held.top)
