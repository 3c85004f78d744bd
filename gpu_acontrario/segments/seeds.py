"""Step 3 of LSD: order pixels by decreasing gradient, in bins."""

from gpu_acontrario.backend.kernels import Array, helper, u64
from gpu_acontrario.core.codes import weight_of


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
