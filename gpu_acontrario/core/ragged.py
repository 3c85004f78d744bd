"""A column of a result whose rows have different lengths."""

import dataclasses
import numbers
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from gpu_acontrario.backend.kernels import Array


@dataclass(frozen=True, eq=False, repr=False)
class Ragged(Sequence[Array]):
    """A sequence of arrays, which are views of one array of `values`."""

    values: Array
    starts: Array
    stops: Array

    ndim = 1  # a result selects its rows as it does an array's

    def __len__(self) -> int:
        return len(self.starts)

    def __getitem__(self, rows: Any) -> Any:
        if isinstance(rows, numbers.Integral):
            return self.values[int(self.starts[rows]) : int(self.stops[rows])]
        return dataclasses.replace(self, starts=self.starts[rows], stops=self.stops[rows])

    def __iter__(self) -> Iterator[Array]:
        spans = map(slice, self.starts.tolist(), self.stops.tolist())
        return (self.values[span] for span in spans)

    def __repr__(self) -> str:
        return f"<{type(self).__name__}: {len(self)}>"
