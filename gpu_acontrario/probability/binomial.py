"""The binomial tail B(n, k, p) = P[Binomial(n, p) >= k] and its inverse, in logarithms."""

import math

from gpu_acontrario.backend.kernels import Array, helper, kernel
from gpu_acontrario.probability.elementary import LN10, atanh_excess, exp, log, log1p

_TWO_PI = 2 * math.pi
_SMALL_ERRORS = (
    0.0,
    *(math.log(math.factorial(n) / n**n / math.sqrt(_TWO_PI * n)) + n for n in range(1, 16)),
)


@helper
def _stirling_error(n: float) -> float:
    """log(n!) minus Stirling's approximation of it, for n >= 1."""
    if n < len(_SMALL_ERRORS):
        return _SMALL_ERRORS[int(n)]
    inverse = 1 / n
    s = inverse * inverse
    return (1 / 12 - (1 / 360 - (1 / 1260 - (1 / 1680 - 1 / 1188 * s) * s) * s) * s) * inverse


@helper
def _deviance(count: float, mean: float) -> float:
    """count log(count / mean) + mean - count, without cancellation near the mean."""
    z = (count - mean) / (count + mean)
    if abs(z) < 0.17:
        return (count - mean) * z + 2 * count * atanh_excess(z)
    return count * (log(count / mean) if mean > 1e-290 else log(count) - log(mean)) + mean - count


@helper
def log_term(n: float, k: float, p: float) -> float:
    """log P[Binomial(n, p) = k] for 0 < p < 1, in Loader's form; log-gamma loses digits."""
    if k == 0:
        return n * log1p(-p)
    if k == n:
        return n * log(p)
    corrections = _stirling_error(n) - _stirling_error(k) - _stirling_error(n - k)
    deviances = _deviance(k, n * p) + _deviance(n - k, n * (1 - p))
    return corrections - deviances + 0.5 * log(n / (_TWO_PI * k * (n - k)))


@helper
def _sum_onward(n: float, k: float, p: float, q: float) -> float:
    """The terms from k >= n p to n, in units of the first. `q` is 1 - p.

    This is the continued fraction of the incomplete beta function, by Steed's method. It needs
    far fewer steps than the sum itself when n is large.
    """
    excess = k * q - (n - k + 1) * p + 1
    total = change = k * excess / (k + 1)
    m, ratio, previous = 1.0, 0.0, 1.0
    while m <= n - k and abs(change) > 1e-16 * total:
        inverse = 1 / (k + 2 * m - 1)
        shared = m * (n - k + 1 - m) * p * inverse
        numerator = shared * (k + m - 1) * (n + m) * p * inverse
        denominator = m + shared + (k + m) * (excess + m * (1 + q)) / (k + 2 * m + 1)
        ratio = 1 / (denominator + numerator * ratio)
        change = numerator * ratio * previous
        total, previous, m = total + change, -ratio * change, m + 1
    return k * q / total


@helper
def log_tail(n: float, k: float, p: float) -> float:
    """The natural logarithm of B(n, k, p). Counts are whole float64 numbers."""
    if k <= 0 or (p == 1 and k <= n):
        return 0.0
    if k > n or p == 0:
        return -math.inf
    # Sum the tail that leads away from the mean.
    upper = k > n * p
    first = log_term(n, k if upper else k - 1, p)
    start, chance, complement = (k, p, 1 - p) if upper else (n - k + 1, 1 - p, p)
    rest = _sum_onward(n, start, chance, complement)
    if not upper:
        return log1p(-exp(first) * rest)
    return min(first + log(rest), 0.0)


@helper
def inverse_tail(n: float, k: float, log_eta: float) -> float:
    """The p with log B(n, k, p) = `log_eta`, for k <= n; 0 when k <= 0."""
    if k <= 0 or log_eta == -math.inf:
        return 0.0
    if k == n or log_eta >= 0:
        return exp(min(log_eta, 0.0) / n)
    # log B is concave in log p, so after its first step Newton's method climbs to the root.
    log_p = log((k - 1 / 3) / (n + 1 / 3))  # where B is very near 1/2
    floor = log(k / n) - 1 + log_eta / k  # as B <= (e n p / k)^k; keeps that step from underflowing
    for _ in range(200):
        p = exp(log_p)
        if p == 0 or p == 1:
            return p
        value = log_tail(n, k, p)
        step = (log_eta - value) / (k * exp(min(log_term(n, k, p) - value, 0.0)))
        log_p = min(max(log_p + step, floor), 0.0)
        if abs(step) < 1e-9 * min(1.0, -log_p):
            break
    return exp(log_p)


@helper
def draw_between(n: int, p: float, low: int, high: int, u: float) -> int:
    """Invert at `u` the law of Binomial(n, p), 0 < p < 1, given that it is from `low` to `high`.

    Terms are taken relative to the largest in that range, so a far tail costs nothing more.
    """
    odds, mode = p / (1 - p), min(max(int((n + 1) * p), low), high)
    first, term = mode, 1.0
    while first > low and term > 1e-20:
        term *= first / ((n - first + 1) * odds)
        first -= 1
    k, goal = first, math.inf
    for _ in range(2):  # once for the total, once to find the share `u` of it
        k, term, total = first, 1.0, 1.0
        while k < high and total <= goal and (k < mode or term > 1e-17 * total):
            term *= (n - k) * odds / (k + 1)
            k, total = k + 1, total + term
        goal = u * total
    return k


@helper
def kl(log_a: float, log_b: float) -> float:
    """The divergence, in nats, of a coin with chance a from one with chance b < 1."""
    a, b = exp(log_a), exp(log_b)
    if log_a == log_b:
        return 0.0
    return a * (log_a - log_b) + ((1 - a) * (log1p(-a) - log1p(-b)) if a < 1 else 0.0)


@kernel(grain=256)
def log10_tails(i: int, n: Array, k: Array, p: Array, out: Array) -> None:
    out[i] = log_tail(n[i], k[i], p[i]) / LN10


@kernel(grain=64)
def inverse_tails(i: int, n: Array, k: Array, eta: Array, out: Array) -> None:
    out[i] = inverse_tail(n[i], k[i], log(eta[i]) if eta[i] > 0 else -math.inf)
