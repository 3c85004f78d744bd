"""How well two sets of line segments agree."""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy.spatial import KDTree

from gpu_acontrario.backend.devices import cpu
from gpu_acontrario.core import options
from gpu_acontrario.segments.result import Segments
from gpu_acontrario.segments.scores import as_endpoints

MAX_LENGTH = 1e8  # pixels in all the segments of one set; coverage keeps a point for each


class Agreement(NamedTuple):
    """Shares of length, from 0 to 1."""

    precision: float  # of the segments found, what the reference confirms
    recall: float  # of the reference, what was found
    f: float  # their harmonic mean


def compare_segments(
    found: Segments | ArrayLike,
    reference: Segments | ArrayLike,
    *,
    measure: str = "coverage",
    distance: float = 2.0,
) -> Agreement:
    """Measure the agreement of two sets of segments, by length and whatever their polarity.

    Parameters
    ----------
    found, reference : Segments or arrays of shape (m, 4)
        Rows of x1, y1, x2, y2. OpenCV's shape (m, 1, 4) will do.
    measure : {"coverage", "wholeness"}
        "coverage" counts the length that runs along the other set, however that is cut into
        pieces. "wholeness" counts the segments that one segment of the other set overlaps by at
        least half of their union.
    distance : float
        How far apart matching lines may be, in pixels. For coverage, a difference in direction
        of 14 degrees counts as this distance too.

    Returns
    -------
    Agreement
        (precision, recall, f); all 0 if either set is empty. It is computed on the CPU.

    Examples
    --------
    >>> whole, halves = [[0, 0, 90, 0]], [[0, 1, 30, 1], [30, 1, 90, 1]]
    >>> compare_segments(halves, whole)
    Agreement(precision=1.0, recall=1.0, f=1.0)
    >>> round(compare_segments(halves, whole, measure="wholeness").f, 2)
    0.8
    """
    options.choice("measure", measure, ("coverage", "wholeness"))
    distance = options.positive("distance", distance)
    a, b = _lines("found", found), _lines("reference", reference)
    if not (len(a.start) and len(b.start)):
        return Agreement(0.0, 0.0, 0.0)
    if measure == "coverage":
        s, t = (KDTree(_points(lines, distance), balanced_tree=False) for lines in (a, b))
        precision, recall = _covered(s, t, distance), _covered(t, s, distance)
    else:
        precision, recall = _matched(a, b, distance), _matched(b, a, distance)
    return Agreement(precision, recall, 2 * precision * recall / (precision + recall or 1))


class _Lines(NamedTuple):
    """Complex numbers x + iy."""

    start: np.ndarray
    step: np.ndarray  # to the end; never zero


def _lines(name: str, segments: Segments | ArrayLike) -> _Lines:
    ends = as_endpoints(name, segments.endpoints if isinstance(segments, Segments) else segments)
    start, end = np.ascontiguousarray(cpu().asarray(ends)).view(complex).T
    if abs(end - start).sum() > MAX_LENGTH:
        raise ValueError(f"{name} is over {MAX_LENGTH:g} pixels long in all. Compare it in parts.")
    return _Lines(start[start != end], (end - start)[start != end])


def _plane(z: np.ndarray) -> np.ndarray:
    return np.column_stack([z.real, z.imag])


def _points(lines: _Lines, distance: float) -> np.ndarray:
    """A point for each pixel of length: its position, and its doubled direction on a circle."""
    counts = np.maximum(abs(lines.step).round(), 1).astype(np.intp)
    line = np.repeat(np.arange(len(counts)), counts)
    along = (np.arange(len(line)) - (counts.cumsum() - counts)[line] + 0.5) / counts[line]
    direction = 2 * distance * np.exp(2j * np.angle(lines.step))
    return np.hstack(
        [_plane(lines.start[line] + along * lines.step[line]), _plane(direction)[line]]
    )


def _covered(own: KDTree, other: KDTree, distance: float) -> float:
    gaps, _ = other.query(own.data, distance_upper_bound=distance, workers=cpu().threads)
    return float(np.isfinite(gaps).mean())


def _matched(own: _Lines, other: _Lines, distance: float) -> float:
    # A segment that overlaps another by half has its middle on that one.
    length, middles = abs(own.step), KDTree(_plane(other.start + other.step / 2))
    near = middles.query_ball_point(_plane(own.start + own.step / 2), length / 2 + distance)
    i = np.repeat(np.arange(len(length)), [len(indices) for indices in near])
    j = np.concatenate(list(near)).astype(np.intp)
    # The other's ends, in the frame where this one runs along x from 0.
    ends = (other.start[j] + [[0], [1]] * other.step[j] - own.start[i]) * (length / own.step)[i]
    low, high = ends.real.min(axis=0), ends.real.max(axis=0)
    shared = np.minimum(high, length[i]) - np.maximum(low, 0)
    union = np.maximum(high, length[i]) - np.minimum(low, 0)
    match = (2 * shared >= union) & (abs(ends.imag).mean(axis=0) <= distance)
    return float(length[np.unique(i[match])].sum() / length.sum())
