"""Turn a kernel body into a cached machine-code loop that several threads can share."""

import contextlib
import functools
import os
import pickle
import sys
from collections.abc import Callable
from pathlib import Path
from types import FunctionType
from typing import Any, Protocol

import llvmlite
import llvmlite.binding as llvm
import numba
from numba.core.caching import NullCache
from numba.core.compiler import CompileResult
from numba.core.compiler_lock import global_compiler_lock
from numba.core.serialize import dumps
from numba.cpython.builtins import max_vararg, min_vararg

from cpu_fallback import packs, pipeline, primitives, threads, vectors
from cpu_fallback.primitives import atomic_add, atomic_max, give_way, poll
from cpu_fallback.threads import CLAIMED, FINISHED, PATIENCE, YIELD_EVERY

_OPTIONS = {"nogil": True, "error_model": "numpy", "_nrt": False, "no_cfunc_wrapper": True}
_MODULES = sys.modules[__name__], packs, pipeline, primitives, threads, vectors
_SOURCES = [Path(str(module.__file__)).read_bytes() for module in _MODULES]
_helper = numba.njit(
    forceinline=True, no_cpython_wrapper=True, pipeline_class=pipeline.HelperCompiler, **_OPTIONS
)
# Numba's own take the long way to machine code, once for each combination of types.
_BUILTINS = {
    "max": _helper(lambda *values: max_vararg(values)),
    "min": _helper(lambda *values: min_vararg(values)),
}


def _inline(function: Any) -> Any:
    return _helper(FunctionType(function.__code__, _BUILTINS | function.__globals__))


_built: dict[Any, Any] = {
    **primitives.INTRINSICS,
    **{name: _inline(function) for name, function in primitives.FUNCTIONS.items()},
}

if hasattr(os, "register_at_fork"):
    # A child forked while another thread compiles would wait for that thread for ever.
    os.register_at_fork(
        before=global_compiler_lock.acquire,
        after_in_parent=global_compiler_lock.release,
        after_in_child=global_compiler_lock.release,
    )


class Kernel(Protocol):
    """What this backend needs of a kernel."""

    name: str
    grain: int

    def __hash__(self) -> int: ...
    @property
    def fingerprint(self) -> str: ...
    def specialise(self, jit: Callable[..., Any], built: dict[Any, Any]) -> Any: ...
    def load(self, target: str) -> bytes | None: ...
    def store(self, target: str, code: bytes) -> None: ...


body: Any = None  # each loop's own globals replace this


def _loop(
    progress: Any, count: int, chunk: int, bell: Any, ticket: int, leads: bool, args: Any
) -> bool:
    """Claim and run chunks of items until none is left. Tell whether all are finished."""
    if leads:
        atomic_max(bell, 0, ticket)
    while True:
        # The max lets LLVM prove that items are not negative, and so vectorise.
        first = max(atomic_add(progress, CLAIMED, chunk), 0)
        if first >= count:
            break
        size = min(chunk, count - first)
        for i in range(size):
            body(first + i, *args)
        atomic_add(progress, FINISHED, size)
    # The last chunks usually end, and the next launch starts, sooner than a thread can be woken.
    for polls in range(PATIENCE):
        if poll(progress, FINISHED) == count if leads else poll(bell, 0) > ticket:
            break
        if not leads and polls % YIELD_EVERY == 0:
            give_way()  # there may be more threads than cores, and the leader among those waiting
    else:
        if leads:
            atomic_max(bell, 0, ticket + 1)  # it will sleep, and the others must not tarry
    return poll(progress, FINISHED) == count


@functools.cache
def compiled_loop(kernel: Kernel) -> Callable[..., bool]:
    """Give `_loop` around the body of `kernel`. It compiles at the first call with new types."""
    scope = _BUILTINS | globals()
    function = FunctionType(_loop.__code__, scope)
    # Loaded code is looked up by name, so two kernels must never share one.
    function.__qualname__ = f"{kernel.name}_{kernel.fingerprint[:16]}"
    loop = numba.njit(pipeline_class=pipeline.LoopCompiler, **_OPTIONS)(function)
    loop._cache = _KernelCache(kernel, scope)
    return loop


class _KernelCache(NullCache):
    """Stands in for Numba's cache, which misses edits to helpers and can tear between processes."""

    def __init__(self, kernel: Kernel, scope: dict[str, Any]) -> None:
        self._kernel, self._scope = kernel, scope

    def load_overload(self, signature: Any, context: Any) -> Any:
        code = self._kernel.load(_target(signature, context.codegen()))
        if code:
            # Its types may have moved to another module since.
            with contextlib.suppress(AttributeError, ImportError):
                return CompileResult._rebuild(context, *pickle.loads(code))
        # Numba will compile, and only that needs the helpers wrapped.
        self._scope["body"] = self._kernel.specialise(_inline, _built)
        return None

    def save_overload(self, signature: Any, result: Any) -> None:
        self._kernel.store(_target(signature, result.codegen), _serialise(result))


def _serialise(result: Any) -> bytes:
    """Pack the machine code, without the LLVM code that is slow to load and serves only to inline.

    Numba reads the names of the functions from the latter, so a stub stands for it.
    """
    (name, kind, (machine_code, _)), *rest = result._replace(type_annotation=None)._reduce()
    entry = result.fndesc.llvm_cpython_wrapper_name
    stub = llvm.parse_assembly(f'define void @"{entry}"() {{ ret void }}')
    return dumps(((name, kind, (machine_code, stub.as_bitcode())), *rest))


def _target(signature: Any, codegen: Any) -> str:
    """Everything besides the kernel's source that the machine code depends on."""
    versions = sys.version, numba.__version__, llvmlite.__version__, _SOURCES
    machine = codegen.magic_tuple(), numba.config.BOUNDSCHECK
    return repr((signature, _field_names(signature), machine, versions))


def _field_names(members: Any) -> list[Any]:
    """The name of a named tuple's type leaves out those of its fields."""
    tuples = (member for member in members if isinstance(member, numba.types.BaseTuple))
    return [(getattr(member, "fields", None), _field_names(member)) for member in tuples]
