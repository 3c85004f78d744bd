"""A thread pool for launches that last microseconds.

The caller works too, and never waits for a thread that has not started: threads claim chunks
from a shared counter, so one that wakes late finds nothing to do. One that is done waits a
moment in machine code, until the next launch rings the bell. So it neither falls asleep between
the stages of a call, nor asks for the GIL while the caller needs it.
"""

import itertools
import os
import threading
from collections.abc import Callable, Sequence
from queue import SimpleQueue
from typing import Any

import numpy as np

CLAIMED, FINISHED = 0, 1  # the counters in a launch's `progress`
PATIENCE = 100_000  # polls, about 0.4 ms, before a thread sleeps
YIELD_EVERY = 1024  # polls between two offers of the core to other threads
_CHUNKS_PER_THREAD = 32


def available_cores() -> int:
    """Count the cores that this process may run on."""
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


class _Pool:
    def __init__(self) -> None:
        self.reset()

    def reset(self) -> None:
        self._jobs: SimpleQueue[tuple[Any, ...]] = SimpleQueue()
        self._size = 0

    def reserve(self, size: int) -> None:
        """Callers that race may start spare threads. Ctrl-C could leave a lock held for ever."""
        while self._size < size:
            threading.Thread(target=self._serve, name="cpu_fallback", daemon=True).start()
            self._size += 1

    def submit(self, *job: Any) -> None:
        self._jobs.put(job)

    def _serve(self) -> None:
        while True:
            _help(*self._jobs.get())


def _help(loop: Callable[..., bool], args: tuple[Any, ...], outcome: SimpleQueue) -> None:
    try:
        if loop(*args):
            outcome.put(None)
    except BaseException as error:
        outcome.put(error)


_pool = _Pool()
_bell = np.zeros(1, np.int64)  # the ticket of the latest launch
_tickets = itertools.count(2, 2)  # a caller that goes to sleep rings the odd one after its own
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_pool.reset)  # threads do not survive a fork


def share(loop: Callable[..., bool], count: int, grain: int, args: Sequence[tuple]) -> None:
    """Run `count` items of a compiled loop on one thread for each tuple in `args`."""
    own, *others = args
    chunk = max(grain, count // (_CHUNKS_PER_THREAD * len(args)))
    launch = np.zeros(2, np.int64), count, chunk, _bell, next(_tickets) if others else 0
    outcome: SimpleQueue[BaseException | None] = SimpleQueue()
    if others:
        loop(np.zeros(2, np.int64), 0, 1, _bell, 0, True, own)  # compile where Ctrl-C can reach
        _pool.reserve(len(others))
    for theirs in others:
        _pool.submit(loop, (*launch, False, theirs), outcome)
    if not loop(*launch, True, own) and (error := outcome.get()):
        raise error
