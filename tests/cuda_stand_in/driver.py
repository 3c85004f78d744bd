"""What CuPy asks of the driver: a device, and cubins to load and launch."""

import functools

import numpy as np

from cuda_stand_in import costs, elf, grid, retarget
from gpu_acontrario.backend.cuda_compiler import cubin

_MAX_PARAMETER_BYTES = 4096
_MAX_THREADS = 1024
sources = {}  # of each cubin: the kernel, its types and the architecture


def remember_source(kernel, types, architecture):
    """Build a cubin as the backend does, and note what it came from."""
    code, entry = cubin(kernel, types, architecture)
    sources[code] = kernel, types, architecture
    return code, entry


class Device:
    id = 0
    compute_capability = "90"


class Module:
    def load(self, cubin):
        if not isinstance(cubin, bytes):
            raise TypeError(f"Argument 'cubin' must be bytes, got {type(cubin)}")
        self._cubin = cubin

    def get_function(self, name):
        slots = elf.parameter_slots(self._cubin, name)
        program = retarget.program(self._cubin, *sources[self._cubin])
        return functools.partial(_launch, sources[self._cubin][0].name, program, slots)


def _launch(name, program, slots, blocks, threads, args):
    (n_blocks,), (n_threads,) = blocks, threads
    if not (0 < n_blocks < 2**31 and 0 < n_threads <= _MAX_THREADS):
        raise RuntimeError(f"CUDA_ERROR_INVALID_VALUE: {n_blocks} blocks of {n_threads} threads")
    costs.note("kernels", name)
    grid.run(program, n_blocks, n_threads, _packed(slots, args))


def _packed(slots, args):
    """CuPy passes the bytes of each NumPy scalar, and the driver trusts their number and sizes."""
    if not all(isinstance(value, np.generic) for value in args):
        raise TypeError("kernel parameters must be NumPy scalars")
    if [value.itemsize for value in args] != [size for _, size in slots]:
        raise TypeError("the parameters do not match those of the cubin")
    parameters = bytearray(sum(slots[-1]))
    if len(parameters) > _MAX_PARAMETER_BYTES:
        raise TypeError(f"{len(parameters)} bytes of parameters are too many")
    for (offset, size), value in zip(slots, args, strict=True):
        parameters[offset : offset + size] = value.tobytes()
    return bytes(parameters)
