"""An orientation law as a background: its information, and the tail of any rectangle under it."""

import functools
import itertools
import math
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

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
from gpu_acontrario.generative.territories import Territories, size_of, sizes
from gpu_acontrario.probability import counts
from gpu_acontrario.probability.binomial import kl, log_tail, log_term
from gpu_acontrario.probability.counts import log_add, log_head
from gpu_acontrario.probability.elementary import LN10, exp, log, log1p
from gpu_acontrario.segments.bands import place
from gpu_acontrario.segments.candidates import load_rectangle
from gpu_acontrario.segments.ownership import NOBODY, Ownership
from gpu_acontrario.segments.rectangle import column_range

_MOST_WORK = 6e10  # terms of a convolution: about a minute
_MIXING_WORK = 30  # the same for each pair of a segment's pixels, under P and Q


@kernel(grain=64)
def _own_tail(i: int, law: Constraints, out: Array) -> None:
    n, k = float(law.n[i]), float(law.k[i])
    out[i] = (log_tail(n, k, law.chance[i]) if law.independent else log(law.chance[i])) / LN10


def own_tails(backend: Backend, law: Constraints) -> Array:
    """Give the log10 chance that each detection reaches its observed count."""
    out = backend.xp.empty(len(law.chance))
    backend.launch(_own_tail, len(out), law, out)
    return out


@kernel(grain=16)
def _information(i: int, law: Constraints, territories: Territories, out: Array) -> None:
    n = size_of(territories, i)
    if law.independent:
        out[i] = n * kl(log(law.chance[i]), log(law.p))
    else:
        tail = log_tail(float(n), float(count_to_reach(law, i, n)), law.p)
        out[i] = kl(log(law.chance[i]), tail) if tail < 0 else 0.0


def information(backend: Backend, law: Constraints, territories: Territories) -> float:
    """Give the divergence of the law from the uniform one."""
    out = backend.xp.empty(len(law.chance))
    backend.launch(_information, len(out), law, territories, out)
    return math.fsum(out.tolist())


class Queries(NamedTuple):
    """Rectangles in image coordinates, and the count to reach in each."""

    endpoints: Array
    width: Array
    n_aligned: Array


class _Part(NamedTuple):
    """The pixels of a queried rectangle that lie in one rectangle of the law, or in none."""

    size: int
    owner: int  # the detection, or NOBODY
    a: float  # that a pixel is aligned with the query, if it is with its owner
    b: float  # if it is not


def log10_tails(
    backend: Backend, law: Constraints, territories: Territories, scale: float, queries: Queries
) -> Array:
    """Give the log10 chance that each rectangle reaches its count."""
    height = len(territories.ownership.owners)
    placed, _ = place(backend, queries.endpoints, queries.width, scale, height)
    splits = [_split(backend, law, territories, placed, i) for i in range(len(queries.width))]
    for row, parts in enumerate(splits):
        _check_work(row, parts, law)
    goals = queries.n_aligned.tolist()
    tails = [
        _tail(backend, law, territories, parts, int(k))
        for parts, k in zip(splits, goals, strict=True)
    ]
    return backend.asarray(np.array(tails, np.float64) / LN10)


@kernel()
def _tally_owners(
    item: int, i: int, placed: Array, ownership: Ownership, p: float, pixels: Array, overlaps: Array
) -> None:
    """Count a rectangle's pixels by owner, and the stored angles aligned with both. Nobody is 0."""
    record, tolerance = placed[i], tolerance_of(p)
    r, first = load_rectangle(record), first_aligned(record.direction, tolerance)
    for y in range(record.top, record.bottom):
        left, right = column_range(r, y, ownership.owners.shape[1])
        for x in range(left, right):
            owner = ownership.owners[u64(y), u64(x)]
            pixels[u64(owner - NOBODY)] += 1
            if owner != NOBODY:
                theirs = first_aligned(ownership.placed[u64(owner)].direction, tolerance)
                overlap = count_of_aligned(tolerance) - abs(difference(first, theirs))
                overlaps[u64(owner - NOBODY)] = max(overlap, 0)


def _split(
    backend: Backend, law: Constraints, territories: Territories, placed: Array, i: int
) -> list[list[_Part]]:
    """Cut a rectangle into parts. Give each owner's, which are independent of the others'."""
    xp, window = backend.xp, count_of_aligned(tolerance_of(law.p))
    tally = xp.zeros((2, len(territories.detection) + 1), np.int64)
    backend.launch(_tally_owners, 1, i, placed, territories.ownership, law.p, tally[0], tally[1])
    met = xp.flatnonzero(tally[0])
    owners = xp.concatenate([xp.full(1, NOBODY), territories.detection])[met]
    parts = (
        _Part(size, owner, overlap / window, (window - overlap) / (TURN - window))
        for size, overlap, owner in zip(*tally[:, met].tolist(), owners.tolist(), strict=True)
    )
    return sorted((list(own) for _, own in itertools.groupby(parts, lambda p: p.owner)), key=_size)


def _size(parts: list[_Part]) -> int:
    return sum(part.size for part in parts)


def _check_work(row: int, groups: list[list[_Part]], law: Constraints) -> None:
    shared = [_size(parts) for parts in groups if parts[0].owner != NOBODY]
    work = sum(map(_size, groups[:-1])) ** 2
    if not law.independent:
        work += _MIXING_WORK * sum(size**2 for size in shared)
    if work > _MOST_WORK:
        raise ValueError(
            f"rectangle {row} shares {sum(shared)} pixels with the detections, too many for an "
            "exact NFA. Score a smaller one, or estimate the tail from samples of the law."
        )


def _tail(
    backend: Backend, law: Constraints, territories: Territories, groups: list[list[_Part]], k: int
) -> float:
    if k == 0 or k > sum(map(_size, groups)):
        return -math.inf if k else 0.0
    *others, largest = (_law_of(backend, law, territories, parts) for parts in groups)
    xp, total = backend.xp, _sum_of(backend, [backend.xp.zeros(1), *others])
    # The largest part is only needed as a tail, which saves its convolution.
    at_least = counts.log_at_least(backend, largest)
    needed = xp.clip(k - xp.arange(len(total)), 0, len(largest))
    return min(counts.log_sum(backend, total + at_least[needed]), 0.0)


def _sum_of(backend: Backend, laws: Iterable[Array]) -> Array:
    return functools.reduce(functools.partial(counts.log_convolve, backend), laws)


def _law_of(
    backend: Backend, law: Constraints, territories: Territories, parts: list[_Part]
) -> Array:
    """The law of the number of one owner's pixels that are aligned with the query."""
    size, owner = _size(parts), parts[0].owner
    if owner == NOBODY:
        return counts.log_binomial(backend, size, law.p)

    def with_chance(q: float) -> Array:
        each = (counts.log_binomial(backend, n, q * a + (1 - q) * b) for n, _, a, b in parts)
        return _sum_of(backend, each)

    if law.independent:
        return with_chance(float(law.chance[owner]))
    n, out = sizes(backend, territories, owner, owner + 1), backend.xp.empty(size + 1)
    if len(parts) > 1:
        backend.launch(_mix, size + 1, law, owner, n, with_chance(1.0), with_chance(law.p), out)
        return out
    backend.launch(_aligned_with_owner, size + 1, law, owner, n, out)
    return counts.log_two_kinds(backend, out, parts[0].a, parts[0].b)


@kernel(grain=256)
def _mix(
    j: int, law: Constraints, owner: int, n: Array, whole: Array, noise: Array, out: Array
) -> None:
    """Under P or Q a curve, which needs all its pixels, is either drawn whole or left to noise."""
    by_accident = exp(n[0] * log(law.p))
    drawn = (law.chance[owner] - by_accident) / (1 - by_accident)
    out[j] = noise[j]
    if drawn > 0:
        out[j] = log_add(log(drawn) + whole[j], log1p(-drawn) + noise[j])


@helper
def _reweighed(log_chance: float, log_given_part: float, log_in_noise: float) -> float:
    return log_chance + log_given_part - log_in_noise if log_in_noise > -math.inf else -math.inf


@kernel(grain=16)
def _aligned_with_owner(j: int, law: Constraints, owner: int, n: Array, out: Array) -> None:
    """Under P or Q, the chance that j of some of a detection's pixels are aligned with it.

    The law is noise, reweighed on either side of the detection's count.
    """
    size, k, t = len(out) - 1, float(count_to_reach(law, owner, n[0])), law.chance[owner]
    whole, rest = float(n[0]), float(n[0] - size)
    reached = _reweighed(
        log(t) if k else 0.0, log_tail(rest, k - j, law.p), log_tail(whole, k, law.p)
    )
    log_miss = log1p(-t) if t < 1 else -math.inf
    missed = _reweighed(log_miss, log_head(rest, k - j, law.p), log_head(whole, k, law.p))
    out[j] = log_term(float(size), float(j), law.p) + log_add(reached, missed)
