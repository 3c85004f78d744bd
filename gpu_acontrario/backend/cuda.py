"""The backend protocol, on CuPy's current device and stream."""

import math
from typing import Any

import numpy as np

from gpu_acontrario.backend import cuda_compiler
from gpu_acontrario.backend.kernels import Array, Kernel
from gpu_acontrario.backend.protocol import Scratch

TEAM_SIZE = 128
_RESIDENT_BLOCKS = 4096  # about what a large GPU runs at once
_SCRATCH_BYTES = 1 << 29  # beyond this, a worker takes several items in turn


class CudaBackend:
    """Runs kernels and transforms on a GPU."""

    name = "cuda"

    def __init__(self) -> None:
        import cupy
        import cupyx.scipy.fft

        self.xp: Any = cupy
        self._fft = cupyx.scipy.fft
        self._functions: dict[Any, Any] = {}

    def asarray(self, array: Array) -> Array:
        return self.xp.asarray(array)

    def records(self, count: int, dtype: np.dtype) -> Array:
        return _Records(self.xp.empty(count * dtype.itemsize, np.uint8), dtype)

    def launch(self, kernel: Kernel, count: int, *args: Any, scratch: Scratch = ()) -> None:
        if count == 0:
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
        parameters = count, args, rows
        function = self._function(kernel, cuda_compiler.describe(parameters))
        function((blocks,), (threads,), tuple(cuda_compiler.flatten(parameters)))

    def transform(self, name: str, array: Array, **options: Any) -> Array:
        result = getattr(self._fft, name)(array, overwrite_x=True, **options)
        return self.xp.ascontiguousarray(result)  # CuPy's DCT gives a view of complex numbers

    def _function(self, kernel: Kernel, types: cuda_compiler.TupleType) -> Any:
        device = self.xp.cuda.Device()
        key = kernel, types, device.id
        if key not in self._functions:
            code, name = cuda_compiler.cubin(kernel, types, int(device.compute_capability))
            module = self.xp.cuda.Module()
            module.load(code)
            self._functions[key] = module.get_function(name)
        return self._functions[key]


class _Records:
    """Device bytes seen as an array of records, which CuPy does not offer."""

    ndim = 1

    def __init__(self, memory: Array, dtype: np.dtype) -> None:
        self.data, self.flags = memory.data, memory.flags
        self.dtype, self.itemsize = dtype, dtype.itemsize
        self.size = memory.size // dtype.itemsize
        self.shape, self.strides = (self.size,), (dtype.itemsize,)
