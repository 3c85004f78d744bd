"""Score the intervals of a line, given the sorted positions of one phase's aligned samples."""

import math
from typing import NamedTuple

import numpy as np

from gpu_acontrario.alignments.lines import Frame
from gpu_acontrario.backend.kernels import Array, helper, i64, kernel, u64
from gpu_acontrario.backend.protocol import Backend
from gpu_acontrario.core.codes import tolerance_of
from gpu_acontrario.probability.binomial import log_tail
from gpu_acontrario.probability.elementary import log

_LONGEST_KEPT = 2048  # samples; the tails of longer intervals are computed each time
_SAFETY = 1 - 1e-6  # on a bound, for its rounding


class Tails(NamedTuple):
    """Binomial tails at each level of precision, the coarsest first."""

    chance: Array  # that a sample of noise is aligned
    tolerance: Array  # see `core.codes`
    least: Array  # [level, n]: how many of n samples must be aligned; n + 1 if all are too few
    known: Array  # [level, n, k]: the score, or 0 until it is needed


def tails_of(
    backend: Backend,
    frame: Frame,
    precisions: tuple[float, ...],
    chances: tuple[float, ...],
    goal: float,
) -> Tails:
    """Prepare to find the intervals that score below `goal`."""
    levels, size = len(precisions), max(frame.height, frame.width) // 2 + 2
    n, p = np.tile(np.arange(size), levels), np.repeat(chances, size)
    least = least_aligned(backend, n, p, np.full(len(n), goal)).reshape(levels, size)
    side = min(1 << size.bit_length(), _LONGEST_KEPT)
    return Tails(
        backend.asarray(np.array(chances)),
        backend.asarray(np.array([tolerance_of(p) for p in precisions])),
        least,
        backend.memo(("alignments", chances), (levels, side, side)),
    )


def least_aligned(backend: Backend, n: np.ndarray, p: np.ndarray, goal: np.ndarray) -> Array:
    """Give the least k >= 1 at which each log B(n, k, p) is below its goal."""
    least = backend.xp.empty(len(n), np.int32)
    backend.launch(_bisect, len(n), *map(backend.asarray, (n.astype(float), p, goal)), least)
    return least


@kernel(grain=64)
def _bisect(i: int, n: Array, p: Array, goal: Array, least: Array) -> None:
    too_few, enough = 0, i64(n[i]) + 1
    while enough - too_few > 1:
        k = (too_few + enough) // 2
        if log_tail(n[i], float(k), p[i]) < goal[i]:
            enough = k
        else:
            too_few = k
    least[i] = enough


@helper
def _samples(aligned: Array, i: int, j: int) -> int:
    return ((aligned[u64(j)] - aligned[u64(i)]) >> 1) + 1


@helper
def score_of(tails: Tails, level: int, aligned: Array, i: int, j: int) -> float:
    """The score of the interval from the i-th aligned sample to the j-th."""
    n, k = _samples(aligned, i, j), j - i + 1
    kept = n < tails.known.shape[1]
    score = tails.known[u64(level), u64(n), u64(k)] if kept else 0.0
    if score == 0:
        score = log_tail(float(n), float(k), tails.chance[level])
        if kept:
            tails.known[level, n, k] = score
    return score


@helper
def starts_run(aligned: Array, i: int) -> bool:
    return i == 0 or _samples(aligned, i - 1, i) > 2


@helper
def ends_run(aligned: Array, j: int) -> bool:
    return j + 1 == len(aligned) or _samples(aligned, j, j + 1) > 2


@helper
def next_end(least: Array, aligned: Array, i: int, j: int) -> int:
    """The first run's end from j on that is meaningful with start i, or else past the last."""
    while j < len(aligned):
        # A longer interval needs at least as many aligned samples, so skip those that lack them.
        enough = i + least[u64(_samples(aligned, i, j))] - 1
        if j >= enough:
            while not ends_run(aligned, j):
                j += 1
            break
        j = enough
    return j


@helper
def best_interval(
    tails: Tails, level: int, aligned: Array, latest_start: int, earliest_end: int, bar: float
) -> tuple[float, int, int]:
    """The score and end positions of the best meaningful interval.

    The score is infinite if there is none. It may also be if the best is not below `bar`.
    """
    least, best, first, last = tails.least[level], math.inf, 0, 0
    # One more aligned sample multiplies the tail by at least the chance, so far ends are skipped.
    per_nat, earliest = -_SAFETY / log(min(tails.chance[level], _SAFETY)), 0
    while earliest < len(aligned) and aligned[earliest] < earliest_end:
        earliest += 1
    for i in range(len(aligned)):
        if aligned[i] > latest_start:
            break
        if starts_run(aligned, i):
            j = next_end(least, aligned, i, max(i, earliest))
            while j < len(aligned):
                score = score_of(tails, level, aligned, i, j)
                if score < best:
                    best, first, last = score, i64(aligned[i]), i64(aligned[j])
                hopeless = i64(max(score - min(best, bar), 0.0) * per_nat)
                j = next_end(least, aligned, i, j + 1 + hopeless)
    return best, first, last
