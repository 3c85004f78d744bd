"""The gradient norm of each cell, and its law in the image."""

import math

import numpy as np

from gpu_acontrario.backend.devices import cpu
from gpu_acontrario.backend.kernels import Array, f32, i32, kernel, lanes, smaller, u64
from gpu_acontrario.backend.protocol import Backend

# A contrast is stored as FLAT + the norm in fixed point, or as 0 for no-data.
FLAT = 1
STRONGEST = (1 << 15) - 1
_PER_LEVEL = 64
_SLICE = 1 << 20


def measure_contrast(backend: Backend, grey: Array) -> Array:
    """Give the contrast of the cell to the lower right of each pixel."""
    contrast = backend.xp.zeros(grey.shape, np.int16)
    backend.launch(_measure_cells, len(grey) - 1, grey, contrast)
    return contrast


def gradient_norm(contrast: Array) -> Array:
    """Turn stored contrasts into grey levels per pixel."""
    return (contrast - FLAT) / _PER_LEVEL


def counted_cells(contrast: Array, stride: int) -> Array:
    """Tell which cells, numbered row by row, the law of the contrast is estimated from.

    A saturated sky or a blank margin would make all the rest of a photograph meaningful, so flat
    cells count only where they touch a slope. In a drawing they all count, or its edges would be
    too common. A drawing has thin slopes: a flat cell touches them for every two of their own.
    """
    sloping, known = contrast > FLAT, contrast > 0
    near = sloping.copy()
    for step in 1, stride:
        before = near.copy()
        near[step:] |= before[:-step]
        near[:-step] |= before[step:]
    near &= known
    is_drawing = 2 * int(near.sum()) >= 3 * int(sloping.sum())  # waits for the device
    return known if is_drawing else near


def log10_contrast_tail(backend: Backend, contrast: Array, stride: int) -> np.ndarray:
    """Give, for each stored contrast, the share of cells that have at least as much."""
    xp, counted = backend.xp, counted_cells(contrast, stride)
    totals = xp.zeros(STRONGEST + 1, np.int64)
    for start in range(0, len(contrast), _SLICE):  # bincount copies its input to 64 bits
        cells = slice(start, start + _SLICE)
        totals += xp.bincount(contrast[cells] * counted[cells], minlength=len(totals))
    counts = cpu().asarray(totals)
    counts = counts[: np.flatnonzero(counts).max(initial=FLAT) + 1]
    counts[0] = 0
    tail = np.maximum(np.cumsum(counts[::-1])[::-1], 1)
    return np.log10(tail / tail[0])  # on the host, so that all devices have the same bits


@kernel(crew="team", grain=16)
def _measure_cells(y: int, grey: Array, contrast: Array) -> None:
    above, below, out = grey[y], grey[y + 1], contrast[y]
    for x in lanes(len(out) - 1):
        falling, rising = below[x + u64(1)] - above[x], above[x + u64(1)] - below[x]
        norm = math.sqrt((falling * falling + rising * rising) * f32(0.5))
        known = norm < f32(math.inf)
        steps = smaller((norm if known else f32(0)) * f32(_PER_LEVEL), f32(STRONGEST - FLAT))
        out[x] = i32(steps) + FLAT if known else 0
