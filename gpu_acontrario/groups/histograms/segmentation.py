"""Fine-to-coarse segmentation: cut a histogram at every valley, then undo the accidental cuts."""

import functools
import math

import numpy as np
from numpy.typing import ArrayLike

from gpu_acontrario.backend.devices import compute
from gpu_acontrario.backend.kernels import Array, kernel
from gpu_acontrario.backend.protocol import Backend, Device
from gpu_acontrario.core import options
from gpu_acontrario.groups.histograms.bins import as_counts, monotone_fit
from gpu_acontrario.groups.histograms.search import divergence

_MAX_BINS = 2**12


def segment_histogram(
    histogram: ArrayLike, *, epsilon: float = 1.0, device: Device | None = None
) -> Array:
    """Cut a histogram at its meaningful valleys, into pieces that each rise and then fall.

    No law is assumed, and every bin gets a piece.

    Parameters
    ----------
    histogram : array of shape (n,)
        Counts in equal bins: at most 4,096 bins and 10**12 objects.
    epsilon : float
        Bound on the mean number of intervals that speak against a stretch being monotone, when
        it is. A smaller one gives fewer pieces.
    device : {"auto", "cpu", "cuda"}, optional
        Where to compute. The result does not depend on it.

    Returns
    -------
    int64 array of shape (k, 2)
        The first and last bin of each piece, from left to right, where `histogram` lives.
        A valley starts a piece. There is none if there are no objects.

    References
    ----------
    Delon, Desolneux, Lisani and Petro, "A non parametric approach for histogram segmentation",
    2007.

    Examples
    --------
    >>> segment_histogram([2, 3, 30, 42, 28, 4, 2, 3, 1, 25, 33, 2, 1, 2, 3, 1]).tolist()
    [[0, 7], [8, 15]]
    """
    counts, epsilon = as_counts(histogram), options.positive("epsilon", epsilon)
    if counts.shape[1:] not in ((), (1,)) or not counts.ndim:
        raise ValueError(f"histogram must have one axis, got the shape {counts.shape}.")
    if len(counts) > _MAX_BINS:
        raise ValueError(
            f"histogram has {len(counts)} bins, over the limit of 4,096. Add neighbours up, as in "
            "histogram.reshape(-1, 16).sum(axis=1)."
        )

    def job(backend: Backend) -> np.ndarray:
        if not counts.any():
            return np.empty((0, 2), np.int64)
        cuts = np.array([0, *valleys(backend, counts.ravel(), epsilon), len(counts)])
        return np.column_stack([cuts[:-1], cuts[1:] - 1])

    return compute(job, device, like=histogram)


def valleys(backend: Backend, counts: np.ndarray, epsilon: float) -> list[int]:
    """Give the minima that remain once no four extrema in a row can pass for a slope."""

    @functools.cache
    def doubt(first: int, last: int, rising: bool) -> float:
        stretch = counts[first : last + 1]
        bar = math.log(len(stretch) * (len(stretch) + 1) / 2) - math.log(epsilon)
        found = _departure(backend, stretch, monotone_fit(stretch, rising=rising), bar)
        return found if found < bar else math.inf

    def doubts_from(start: int, stop: int) -> list[float]:
        places = range(start, min(stop, len(extrema) - 3))
        return [doubt(extrema[i], extrema[i + 3], i % 2 == 0) for i in places]

    extrema = _extrema(counts)
    doubts = doubts_from(0, len(extrema))
    while (least := min(doubts, default=math.inf)) < math.inf:
        i = doubts.index(least)
        del extrema[i + 1 : i + 3]
        doubts[max(i - 2, 0) : i + 3] = doubts_from(max(i - 2, 0), i + 1)
    return extrema[2:-1:2]


def _extrema(counts: np.ndarray) -> list[int]:
    """Minima and maxima in turn, each in the middle of its plateau.

    Both ends count as minima, so that a wiggle there can merge into its neighbour too.
    """
    steps = np.diff(counts, prepend=-1, append=-1)
    changes = np.flatnonzero(steps)
    turns = np.flatnonzero(np.diff(np.sign(steps[changes])))
    return [0, *((changes[turns] + changes[turns + 1]) // 2).tolist(), len(counts) - 1]


def _departure(backend: Backend, counts: np.ndarray, fit: np.ndarray, bar: float) -> float:
    """The largest divergence of an interval's count from the fit's, if that is below `bar`."""
    running = np.zeros((2, len(counts) + 1))
    running[:, 1:] = np.cumsum([counts, fit], axis=1)
    largest = backend.xp.empty(len(counts))
    backend.launch(_depart_from, len(counts), backend.asarray(running), bar, largest)
    return float(largest.max())


@kernel(grain=128)
def _depart_from(start: int, running: Array, bar: float, out: Array) -> None:
    before, fitted, largest = running[0], running[1], 0.0
    n = before[len(before) - 1]
    for stop in range(start + 1, len(before)):
        k, mean = before[stop] - before[start], min(fitted[stop] - fitted[start], n)
        excess = k - mean
        # Chi-squared bounds the divergence. Below a thousandth of an object lies rounding.
        if abs(excess) > 1e-3 and excess * excess * n > largest * mean * (n - mean):
            found = divergence(n, k, mean) if excess > 0 else divergence(n, n - k, n - mean)
            largest = max(largest, found)
            if largest >= bar:
                break
    out[start] = largest
