"""The rectangle of a component that is too large for one task, such as a ramp across the image."""

import math

import numpy as np

from gpu_acontrario.backend.devices import cpu
from gpu_acontrario.chunked.candidates import Proposed
from gpu_acontrario.chunked.growing import Loose, Pixels
from gpu_acontrario.chunked.query import Query
from gpu_acontrario.chunked.runner import Runner, Task
from gpu_acontrario.chunked.scoring import countable
from gpu_acontrario.core.codes import HEAVIEST, RADIANS_PER_STEP
from gpu_acontrario.segments.fitting import is_dense, long_axis, spanned
from gpu_acontrario.segments.rectangle import turned

type Point = tuple[float, float]


def straight_rectangle(
    runner: Runner, loose: Loose, shares: list[Task], query: Query
) -> Proposed | None:
    """Give what merging would propose if the component is straight and dense, and else None.

    The sums are taken block by block, so the rectangle is the same only to within rounding.
    """
    first, size = np.lexsort((loose.x, loose.y))[0], int(loose.size.sum(dtype=np.int64))
    angles = (loose.angle - loose.angle[first]).astype(np.int16).astype(np.int64)
    mean = int(angles @ loose.size / size)
    if abs(angles - mean).max() > query.growth(cpu()).rules.tolerance:
        return None

    seed = int(loose.x[first]), int(loose.y[first])
    sums = runner.gather([runner.defer(_moments, share, origin=seed) for share in shares])
    total, sx, sy, excess, product = np.sum(sums, axis=0).tolist()
    cx, cy = sx / total, sy / total
    centre = seed[0] + cx, seed[1] + cy
    axis = long_axis(excess - (sx * cx - sy * cy), 2 * (product - sx * cy))
    tasks = [runner.defer(_extremes, share, origin=centre, axis=axis) for share in shares]
    along, across = np.concatenate(runner.gather(tasks), axis=1).tolist()
    r = spanned(*centre, *axis, min(along), max(along), max(across) - min(across))
    if not (is_dense(size, r, query.options.density) and countable(r.length, r.width)):
        return None

    heading = (int(loose.angle[first]) + mean) * RADIANS_PER_STEP
    r = r if r.dx * math.cos(heading) + r.dy * math.sin(heading) >= 0 else turned(r)
    row = [r.x, r.y], [r.dx, r.dy], r.length, r.width, np.array(seed, np.int32)
    return Proposed._make(np.array([value]) for value in row)


def _moments(pixels: Pixels, origin: Point) -> list[float]:
    x, y, weight = pixels.x - float(origin[0]), pixels.y - float(origin[1]), pixels.codes & HEAVIEST
    wx, wy = weight * x, weight * y
    return [
        weight.sum(dtype=np.float64),
        wx.sum(),
        wy.sum(),
        (wx * x - wy * y).sum(),
        (wx * y).sum(),
    ]


def _extremes(pixels: Pixels, origin: Point, axis: Point) -> np.ndarray:
    """The least and the greatest position along the axis, and across it."""
    x, y, (dx, dy) = pixels.x - origin[0], pixels.y - origin[1], axis
    return np.array([(a.min(), a.max()) for a in (x * dx + y * dy, y * dx - x * dy)])
