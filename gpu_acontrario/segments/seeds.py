"""Step 3 of LSD: choose the seeds, and order them by decreasing gradient, in bins."""

import math

import numpy as np

from gpu_acontrario.backend.kernels import Array, helper, u32, u64
from gpu_acontrario.backend.packs import PACK, append_where, cast, gather, integer
from gpu_acontrario.core.codes import angle_of, difference, weight_of
from gpu_acontrario.segments.canvas import pack_at

RIM = 4  # the farthest along its level line that a seed looks, either way
_SECTOR_BITS = 10  # of an angle, which its probes ignore


def probe_reach(min_size: int, tolerance: float) -> int:
    """How far a seed can look without missing segments."""
    # A wide tolerance admits thin staircases, whose level lines soon lead off them.
    farthest = RIM if tolerance <= math.pi / 6 else RIM // 2
    return min(farthest, (min_size + 1) // 4)  # the smallest region may be four pixels wide


def probe_steps(stride: int, reach: int) -> np.ndarray:
    """For each sector of angles, the step to the pixel that lies `reach` further on."""
    sectors = 1 << 16 - _SECTOR_BITS
    ahead = (reach * np.exp(2j * math.pi * (np.arange(sectors) + 0.5) / sectors)).round()
    return (ahead.imag * stride + ahead.real).astype(np.int32)


@helper
def _follows(other: int, code: int, tolerance: int) -> bool:
    turn = cast(difference(angle_of(other), angle_of(code)) + tolerance, u32)
    return (other != 0) & (turn <= 2 * tolerance)


@helper
def keep_promising(codes: Array, pixels: Array, probes: Array, tolerance: int) -> int:
    """Move to the front the pixels whose level line goes on a little, and count them.

    Nearly every segment has such pixels. The rest, most pixels of a texture, would seed regions
    that are too small to keep. They can still join one.
    """
    size = 0
    for start in range(0, len(pixels), PACK):
        pack, real = pack_at(pixels, start)
        code = gather(codes, pack)
        step = gather(probes, angle_of(code) >> _SECTOR_BITS)
        ahead, behind = gather(codes, integer(pack) + step), gather(codes, integer(pack) - step)
        goes_on = _follows(ahead, code, tolerance) | _follows(behind, code, tolerance)
        size = append_where(pixels, size, pack, real & goes_on)
    return size


@helper
def _bin(code: int, per_weight: int) -> int:
    return u64(weight_of(code) * per_weight >> 32)


@helper
def sort_seeds(codes: Array, pixels: Array, peak: int, counts: Array, seeds: Array) -> None:
    """Counting-sort `pixels` into `seeds`. `counts` has one cell for each bin; ties keep order."""
    per_weight = ((len(counts) << 32) - 1) // peak  # fixed point; the peak lands in the last bin
    for i in range(len(counts)):
        counts[i] = 0
    highest = u64(0)
    for i in range(len(pixels)):
        level = _bin(codes[pixels[i]], per_weight)
        counts[level] += 1
        highest = max(highest, level)
    start = len(pixels)
    for level in range(highest + u64(1)):
        start -= counts[level]
        counts[level] = start
    for i in range(len(pixels)):
        level = _bin(codes[pixels[i]], per_weight)
        seeds[u64(counts[level])] = pixels[i]
        counts[level] += 1
