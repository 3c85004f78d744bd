"""Kernels between grey levels, coded level lines, and angles with magnitudes."""

import math
from typing import NamedTuple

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
from gpu_acontrario.core.box import Box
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


class Measuring(NamedTuple):
    """The levels that are read, and the field that is written."""

    image: Array
    filters: Resampler
    threshold: float
    codes: Array
    peak: Array  # (1,) int32, which rises to the largest weight


@helper
def _measure(
    job: Measuring, box: Box, store: bool, padded: Array, blurred: Array, rows: Array
) -> None:
    """Scale, differentiate and threshold a box. Unless it stores, the angles compile away."""
    image, filters, threshold, codes, peak = job
    height, width = codes.shape
    start, stop, largest = box.left, min(box.right + 1, width), i32(0)
    for y in range(box.top, min(box.bottom + 1, height)):
        above, below = rows[1 - y % 2], rows[y % 2]
        resample_row(image, y, (start, stop), filters, padded, blurred, below)
        barrier()
        if y > box.top:
            out = codes[y - 1]
            if store:
                out[width - 1] = 0
            for i in lanes(stop - 1 - start):
                x = u64(start) + i
                east = x + u64(1)
                code = _level_line(above[x], above[east], below[x], below[east], threshold)
                if store:
                    out[x] = code
                largest = max(largest, i32(weight_of(code)))
        barrier()
    if store and box.bottom >= height:
        for i in lanes(stop - start):
            codes[height - 1, u64(start) + i] = 0
    atomic_max(peak, 0, largest)


@helper
def _band(number: int, band_rows: int, job: Measuring) -> Box:
    return Box(number * band_rows, (number + 1) * band_rows, 0, job.codes.shape[1])


@kernel(crew="team")
def level_lines(
    band: int, band_rows: int, job: Measuring, padded: Array, blurred: Array, rows: Array
) -> None:
    _measure(job, _band(band, band_rows, job), True, padded, blurred, rows)


@kernel(crew="team")
def peak_only(
    band: int, band_rows: int, job: Measuring, padded: Array, blurred: Array, rows: Array
) -> None:
    _measure(job, _band(band, band_rows, job), False, padded, blurred, rows)


@kernel(crew="team", grain=8)
def level_lines_in_boxes(
    i: int, boxes: Array, job: Measuring, padded: Array, blurred: Array, rows: Array
) -> None:
    box = Box(boxes[i, 0], boxes[i, 1], boxes[i, 2], boxes[i, 3])
    _measure(job, box, True, padded, blurred, rows)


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
