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
    i64,
    kernel,
    lanes,
    larger,
    u32,
    u64,
)
from gpu_acontrario.backend.packs import (
    PACK,
    Mask,
    Pack,
    bits_of,
    count_packs,
    load,
    most_of,
    ramp,
    repeat,
    store_some,
    where,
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
from gpu_acontrario.core.scaling import Resampler, clear_margins, resample_row
from gpu_acontrario.probability.elementary import atan2, wrapped

_SURELY_FLAT = 0.999 * (2 / WEIGHT_PER_LEVEL) ** 2


@helper
def _level_lines(above: Array, below: Array, x: int, wanted: Mask, threshold: float) -> Pack:
    """The gradients of 2 x 2 blocks, turned by a right angle. NaN and infinity give zero."""
    falling, rising = load(below, x + 1) - load(above, x), load(above, x + 1) - load(below, x)
    across, down = rising - falling, rising + falling  # twice (-gy, gx)
    square = fma(across, across, down * down)
    # Most packs of a large photograph are flat, and need neither the root nor the angle.
    if not bits_of(square > f32(_SURELY_FLAT) * threshold * threshold):
        return repeat(u32(0))
    weight = math.sqrt(square) * (WEIGHT_PER_LEVEL / 2)
    defined = wanted & (weight > threshold) & (weight < math.inf)
    return where(defined, encode(atan2(down, across), weight), 0)


class Measuring(NamedTuple):
    """The levels that are read, and the field that is written."""

    image: Array
    filters: Resampler
    threshold: float
    codes: Array
    peak: Array  # (1,) int32, which rises to the largest weight


@helper
def _measure(job: Measuring, box: Box, keep: bool, padded: Array, rows: Array) -> None:
    """Scale, differentiate and threshold a box that starts on a pack.

    Unless it keeps the codes, the angles compile away.
    """
    image, filters, threshold, codes, peak = job
    height, width = codes.shape
    first, last = box.left // PACK, count_packs(min(box.right, width))
    read, largest = (first, min(last + 1, count_packs(width))), repeat(i32(0))
    clear_margins(padded, image.shape[1])
    for y in range(box.top, min(box.bottom + 1, height)):
        above, below = rows[1 - y % 2], rows[y % 2]
        resample_row(image, y, read, filters, padded, below)
        barrier()
        for i in lanes(last - first if y > box.top else 0):
            x = (first + i64(i)) * PACK
            lines = _level_lines(above, below, x, ramp(x) < width - 1, threshold)
            largest = larger(largest, weight_of(lines))
            if keep:
                store_some(codes[u64(y - 1)], x, width, lines)
        barrier()
    if keep and box.bottom >= height:
        for i in lanes(min(box.right, width) - box.left):
            codes[height - 1, u64(box.left) + i] = 0
    atomic_max(peak, 0, most_of(largest))


@helper
def _band(number: int, band_rows: int, job: Measuring) -> Box:
    return Box(number * band_rows, (number + 1) * band_rows, 0, job.codes.shape[1])


@kernel(crew="team")
def level_lines(band: int, band_rows: int, job: Measuring, padded: Array, rows: Array) -> None:
    _measure(job, _band(band, band_rows, job), True, padded, rows)


@kernel(crew="team")
def peak_only(band: int, band_rows: int, job: Measuring, padded: Array, rows: Array) -> None:
    _measure(job, _band(band, band_rows, job), False, padded, rows)


@kernel(crew="team", grain=8)
def level_lines_in_boxes(i: int, boxes: Array, job: Measuring, padded: Array, rows: Array) -> None:
    box = Box(boxes[i, 0], boxes[i, 1], boxes[i, 2], boxes[i, 3])
    _measure(job, box, True, padded, rows)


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
