"""What an algorithm may ask of a device."""

from collections.abc import Callable, Hashable, Sequence
from typing import Any, Literal, Protocol

import numpy as np
from numpy.typing import DTypeLike

from gpu_acontrario.backend.kernels import Array, Kernel

type Device = Literal["auto", "cpu", "cuda"]
type Scratch = Sequence[tuple[Any, DTypeLike]]


class Backend(Protocol):
    """A device. `xp` is its array module, NumPy or CuPy."""

    xp: Any
    band_rows: int  # for one item, in kernels that walk down an image. No result depends on it.

    def asarray(self, array: Array) -> Array:
        """Bring a NumPy or CuPy array here. One that is here already is not copied."""

    def constant[T](self, make: Callable[..., T], *args: Hashable) -> T:
        """Give ``make(*args)``, a table or a named tuple of them, here. Recent ones are kept."""

    def records(self, count: int, dtype: np.dtype) -> Array:
        """Allocate uninitialised records with named fields, which only kernels can read."""

    def memo(self, key: Hashable, shape: tuple[int, ...]) -> Array:
        """Give float64 zeros, which may still hold what kernels wrote there under this key."""

    def launch(self, kernel: Kernel, count: int, *args: Any, scratch: Scratch = ()) -> None:
        """Run ``kernel(i, *args, *scratch)`` for each i below `count`, in any order.

        Arguments are arrays on this device, numbers, and named tuples of these. `scratch` lists
        (shape, dtype) pairs: each item gets such arrays to itself, holding anything.
        """

    def transform(self, name: str, array: Array, **options: Any) -> Array:
        """Apply the function of `scipy.fft` with this name. `array` may be overwritten.

        A spectrum for an inverse real transform must be Hermitian, or devices may disagree.
        """
