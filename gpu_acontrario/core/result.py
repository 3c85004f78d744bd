"""What all detection results share."""

import dataclasses
from typing import Any, Self

import numpy as np

from gpu_acontrario.backend.devices import home, on_gpu
from gpu_acontrario.backend.kernels import Array


@dataclasses.dataclass(frozen=True, eq=False, repr=False)
class Result:
    """Parallel arrays with one row for each detection. Other fields are context for all rows."""

    log10_nfa: Array  # (m,) float64; the NFA itself would underflow

    def __len__(self) -> int:
        return len(self.log10_nfa)

    def __array__(self, *args: Any, **options: Any) -> np.ndarray:
        names = ", ".join(f".{name}" for name in columns(self))
        raise TypeError(f"{type(self).__name__} is not an array. Take one of its own: {names}.")

    def __getitem__(self, rows: Any) -> Self:
        """Select rows by number, slice, list of numbers or mask."""
        if isinstance(rows, tuple):  # as np.where gives
            if len(rows) != 1:
                raise IndexError("a result takes one index; index its arrays for columns.")
            rows = rows[0]
        if not isinstance(rows, slice):
            rows = rows if on_gpu(rows) else np.asarray(rows, None if np.size(rows) else np.intp)
            rows = home(self.log10_nfa).asarray(rows).reshape(-1)
            # CuPy would wrap around silently.
            if rows.dtype != bool and ((rows < -len(self)) | (rows >= len(self))).any():
                raise IndexError(f"index out of range for {len(self)} rows.")
        return dataclasses.replace(self, **{name: a[rows] for name, a in columns(self).items()})

    def _repr_html_(self) -> str:
        # The declared seam: a result's display is its only import from a floor above.
        from gpu_acontrario.plot.notebook import as_html

        return as_html(self)


def columns(result: Result) -> dict[str, Array]:
    """Give the arrays of a result that have a row for each detection."""
    return {name: a for name, a in vars(result).items() if getattr(a, "ndim", 0)}
