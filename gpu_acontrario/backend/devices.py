"""Choose where to compute, and bring results back to where the input lives."""

import dataclasses
import functools
import numbers
import operator
import os
import warnings
from collections.abc import Callable
from typing import Any, NamedTuple, get_args

import numpy as np

from cpu_fallback import CpuBackend, available_cores
from gpu_acontrario.backend.cuda import CudaBackend
from gpu_acontrario.backend.kernels import Array, atomic_add, i32, kernel, lanes
from gpu_acontrario.backend.protocol import Backend, Device

_RESERVE = 1 << 30
_threads: int | None = None


def set_threads(count: int | None) -> None:
    """Set how many CPU threads each call uses. Results do not depend on it.

    Parameters
    ----------
    count : int or None
        None restores the default: ``ACONTRARIO_THREADS``, or else every core that the process
        may run on.
    """
    global _threads
    if count is not None and not (isinstance(count, numbers.Integral) and count >= 1):
        raise ValueError(f"the thread count must be a positive integer or None, got {count!r}.")
    _threads = count and int(count)


def cpu() -> CpuBackend:
    """Give the CPU backend."""
    setting = os.environ.get("ACONTRARIO_THREADS")
    if setting and not (setting.isdecimal() and int(setting) >= 1):
        raise ValueError(f"ACONTRARIO_THREADS must be a positive integer, got {setting!r}.")
    return CpuBackend(_threads or int(setting or available_cores()))


class Gpu(NamedTuple):
    """A working GPU and its name, or no backend and the reason."""

    backend: CudaBackend | None
    description: str
    broken: bool = False  # there is one, but it fails


@functools.cache
def gpu() -> Gpu:
    """Look for a GPU, and trust it only once a kernel and a transform give known answers."""
    try:
        backend = CudaBackend()
    except Exception as error:
        if isinstance(error, ModuleNotFoundError) and error.name == "cupy":
            return Gpu(None, "CuPy is not installed (it comes with the cuda12 and cuda13 extras)")
        return Gpu(None, f"CuPy does not import ({_summary(error)})")
    cuda = backend.xp.cuda
    try:
        name = cuda.runtime.getDeviceProperties(cuda.Device().id)["name"].decode()
    except Exception as error:
        return Gpu(None, f"CuPy finds no GPU ({_summary(error)})")
    try:
        _self_test(backend)
    except Exception as error:
        return Gpu(None, f"{name} fails its self-test ({_summary(error)})", broken=True)
    return Gpu(backend, name)


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=gpu.cache_clear)  # a CUDA context does not survive a fork


@kernel(crew="team")
def _add_up(item: int, count: int, totals: Array) -> None:
    for value in lanes(count):
        atomic_add(totals, item, i32(value))


def _self_test(backend: Backend) -> None:
    totals = backend.xp.zeros(4, np.int32)
    backend.launch(_add_up, 4, 1001, totals)
    spectrum = backend.transform("dct", totals.astype(np.float32), norm="ortho")
    if not np.allclose(spectrum.get(), [2 * 500_500, 0, 0, 0], atol=1):
        raise RuntimeError("wrong answer")


def on_gpu(array: Array) -> bool:
    return hasattr(array, "__cuda_array_interface__")


def home(array: Array) -> Backend:
    """Give the backend where an array lives."""
    if not on_gpu(array):
        return cpu()
    # A GPU that cannot run our kernels still holds arrays, for which the CPU can compute.
    return CudaBackend() if gpu().broken else _require_gpu()


def device_of(backend: Backend) -> Device:
    """Give the `device` option that chooses a backend."""
    return "cuda" if isinstance(backend, CudaBackend) else "cpu"


def free_memory(backend: Backend) -> int:
    """Count the bytes that arrays can still take on a GPU, leaving room for kernels' scratch."""
    xp = backend.xp
    free = xp.cuda.runtime.memGetInfo()[0] + xp.get_default_memory_pool().free_bytes()
    return max(free - _RESERVE, free // 4)


def adopt(value: Any) -> Array:
    """View any library's array as CuPy's if it is on a GPU, and else as NumPy's."""
    if not on_gpu(value):
        return np.asarray(value)
    xp = home(value).xp
    # Only DLPack makes every producer finish its pending writes before our stream reads.
    foreign = hasattr(value, "__dlpack__") and not isinstance(value, xp.ndarray)
    return xp.from_dlpack(value) if foreign else xp.asarray(value)


def chosen_device(device: Device | None) -> str:
    """Check the option, or give this process's default."""
    choice = device or os.environ.get("ACONTRARIO_DEVICE") or "auto"
    if choice not in get_args(Device.__value__):
        name = "device" if device else "ACONTRARIO_DEVICE"
        raise ValueError(f"{name} must be 'auto', 'cpu' or 'cuda', got {choice!r}.")
    return choice


def compute[T](job: Callable[[Backend], T], device: Device | None, *, like: Array) -> T:
    """Run `job` on the device asked for, and move its result to where `like` lives."""
    choice = chosen_device(device)
    if choice == "cuda":
        return move(job(_require_gpu()), home(like))
    failure = None
    if choice == "auto":
        found = gpu()
        failure = found.description if found.broken else None
        if found.backend:
            try:
                return move(job(found.backend), home(like))
            except Exception as error:  # out of memory, or a kernel that does not build
                failure = _summary(error)
    result = move(job(cpu()), home(like))
    # Only now is it clear that the GPU was at fault, and not the input.
    if failure and not _warned:
        _warned.append(failure)
        warnings.warn(f"Using the CPU instead of the GPU: {failure}", RuntimeWarning, stacklevel=3)
    return result


_warned: list[str] = []


def move[T](value: T, backend: Backend) -> T:
    """Bring an array, or all the arrays of a result or a tuple, to a backend.

    A tuple inside a result is a description for the host, such as a lattice, and never
    leaves it.
    """
    if isinstance(value, np.ndarray) or on_gpu(value):
        return backend.asarray(value)
    if isinstance(value, tuple):
        members = [move(member, backend) for member in value]
        if any(map(operator.is_not, members, value)):
            make: Any = getattr(value, "_make", tuple)
            return make(members)
    if dataclasses.is_dataclass(value):
        result: Any = value
        staying = () if isinstance(backend, CpuBackend) else tuple
        moved = {n: move(m, backend) for n, m in vars(value).items() if not isinstance(m, staying)}
        if any(member is not getattr(value, name) for name, member in moved.items()):
            return dataclasses.replace(result, **moved)
    return value


def _require_gpu() -> Backend:
    found = gpu()
    if found.backend is None:
        raise RuntimeError(f"No usable GPU: {found.description}.")
    return found.backend


def _summary(error: Exception) -> str:
    lines = [line for line in str(error).splitlines() if any(map(str.isalnum, line))]
    return ": ".join([type(error).__name__, *lines[:1]])
