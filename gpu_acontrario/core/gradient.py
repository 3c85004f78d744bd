"""Kernels between grey levels, packed level-line vectors, and angles with magnitudes."""

import math

from gpu_acontrario.backend.kernels import (
    Array,
    atomic_max,
    barrier,
    f32,
    helper,
    i32,
    kernel,
    lanes,
)
from gpu_acontrario.core.scaling import Resampler, resample_row
from gpu_acontrario.core.vectors import (
    LONGEST,
    UNITS_PER_LEVEL,
    length,
    pack,
    squared_length,
    unpack,
)
from gpu_acontrario.probability.elementary import atan2, cos_sin

BAND = 32  # rows for one item; each band resamples one row more
_SHORTEST = 256  # a caller's weakest vectors keep this length, and so their angle to 0.2 degree


@helper
def _level_line(nw: float, ne: float, sw: float, se: float, threshold: float) -> int:
    """The gradient of a 2 x 2 block, turned by a right angle. NaN and infinity give zero."""
    falling, rising = se - nw, ne - sw
    x, y = rising - falling, rising + falling  # twice (-gy, gx)
    square = x * x + y * y
    defined = (square > f32(4) * threshold * threshold) & (square < f32(math.inf))
    x, y = x if defined else f32(0), y if defined else f32(0)
    # Gradients too strong for int16 are shortened, and keep their direction.
    gain = f32(LONGEST) / max(abs(x), abs(y), f32(2 * LONGEST / UNITS_PER_LEVEL))
    return pack(x * gain, y * gain)


@kernel(crew="team")
def level_lines(
    band: int,
    image: Array,
    filters: Resampler,
    threshold: float,
    vectors: Array,
    peak: Array,
    padded: Array,
    blurred: Array,
    rows: Array,
) -> None:
    """Scale, differentiate and threshold one band. `peak` rises to the largest squared length."""
    height, width = vectors.shape
    top, largest = band * BAND, i32(0)
    for y in range(top, min(top + BAND + 1, height)):
        above, below = rows[1 - y % 2], rows[y % 2]
        resample_row(image, y, filters, padded, blurred, below)
        barrier()
        if y > top:
            out = vectors[y - 1]
            out[width - 1] = 0
            for x in lanes(width - 1):
                vector = _level_line(above[x], above[x + 1], below[x], below[x + 1], threshold)
                out[x] = vector
                largest = max(largest, squared_length(vector))
        barrier()
    if top + BAND >= height:
        for x in lanes(width):
            vectors[height - 1, x] = 0
    atomic_max(peak, 0, largest)


@kernel(crew="team", grain=16)
def pack_angles(y: int, angle: Array, strength: Array, vectors: Array, peak: Array) -> None:
    """Store one row of a caller's field. `strength` is at most 1; NaN or 0 means undefined."""
    largest = i32(0)
    for x in lanes(vectors.shape[1]):
        defined = (strength[y, x] > 0) & (abs(angle[y, x]) < f32(math.inf))
        size = max(strength[y, x] * f32(LONGEST - 1), f32(_SHORTEST)) if defined else f32(0)
        cos, sin = cos_sin(angle[y, x] if defined else f32(0))
        vectors[y, x] = pack(size * cos, size * sin)
        largest = max(largest, squared_length(vectors[y, x]))
    atomic_max(peak, 0, largest)


@kernel(crew="team", grain=16)
def unpack_angles(y: int, vectors: Array, angle: Array) -> None:
    for x in lanes(vectors.shape[1]):
        vx, vy = unpack(vectors[y, x])
        angle[y, x] = atan2(vy, vx) if vectors[y, x] else f32(math.nan)


@kernel(crew="team", grain=16)
def unpack_lengths(y: int, vectors: Array, unit: float, magnitude: Array) -> None:
    for x in lanes(vectors.shape[1]):
        magnitude[y, x] = length(vectors[y, x]) * unit
