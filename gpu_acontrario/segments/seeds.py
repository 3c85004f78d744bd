"""Step 3 of LSD: order pixels by decreasing gradient, in bins."""

import math

from gpu_acontrario.backend.kernels import Array, f32, helper, i32, u64
from gpu_acontrario.core.vectors import length


@helper
def sort_seeds(
    vectors: Array, pixels: Array, peak: int, counts: Array, bins: Array, seeds: Array
) -> None:
    """Counting-sort `pixels` into `seeds`. `counts` has one cell for each bin; ties keep order."""
    last = i32(len(counts) - 1)
    per_unit = f32(len(counts)) / math.sqrt(f32(peak))
    highest = i32(0)
    for i in range(len(pixels)):
        level = min(i32(length(vectors[pixels[i]]) * per_unit), last)
        bins[i] = level
        highest = max(highest, level)
    for level in range(highest + 1):
        counts[level] = 0
    for i in range(len(pixels)):
        counts[bins[i]] += 1
    start = len(pixels)
    for level in range(highest + 1):
        start -= counts[level]
        counts[level] = start
    for i in range(len(pixels)):
        place = counts[bins[i]]
        counts[bins[i]] = place + 1
        seeds[u64(place)] = pixels[i]
