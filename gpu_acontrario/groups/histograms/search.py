"""Find the intervals from one start that score below a bar, without scoring them all.

The running count over a block of edges lies under the block's chord, once that is raised by its
bulge. The divergence of a count from its mean is convex, so the two ends of that line bound every
interval that stops in the block. Blocks halve like a binary tree, and most are passed over whole.
"""

import math
from typing import NamedTuple

import numpy as np

from gpu_acontrario.backend.kernels import Array, helper, i64, kernel, lowest_bit, u64
from gpu_acontrario.backend.protocol import Backend
from gpu_acontrario.probability.binomial import log_tail
from gpu_acontrario.probability.elementary import log, log1p

_ROOT_TWO_PI = math.sqrt(2 * math.pi)
_SAFETY = 1 + 1e-9  # on a bound, for its rounding


class Search(NamedTuple):
    """Intervals run from the edge `start` to the edge `stop`. A circle is unrolled twice."""

    before: Array  # the objects below each edge
    ruler: Array  # the background's weight below each edge
    bulges: Array  # of the block of 2**level edges from e, at (len(bulges) + e) >> level
    total: float
    whole: float  # the weight of all the bins; 0 for the decreasing law, where it ends at `stop`
    sign: float  # 1 to seek too many objects, -1 for too few


def search_of(
    backend: Backend, before: np.ndarray, ruler: np.ndarray, total: int, whole: float, sign: int
) -> Search:
    """Bring a histogram to the device, and measure its blocks."""
    arrays = backend.asarray(before.astype(np.float64)), backend.asarray(ruler)
    bulges = backend.xp.zeros(1 << len(before).bit_length())
    search = Search(*arrays, bulges, float(total), float(whole), float(sign))
    backend.launch(_measure_bulge, len(bulges), search)
    return search


@kernel(grain=1024)
def _measure_bulge(node: int, search: Search) -> None:
    before, ruler, leaves = search.before, search.ruler, len(search.bulges)
    low, width = max(node, 1), 1
    while low < leaves:
        low, width = 2 * low, 2 * width
    low, high = low - leaves, low - leaves + width
    if high < len(before) and ruler[high] > ruler[low]:  # bins of no weight hold no objects
        slope, bulge = (before[high] - before[low]) / (ruler[high] - ruler[low]), 0.0
        for edge in range(low + 1, high):
            above = before[edge] - before[low] - slope * (ruler[edge] - ruler[low])
            bulge = max(bulge, search.sign * above)
        search.bulges[node] = bulge


@helper
def divergence(n: float, k: float, mean: float) -> float:
    """n kl(k / n, mean / n) where k is above the mean, else 0. Infinite where k is impossible."""
    if k <= mean:
        return 0.0
    if k > n or mean <= 0:
        return math.inf
    others = (n - k) * log1p((k - mean) / (n - k)) if k < n else 0.0
    return max(k * log1p((k - mean) / mean) - others, 0.0)


@helper
def _may_reach(n: float, k: float, p: float, bar: float) -> bool:
    """Whether a tail whose divergence is at most this one's may have a logarithm of `bar`.

    By Zubkov and Serov, it is at least the normal tail at sqrt(2 nats).
    """
    excess = k - n * p
    # The last line's sum is below 1.25 chi-squared + 2, which needs no logarithm.
    if k <= n and (excess <= 0 or 1.25 * excess * excess < (-bar - 2) * n * p * (1 - p)):
        return False
    nats = divergence(n, k, n * p) * _SAFETY
    return nats >= -bar or nats + log(_ROOT_TWO_PI * (1 + math.sqrt(2 * nats))) >= -bar


@helper
def score(n: float, k: float, p: float, bar: float) -> float:
    """log B(n, k, p) if that is at most `bar`, which is below log(1/2). Else infinity."""
    exact = log_tail(n, k, p) if _may_reach(n, k, p, bar) else math.inf
    return exact if exact <= bar else math.inf


@helper
def _event(search: Search, start: int, stop: int) -> tuple[float, float]:
    """The count and the chance in an interval or, for too few objects, outside it."""
    count = search.before[u64(stop)] - search.before[u64(start)]
    top = search.ruler[u64(stop)]
    share = min((top - search.ruler[u64(start)]) / (search.whole if search.whole else top), 1.0)
    return (count, share) if search.sign > 0 else (search.total - count, 1 - share)


@helper
def score_interval(search: Search, start: int, stop: int, bar: float) -> float:
    count, share = _event(search, start, stop)
    return score(search.total, count, share, bar)


@helper
def _block_may_reach(search: Search, start: int, stop: int, level: int, bar: float) -> bool:
    bulge = search.bulges[(len(search.bulges) + stop) >> level]
    for side in range(2):
        count, share = _event(search, start, stop + (side << level))
        if _may_reach(search.total, count + bulge, share, bar):
            return True
    return False


@helper
def first_stop(search: Search, start: int, stop: int, last: int, bar: float) -> tuple[int, float]:
    """The first edge from `stop` to `last` that scores at most `bar`, and its score.

    If there is none, an edge past `last` and infinity.
    """
    level = 0
    while stop <= last:
        if level == 0:
            found = score_interval(search, start, stop, bar)
            if found <= bar:
                return stop, found
        elif stop + (1 << level) > last or _block_may_reach(search, start, stop, level, bar):
            level -= 1
            continue
        stop += 1 << level
        level = i64(lowest_bit(u64(stop)))
    return stop, math.inf
