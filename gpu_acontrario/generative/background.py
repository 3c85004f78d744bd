"""An orientation law as a background: its information, and the tail of any rectangle under it."""

import math
from typing import NamedTuple

import numpy as np

from gpu_acontrario.backend.devices import cpu
from gpu_acontrario.backend.kernels import Array, helper, kernel, u64
from gpu_acontrario.backend.protocol import Backend
from gpu_acontrario.core.codes import (
    TURN,
    count_of_aligned,
    difference,
    first_aligned,
    tolerance_of,
)
from gpu_acontrario.generative.sampling import Constraints, count_to_reach
from gpu_acontrario.probability import counts
from gpu_acontrario.probability.binomial import kl, log_tail, log_term
from gpu_acontrario.probability.counts import log_add, log_head
from gpu_acontrario.probability.elementary import LN10, log, log1p
from gpu_acontrario.segments.bands import place
from gpu_acontrario.segments.candidates import load_rectangle
from gpu_acontrario.segments.ownership import NOBODY, Ownership, count_pixels
from gpu_acontrario.segments.rectangle import column_range

_MOST_WORK = 6e10  # terms of a convolution: about a minute
_MIXING_WORK = 30  # the same for each pair of a segment's pixels, under P and Q


@kernel(grain=64)
def _own_tail(i: int, law: Constraints, out: Array) -> None:
    n, k = float(law.n[i]), float(law.k[i])
    out[i] = (log_tail(n, k, law.chance[i]) if law.independent else log(law.chance[i])) / LN10


def own_tails(backend: Backend, law: Constraints) -> Array:
    """Give the log10 chance that each segment reaches its observed count."""
    out = backend.xp.empty(len(law.chance))
    backend.launch(_own_tail, len(out), law, out)
    return out


@kernel(grain=16)
def _information(i: int, law: Constraints, ownership: Ownership, out: Array) -> None:
    n = count_pixels(ownership, i)
    if law.independent:
        out[i] = n * kl(log(law.chance[i]), log(law.p))
    else:
        tail = log_tail(float(n), float(count_to_reach(law, i, n)), law.p)
        out[i] = kl(log(law.chance[i]), tail) if tail < 0 else 0.0


def information(backend: Backend, law: Constraints, ownership: Ownership) -> float:
    """Give the divergence of the law from the uniform one."""
    out = backend.xp.empty(len(law.chance))
    backend.launch(_information, len(out), law, ownership, out)
    return math.fsum(out.tolist())


class Queries(NamedTuple):
    """Rectangles in image coordinates, and the count to reach in each."""

    endpoints: Array
    width: Array
    n_aligned: Array


class _Part(NamedTuple):
    """The pixels of a queried rectangle that have one owner."""

    size: int
    owner: int
    a: float  # that a pixel is aligned with the query, if it is with its owner
    b: float  # if it is not


def log10_tails(
    backend: Backend, law: Constraints, ownership: Ownership, scale: float, queries: Queries
) -> Array:
    """Give the log10 chance that each rectangle reaches its count."""
    placed, _ = place(backend, queries.endpoints, queries.width, scale, len(ownership.owners))
    splits = [_split(backend, law, ownership, placed, i) for i in range(len(queries.width))]
    for row, parts in enumerate(splits):
        _check_work(row, parts, law)
    goals = queries.n_aligned.tolist()
    tails = [
        _tail(backend, law, ownership, parts, int(k))
        for parts, k in zip(splits, goals, strict=True)
    ]
    return backend.asarray(np.array(tails, np.float64) / LN10)


@kernel()
def _tally_owners(
    item: int, i: int, placed: Array, ownership: Ownership, p: float, sizes: Array, overlaps: Array
) -> None:
    """Count a rectangle's pixels by owner, and the stored angles aligned with both. Nobody is 0."""
    record, tolerance = placed[i], tolerance_of(p)
    r, first = load_rectangle(record), first_aligned(record.direction, tolerance)
    for y in range(record.top, record.bottom):
        left, right = column_range(r, y, ownership.owners.shape[1])
        for x in range(left, right):
            owner = ownership.owners[u64(y), u64(x)]
            sizes[u64(owner - NOBODY)] += 1
            if owner != NOBODY:
                theirs = first_aligned(ownership.placed[u64(owner)].direction, tolerance)
                overlap = count_of_aligned(tolerance) - abs(difference(first, theirs))
                overlaps[u64(owner - NOBODY)] = max(overlap, 0)


def _split(
    backend: Backend, law: Constraints, ownership: Ownership, placed: Array, i: int
) -> list[_Part]:
    """Cut a rectangle into independent parts, smallest first."""
    tally = backend.xp.zeros((2, len(law.chance) + 1), np.int64)
    backend.launch(_tally_owners, 1, i, placed, ownership, law.p, tally[0], tally[1])
    sizes, overlaps = cpu().asarray(tally)
    window = count_of_aligned(tolerance_of(law.p))
    return sorted(
        _Part(
            int(sizes[j]),
            int(j) + NOBODY,
            overlaps[j] / window,
            (window - overlaps[j]) / (TURN - window),
        )
        for j in np.flatnonzero(sizes)
    )


def _check_work(row: int, parts: list[_Part], law: Constraints) -> None:
    shared = [part.size for part in parts if part.owner != NOBODY]
    work = sum(part.size for part in parts[:-1]) ** 2
    if not law.independent:
        work += _MIXING_WORK * sum(size**2 for size in shared)
    if work > _MOST_WORK:
        raise ValueError(
            f"rectangle {row} shares {sum(shared)} pixels with the segments, too many for an exact "
            "NFA. Score a smaller one, or estimate the tail from samples of the law."
        )


def _tail(
    backend: Backend, law: Constraints, ownership: Ownership, parts: list[_Part], k: int
) -> float:
    if k == 0 or k > sum(part.size for part in parts):
        return -math.inf if k else 0.0
    xp, (*others, largest) = backend.xp, (_law_of(backend, law, ownership, part) for part in parts)
    total = xp.zeros(1)
    for other in others:
        total = counts.log_convolve(backend, total, other)
    # The largest part is only needed as a tail, which saves its convolution.
    at_least = counts.log_at_least(backend, largest)
    needed = xp.clip(k - xp.arange(len(total)), 0, len(largest))
    return min(counts.log_sum(backend, total + at_least[needed]), 0.0)


def _law_of(backend: Backend, law: Constraints, ownership: Ownership, part: _Part) -> Array:
    """The law of the number of this part's pixels that are aligned with the query."""
    if part.owner == NOBODY:
        return counts.log_binomial(backend, part.size, law.p)
    if law.independent:
        q = float(law.chance[part.owner])
        return counts.log_binomial(backend, part.size, q * part.a + (1 - q) * part.b)
    n, with_owner = backend.xp.empty(1, np.int64), backend.xp.empty(part.size + 1)
    backend.launch(_count_owner, 1, part.owner, ownership, n)
    backend.launch(_aligned_with_owner, part.size + 1, law, part.owner, n, with_owner)
    return counts.log_two_kinds(backend, with_owner, part.a, part.b)


@kernel()
def _count_owner(item: int, owner: int, ownership: Ownership, n: Array) -> None:
    n[0] = count_pixels(ownership, owner)


@helper
def _reweighed(log_chance: float, log_given_part: float, log_in_noise: float) -> float:
    return log_chance + log_given_part - log_in_noise if log_in_noise > -math.inf else -math.inf


@kernel(grain=16)
def _aligned_with_owner(j: int, law: Constraints, owner: int, n: Array, out: Array) -> None:
    """Under P or Q, the chance that j of some of a segment's pixels are aligned with it.

    The law is noise, reweighed on either side of the segment's count.
    """
    size, k, t = len(out) - 1, float(count_to_reach(law, owner, n[0])), law.chance[owner]
    whole, rest = float(n[0]), float(n[0] - size)
    reached = _reweighed(
        log(t) if k else 0.0, log_tail(rest, k - j, law.p), log_tail(whole, k, law.p)
    )
    log_miss = log1p(-t) if t < 1 else -math.inf
    missed = _reweighed(log_miss, log_head(rest, k - j, law.p), log_head(whole, k, law.p))
    out[j] = log_term(float(size), float(j), law.p) + log_add(reached, missed)
