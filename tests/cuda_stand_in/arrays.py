"""Device arrays: NumPy arrays behind CuPy's rules."""

import functools
from types import SimpleNamespace
from typing import NamedTuple

import cupy
import numpy as np

from cuda_stand_in.costs import note
from cuda_stand_in.signatures import check_call


class Transfer(NamedTuple):
    to: str  # "host" or "device"
    size: int  # in elements


transfers = []

# How often CuPy waits inside a function, mostly to learn the size of the result.
_WAITS = (
    {"bincount": 2}
    | dict.fromkeys(
        ("argwhere", "compress", "delete", "extract", "flatnonzero", "histogram", "interp"), 1
    )
    | dict.fromkeys(("nanmax", "nanmin", "nonzero", "unique", "unravel_index"), 1)
)


class ndarray:
    """Has the attributes that both CuPy's and NumPy's arrays have, and never mixes with NumPy's."""

    __array_priority__ = 100
    __hash__ = None

    def __init__(self, memory):
        if memory.dtype.kind not in "biufc" or memory.dtype in (np.longdouble, np.clongdouble):
            raise ValueError(f"Unsupported dtype {memory.dtype}")
        self._memory = memory

    def __getattr__(self, name):
        real, value = getattr(cupy.ndarray, name), getattr(self._memory, name)
        if callable(value):
            return functools.partial(call, real, getattr(np.ndarray, name), self)
        return wrap(value)

    @property
    def data(self):
        pointer = self._memory.ctypes.data if self.size else 0
        return SimpleNamespace(ptr=pointer, mem=self._memory, device_id=0)

    @property
    def device(self):
        return SimpleNamespace(id=0)

    @property
    def flags(self):
        names = "c_contiguous", "f_contiguous", "owndata"
        return SimpleNamespace(**{name: getattr(self._memory.flags, name) for name in names})

    @property
    def __cuda_array_interface__(self):
        return self._memory.__array_interface__

    def __dlpack__(self, **options):
        return self._memory.__dlpack__(**options)

    def __dlpack_device__(self):
        return 2, 0  # CUDA, the first

    def __array__(self, *args, **kwargs):
        raise TypeError("Implicit conversion to a NumPy array is not allowed. Use `.get()`.")

    def __array_ufunc__(self, ufunc, method, *args, **kwargs):
        return Ufunc(ufunc.__name__).__getattr__(method)(*args, **kwargs)

    def __array_function__(self, function, types, args, kwargs):
        return call(getattr(cupy, function.__name__), function, *args, **kwargs)

    def get(self):
        transfers.append(Transfer("host", self.size))
        note("transfers", "to the host")
        note("waits", "get")
        return self._memory.copy()

    def item(self):
        return self.get().item()

    def tolist(self):
        return self.get().tolist()

    def tobytes(self):
        return self.get().tobytes()

    def astype(self, dtype, order="K", *, copy=True):  # CuPy refuses `casting` and `subok`
        with np.errstate(all="ignore"):
            memory = self._memory.astype(dtype, order, copy=copy)
        return self if memory is self._memory else computed("astype", ndarray(memory))

    def __bool__(self):
        return bool(self.get())

    def __int__(self):
        return int(self.get())

    def __float__(self):
        return float(self.get())

    def __complex__(self):
        return complex(self.get())

    def __format__(self, specification):
        return format(self.get(), specification)

    def __repr__(self):
        return f"device {self._memory!r}"

    def __len__(self):
        return len(self._memory)

    def __iter__(self):
        return (self[i] for i in range(len(self)))

    def __getitem__(self, index):
        index = _index(index)
        _wait_for_masks(index)
        result = self._memory[index]
        is_view = all(isinstance(part, np.generic) for part in _arrays_in(index))
        return wrap(result) if is_view else computed("getitem", _in_c_order(result))

    def __setitem__(self, index, value):
        index = _index(index)
        _wait_for_masks(index)
        self._memory[index] = _operand(value)
        note("operations", "setitem")


def _operator(name):
    def apply(self, *others):
        with np.errstate(all="ignore"):
            result = getattr(self._memory, name)(*map(_operand, others))
        return computed(name.strip("_"), self if result is self._memory else _in_c_order(result))

    return apply


_BINARY = "add sub mul truediv floordiv mod pow matmul and or xor lshift rshift"
for _name in (
    *(prefix + name for name in _BINARY.split() for prefix in ("", "r", "i")),
    *("lt", "le", "gt", "ge", "eq", "ne", "neg", "pos", "abs", "invert", "divmod"),
):
    setattr(ndarray, f"__{_name}__", _operator(f"__{_name}__"))


class Ufunc:
    """An elementwise function, with its methods."""

    def __init__(self, name):
        self._real, self._host = getattr(cupy, name), getattr(np, name)

    def __call__(self, *args, **kwargs):
        check_call(self._real, args, kwargs)
        with np.errstate(all="ignore"):
            result = self._host(*map(_operand, args), **unwrap(kwargs))
        written = "out" in kwargs or len(args) > self._real.nin
        return computed(self._host.__name__, wrap(result) if written else _in_c_order(result))

    def __getattr__(self, name):
        if name == "__call__":
            return self
        return functools.partial(call, getattr(self._real, name), getattr(self._host, name))


def call(real, host, *args, **kwargs):
    """Compute with `host` what CuPy's `real` would."""
    check_call(real, args, kwargs)
    if host.__name__ == "argsort" and kwargs.get("kind") is None:
        kwargs["kind"] = "stable"
    with np.errstate(all="ignore"):
        result = host(*unwrap(args), **unwrap(kwargs))
    name, given, made = host.__name__, _arrays_in(unwrap(args)), _arrays_in(result)
    for _ in range(_WAITS.get("nonzero" if name == "where" and len(args) == 1 else name, 0)):
        note("waits", name)
    is_view = made and all(any(np.may_share_memory(a, b) for b in given) for a in made)
    if result is None or "out" in kwargs or kwargs.get("overwrite_x"):
        note("operations", name)
        return wrap(result)
    return wrap(result) if is_view else computed(name, wrap(result))


def computed(name, result):
    """Count the operation that gave `result`. CuPy launches nothing for an empty one."""
    if any(array.size for array in _arrays_in(unwrap(result))):
        note("operations", name)
    return result


def _arrays_in(value):
    if isinstance(value, tuple | list):
        return [array for member in value for array in _arrays_in(member)]
    return [value] if isinstance(value, np.ndarray | np.generic) else []


def _wait_for_masks(index):
    for array in _arrays_in(index):
        if array.dtype == bool:
            note("waits", "mask")


def upload(value, dtype=None, order=None):
    memory = np.array(value, dtype, order=order or "A")
    transfers.append(Transfer("device", memory.size))
    note("transfers", "to the device")
    return ndarray(memory.astype(memory.dtype.newbyteorder("="), copy=False))


def wrap(value):
    """Where NumPy gives a scalar, CuPy gives a 0-d array."""
    if isinstance(value, np.ndarray | np.generic):
        return ndarray(np.asarray(value))
    if isinstance(value, tuple | list):
        return (list if isinstance(value, list) else tuple)(map(wrap, value))
    return value


def unwrap(value):
    if isinstance(value, np.ndarray):
        raise TypeError(f"Unsupported type {type(value)}")
    if isinstance(value, tuple | list):
        return (list if isinstance(value, list) else tuple)(map(unwrap, value))
    if isinstance(value, dict):
        return {name: unwrap(member) for name, member in value.items()}
    return value._memory if isinstance(value, ndarray) else value


def _operand(value):
    if not isinstance(value, ndarray | int | float | complex | np.generic):
        raise TypeError(f"Unsupported type {type(value)}")
    return unwrap(value)


def _index(index):
    """Indices may come from the host."""
    if isinstance(index, tuple):
        return tuple(map(_index, index))
    return unwrap(upload(index) if isinstance(index, np.ndarray) else index)


def _in_c_order(result):
    """CuPy's new arrays do not inherit their operands' layout."""
    if isinstance(result, tuple):
        return tuple(map(_in_c_order, result))
    return wrap(np.asarray(result, order="C"))
