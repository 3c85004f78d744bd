"""The detections of several detectors, as one set of polylines."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from gpu_acontrario.backend.kernels import Array, helper
from gpu_acontrario.core.detections import Detections, joined

_SMOOTHING = 2  # points on either side; level lines of a sharp edge are staircases


class Trails(NamedTuple):
    """Trail i is ``points[first[i]:first[i + 1]]``, with the darker side on its right."""

    points: Array
    first: Array
    breadth: Array  # pixels on either side of a trail where its edge may run


def trails_of(results: Sequence[Detections]) -> Trails:
    """Put results that are on the host one after the other."""
    points, sizes = map(np.concatenate, zip(*(joined(r.curves) for r in results), strict=True))
    widths = np.concatenate([getattr(r, "width", np.zeros(len(r))) for r in results])
    return Trails(points, np.r_[0, sizes.cumsum()], np.ceil(widths / 2).astype(np.int64))


@helper
def heading(trails: Trails, i: int, point: int) -> tuple[float, float, float]:
    """The unit direction of trail i from one of its points on, and the chord that gives it."""
    behind = trails.points[max(point - _SMOOTHING, trails.first[i])]
    ahead = trails.points[min(point + 1 + _SMOOTHING, trails.first[i + 1] - 1)]
    dx, dy = ahead[0] - behind[0], ahead[1] - behind[1]
    chord = math.sqrt(dx * dx + dy * dy)
    return dx / max(chord, 1e-30), dy / max(chord, 1e-30), chord


@helper
def nearest_pixel(x: float, y: float, height: int, width: int) -> tuple[int, int]:
    """The row and the column, within the image."""
    return int(min(max(y + 0.5, 0.0), height - 1.0)), int(min(max(x + 0.5, 0.0), width - 1.0))
