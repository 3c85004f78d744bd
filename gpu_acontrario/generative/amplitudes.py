"""The length of the gradient that goes with a sampled angle."""

import math

import numpy as np

from gpu_acontrario.backend.kernels import Array, atomic_add, i64, kernel, lanes, u64
from gpu_acontrario.backend.protocol import Backend
from gpu_acontrario.curves.chords import cut
from gpu_acontrario.curves.result import Boundaries, Edges
from gpu_acontrario.generative.territories import STEP, HeldCurves
from gpu_acontrario.groups.arcs import segment_hosts
from gpu_acontrario.probability.random import uniform
from gpu_acontrario.segments.ownership import NOBODY, Ownership, count_pixels
from gpu_acontrario.segments.result import Segments

KINDS = "segments", "contrast", "constant", "random"
IN_SEGMENTS = 100  # against 1 elsewhere: the paper's R_100


def steepest(kind: str) -> float:
    """Give the largest amplitude of a kind other than "contrast"."""
    return IN_SEGMENTS if kind == "segments" else 1


def of_segments(backend: Backend, segments: Segments, kind: str, pixels: Array | None) -> Array:
    """Give the float32 amplitude of the pixels that nobody owns, then that of each segment.

    "contrast" needs the number of `pixels` that each owns.
    """
    by_owner, s = backend.xp.ones(len(segments) + 1, np.float32), segments
    if kind == "segments":
        # For each pixel of a segment's own level, or a wide one would outshine all the others.
        by_owner[1:] = IN_SEGMENTS / (1 << s.level)
    elif kind == "contrast":
        _check_contrasts(backend, s)
        columns = (a.copy() for a in (s.length, s.contrast, s.n_owned, s.n_owned_aligned))
        backend.launch(_for_contrast, len(s), pixels, *columns, s.tolerance / math.pi, by_owner[1:])
    return by_owner


def _check_contrasts(backend: Backend, segments: Segments) -> None:
    if backend.xp.isnan(segments.contrast).any():  # waits for the device
        raise ValueError("amplitude 'contrast' needs segments found on an image, not a field.")


def of_chords(
    backend: Backend, held: HeldCurves, ownership: Ownership, first: int, kind: str
) -> Array:
    """Give each chord its curve's amplitude, or if more, its share of the step that it replaces.

    A curve is thinner than a segment, and its contrast is that of its weakest spot.
    """
    xp, curves, arcs = backend.xp, held.curves, held.arcs
    if kind == "constant":
        return xp.ones(len(ownership.placed) - first, np.float32)
    if kind == "segments":
        own, steps = xp.full(len(curves), IN_SEGMENTS), IN_SEGMENTS * arcs.width
    elif isinstance(curves, Boundaries | Edges):
        _check_contrasts(backend, arcs)
        own, steps = curves.contrast, arcs.contrast
    else:
        raise ValueError("amplitude 'contrast' needs boundaries or edges: continuations have none.")
    chords, pixels = cut(backend, curves, STEP), xp.zeros(len(arcs), np.int64)
    host, _ = segment_hosts(backend, arcs, chords)
    backend.launch(_count_by_host, len(host), first, host, ownership, pixels)
    length = xp.sqrt(((arcs.endpoints[:, 2:] - arcs.endpoints[:, :2]) ** 2).sum(axis=1))
    shares = xp.concatenate([xp.zeros(1), steps / (pixels / length).clip(1)])
    return xp.maximum(own[chords.curve], shares[host - NOBODY]).astype(np.float32)


@kernel(grain=1024)
def _count_by_host(c: int, first: int, host: Array, ownership: Ownership, pixels: Array) -> None:
    if host[c] != NOBODY:
        atomic_add(pixels, host[c], count_pixels(ownership, first + c))


@kernel(grain=16)
def _for_contrast(
    i: int,
    pixels: Array,
    length: Array,
    contrast: Array,
    n: Array,
    k: Array,
    p: float,
    amplitude: Array,
) -> None:
    """Make the gradients across a rectangle add up to its contrast, on average under Q0."""
    thickness = pixels[i] / (length[i] + 1)
    # Pixels that are not aligned pull a little the other way.
    along = (k[i] / max(n[i], 1) - p) / (1 - p)
    amplitude[i] = max(contrast[i], 0) / max(thickness * along, 0.5)


def spread(backend: Backend, owners: Array, by_owner: Array) -> Array:
    """Give each pixel its owner's amplitude. `by_owner` begins with nobody's."""
    amplitude = backend.xp.empty(owners.shape, np.float32)
    backend.launch(_spread, len(amplitude), owners, by_owner, amplitude)
    return amplitude


@kernel(crew="team", grain=16)
def _spread(y: int, owners: Array, by_owner: Array, amplitude: Array) -> None:
    for x in lanes(amplitude.shape[1]):
        amplitude[y, x] = by_owner[u64(owners[y, x] - NOBODY)]


def random(backend: Backend, shape: tuple[int, int], key: np.uint64) -> Array:
    """Give each pixel a uniform amplitude."""
    amplitude = backend.xp.empty(shape, np.float32)
    backend.launch(_random, len(amplitude), key, amplitude)
    return amplitude


@kernel(crew="team", grain=16)
def _random(y: int, key: int, amplitude: Array) -> None:
    width = amplitude.shape[1]
    for x in lanes(width):
        amplitude[y, x] = uniform(key, y * width + i64(x))
