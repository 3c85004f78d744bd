"""From a field of angles and amplitudes to the source of the Poisson equation.

The field is on the 2 x 2 blocks of an image. The difference between two neighbouring pixels aims at
the mean of the two blocks that hold both, or at the only one on a mirrored border.
"""

import math

import numpy as np

from gpu_acontrario.backend.kernels import Array, barrier, f32, helper, kernel, lanes, u64
from gpu_acontrario.backend.protocol import Backend
from gpu_acontrario.core.image import read_only
from gpu_acontrario.probability.elementary import cos_sin


def divergence(backend: Backend, angle: Array, amplitude: Array, boundary: str) -> Array:
    """Give the source of one channel. `amplitude` may have one row for all."""
    height, width = angle.shape
    source = backend.xp.empty((height, 1, width), np.float32)
    backend.launch(
        _divergence,
        -(-height // backend.band_rows),
        *(backend.band_rows, read_only(angle), read_only(amplitude)),
        *(int(boundary == "periodic"), source),
        scratch=[room_for_gradients(width)],
    )
    return source


def room_for_gradients(width: int) -> tuple[tuple[int, ...], type]:
    """Scratch: gx and gy of the blocks from x = -1 on, in the last even row and the last odd."""
    return (2, 2, width + 1), np.float32


@helper
def block_at(index: int, size: int, periodic: int) -> tuple[int, float]:
    """The block that stands for `index`, and the weight of its gradient: none crosses a mirror."""
    if periodic:
        return index if index >= 0 else size - 1, f32(1)
    return max(min(index, size - 2), 0), f32(0 <= index < size - 1)


@helper
def write_row(gradients: Array, y: int, top: int, periodic: int, source: Array) -> None:
    """Continue the gradients of row `y` past its ends. From row `top` on, write its source."""
    width, now, before = source.shape[2], u64(y & 1), u64(~y & 1)
    barrier()
    for _ in lanes(1):
        for side in range(2):
            end = side * width
            column, weight = block_at(end - 1, width, periodic)
            gradients[now, 0, u64(end)] = weight * gradients[now, 0, u64(column + 1)]
            gradients[now, 1, u64(end)] = gradients[now, 1, u64(column + 1)]
    barrier()
    above, below = gradients[before], gradients[now]
    for x in lanes(width if y >= top else 0):
        east = x + u64(1)
        across = (above[0, x] + below[0, x]) - (above[0, east] + below[0, east])
        down = (above[1, x] + above[1, east]) - (below[1, x] + below[1, east])
        source[u64(y), 0, x] = f32(0.5) * (across + down)
    barrier()


@kernel(crew="team")
def _divergence(
    band: int,
    band_rows: int,
    angle: Array,
    amplitude: Array,
    periodic: int,
    source: Array,
    gradients: Array,
) -> None:
    (height, width), top = angle.shape, band * band_rows
    for y in range(top - 1, min(top + band_rows, height)):
        row, weight = block_at(y, height, periodic)
        angles, lengths, out = angle[row], amplitude[min(row, len(amplitude) - 1)], gradients[y & 1]
        for x in lanes(width):
            known = (abs(angles[x]) < f32(math.inf)) & (lengths[x] < f32(math.inf))
            cos, sin = cos_sin(angles[x])
            gx, gy = lengths[x] * sin, -weight * lengths[x] * cos
            out[0, x + u64(1)], out[1, x + u64(1)] = (gx, gy) if known else (f32(0), f32(0))
        write_row(gradients, y, top, periodic, source)
