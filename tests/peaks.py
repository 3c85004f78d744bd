"""The most memory that a call takes."""

import tracemalloc

import gpu_acontrario as ac


def peak_bytes(job):
    """Trace a job on one thread. With more, the peak would depend on when each of them wakes."""
    ac.set_threads(1)
    tracemalloc.start()
    try:
        job()
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
        ac.set_threads(None)
