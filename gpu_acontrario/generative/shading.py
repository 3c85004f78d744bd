"""From solved steps to an image: add what each cell lacks of its tone, smoothly interpolated.

Pulling the steps towards the blurred tones instead would put a halo along every edge.
"""

import numpy as np

from gpu_acontrario.backend.kernels import (
    Array,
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
from gpu_acontrario.generative.sketch import cell_means


def with_tones(backend: Backend, steps: Array, tones: Array, cell: int) -> Array:
    """Turn the steps, of shape (h, channels, w), into an image in [0, 1] in the same memory."""
    height, channels, width = steps.shape
    lacking = tones - cell_means(backend, steps, cell, clip=False)
    widened = backend.xp.empty((*lacking.shape[:2], width), np.float32)
    backend.launch(_widen, channels * lacking.shape[1], lacking, cell, widened)
    image = steps.reshape(height, -1)
    backend.launch(_shade, height, widened, cell, image, scratch=[((channels, width), np.float32)])
    return image.reshape(height, width, channels) if channels > 1 else image


@helper
def _spline(offset: int, cell: int) -> tuple[float, float, float]:
    """Weigh a pixel's cell and those beside it in a quadratic B-spline, which cannot ring."""
    t = (f32(offset) + f32(0.5)) / f32(cell)
    rest = f32(1) - t
    return f32(0.5) * rest * rest, f32(0.5) + t * rest, f32(0.5) * t * t


@kernel(crew="team", grain=4)
def _widen(item: int, lacking: Array, cell: int, widened: Array) -> None:
    channels, _, columns = lacking.shape
    channel, row = item % channels, item // channels
    tones, out = lacking[channel, row], widened[channel, row]
    for column in lanes(columns):
        own, left = i64(column), i64(column) * cell
        near = tones[u64(max(own - 1, 0))], tones[column], tones[u64(min(own + 1, columns - 1))]
        for offset in range(min(cell, len(out) - left)):
            a, b, c = _spline(offset, cell)
            out[u64(left + offset)] = a * near[0] + b * near[1] + c * near[2]


@kernel(crew="team", grain=16)
def _shade(y: int, widened: Array, cell: int, image: Array, planes: Array) -> None:
    """A row of `image` comes a channel after another, and leaves a pixel after another."""
    (channels, rows, width), own = widened.shape, y // cell
    (a, b, c), row = _spline(y % cell, cell), image[y]
    for channel in range(channels):
        tones, steps, out = widened[channel], row[channel * width :], planes[channel]
        above, level, below = tones[max(own - 1, 0)], tones[own], tones[min(own + 1, rows - 1)]
        for x in lanes(width):
            value = (steps[x] + (a * above[x] + b * level[x] + c * below[x])) * f32(1 / 255)
            out[x] = smaller(larger(value, f32(0)), f32(1))
    barrier()
    if channels == 1:
        for x in lanes(width):
            row[x] = planes[0, x]
    else:
        for x in lanes(width):
            for channel in range(3):
                row[x * u64(3) + u64(channel)] = planes[channel, x]
