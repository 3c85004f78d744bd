"""The gradient norm of each cell, and its law in the image."""

import math

import numpy as np

from gpu_acontrario.backend.devices import cpu
from gpu_acontrario.backend.kernels import Array, f32, i32, kernel, lanes, smaller, u64
from gpu_acontrario.backend.protocol import Backend
from gpu_acontrario.core.drawing import drawn_share

# A contrast is stored as FLAT + the norm in fixed point, or as 0 for no-data.
FLAT = 1
STRONGEST = (1 << 15) - 1
_PER_LEVEL = 64
_BANDING = 2  # grey levels per pixel
_SLICE = 1 << 20


def measure_contrast(backend: Backend, grey: Array) -> Array:
    """Give the contrast of the cell to the lower right of each pixel."""
    contrast = backend.xp.zeros(grey.shape, np.int16)
    backend.launch(_measure_cells, len(grey) - 1, grey, contrast)
    return contrast


def gradient_norm(contrast: Array) -> Array:
    """Turn stored contrasts into grey levels per pixel."""
    return (contrast - FLAT) / _PER_LEVEL


def flatness_credit(grey: Array) -> np.ndarray:
    """Give, for each stored contrast, what the flat cells of a drawing add to log10 H.

    H leaves flat cells out, or a blank margin would make all else meaningful. But without them a
    drawing's edges would all be common. They count for half, as a line sees each pixel of a speck
    or a thin stroke from both sides, and not at all for steps as faint as banding.
    """
    credit = math.log10(drawn_share(grey)) / 2
    return np.where(gradient_norm(np.arange(STRONGEST + 1)) > _BANDING, credit, 0.0)


def log10_contrast_tail(backend: Backend, contrast: Array, credit: np.ndarray) -> np.ndarray:
    """Give, for each stored contrast, the share of sloping cells that have at least as much."""
    totals = backend.xp.zeros(STRONGEST + 1, np.int64)
    for start in range(0, len(contrast), _SLICE):  # bincount copies its input to 64 bits
        totals += backend.xp.bincount(contrast[start : start + _SLICE], minlength=len(totals))
    counts = cpu().asarray(totals)
    counts[: FLAT + 1] = 0
    counts = counts[: np.flatnonzero(counts).max(initial=FLAT) + 1]
    tail = np.maximum(np.cumsum(counts[::-1])[::-1], 1)
    return np.log10(tail / tail[0]) + credit[: len(tail)]  # on the host: one result for all devices


@kernel(crew="team", grain=16)
def _measure_cells(y: int, grey: Array, contrast: Array) -> None:
    above, below, out = grey[y], grey[y + 1], contrast[y]
    for x in lanes(len(out) - 1):
        falling, rising = below[x + u64(1)] - above[x], above[x + u64(1)] - below[x]
        # A perfect saddle has no gradient at its centre, but lines cross it as they do a corner.
        saddle = (falling == 0) & (rising == 0)
        falling = above[x + u64(1)] - above[x] if saddle else falling
        norm = math.sqrt((falling * falling + rising * rising) * f32(0.5))
        known = norm < f32(math.inf)
        steps = smaller((norm if known else f32(0)) * f32(_PER_LEVEL), f32(STRONGEST - FLAT))
        out[x] = i32(steps) + FLAT if known else 0
