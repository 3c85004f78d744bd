"""The Dask cluster of a command: when an image needs one, and how it starts and ends."""

import contextlib
import logging
import signal
import tempfile
import warnings
from collections.abc import Iterator
from concurrent.futures import CancelledError, ThreadPoolExecutor
from dataclasses import dataclass
from typing import Annotated, Any

from gpu_acontrario.cli.console import UsageError, cause
from gpu_acontrario.cli.options import Running, panel
from gpu_acontrario.core.options import MAX_PIXELS
from gpu_acontrario.core.progress import progress_log
from gpu_acontrario.io.extras import dask_extra

LOCAL = "local"
_ALWAYS_FITS = 2**26  # pixels; below it, as for any photograph, Dask is not even imported
_BYTES_A_PIXEL = 40  # in memory, for colour decluttering, with room to spare
_WORKER_BYTES = 2 * 2**30
_CONNECT_SECONDS = 5
_ANY_PORT = "127.0.0.1:0"


@dataclass(frozen=True)
class Scheduling:
    """For the commands that can work in chunks."""

    scheduler: Annotated[
        str | None,
        panel("Running")(
            "Work in chunks on this Dask scheduler, or on a new `local` cluster. By default one "
            "starts if the image would not fit in memory.",
            metavar="ADDRESS",
        ),
    ] = None


def needs_cluster(pixels: int) -> bool:
    """Tell whether an image is too large to take whole. Without Dask, all that can be is tried."""
    if not _ALWAYS_FITS < pixels <= MAX_PIXELS:
        return pixels > MAX_PIXELS
    try:
        from distributed.system import MEMORY_LIMIT
    except ImportError:
        return False
    return pixels * _BYTES_A_PIXEL > MEMORY_LIMIT


@contextlib.contextmanager
def connected(address: str, running: Running) -> Iterator[None]:
    """Make the scheduler at this address, or that of a new local cluster, Dask's default."""
    distributed = dask_extra("distributed", "A cluster")
    with contextlib.ExitStack() as stack:
        for name in "distributed", "asyncio":
            stack.enter_context(_silenced(name))
        if address == LOCAL:
            progress_log.info("starting workers")
            # Ctrl-C cannot reach another thread, so it waits for a cluster that can be closed.
            with ThreadPoolExecutor(1) as pool:
                pool.submit(int).result()  # a pool does not wait for a thread it was still starting
                cluster = pool.submit(_start_cluster, stack, running).result()
            stack.enter_context(distributed.Client(cluster))
        else:
            client = stack.enter_context(_client(distributed, address))
            if not client.nthreads():
                warnings.warn(f"{address!r} has no workers yet. Waiting for one.", stacklevel=1)
        try:
            yield
        except distributed.KilledWorker as error:
            raise RuntimeError(
                "Workers keep dying on one task, most likely for lack of memory. "
                "Give each of their threads 2 GB."
            ) from error
        except CancelledError as error:
            raise RuntimeError(f"The cluster gave up: {cause(error)}") from error


def _client(distributed: Any, address: str) -> Any:
    try:
        return distributed.Client(address, timeout=_CONNECT_SECONDS)
    except (OSError, ValueError) as error:
        raise UsageError(
            f"--scheduler: cannot use {address!r} ({cause(error)}). "
            "Give the address that `dask scheduler` prints, or `local`."
        ) from error


def _start_cluster(stack: contextlib.ExitStack, running: Running) -> Any:
    """Start a local cluster that ends with `stack`, from a thread of its own."""
    import dask
    import distributed

    from gpu_acontrario.backend.devices import cpu, gpu

    threads = cpu().threads
    workers = max(min(threads, distributed.system.MEMORY_LIMIT // _WORKER_BYTES), 1)
    if running.device != "cpu" and gpu().backend:
        workers = min(workers, 2)  # they share one GPU
    folder = stack.enter_context(tempfile.TemporaryDirectory(ignore_cleanup_errors=True))
    stack.enter_context(dask.config.set(temporary_directory=folder))
    if hasattr(signal, "pthread_sigmask"):  # not on Windows
        # Workers inherit this, and never get the terminal's signals: the command ends them.
        signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT, signal.SIGHUP])
    cluster = distributed.LocalCluster(
        n_workers=workers,
        threads_per_worker=1,
        memory_limit=distributed.system.MEMORY_LIMIT // workers,
        env={"ACONTRARIO_THREADS": str(threads // workers)},
        silence_logs=logging.CRITICAL,
        # Even without a dashboard each process serves HTTP, by default on every interface.
        host="127.0.0.1",
        dashboard_address=None,
        scheduler_kwargs={"dashboard": False, "dashboard_address": _ANY_PORT},
        worker_dashboard_address=None,
    )
    return stack.enter_context(cluster)


@contextlib.contextmanager
def _silenced(name: str) -> Iterator[None]:
    """Failures arrive as exceptions. The logs would repeat them, with tracebacks."""
    logger = logging.getLogger(name)
    level = logger.level
    logger.setLevel(logging.CRITICAL)
    try:
        yield
    finally:
        logger.setLevel(level)
