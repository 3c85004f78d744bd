"""The tone rule: from a reconstruction of any range to values in [0, 1]."""

import math

import numpy as np

from gpu_acontrario.backend.kernels import (
    Array,
    barrier,
    f32,
    f64,
    kernel,
    lanes,
    larger,
    smaller,
    u64,
)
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
    return compress(backend, image, find_knee(backend, image, amplitude, sample_steps(image.shape)))


def sample_steps(shape: tuple[int, int]) -> tuple[int, int]:
    """The knee is found on every so many rows and columns."""
    return shape[0] // _SAMPLES + 1, shape[1] // _SAMPLES + 1


def find_knee(
    backend: Backend, image: Array, amplitude: float, steps: tuple[int, int] = (1, 1)
) -> Array:
    """Give the value at which the curve bends, in an array of one element."""
    knee, rows = backend.xp.empty(1), -(-len(image) // steps[0])
    highest = float(_HIGHEST_KNEE * amplitude)
    backend.launch(_find_knee, 1, image, steps, highest, knee, scratch=[((rows, 2), np.float64)])
    return knee


@kernel(crew="team")
def _find_knee(
    item: int, image: Array, steps: tuple[int, int], highest: float, knee: Array, sums: Array
) -> None:
    for row in lanes(len(sums)):
        second = fourth = 0.0
        for x in range(0, image.shape[1], steps[1]):
            value = f64(image[row * u64(steps[0]), u64(x)])
            second, fourth = second + value * value, fourth + (value * value) * (value * value)
        sums[row, 0], sums[row, 1] = second, fourth
    barrier()
    for _ in lanes(1):
        second, fourth = 1e-30, 0.0
        for i in range(len(sums)):
            second, fourth = second + sums[i, 0], fourth + sums[i, 1]
        # The typical value where there is anything: unlike the variance, empty sky leaves it alone.
        knee[0] = smaller(larger(_KNEE * math.sqrt(fourth / second), 1e-6), highest)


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
