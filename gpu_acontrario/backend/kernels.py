"""Kernels: plain Python functions that each backend compiles for its own device.

A body handles one item of work, allocates nothing and names no device. It may call `math`,
functions marked `@helper`, and the primitives below. It reads constants by their bare names, which
is how the cache learns that they changed.
"""

import functools
import hashlib
from collections.abc import Callable, Iterator
from types import CodeType, FunctionType, ModuleType
from typing import Any, Literal

import numpy as np

from gpu_acontrario.backend import cache

type Array = Any  # NumPy or CuPy
type Record = Any  # one element of `Backend.records`

# Numba widens arithmetic to 64 bits and checks signed indices for wrap-around. Casts undo both.
f32: Any = np.float32
f64: Any = np.float64
i16: Any = np.int16
i32: Any = np.int32
i64: Any = np.int64
u16: Any = np.uint16
u32: Any = np.uint32
u64: Any = np.uint64

type Crew = Literal["thread", "team"]

_helpers: set[Callable[..., Any]] = set()
_primitives: set[Callable[..., Any]] = set()


def helper[F: Callable[..., Any]](function: F) -> F:
    """Mark a function that kernels call."""
    _helpers.add(function)
    return function


def primitive[F: Callable[..., Any]](declaration: F) -> F:
    """Declare a function of which each backend has its own version."""
    _primitives.add(declaration)
    return declaration


@primitive
def atomic_add(array: Array, index: int, value: int) -> Any:
    """Add to a signed integer, and return what it was."""


@primitive
def atomic_min(array: Array, index: int, value: int) -> Any:
    """Lower a signed integer to `value`, and return what it was."""


@primitive
def atomic_max(array: Array, index: int, value: int) -> Any:
    """Raise a signed integer to `value`, and return what it was."""


@primitive
def atomic_swap(array: Array, index: int, value: int) -> Any:
    """Replace a signed integer, and return what it was."""


@primitive
def lowest_bit(bits: int) -> Any:
    """Give the position of the lowest set bit of a non-zero uint64."""


@primitive
def fma(a: float, b: float, c: float) -> Any:
    """Give a * b + c of one float type, rounded once. No backend fuses unless asked."""


@primitive
def smaller(a: float, b: float) -> Any:
    """`min` of numbers or packs without NaN, which lets a loop vectorise."""


@primitive
def larger(a: float, b: float) -> Any:
    """`max` of numbers or packs without NaN."""


@primitive
def lanes(count: int) -> Any:
    """In a team, give this thread's share of ``range(count)``. An index always has one owner.

    The indices are unsigned, which lets loops vectorise; add only unsigned offsets to them.
    """


@primitive
def barrier() -> None:
    """In a team, wait until every thread's writes can be read."""


class Kernel:
    """A body and how to run it. See `kernel`."""

    def __init__(self, body: Callable[..., None], crew: Crew, grain: int) -> None:
        self.body, self.crew, self.grain = helper(body), crew, grain
        self.name = body.__name__

    def specialise(self, jit: Callable[..., Any], built: dict[Any, Any]) -> Any:
        """Wrap the body and all its helpers in one backend's `jit`.

        `built` holds that backend's primitives by name, and collects the helpers for reuse.
        """
        return _specialise(self.body, jit, built)

    def load(self, target: str) -> bytes | None:
        """Fetch the machine code stored for `target`. None means that it must be compiled."""
        return cache.load(self.name, self.fingerprint + target)

    def store(self, target: str, code: bytes) -> None:
        cache.store(self.name, self.fingerprint + target, code)

    @functools.cached_property
    def fingerprint(self) -> str:
        """A hash of all the code and constants that the body reaches.

        It reads what was imported, as the files may have changed since.
        """
        functions, parts = [self.body], []
        for function in functions:
            parts.append(_contents(function.__code__))
            for _, value in _globals_used(function):
                if isinstance(value, FunctionType):
                    if value not in functions:
                        functions.append(value)
                    value = value.__name__, functions.index(value)
                parts.append(_contents(value))
        return hashlib.sha256(repr(parts).encode()).hexdigest()


def kernel(*, crew: Crew = "thread", grain: int = 1) -> Callable[[Callable[..., None]], Kernel]:
    """Make a kernel of a function whose first argument is the number of its item.

    Parameters
    ----------
    crew : {"thread", "team"}
        Who runs one item. A team is a block of threads on a GPU and a single thread on the CPU.
        All its threads run the whole body, and split loops with `lanes`.
    grain : int
        The fewest items worth handing to a CPU thread.
    """
    return lambda body: Kernel(body, crew, grain)


def _globals_used(function: Any) -> Iterator[tuple[str, Any]]:
    scope = function.__globals__
    return ((name, scope[name]) for name in function.__code__.co_names if name in scope)


def _contents(value: Any) -> Any:
    """What compiled code takes from a value, in a form whose repr is complete and repeatable."""
    if isinstance(value, CodeType):
        return value.co_code, value.co_argcount, value.co_names, _contents(value.co_consts)
    if isinstance(value, tuple):
        return getattr(value, "_fields", None), [_contents(member) for member in value]
    if isinstance(value, np.ndarray | np.generic):
        return value.dtype, value.shape, value.tobytes()
    if isinstance(value, ModuleType):
        return value.__name__
    return value, getattr(value, "_fields", None)


def _specialise(function: Any, jit: Callable[..., Any], built: dict[Any, Any]) -> Any:
    if function in _primitives:
        return built[function.__name__]
    if function not in built:
        scope = dict(function.__globals__)
        for name, value in _globals_used(function):
            if isinstance(value, FunctionType) and value in _helpers | _primitives:
                scope[name] = _specialise(value, jit, built)
        built[function] = jit(FunctionType(function.__code__, scope))
    return built[function]
