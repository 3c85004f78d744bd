"""Kernels between grey levels, coded level lines, and angles with magnitudes."""

import math

from gpu_acontrario.backend.kernels import (
    Array,
    atomic_max,
    barrier,
    f32,
    fma,
    helper,
    i32,
    kernel,
    lanes,
    larger,
    u32,
    u64,
)
from gpu_acontrario.core.codes import (
    HEAVIEST,
    WEIGHT_PER_LEVEL,
    angle_of,
    encode,
    radians_of,
    weight_of,
)
from gpu_acontrario.core.scaling import Resampler, resample_row
from gpu_acontrario.probability.elementary import atan2, wrapped


@helper
def _level_line(nw: float, ne: float, sw: float, se: float, threshold: float) -> int:
    """The gradient of a 2 x 2 block, turned by a right angle. NaN and infinity give zero."""
    falling, rising = se - nw, ne - sw
    x, y = rising - falling, rising + falling  # twice (-gy, gx)
    weight = math.sqrt(fma(x, x, y * y)) * f32(WEIGHT_PER_LEVEL / 2)
    code = encode(atan2(y, x), weight)
    return code if (weight > threshold) & (weight < f32(math.inf)) else u32(0)


@kernel(crew="team")
def level_lines(
    band: int,
    band_rows: int,
    image: Array,
    filters: Resampler,
    threshold: float,
    codes: Array,
    peak: Array,
    padded: Array,
    blurred: Array,
    rows: Array,
) -> None:
    """Scale, differentiate and threshold one band. `peak` rises to the largest weight."""
    height, width = codes.shape
    top, largest = band * band_rows, i32(0)
    for y in range(top, min(top + band_rows + 1, height)):
        above, below = rows[1 - y % 2], rows[y % 2]
        resample_row(image, y, filters, padded, blurred, below)
        barrier()
        if y > top:
            out = codes[y - 1]
            out[width - 1] = 0
            for x in lanes(width - 1):
                east = x + u64(1)
                code = _level_line(above[x], above[east], below[x], below[east], threshold)
                out[x] = code
                largest = max(largest, i32(weight_of(code)))
        barrier()
    if top + band_rows >= height:
        for x in lanes(width):
            codes[height - 1, x] = 0
    atomic_max(peak, 0, largest)


@kernel(crew="team", grain=16)
def encode_angles(y: int, angle: Array, strength: Array, codes: Array) -> None:
    """Store one row of a caller's field. `strength` is at most 1; NaN or 0 means undefined."""
    for x in lanes(codes.shape[1]):
        defined = (strength[y, x] > 0) & (abs(angle[y, x]) < f32(math.inf))
        code = encode(wrapped(angle[y, x]), larger(strength[y, x] * f32(HEAVIEST), f32(1)))
        codes[y, x] = code if defined else u32(0)


@kernel(crew="team", grain=16)
def decode_angles(y: int, codes: Array, angle: Array) -> None:
    for x in lanes(codes.shape[1]):
        angle[y, x] = radians_of(angle_of(codes[y, x])) if codes[y, x] else f32(math.nan)


@kernel(crew="team", grain=16)
def decode_weights(y: int, codes: Array, unit: float, magnitude: Array) -> None:
    for x in lanes(codes.shape[1]):
        magnitude[y, x] = f32(i32(weight_of(codes[y, x]))) * unit
