"""The modules `cupy` and `cupyx`: a name exists if the real one has it, and NumPy or SciPy does."""

import functools
from types import ModuleType, SimpleNamespace
from unittest import mock

import cupy
import cupyx.scipy.fft
import numpy as np
import scipy.fft

from cuda_stand_in import driver
from cuda_stand_in.arrays import Ufunc, call, computed, ndarray, unwrap, upload, wrap
from cuda_stand_in.signatures import check_call

# The functions whose first argument need not be on the device.
_FROM_NOTHING = {
    *("arange", "eye", "fftfreq", "full", "identity", "indices", "linspace", "ones", "rfftfreq"),
    *("zeros", "broadcast_shapes", "can_cast", "promote_types", "result_type"),
}
_GARBAGE = np.random.default_rng(0).integers(256, size=4099, dtype=np.uint8)


class _Module(ModuleType):
    def __init__(self, real, host, **own):
        super().__init__(real.__name__)
        self._real, self._host = real, host
        for name, value in own.items():
            model = getattr(real, name)
            is_function = callable(value) and not isinstance(value, type)
            setattr(self, name, _checked(model, value) if is_function else value)

    def __getattr__(self, name):
        if name.startswith("__"):
            raise AttributeError(name)
        real, host = getattr(self._real, name), getattr(self._host, name)
        if isinstance(real, cupy.ufunc):
            return Ufunc(name)
        if isinstance(real, ModuleType):
            return _Module(real, host)
        if callable(real) and not isinstance(real, type):
            return functools.partial(call if name in _FROM_NOTHING else _on_arrays, real, host)
        return real


def _checked(real, function):
    def checked(*args, **kwargs):
        check_call(real, args, kwargs)
        return function(*args, **kwargs)

    return checked


def _on_arrays(real, host, first, *args, **kwargs):
    members = first if isinstance(first, tuple | list) else [first]
    if not all(isinstance(member, ndarray) for member in members):
        raise TypeError(f"cupy.{host.__name__} needs a device array, got {type(first)}")
    result = call(real, host, first, *args, **kwargs)
    if kwargs.get("overwrite_x") and not np.may_share_memory(unwrap(result), unwrap(first)):
        first.fill(np.nan if first.dtype.kind in "fc" else 0)
    return result


def _with_garbage(memory):
    memory.ravel("K").view(np.uint8)[:] = np.resize(_GARBAGE, memory.nbytes)
    return ndarray(memory)


def _empty(shape, dtype=float, order="C"):
    return _with_garbage(np.empty(shape, dtype, order))


def _empty_like(prototype, **options):
    return _with_garbage(np.empty_like(unwrap(prototype), **options))


def _asarray(a, dtype=None, order=None):
    if isinstance(a, ndarray):
        return a.astype(dtype or a.dtype, order or "K", copy=False)
    if hasattr(a, "__cuda_array_interface__"):
        view = SimpleNamespace(__array_interface__=a.__cuda_array_interface__, owner=a)
        return wrap(np.asarray(view, dtype, order))
    if isinstance(a, tuple | list) and any(isinstance(member, ndarray) for member in a):
        return computed("asarray", wrap(np.array(unwrap(a), dtype, order=order)))
    return upload(a, dtype, order)


def _lexsort(keys):
    if not isinstance(keys, ndarray) or keys.ndim != 2:
        raise TypeError("cupy.lexsort needs one 2-D device array")
    return computed("lexsort", wrap(np.lexsort(unwrap(keys))))


_runtime = _Module(
    cupy.cuda.runtime, None, getDeviceProperties=lambda device: {"name": b"stand-in"}
)
_cuda = _Module(
    cupy.cuda,
    None,
    Device=driver.Device,
    Module=driver.Module,
    get_current_stream=lambda: None,
    runtime=_runtime,
)
plan_cache = mock.Mock(spec=cupy.fft._cache.PlanCache, get_curr_memsize=lambda: 0)
_config = SimpleNamespace(
    get_plan_cache=_checked(cupy.fft.config.get_plan_cache, lambda: plan_cache)
)
_cupy = _Module(
    cupy,
    np,
    array=lambda obj, dtype=None: _asarray(obj, dtype).copy(),
    asarray=_asarray,
    asnumpy=lambda a: a.get() if isinstance(a, ndarray) else np.asarray(a),
    cuda=_cuda,
    empty=_empty,
    empty_like=_empty_like,
    fft=_Module(cupy.fft, np.fft, config=_config),
    from_dlpack=lambda array: wrap(np.from_dlpack(array)),
    lexsort=_lexsort,
    ndarray=ndarray,
)
_fft = _Module(cupyx.scipy.fft, scipy.fft)
_scipy = _Module(cupyx.scipy, None, fft=_fft)

FAKES = {
    module.__name__: module for module in (_cupy, _Module(cupyx, None, scipy=_scipy), _scipy, _fft)
}
