"""A Gaussian blur that neither spreads no-data nor disturbs a flat area."""

import math

import numpy as np

from gpu_acontrario.backend.kernels import Array, f32, i64, kernel, lanes, u64
from gpu_acontrario.backend.protocol import Backend


def smooth(backend: Backend, grey: Array, sigma: float) -> None:
    """Blur float32 pixels in place. A neighbour that is missing counts as the pixel itself."""
    sigma = max(sigma, 0.01)  # a narrower one would overflow, and blur no less
    reach = math.ceil(4 * sigma)
    gaussian = np.exp(-0.5 * (np.arange(-reach, reach + 1) / sigma) ** 2)
    weights = backend.asarray((gaussian / gaussian.sum()).astype(np.float32))
    between = backend.xp.empty_like(grey)
    backend.launch(_blur_row, len(grey), grey, weights, 0, between)
    backend.launch(_blur_row, len(grey), between, weights, 1, grey)


@kernel(crew="team", grain=16)
def _blur_row(y: int, grey: Array, weights: Array, downwards: int, out: Array) -> None:
    (height, width), reach = grey.shape, len(weights) // 2
    for x in lanes(width):
        change = f32(0)
        for tap in range(len(weights)):
            row = min(max(y + (tap - reach) * downwards, 0), height - 1)
            column = min(max(i64(x) + (tap - reach) * (1 - downwards), 0), width - 1)
            difference = grey[u64(row), u64(column)] - grey[y, x]
            change += weights[tap] * (difference if abs(difference) < f32(math.inf) else f32(0))
        out[y, x] = grey[y, x] + change
