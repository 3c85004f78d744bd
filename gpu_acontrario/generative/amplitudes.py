"""The length of the gradient that goes with a sampled angle."""

import math

import numpy as np

from gpu_acontrario.backend.kernels import Array, i64, kernel, lanes, u64
from gpu_acontrario.backend.protocol import Backend
from gpu_acontrario.probability.random import uniform
from gpu_acontrario.segments.ownership import NOBODY, Ownership, count_pixels
from gpu_acontrario.segments.result import Segments

KINDS = "segments", "contrast", "constant", "random"
IN_SEGMENTS = 100  # against 1 elsewhere: the paper's R_100


def draw(
    backend: Backend, segments: Segments, ownership: Ownership, kind: str, key: np.uint64
) -> Array:
    """Give the float32 amplitudes of one kind, for the angles drawn with `key`."""
    amplitude = backend.xp.empty(ownership.owners.shape, np.float32)
    if kind == "random":
        backend.launch(_random, len(amplitude), ~key, amplitude)
        return amplitude
    by_owner = backend.xp.ones(len(segments) + 1, np.float32)
    if kind == "segments":
        by_owner[1:] = IN_SEGMENTS
    elif kind == "contrast":
        if backend.xp.isnan(segments.contrast).any():
            raise ValueError("amplitude 'contrast' needs segments found on an image, not a field.")
        columns = segments.contrast.copy(), segments.n_owned.copy(), segments.n_owned_aligned.copy()
        p = segments.tolerance / math.pi
        backend.launch(_for_contrast, len(segments), ownership, *columns, p, by_owner[1:])
    backend.launch(_by_owner, len(amplitude), ownership.owners, by_owner, amplitude)
    return amplitude


@kernel(grain=16)
def _for_contrast(
    i: int, ownership: Ownership, contrast: Array, n: Array, k: Array, p: float, amplitude: Array
) -> None:
    """Make the gradients across a rectangle add up to its contrast, on average under Q0."""
    thickness = count_pixels(ownership, i) / (ownership.placed[i].length + 1)
    # Pixels that are not aligned pull a little the other way.
    along = (k[i] / max(n[i], 1) - p) / (1 - p)
    amplitude[i] = max(contrast[i], 0) / max(thickness * along, 0.5)


@kernel(crew="team", grain=16)
def _by_owner(y: int, owners: Array, by_owner: Array, amplitude: Array) -> None:
    """`by_owner` begins with the amplitude of the pixels that nobody owns."""
    for x in lanes(amplitude.shape[1]):
        amplitude[y, x] = by_owner[u64(owners[y, x] - NOBODY)]


@kernel(crew="team", grain=16)
def _random(y: int, key: int, amplitude: Array) -> None:
    width = amplitude.shape[1]
    for x in lanes(width):
        amplitude[y, x] = uniform(key, y * width + i64(x))
