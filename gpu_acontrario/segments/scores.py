"""The NFA of rectangles that the caller chooses."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from gpu_acontrario.backend.devices import compute
from gpu_acontrario.backend.kernels import Array, kernel
from gpu_acontrario.backend.protocol import Backend, Device
from gpu_acontrario.core.codes import tolerance_of
from gpu_acontrario.core.field import OrientationField
from gpu_acontrario.core.image import as_array
from gpu_acontrario.core.result import Result
from gpu_acontrario.probability.binomial import log_tail
from gpu_acontrario.probability.elementary import LN10
from gpu_acontrario.segments.rectangle import count_aligned, on_field
from gpu_acontrario.segments.validation import log10_n_tests

_FARTHEST = 1e9  # pixels


@dataclass(frozen=True, eq=False)
class RectangleScores(Result):
    """Scores in the order of the rectangles given.

    Attributes
    ----------
    log10_nfa : (m,) float64
    n_pixels, n_aligned : (m,) int32
        The pixels of the field in each rectangle, and the aligned ones.
    log10_n_tests : float
    """

    n_pixels: Array
    n_aligned: Array
    log10_n_tests: float


def score_rectangles(
    field: OrientationField | ArrayLike,
    endpoints: ArrayLike,
    width: ArrayLike,
    *,
    precision: ArrayLike = 1 / 8,
    device: Device | None = None,
) -> RectangleScores:
    """Count the aligned pixels in any rectangles, and give their NFA as the detector would.

    Parameters
    ----------
    field : OrientationField or array of shape (h, w)
        A field, or level-line angles in radians. The detector's own field is
        ``orientation_field(image, scale=0.8)``.
    endpoints : array of shape (m, 4)
        x1, y1, x2, y2 of each axis, in image coordinates. The direction matters: an aligned
        pixel's level line points from the first end to the second.
    width : float or array of shape (m,)
        In image pixels.
    precision : float or array of shape (m,)
        The angle tolerance over pi, strictly between 0 and 1.
    device : {"auto", "cpu", "cuda"}, optional
        Where to compute.

    Returns
    -------
    RectangleScores
        Its arrays live where `field` does. Only pixels inside the field are counted.

    Examples
    --------
    >>> scores = score_rectangles(np.zeros((64, 64)), [[10.5, 20.5, 39.5, 20.5]], 1)
    >>> print(scores.n_pixels, scores.n_aligned, scores.log10_nfa.round(1))
    [30] [30] [-17.]
    """
    if not isinstance(field, OrientationField):
        field = OrientationField.from_angles(field, device=device)
    ends = as_array(endpoints, "endpoints")
    ends = ends.reshape(-1, 4) if ends.shape in ((0,), (4,)) else ends
    if ends.ndim != 2 or ends.shape[1] != 4:
        raise ValueError(f"endpoints must have shape (m, 4), got {ends.shape}.")
    if not (abs(ends.astype(np.float64)) <= _FARTHEST).all():
        raise ValueError("endpoints must be finite, and within 1e9 pixels of the origin.")
    if (ends[:, :2] == ends[:, 2:]).all(axis=1).any():
        raise ValueError("endpoints must differ: a rectangle of length 0 has no direction.")
    widths = _column("width", width, len(ends), _FARTHEST)
    p = _column("precision", precision, len(ends), 1)

    def job(backend: Backend) -> RectangleScores:
        xp, m = backend.xp, len(ends)
        columns = [
            xp.broadcast_to(backend.asarray(a), shape).astype(np.float64, order="C")
            for a, shape in ((ends, (m, 4)), (widths, (m,)), (p, (m,)))
        ]
        n, k, tails = xp.empty(m, np.int32), xp.empty(m, np.int32), xp.empty(m)
        backend.launch(_score, m, backend.asarray(field.codes), field.scale, *columns, n, k, tails)
        tests = log10_n_tests(field.shape)
        return RectangleScores(tails + tests, n, k, tests)

    return compute(job, device, like=field.codes)


def _column(name: str, value: ArrayLike, count: int, limit: float) -> Array:
    array = as_array(value, name)
    if array.shape not in ((), (count,)):
        raise ValueError(f"{name} must be a number or of shape ({count},), got {array.shape}.")
    if not ((array > 0) & (array < limit)).all():
        raise ValueError(f"{name} must be above 0 and below {limit:g}.")
    return array


@kernel(grain=16)
def _score(
    i: int,
    codes: Array,
    scale: float,
    endpoints: Array,
    width: Array,
    p: Array,
    n_pixels: Array,
    n_aligned: Array,
    log10_tail: Array,
) -> None:
    n, k = count_aligned(codes, on_field(endpoints[i], width[i], scale), tolerance_of(p[i]))
    n_pixels[i], n_aligned[i] = n, k
    log10_tail[i] = log_tail(float(n), float(k), p[i]) / LN10
