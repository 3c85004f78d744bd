"""Binomial tails of regions, and the counts and masses at which they cross a level."""

import math
from statistics import NormalDist

import numpy as np

from gpu_acontrario.backend.kernels import Array, kernel
from gpu_acontrario.backend.protocol import Backend
from gpu_acontrario.probability.binomial import inverse_tail, log_tail
from gpu_acontrario.probability.elementary import LN10


@kernel(grain=1024)
def _score(i: int, n: float, counts: Array, masses: Array, reach: float, out: Array) -> None:
    k, p = float(counts[i]), masses[i]
    ordinary = reach > 0 and k < n * p + reach * math.sqrt(n * p * (1 - p))
    out[i] = 0.0 if ordinary else log_tail(n, k, p) / LN10


def log10_tails(backend: Backend, n: int, counts: Array, masses: Array, eta: float = 1) -> Array:
    """Give log10 B(n, count, mass). A tail that is surely not below `eta` may be given as 0."""
    # A count z deviations above its mean has a tail of at least the normal one at z sqrt(2),
    # by the bound of Zubkov and Serov and kl <= chi-squared.
    reach = -NormalDist().inv_cdf(max(eta, 1e-300)) / math.sqrt(2) if eta < 0.5 else 0.0
    out = backend.xp.empty(len(counts))
    backend.launch(_score, len(out), float(n), counts, masses, reach, out)
    return out


@kernel(grain=16)
def _least_count(i: int, masses: Array, n: int, log_eta: float, out: Array) -> None:
    low, high = 0, n + 1
    while high - low > 1:
        middle = (low + high) // 2
        if log_tail(float(n), float(middle), masses[i]) < log_eta:
            high = middle
        else:
            low = middle
    out[i] = high


def least_counts(backend: Backend, n: int, masses: Array, log_eta: float) -> Array:
    """Give the least count whose tail is below eta, or n + 1 if there is none."""
    distinct, which = backend.xp.unique(masses, return_inverse=True)
    out = backend.xp.empty(len(distinct), np.int64)
    backend.launch(_least_count, len(out), distinct, n, log_eta, out)
    return out[which]


@kernel(grain=16)
def _mass_for(i: int, counts: Array, n: float, log_eta: float, out: Array) -> None:
    out[i] = inverse_tail(n, float(counts[i]), log_eta)


def masses_for(backend: Backend, n: int, counts: Array, log_eta: float) -> Array:
    """Give the mass at which each count, of at most n, has the tail eta."""
    distinct, which = backend.xp.unique(counts, return_inverse=True)
    out = backend.xp.empty(len(distinct))
    backend.launch(_mass_for, len(out), distinct, float(n), log_eta, out)
    return out[which]
