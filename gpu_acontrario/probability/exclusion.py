"""The exclusion principle: an element counts only for the most meaningful structure that has it.

Accept the best candidate, withdraw its elements, rescore the rest, and repeat while one is
meaningful. Withdrawing never improves a score, so an old score is a bound, and a candidate is
rescored only when that bound comes first. The pass is serial, and runs on the host.
"""

import functools
from collections.abc import Callable
from types import FunctionType
from typing import Any, NamedTuple

import numpy as np

from gpu_acontrario.backend.devices import cpu
from gpu_acontrario.backend.kernels import Array, Kernel, helper, kernel

type Rescore = Callable[[Any, int, Array], tuple[float, int, int]]
type Claim = Callable[[Any, int, int, int, Array], None]

_FRESH, _WAITING, _ACCEPTED = range(3)  # the counters of a queue
_BATCH = 4096  # pieces for one launch


class Pieces(NamedTuple):
    """What exclusion accepted, best first: each is the part [start, stop) of a candidate."""

    candidate: Array
    start: Array
    stop: Array
    score: Array


class _Queue(NamedTuple):
    """Most candidates are seen once, so only those that come back pay for a heap."""

    bounds: Array  # each candidate's last score
    fresh: Array  # the candidates by their first score
    waiting: Array  # a binary heap
    counters: Array


@helper
def claim_listed(candidates: Any, i: int, start: int, stop: int, taken: Array) -> None:
    """Withdraw a piece whose elements are ``candidates.elements[start:stop]``."""
    for position in range(start, stop):
        taken[candidates.elements[position]] = True


def exclude(
    candidates: Any,
    scores: np.ndarray,
    goal: float,
    taken: np.ndarray,
    rescore: Rescore,
    claim: Claim = claim_listed,
) -> Pieces:
    """Thin candidates that share elements. All arrays are on the host.

    Parameters
    ----------
    candidates : named tuple of arrays and numbers
        Whatever `rescore` and `claim` read. Elements may be listed, or computed as needed.
    scores : (m,) array
        Each candidate's score with all its elements, or a lower bound of it. Lower is better,
        and the earlier candidate wins a tie.
    goal : float
        Only scores below this are meaningful.
    taken : array
        Marks the elements that are withdrawn. It is updated in place.
    rescore : helper ``(candidates, i, taken) -> (score, start, stop)``
        The best piece of candidate `i` without the withdrawn elements, or a score of at least
        `goal`. A candidate is asked again after each acceptance, so it can give several pieces.
    claim : helper ``(candidates, i, start, stop, taken)``
        Withdraws the elements of a piece, after which `rescore` must not give it again.
    """
    bounds = np.array(scores, np.float64)
    fresh = np.argsort(bounds, kind="stable")[: np.count_nonzero(bounds < goal)]
    queue = _Queue(bounds, fresh, np.empty_like(fresh), np.zeros(3, np.int64))
    batches: list[Pieces] = []
    while not batches or len(batches[-1].score) == _BATCH:
        out = Pieces(*np.empty((3, _BATCH), np.int64), np.empty(_BATCH))  # type: ignore[call-arg]
        cpu().launch(_bind(rescore, claim), 1, candidates, queue, float(goal), taken, out)
        batches.append(Pieces(*(column[: queue.counters[_ACCEPTED]] for column in out)))
    pieces = Pieces(*map(np.concatenate, zip(*batches, strict=True)))
    order = np.argsort(pieces.score, kind="stable")  # rounding may have put a bound too high
    return Pieces(*(column[order] for column in pieces))


@functools.cache
def _bind(rescore: Rescore, claim: Claim) -> Kernel:
    """Kernels find their helpers by name, so each detector gets the loop with its own names."""
    scope = {**globals(), "_rescore": rescore, "_claim": claim}
    return kernel()(FunctionType(_accept_best.__code__, scope))


_rescore: Any = None
_claim: Any = None


def _accept_best(
    _: int, candidates: Any, queue: _Queue, goal: float, taken: Array, out: Pieces
) -> None:
    """Go on until `out` is full or no candidate is left."""
    count = 0
    while count < len(out.score):
        i = _pop(queue)
        if i < 0:
            break
        score, start, stop = _rescore(candidates, i, taken)
        if score <= queue.bounds[i]:
            _claim(candidates, i, start, stop, taken)
            out.candidate[count], out.score[count] = i, score
            out.start[count], out.stop[count] = start, stop
            count += 1
        if score < goal:
            queue.bounds[i] = score
            _push(queue, i)
    queue.counters[_ACCEPTED] = count


@helper
def _before(bounds: Array, i: int, j: int) -> bool:
    return bounds[i] < bounds[j] or (bounds[i] == bounds[j] and i < j)


@helper
def _push(queue: _Queue, i: int) -> None:
    heap, hole = queue.waiting, queue.counters[_WAITING]
    queue.counters[_WAITING] += 1
    while hole > 0 and _before(queue.bounds, i, heap[(hole - 1) // 2]):
        heap[hole] = heap[(hole - 1) // 2]
        hole = (hole - 1) // 2
    heap[hole] = i


@helper
def _pop(queue: _Queue) -> int:
    """Remove and give the candidate with the best bound, or -1."""
    heap, size, seen = queue.waiting, queue.counters[_WAITING], queue.counters[_FRESH]
    if seen < len(queue.fresh) and (size == 0 or _before(queue.bounds, queue.fresh[seen], heap[0])):
        queue.counters[_FRESH] += 1
        return queue.fresh[seen]
    if size == 0:
        return -1
    size -= 1
    best, last, hole = heap[0], heap[size], 0
    while 2 * hole + 1 < size:
        child = 2 * hole + 1
        if child + 1 < size and _before(queue.bounds, heap[child + 1], heap[child]):
            child += 1
        if not _before(queue.bounds, heap[child], last):
            break
        heap[hole] = heap[child]
        hole = child
    heap[hole], queue.counters[_WAITING] = last, size
    return best
