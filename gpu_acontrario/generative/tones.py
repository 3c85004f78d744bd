"""The tone rule: from a reconstruction of any range to values in [0, 1]."""

import math

import numpy as np

from gpu_acontrario.backend.kernels import Array, f32, fma, kernel, lanes
from gpu_acontrario.backend.protocol import Backend

# Slow drifts would take up the range and fade the edges. The solver removes those that are
# longer than this many pixels.
DRIFT_LENGTH = 32
_KNEE = 3.0  # standard deviations
_SAMPLES = 500  # along each axis


def to_unit_range(backend: Backend, image: Array) -> Array:
    """Map a zero-mean image into [0, 1], in place, along a curve that never clips."""
    height, width = image.shape
    sample = image[:: height // _SAMPLES + 1, :: width // _SAMPLES + 1]
    deviation = backend.xp.sqrt((sample * sample).mean(dtype=np.float64, keepdims=True))
    backend.launch(_compress, height, deviation * _KNEE, image)
    return image


@kernel(crew="team", grain=16)
def _compress(y: int, deviation: Array, image: Array) -> None:
    gain = f32(1 / max(deviation[0, 0], 1e-6))
    row = image[y]
    for x in lanes(len(row)):
        t = row[x] * gain
        row[x] = fma(f32(0.5), t / math.sqrt(fma(t, t, f32(1))), f32(0.5))
