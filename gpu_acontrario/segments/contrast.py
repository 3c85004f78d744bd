"""The contrast of a segment: the grey level on its left less that on its right."""

import math

from gpu_acontrario.backend.kernels import Array, f32, helper, kernel, u64
from gpu_acontrario.segments.rectangle import on_field


@helper
def level_at(levels: Array, x: float, y: float) -> float:
    """Interpolate between pixels. Values far out of range would cast a shadow, so they are cut."""
    height, width = levels.shape
    x, y = min(max(x, 0.0), width - 1.0), min(max(y, 0.0), height - 1.0)
    left, top = int(x), int(y)
    total = 0.0
    for corner in range(4):
        column, row = left + corner % 2, top + corner // 2
        level = in_range(levels[u64(min(row, height - 1)), u64(min(column, width - 1))])
        total += (1 - abs(x - column)) * (1 - abs(y - row)) * level
    return total


@helper
def in_range(level: float) -> float:
    """Clip to 0..255. No-data becomes NaN."""
    value = f32(level)
    clipped = f32(0) if value < 0 else f32(255) if value > 255 else value
    return clipped if abs(value) < f32(math.inf) else f32(math.nan)


@kernel(grain=32)
def measure_contrasts(
    i: int, levels: Array, endpoints: Array, width: Array, first: Array, most: int, contrast: Array
) -> None:
    """Cut segment i into the pieces from ``first[i]`` on, and read each at up to `most` places."""
    r, pieces = on_field(endpoints[i], width[i], 1.0), first[i + 1] - first[i]
    # Read a sharp edge from just outside, and a wide slope from inside: another edge may follow it.
    side = min(0.6 * r.width, 0.4 * r.width + 1)
    left_x, left_y = side * r.dy, -side * r.dx
    samples = min(int(r.length / pieces / 2) + 2, most)
    for piece in range(pieces):
        total, known = 0.0, 0
        for sample in range(samples):
            along = (piece + (sample + 0.5) / samples) * r.length / pieces
            x, y = endpoints[i, 0] + along * r.dx, endpoints[i, 1] + along * r.dy
            step = level_at(levels, x + left_x, y + left_y)
            step -= level_at(levels, x - left_x, y - left_y)
            if not math.isnan(step):
                total, known = total + step, known + 1
        contrast[first[i] + piece] = total / max(known, 1)
