"""All that touches numba-cuda: a kernel body becomes a cubin, its arguments become parameters.

numba-cuda is only the compiler. Its own launcher ignores CuPy's stream and cannot turn fused
multiply-add off, which would make results differ from the CPU's.

Every process imports this module, so what is slow to import waits until there is a GPU.
"""

import functools
import re
import sys
import warnings
from collections.abc import Iterator
from pathlib import Path
from types import SimpleNamespace
from typing import Any, Literal, NamedTuple

import numpy as np

from cpu_fallback import packs, vectors
from gpu_acontrario.backend.kernels import Kernel

_SOURCE = [Path(str(file)).read_bytes() for file in (__file__, packs.__file__, vectors.__file__)]
_IEEE = "-fma=0", "-ftz=0", "-prec-div=1", "-prec-sqrt=1"


class ArrayType(NamedTuple):
    dtype: np.dtype
    ndim: int
    layout: str


class TupleType(NamedTuple):
    cls: type
    fields: tuple[str, ...]  # part of the key on disk
    members: tuple[Any, ...]


def describe(value: Any) -> Any:
    """Give the type of an argument in a hashable form, without importing the compiler."""
    if isinstance(value, tuple):
        return TupleType(type(value), getattr(value, "_fields", ()), tuple(map(describe, value)))
    if isinstance(value, int | float | np.generic):
        return _scalar(value).dtype
    if isinstance(value, np.ndarray):
        raise TypeError("a host array was passed to a kernel on the GPU")
    return ArrayType(value.dtype, value.ndim, "C" if value.flags.c_contiguous else "A")


def flatten(value: Any, device: int) -> Iterator[np.generic]:
    """Lay an argument out as Numba's kernel ABI expects it."""
    if isinstance(value, tuple):
        for member in value:
            yield from flatten(member, device)
    elif isinstance(value, int | float | np.generic):
        yield _scalar(value)
    else:
        if value.data.device_id != device:  # reading it would end all use of CUDA in the process
            raise ValueError(
                f"an array is on GPU {value.data.device_id}, but GPU {device} is current. "
                "Make the call under `with array.device:`."
            )
        owner_and_parent = 0, 0
        header = *owner_and_parent, value.size, value.itemsize, value.data.ptr
        yield from map(np.uint64, (*header, *value.shape))
        yield from map(np.int64, value.strides)


def _scalar(value: Any) -> np.generic:
    if isinstance(value, np.generic):
        return value
    if isinstance(value, bool):
        return np.bool_(value)
    return np.int64(value) if isinstance(value, int) else np.float64(value)


def cubin(kernel: Kernel, types: TupleType, architecture: int) -> tuple[bytes, str]:
    """Give the machine code for (count, args, scratch) of these types, and its entry's name."""
    from importlib.metadata import version

    from cuda.bindings import nvjitlink

    tools = sys.version, version("numba"), version("numba-cuda"), nvjitlink.version(), _SOURCE
    target = repr((types, architecture, tools))
    code = kernel.load(target)
    if code is None:
        code = link(intermediate(kernel, types, architecture), architecture)
        kernel.store(target, code)
    return code, re.findall(rb"\.text\.(\w*run_items\w*)", code)[0].decode()


def intermediate(kernel: Kernel, types: TupleType, architecture: int) -> bytes:
    """Compile to LTO-IR, the last form in which multiplications and additions are not yet fused."""
    from unittest import mock

    from numba.core.compiler_lock import global_compiler_lock

    capability = divmod(architecture, 10)
    device = SimpleNamespace(compute_capability=capability)
    with global_compiler_lock:  # two threads would undo each other's patches
        cuda = _numba_cuda()
        # Compiling a helper asks the driver for the architecture, even when it was given.
        with mock.patch("numba.cuda.dispatcher.get_current_device", return_value=device):
            function, signature = _entry(kernel, types)
            return cuda.compile(
                function, signature, device=False, abi="numba", cc=capability, output="ltoir"
            )[0]


def link(code: bytes, architecture: int, output: Literal["cubin", "ptx"] = "cubin") -> bytes:
    """Turn LTO-IR into machine code whose arithmetic rounds as the CPU's does."""
    from cuda.bindings import nvjitlink

    options = [f"-arch=sm_{architecture}", "-lto", *_IEEE, *(["-ptx"] if output == "ptx" else [])]
    linker = nvjitlink.create(len(options), options)
    try:
        nvjitlink.add_data(linker, nvjitlink.InputType.LTOIR, code, len(code), "kernel")
        nvjitlink.complete(linker)
        linked = bytearray(getattr(nvjitlink, f"get_linked_{output}_size")(linker))
        getattr(nvjitlink, f"get_linked_{output}")(linker, linked)
        return bytes(linked)
    except nvjitlink.nvJitLinkError as error:
        log = bytearray(nvjitlink.get_error_log_size(linker))
        nvjitlink.get_error_log(linker, log)
        raise RuntimeError(log.strip(b"\0\n").decode(errors="replace") or error) from error
    finally:
        nvjitlink.destroy(linker)


def _entry(kernel: Kernel, types: TupleType) -> tuple[Any, tuple[Any, ...]]:
    """Give the grid loop around the body of `kernel`, and its Numba signature."""
    cuda = _numba_cuda()
    body = kernel.specialise(_inline, _primitives())
    own_rows = _row_picker(len(types.members[-1].members))
    team = kernel.crew == "team"

    def run_items(count: int, args: Any, scratch: Any) -> None:
        worker = cuda.blockIdx.x if team else cuda.grid(1)
        workers = cuda.gridDim.x if team else cuda.gridsize(1)
        for item in range(worker, count, workers):
            body(item, *(args + own_rows(scratch, worker)))
            if team:
                cuda.syncthreads()  # the next item reuses the scratch

    return run_items, tuple(map(_numba_type, types.members))


@functools.cache
def _row_picker(count: int) -> Any:
    """Give the function that takes one row from each of `count` arrays."""
    if count == 0:
        return _inline(lambda arrays, row: ())
    rest = _row_picker(count - 1)
    return _inline(lambda arrays, row: (arrays[0][row],) + rest(arrays[1:], row))  # noqa: RUF005


def _inline(function: Any) -> Any:
    return _numba_cuda().jit(device=True, forceinline=True)(function)


@functools.cache
def _primitives() -> dict[Any, Any]:
    from numba.extending import intrinsic

    cuda = _numba_cuda()
    functions = {
        "atomic_add": lambda array, index, value: cuda.atomic.add(array, index, value),
        "atomic_min": lambda array, index, value: cuda.atomic.min(array, index, value),
        "atomic_max": lambda array, index, value: cuda.atomic.max(array, index, value),
        "atomic_swap": lambda array, index, value: cuda.atomic.exch(array, index, value),
        "lowest_bit": lambda bits: np.uint64(cuda.ffs(np.uint64(bits)) - 1),
        "lanes": lambda count: range(
            np.uint64(cuda.threadIdx.x), np.uint64(max(count, 0)), np.uint64(cuda.blockDim.x)
        ),
        "barrier": lambda: cuda.syncthreads(),
    }
    # An intrinsic is registered with the first target that types it, so each needs its own.
    copies = {name: intrinsic(shared._defn) for name, shared in packs.INTRINSICS.items()}
    return copies | {name: _inline(function) for name, function in functions.items()}


def _numba_type(description: Any) -> Any:
    from numba import from_dtype, types

    if isinstance(description, TupleType):
        members = [_numba_type(member) for member in description.members]
        return types.BaseTuple.from_types(members, description.cls)
    if isinstance(description, ArrayType):
        return types.Array(from_dtype(description.dtype), description.ndim, description.layout)
    return from_dtype(description)


@functools.cache
def _numba_cuda() -> Any:
    """Import numba-cuda 0.30, which uses things that NumPy 2.5 has deprecated or removed."""
    from unittest import mock

    row_stack = mock.patch("numpy.row_stack", lambda arrays: np.vstack(arrays), create=True)
    with warnings.catch_warnings(action="ignore", category=DeprecationWarning), row_stack:
        import numba.cuda.np.arrayobj
    return numba.cuda
