"""Laws of counts, held as arrays of natural logarithms: their tails underflow any float."""

import math

import numpy as np

from gpu_acontrario.backend.kernels import Array, barrier, helper, i64, kernel, lanes, larger, u64
from gpu_acontrario.backend.protocol import Backend
from gpu_acontrario.probability.binomial import log_tail, log_term
from gpu_acontrario.probability.elementary import exp, log, log1p

_NEGLIGIBLE = -45.0  # a billion terms this far below the largest add less than 1e-10
_DECAYS = np.exp(-np.arange(2 - _NEGLIGIBLE))


@helper
def log_add(a: float, b: float) -> float:
    """log(exp(a) + exp(b))."""
    high, low = max(a, b), min(a, b)
    return high + log1p(exp(low - high)) if low > high + _NEGLIGIBLE else high


@helper
def log_head(n: float, k: float, p: float) -> float:
    """log P[Binomial(n, p) < k], accurate however near to 0 or to 1 that is."""
    return log_tail(n, n - k + 1, 1 - p)


@kernel(grain=256)
def _binomial(j: int, n: int, p: float, out: Array) -> None:
    if 0 < p < 1:
        out[j] = log_term(float(n), float(j), p)
    else:
        out[j] = 0.0 if j == n * p else -math.inf


def log_binomial(backend: Backend, n: int, p: float) -> Array:
    """Give log P[Binomial(n, p) = j] for j from 0 to n."""
    out = backend.xp.empty(n + 1)
    backend.launch(_binomial, n + 1, int(n), float(p), out)
    return out


@kernel(grain=1024)
def _split(j: int, law: Array, out: Array) -> None:
    """Write a probability as exp(out[0]) * out[1], so that products need no exponential."""
    whole = float(math.ceil(law[j])) if law[j] > -1e18 else -math.inf
    out[0, j], out[1, j] = whole, exp(law[j] - whole) if whole > -math.inf else 0.0


@kernel(grain=64)
def _convolve(item: int, first: int, a: Array, b: Array, out: Array) -> None:
    total = first + item
    start, stop = max(total - b.shape[1] + 1, 0), min(total + 1, a.shape[1])
    largest, scaled = -1e19, 0.0
    for j in range(start, stop):
        largest = larger(largest, a[0, u64(j)] + b[0, u64(total - j)])
    for j in range(start, stop):
        drop = largest - (a[0, u64(j)] + b[0, u64(total - j)])
        if drop < len(_DECAYS):
            scaled += a[1, u64(j)] * b[1, u64(total - j)] * _DECAYS[u64(i64(drop))]
    out[item] = largest + log(scaled) if scaled else -math.inf


def log_convolve(backend: Backend, a: Array, b: Array, totals: range | None = None) -> Array:
    """Give the law of the sum of two independent counts, for all `totals` or some.

    It is summed directly: an FFT would round the tails away.
    """
    totals = range(len(a) + len(b) - 1) if totals is None else totals
    out = backend.xp.empty(len(totals))
    parts = [backend.xp.empty((2, len(law))) for law in (a, b)]
    for law, part in zip((a, b), parts, strict=True):
        backend.launch(_split, len(law), law, part)
    backend.launch(_convolve, len(totals), totals.start, *parts, out)
    return out


@kernel()
def _accumulate(item: int, law: Array, out: Array) -> None:
    out[len(law)] = -math.inf
    for j in range(len(law) - 1, -1, -1):
        out[j] = log_add(law[j], out[j + 1])


def log_at_least(backend: Backend, law: Array) -> Array:
    """Give the tails of a law, for each count from 0 to one past the largest."""
    out = backend.xp.empty(len(law) + 1)
    backend.launch(_accumulate, 1, law, out)
    return out


def log_sum(backend: Backend, terms: Array) -> float:
    """Give log(sum(exp(terms)))."""
    flat = backend.xp.zeros(len(terms))
    return float(log_convolve(backend, terms, flat, range(len(terms) - 1, len(terms)))[0])


@helper
def _plus_trial(law: Array, j: int, last: int, p: float) -> float:
    """Entry j of a law on 0..last, after one more trial with this chance of success."""
    failed = law[u64(j)] + log1p(-p) if j <= last and p < 1 else -math.inf
    return log_add(failed, law[u64(j - 1)] + log(p) if j > 0 and p > 0 else -math.inf)


@kernel(crew="team")
def _mix(item: int, marked: Array, a: float, b: float, out: Array, others: Array) -> None:
    # Horner's rule on generating functions: out = sum of marked[j] A(z)^j B(z)^(size - j).
    size = len(marked) - 1
    for _ in lanes(1):
        out[0, 0], others[0, 0] = marked[size], 0.0
    for step in range(size):
        barrier()
        old, new = step % 2, 1 - step % 2
        for lane in lanes(step + 2):
            j = i64(lane)
            others[new, j] = _plus_trial(others[old], j, step, b)
            carried = _plus_trial(out[old], j, step, a)
            out[new, j] = log_add(carried, marked[size - 1 - step] + others[new, j])


def log_two_kinds(backend: Backend, marked: Array, a: float, b: float) -> Array:
    """Give the law of Binomial(J, a) + Binomial(size - J, b), where J has the law `marked`."""
    out = backend.xp.empty((2, len(marked)))
    backend.launch(_mix, 1, marked, float(a), float(b), out, scratch=[(out.shape, out.dtype)])
    return out[(len(marked) - 1) % 2]
