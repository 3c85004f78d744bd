"""The backend protocol, on NumPy, SciPy and a thread pool."""

import functools
from collections.abc import Callable, Hashable, Sequence
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from cpu_fallback.compiler import Kernel, compiled_loop
from cpu_fallback.threads import share


class CpuBackend:
    """Runs kernels and transforms on `threads` threads."""

    xp: Any = np
    band_rows = 32

    def __init__(self, threads: int) -> None:
        self.threads = threads

    def asarray(self, array: Any) -> np.ndarray:
        return array.get() if hasattr(array, "__cuda_array_interface__") else array

    def constant[T](self, make: Callable[..., T], *args: Hashable) -> T:
        return _constant(make, *args)

    def records(self, count: int, dtype: np.dtype) -> np.ndarray:
        return np.empty(count, dtype)

    def memo(self, key: Hashable, shape: tuple[int, ...]) -> np.ndarray:
        return _memo(key, shape)

    def launch(
        self, kernel: Kernel, count: int, *args: Any, scratch: Sequence[tuple[Any, DTypeLike]] = ()
    ) -> None:
        threads = min(self.threads, -(-count // kernel.grain))
        if threads:
            per_thread = [(*args, *(np.empty(*array) for array in scratch)) for _ in range(threads)]
            share(compiled_loop(kernel), count, kernel.grain, per_thread)

    def transform(self, name: str, array: np.ndarray, **options: Any) -> np.ndarray:
        import scipy.fft  # slow to import, and detection does not need it

        return getattr(scipy.fft, name)(array, overwrite_x=True, workers=self.threads, **options)


@functools.lru_cache(maxsize=64)
def _constant(make: Callable[..., Any], *args: Hashable) -> Any:
    return make(*args)


@functools.lru_cache(maxsize=4)
def _memo(key: Hashable, shape: tuple[int, ...]) -> np.ndarray:
    return np.zeros(shape)
