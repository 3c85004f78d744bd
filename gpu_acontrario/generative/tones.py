"""The tone rule: from a reconstruction of any range to values in [0, 1]."""

import math

import numpy as np

from gpu_acontrario.backend.kernels import Array, f32, kernel, lanes
from gpu_acontrario.backend.protocol import Backend

# Slow drifts would take up the range of a large image and fade its edges. The solver removes
# those that are longer than this many pixels.
DRIFT_LENGTH = 128
_KNEE = 1.5  # typical values
_HIGHEST_KNEE = 8  # amplitudes: at mid-grey a segment then climbs 16 levels a pixel or more
_SAMPLES = 250  # along each axis


def to_unit_range(backend: Backend, image: Array, amplitude: float) -> Array:
    """Map a zero-mean image into [0, 1], in place, along a curve that never clips.

    `amplitude` is the largest gradient that the image was asked to have.
    """
    rows, columns = sample_steps(image.shape)
    return compress(backend, image, find_knee(backend, image[::rows, ::columns], amplitude))


def sample_steps(shape: tuple[int, int]) -> tuple[int, int]:
    """The knee is found on every so many rows and columns."""
    return shape[0] // _SAMPLES + 1, shape[1] // _SAMPLES + 1


def find_knee(backend: Backend, sample: Array, amplitude: float) -> Array:
    """Give the value at which the curve bends, in an array of one element."""
    energy = sample.astype(np.float64).reshape(-1) ** 2
    # The typical value where there is anything: unlike the variance, empty sky does not lower it.
    typical = (energy * energy).sum(keepdims=True) / (energy.sum(keepdims=True) + 1e-30)
    return (_KNEE * backend.xp.sqrt(typical)).clip(1e-6, _HIGHEST_KNEE * amplitude)


def compress(backend: Backend, image: Array, knee: Array) -> Array:
    """Apply the curve in place."""
    backend.launch(_compress, len(image), knee, image)
    return image


@kernel(crew="team", grain=16)
def _compress(y: int, knee: Array, image: Array) -> None:
    row, gain = image[y], f32(1 / knee[0])
    for x in lanes(len(row)):
        t = row[x] * gain
        row[x] = f32(0.5) + f32(0.5) * t / math.sqrt(t * t + f32(1))


def from_levels(backend: Backend, image: Array) -> Array:
    """Centre a zero-mean image of grey levels on mid-grey, in place, keeping its contrasts."""
    image *= np.float32(1 / 255)
    image += np.float32(0.5)
    return backend.xp.clip(image, 0, 1, out=image)
