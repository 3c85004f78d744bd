"""The NFA of rectangles that the caller chooses."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from gpu_acontrario.backend.devices import compute, home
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
    ends, widths = as_rectangles(endpoints, width)
    p = as_column("precision", precision, len(ends))
    if not ((p > 0) & (p < 1)).all():
        raise ValueError("precision must be above 0 and below 1.")

    def job(backend: Backend) -> RectangleScores:
        xp, m = backend.xp, len(ends)
        codes, *columns = map(backend.asarray, (field.codes, ends, widths, p))
        n, k, tails = xp.empty(m, np.int32), xp.empty(m, np.int32), xp.empty(m)
        backend.launch(_score, m, codes, field.scale, *columns, n, k, tails)
        tests = log10_n_tests(field.shape)
        return RectangleScores(tails + tests, n, k, tests)

    return compute(job, device, like=field.codes)


def as_endpoints(name: str, endpoints: Any) -> Array:
    """Check rows of x1, y1, x2, y2, and give them as float64 of shape (m, 4)."""
    ends = as_array(endpoints, name)
    if ends.shape not in ((0,), (4,)) and ends.shape[1:] not in ((4,), (1, 4), (2, 2)):
        raise ValueError(f"{name} must have shape (m, 4), got {ends.shape}.")
    ends = ends.reshape(-1, 4).astype(np.float64, order="C")
    if not (abs(ends) <= _FARTHEST).all():
        raise ValueError(f"{name} must be finite, and within 1e9 pixels of the origin.")
    return ends


def as_column(name: str, value: Any, count: int) -> Array:
    """Check a number for all rows or one for each, and give float64 of shape (count,)."""
    array = as_array(value, name)
    if array.shape not in ((), (count,)):
        raise ValueError(f"{name} must be a number or of shape ({count},), got {array.shape}.")
    return home(array).xp.broadcast_to(array, (count,)).astype(np.float64, order="C")


def as_rectangles(endpoints: Any, width: Any) -> tuple[Array, Array]:
    """Check the axes and widths of rectangles."""
    ends = as_endpoints("endpoints", endpoints)
    if (abs(ends[:, :2] - ends[:, 2:]) < 1e-100).all(axis=1).any():
        raise ValueError("endpoints must differ: a rectangle of length 0 has no direction.")
    widths = as_column("width", width, len(ends))
    if not ((widths > 0) & (widths < _FARTHEST)).all():
        raise ValueError("width must be above 0 and below 1e9.")
    return ends, widths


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
