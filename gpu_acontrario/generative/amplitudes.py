"""The length of the gradient that goes with a sampled angle."""

import math

import numpy as np

from gpu_acontrario.backend.kernels import Array, atomic_add, i64, kernel, lanes, u64
from gpu_acontrario.backend.protocol import Backend
from gpu_acontrario.curves.chords import cut
from gpu_acontrario.curves.result import Boundaries, Edges
from gpu_acontrario.generative.territories import STEP, HeldCurves, Territories, sizes
from gpu_acontrario.groups.arcs import segment_hosts
from gpu_acontrario.probability.random import skipped, uniform
from gpu_acontrario.segments.ownership import NOBODY, Ownership, count_pixels
from gpu_acontrario.segments.result import Segments

KINDS = "segments", "contrast", "constant", "random"
IN_SEGMENTS = 100  # against 1 elsewhere: the paper's R_100


def steepest(kind: str) -> float:
    """Give the largest amplitude of a kind other than "contrast"."""
    return IN_SEGMENTS if kind == "segments" else 1


def draw(
    backend: Backend,
    segments: Segments,
    held: HeldCurves | None,
    territories: Territories,
    kind: str,
    key: np.uint64,
    pixels: Array | None = None,
    first_pixel: int = 0,
) -> Array:
    """Give the float32 amplitudes of one kind, for the angles drawn with `key`.

    For some rows of an image, give the `pixels` that each segment owns in all of it, and the
    position there of the `first_pixel`.
    """
    ownership, count = territories.ownership, len(segments)
    amplitude = backend.xp.empty(ownership.owners.shape, np.float32)
    if kind == "random":
        backend.launch(_random, len(amplitude), skipped(~key, first_pixel), amplitude)
        return amplitude
    by_owner = backend.xp.ones(len(territories.detection) + 1, np.float32)
    if kind == "segments":
        # For each pixel of a segment's own level, or a wide one would outshine all the others.
        by_owner[1 : 1 + count] = IN_SEGMENTS / (1 << segments.level)
    elif kind == "contrast":
        given = [segments] if held is None else [segments, held.arcs]
        if any(backend.xp.isnan(found.contrast).any() for found in given):
            raise ValueError("amplitude 'contrast' needs segments found on an image, not a field.")
        columns = segments.contrast.copy(), segments.n_owned.copy(), segments.n_owned_aligned.copy()
        p = segments.tolerance / math.pi
        pixels = sizes(backend, territories, 0, count) if pixels is None else pixels
        backend.launch(_for_contrast, count, ownership, pixels, *columns, p, by_owner[1:])
    if held is not None and kind != "constant":
        by_owner[1 + count :] = _of_chords(backend, held, ownership, count, kind)
    backend.launch(_by_owner, len(amplitude), ownership.owners, by_owner, amplitude)
    return amplitude


def _of_chords(
    backend: Backend, held: HeldCurves, ownership: Ownership, first: int, kind: str
) -> Array:
    """Give each chord its curve's amplitude, or if more, its share of the step that it replaces.

    A curve is thinner than a segment, and its contrast is that of its weakest spot.
    """
    xp, curves, arcs = backend.xp, held.curves, held.arcs
    if kind == "segments":
        own, steps = xp.full(len(curves), IN_SEGMENTS), IN_SEGMENTS * arcs.width
    elif isinstance(curves, Boundaries | Edges):
        own, steps = curves.contrast, arcs.contrast
    else:
        raise ValueError("amplitude 'contrast' needs boundaries or edges: continuations have none.")
    chords, pixels = cut(backend, curves, STEP), xp.zeros(len(arcs), np.int64)
    host, _ = segment_hosts(backend, arcs, chords)
    backend.launch(_count_by_host, len(host), first, host, ownership, pixels)
    length = xp.sqrt(((arcs.endpoints[:, 2:] - arcs.endpoints[:, :2]) ** 2).sum(axis=1))
    shares = xp.concatenate([xp.zeros(1), steps / (pixels / length).clip(1)])
    return xp.maximum(own[chords.curve], shares[host - NOBODY])


@kernel(grain=1024)
def _count_by_host(c: int, first: int, host: Array, ownership: Ownership, pixels: Array) -> None:
    if host[c] != NOBODY:
        atomic_add(pixels, host[c], count_pixels(ownership, first + c))


@kernel(grain=16)
def _for_contrast(
    i: int,
    ownership: Ownership,
    pixels: Array,
    contrast: Array,
    n: Array,
    k: Array,
    p: float,
    amplitude: Array,
) -> None:
    """Make the gradients across a rectangle add up to its contrast, on average under Q0."""
    thickness = pixels[i] / (ownership.placed[i].length + 1)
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
