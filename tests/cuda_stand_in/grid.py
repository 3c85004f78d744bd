"""Run a grid of threads in a shuffled order. They take turns at barriers and before atomics."""

import itertools
import random
import threading

from greenlet import getcurrent, greenlet

from cuda_stand_in.retarget import ATOMIC, PAUSE

_RESIDENT_BLOCKS = 16
_one_launch = threading.Lock()  # a program has one set of registers


@PAUSE
def _pause(reason):
    getcurrent().parent.switch(reason)


def run(program, n_blocks, n_threads, parameters):
    """Run every thread to its end. Raise if the threads of a block disagree about barriers."""
    rng, registers, faults = random.Random(n_blocks), program.registers, []

    def block(number):
        threads = [
            (tid, greenlet(lambda: program.run_thread(parameters))) for tid in range(n_threads)
        ]
        while threads:
            running, waiting = list(threads), []
            rng.shuffle(running)
            for tid, thread in running:
                registers.ctaid, registers.tid = number, tid
                if thread.switch() == ATOMIC:
                    running.append((tid, thread))
                elif not thread.dead:
                    waiting.append((tid, thread))
                yield True
            if 0 < len(waiting) < len(threads):
                faults.append(number)  # raised later: a paused thread cannot be unwound
            threads = waiting

    pending = map(block, rng.sample(range(n_blocks), n_blocks))
    with _one_launch:
        registers.nctaid, registers.ntid, registers.pause = n_blocks, n_threads, _pause
        resident = []
        while resident := [*resident, *itertools.islice(pending, _RESIDENT_BLOCKS - len(resident))]:
            rng.shuffle(resident)
            resident = [steps for steps in resident if next(steps, False)]
    if faults:
        raise RuntimeError(f"only some threads of block {faults[0]} reached a barrier")
