"""The pixels on which a law draws each of its segments and curves."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from gpu_acontrario.backend.kernels import Array, helper, kernel
from gpu_acontrario.backend.protocol import Backend
from gpu_acontrario.core.scaling import scaled_shape
from gpu_acontrario.curves.chords import cut
from gpu_acontrario.curves.result import Curves
from gpu_acontrario.groups.arcs import rank_after_segments
from gpu_acontrario.segments.ownership import Ownership, count_pixels, share_out
from gpu_acontrario.segments.result import Segments

STEP = 2.0  # pixels of a curve that share a direction
_BAND = 1.5  # pixels of the grid across a curve: as wide as the cells on a diagonal


@dataclass(frozen=True, eq=False)
class HeldCurves:
    """What a law knows of its curves."""

    curves: Curves
    n_owned: Array  # pixels of the working grid, which all count as aligned
    arcs: Segments  # those that gave way to the curves


class Territories(NamedTuple):
    """Detections are the segments, then the curves. Each has consecutive rectangles."""

    ownership: Ownership
    first: Array  # each detection's first rectangle, and the total
    detection: Array  # of each rectangle


def territories_of(
    backend: Backend, segments: Segments, curves: Curves | None, scale: float
) -> Territories:
    """Share a grid out among the segments, and what they leave among the curves."""
    xp, s, count = backend.xp, segments, len(segments)
    shape, first = scaled_shape(s.image_shape, scale), xp.arange(count + 1)
    rectangles, detection = [s.endpoints, s.width, s.log10_nfa], first[:-1]
    if curves is not None:
        chords = cut(backend, curves, STEP)
        rank = rank_after_segments(backend, curves)
        bands = chords.endpoints, xp.full(len(chords.curve), _BAND / scale), rank[chords.curve]
        rectangles = [xp.concatenate(pair) for pair in zip(rectangles, bands, strict=True)]
        first = xp.concatenate([detection, chords.first + count])
        detection = xp.concatenate([detection, chords.curve + count])
    endpoints, width, order = rectangles
    return Territories(share_out(backend, endpoints, width, order, scale, shape), first, detection)


@helper
def size_of(territories: Territories, i: int) -> int:
    """Count the pixels that detection `i` owns."""
    count = 0
    for rectangle in range(territories.first[i], territories.first[i + 1]):
        count += count_pixels(territories.ownership, rectangle)
    return count


def sizes(backend: Backend, territories: Territories, start: int, stop: int) -> Array:
    """Count the pixels of the detections from `start` to `stop`."""
    out = backend.xp.empty(stop - start, np.int32)
    backend.launch(_sizes, len(out), start, territories, out)
    return out


@kernel(grain=16)
def _sizes(i: int, start: int, territories: Territories, out: Array) -> None:
    out[i] = size_of(territories, start + i)
