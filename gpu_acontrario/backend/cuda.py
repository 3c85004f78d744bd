"""The backend protocol, on CuPy's current device and stream."""

import functools
import math
import threading
from collections.abc import Callable, Hashable
from typing import Any

import numpy as np

from gpu_acontrario.backend import cuda_compiler
from gpu_acontrario.backend.kernels import Array, Kernel
from gpu_acontrario.backend.protocol import Scratch

TEAM_SIZE = 128
_RESIDENT_BLOCKS = 4096  # about what a large GPU runs at once
_SCRATCH_BYTES = 1 << 29  # beyond this, a worker takes several items in turn
_PLAN_BYTES = 1 << 30  # of work areas that cached FFT plans may hold


class CudaBackend:
    """Runs kernels and transforms on a GPU."""

    band_rows = 4  # it takes a thousand teams to fill a GPU

    def __init__(self) -> None:
        import cupy

        self.xp: Any = cupy

    def asarray(self, array: Array) -> Array:
        return self.xp.asarray(array)

    def constant[T](self, make: Callable[..., T], *args: Hashable) -> T:
        cuda = self.xp.cuda
        stream = cuda.get_current_stream(), threading.get_ident()  # one handle may mean many
        return _constant(self.xp, cuda.Device().id, stream, make, *args)

    def records(self, count: int, dtype: np.dtype) -> Array:
        return _Records(self.xp.empty(count * dtype.itemsize, np.uint8), dtype)

    def memo(self, key: Hashable, shape: tuple[int, ...]) -> Array:
        return self.xp.zeros(shape)  # a kept one would belong to one device and stream

    def launch(self, kernel: Kernel, count: int, *args: Any, scratch: Scratch = ()) -> None:
        count = int(count)
        if count <= 0:
            return
        shapes = [(np.atleast_1d(shape).tolist(), np.dtype(dtype)) for shape, dtype in scratch]
        each = sum(math.prod(shape) * dtype.itemsize for shape, dtype in shapes)
        workers = min(count, max(1, _SCRATCH_BYTES // each)) if each else count
        if kernel.crew == "team":
            blocks, threads = workers, TEAM_SIZE
        else:
            # Items branch apart, so threads share a block only when there are blocks to spare.
            threads = min(max(1, workers // _RESIDENT_BLOCKS), TEAM_SIZE)
            blocks = -(-workers // threads)
            workers = blocks * threads
        rows = tuple(self.xp.empty((workers, *shape), dtype) for shape, dtype in shapes)
        parameters, device = (count, args, rows), self.xp.cuda.Device()
        types = cuda_compiler.describe(parameters)
        function = _function(self.xp, device.id, int(device.compute_capability), kernel, types)
        function((blocks,), (threads,), tuple(cuda_compiler.flatten(parameters, device.id)))

    def transform(self, name: str, array: Array, **options: Any) -> Array:
        import cupyx.scipy.fft

        result = getattr(cupyx.scipy.fft, name)(array, overwrite_x=True, **options)
        # CuPy limits the number of plans but not their memory, and its settings are the user's.
        plans = self.xp.fft.config.get_plan_cache()
        if plans.get_curr_memsize() > _PLAN_BYTES:
            plans.clear()
        return self.xp.ascontiguousarray(result)  # CuPy's DCT gives a view of complex numbers


@functools.lru_cache(maxsize=64)
def _constant(
    cupy: Any, device: int, stream: Any, make: Callable[..., Any], *args: Hashable
) -> Any:
    """Upload for one stream: another might read it too early, or after it is freed."""
    made = make(*args)
    if isinstance(made, np.ndarray):
        return cupy.asarray(made)
    return made._make(cupy.asarray(m) if isinstance(m, np.ndarray) else m for m in made)


@functools.cache
def _function(
    cupy: Any, device: int, architecture: int, kernel: Kernel, types: cuda_compiler.TupleType
) -> Any:
    """Load a kernel on the current device, for good: a forked child could not unload it."""
    code, name = cuda_compiler.cubin(kernel, types, architecture)
    module = cupy.cuda.Module()
    module.load(code)
    return module.get_function(name)


class _Records:
    """Device bytes seen as an array of records, which CuPy does not offer."""

    ndim = 1

    def __init__(self, memory: Array, dtype: np.dtype) -> None:
        self.data, self.flags = memory.data, memory.flags
        self.dtype, self.itemsize = dtype, dtype.itemsize
        self.size = memory.size // dtype.itemsize
        self.shape, self.strides = (self.size,), (dtype.itemsize,)
